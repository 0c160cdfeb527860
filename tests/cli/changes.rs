//! A job whose input, result or build has changed under it.

use std::fs;

use cutout::Cutout;
use serde_json::json;

use crate::common::{MIDDLE_CHUNK, RESOLUTION, Sandbox, tube};

const JOB: &str = "volume -o out --shape 32,32,32";

/// Does the forge of a job in `out`, and stops.
fn forged(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok(&format!("prepare {JOB} {flags}"));
    sandbox.ok("work --job out --phase forge --part 0/1");
    sandbox
}

/// Paints label 9 into the last chunk of `volume`.
fn repaint(sandbox: &Sandbox) {
    let old = tube();
    let label = |at @ [x, y, z]: [usize; 3]| if x > 70 && y > 40 && z > 20 { 9 } else { old.label_at(at) };
    sandbox.write_volume("new", &Cutout::from_fn(old.shape(), label).unwrap(), [0; 3], RESOLUTION);
    let chunk = "0/64-96_32-64_0-32.gz";
    fs::copy(sandbox.path(&format!("new/{chunk}")), sandbox.path(&format!("volume/{chunk}"))).unwrap();
}

#[test]
fn resuming_redoes_only_the_tasks_whose_chunks_changed() {
    let sandbox = forged("--min-cable-length 0");
    repaint(&sandbox);
    sandbox.fails("work --job out --phase plan --part 0/1", &["the volume changed while the job ran"]);
    let output = sandbox.command(&format!("run {JOB} --min-cable-length 0")).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("4 of 6 forged tasks"), "{output:?}");
    sandbox.ok("run volume -o fresh --shape 32,32,32 --min-cable-length 0");
    assert_eq!(sandbox.result("out"), sandbox.result("fresh"));
    sandbox.ok("query out --label 9");
}

#[test]
fn a_finished_job_is_not_already_done_once_its_input_has_changed() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok(&format!("run {JOB}"));
    let before = sandbox.files("out");
    repaint(&sandbox);
    for command in ["run", "prepare", "enqueue --queue queue"] {
        sandbox.fails(&format!("{command} {JOB}"), &["the volume has changed", "for a current result"]);
    }
    assert_eq!(sandbox.files("out"), before);
}

#[test]
fn a_finished_job_is_not_already_done_once_a_file_is_gone() {
    for file in ["0.shard", "index.sqlite", "info"] {
        let sandbox = Sandbox::with(&tube());
        sandbox.ok(&format!("run {JOB}"));
        fs::remove_file(sandbox.path(&format!("out/{file}"))).unwrap();
        sandbox.fails(&format!("run {JOB}"), &["files of its result are gone", "clean --results"]);
    }
}

#[test]
fn a_shard_that_this_job_did_not_make_is_not_published() {
    let sandbox = forged("");
    fs::write(sandbox.path("out/0.shard"), "from a late worker").unwrap();
    sandbox.fails(&format!("run {JOB}"), &["0.shard exists with other content"]);
    assert!(!sandbox.path("out/info").exists());
}

#[test]
fn a_worker_touches_no_job_of_another_build() {
    for (build, cause) in [(0, "an earlier build"), (u32::MAX, "a later build")] {
        let sandbox = forged("");
        sandbox.edit_json("out/job.json", |job| job["build"] = json!(build));
        let before = sandbox.files("out");
        sandbox.fails("work --job out --phase plan --part 0/1", &[cause]);
        assert_eq!(sandbox.files("out"), before);
        let output = sandbox.command(&format!("run {JOB}")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains(cause) && said.contains("6 forged tasks") == (build == 0), "{said}");
        assert_eq!(output.status.success(), build == 0);
    }
}

#[test]
fn labels_may_be_excluded_from_a_stopped_job() {
    let label = |[_, y, z]: [usize; 3]| if y % 32 < 8 && z < 6 { 1 + y as u64 / 32 } else { 0 };
    let sandbox = Sandbox::with(&Cutout::from_fn([96, 64, 32], label).unwrap());
    sandbox.ok(&format!("prepare {JOB}"));
    sandbox.ok("work --job out --phase forge --part 0/1");
    let output = sandbox.command("retry out --exclude-labels 1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("so the merge is redone"), "{output:?}");
    assert!(
        sandbox
            .ok("run volume -o second --shape 32,32,32 --labels 2,777")
            .contains("not found in the volume: label 777")
    );
    assert_eq!(sandbox.result("out"), sandbox.result("second"));
    assert!(sandbox.ok(&format!("run {JOB}")).contains("already done"));
}

#[cfg(unix)]
#[test]
fn a_dangling_link_is_no_absent_chunk() {
    let sandbox = Sandbox::with(&tube());
    let chunk = sandbox.path(&MIDDLE_CHUNK.replace("_0-32_", "_32-64_"));
    fs::remove_file(&chunk).unwrap();
    std::os::unix::fs::symlink("unmounted", chunk).unwrap();
    sandbox.fails("run volume -o out --fill-missing", &["32-64_32-64_0-32", "link"]);
}

#[test]
fn the_volume_is_linked_only_by_a_whole_job_or_by_the_command_that_asks() {
    let (sandbox, key) = (Sandbox::with(&tube()), |sandbox: &Sandbox| sandbox.json("volume/info")["skeletons"].clone());
    sandbox.ok("run volume --labels 7");
    assert_eq!(key(&sandbox), json!(null));
    sandbox.ok("run volume -o volume/first --link");
    assert!(sandbox.ok("run volume -o volume/second --link").contains("Until now it pointed at first"));
    assert_eq!(sandbox.json("volume/second/report.json")["replaced_link"], "first");
    sandbox.ok("run volume -o volume/first");
    assert_eq!(key(&sandbox), "second");
}

#[test]
fn fragments_outlast_a_merge_that_reads_them() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok(&format!("run {JOB} --keep-fragments"));
    sandbox.ok("merge out -o other --queue queue");
    sandbox.fails("clean out", &["other is merging these fragments"]);
    sandbox.ok("work --queue queue --exit-when-done");
    sandbox.ok("clean out");
    sandbox.fails("merge out -o late", &["cleaned away"]);
}

//! What users have stored with earlier releases must open whole, and today's bytes must not change by accident.

use std::fs;

use crate::common::Sandbox;

const FLAGS: &str = "volume --shape 48,32,64";
const NEURITES: &str = "2,18446744073709551615";

/// The jobs that `tests/stored/make.py` ran with the first release, moved into a folder of their own.
fn version_1() -> Sandbox {
    let sandbox = Sandbox::empty();
    let archive = flate2::read::GzDecoder::new(&include_bytes!("../stored/version-1.tar.gz")[..]);
    tar::Archive::new(archive).unpack(sandbox.path("")).unwrap();
    let folder = sandbox.path("").canonicalize().unwrap().display().to_string();
    for (name, bytes) in sandbox.files("").into_iter().filter(|(name, _)| name.ends_with(".json")) {
        fs::write(sandbox.path(&name), String::from_utf8(bytes).unwrap().replace("/stored", &folder)).unwrap();
    }
    let queue = rusqlite::Connection::open(sandbox.path("queue.db")).unwrap();
    assert_eq!(queue.execute("UPDATE messages SET body = replace(body, '/stored', ?)", [&folder]), Ok(5));
    sandbox
}

/// The neurites are as the first release made them, and the soma is one tree that reaches both ends of the volume.
#[track_caller]
fn assert_whole(sandbox: &Sandbox, out: &str) {
    let neurites = |out| sandbox.ok(&format!("query {out} --label {NEURITES}"));
    assert_eq!(neurites(out), neurites("done"));
    let soma = sandbox.ok(&format!("query {out} --label 1"));
    assert!(soma.contains(" tips=2 ") && soma.contains(" trees=1 bbox=0,") && soma.contains(",19200,"), "{soma}");
}

#[test]
fn a_finished_result_is_queried_and_exported_as_it_was() {
    let sandbox = version_1();
    let stored = sandbox.files("done");
    assert_eq!(sandbox.ok(&format!("query done --label 1,{NEURITES}")).as_bytes(), sandbox.files("")["query.txt"]);
    assert_eq!(sandbox.ok("query done --bbox 12000,11000,5000,13000,12000,6000"), "2\n");
    sandbox.ok("export done --swc again");
    assert_eq!(sandbox.files("again"), sandbox.files("swc"));
    assert_eq!(sandbox.status("done")["report"]["result"]["skeletons"], 3);
    assert!(sandbox.ok(&format!("run {FLAGS} -o done --keep-fragments")).contains("already done"));
    assert_eq!(sandbox.files("done"), stored);
}

#[test]
fn kept_fragments_merge_again() {
    let sandbox = version_1();
    assert!(sandbox.ok("merge done -o again").contains("Fragments of version 1 were merged without the new somata"));
    assert_whole(&sandbox, "again");
}

#[test]
fn unfinished_jobs_resume() {
    let sandbox = version_1();
    sandbox.fails(&format!("run {FLAGS} -o half-forged --simplify 1.2"), &["its simplify is null, not 1.2"]);
    for out in ["half-forged", "half-merged"] {
        sandbox.ok(&format!("run {FLAGS} -o {out}"));
        assert_whole(&sandbox, out);
    }
}

#[test]
fn a_queue_file_is_worked_off_once_the_user_has_taken_its_job_over() {
    let sandbox = version_1();
    sandbox.fails("work --queue queue.db --exit-when-done", &["an earlier build", "skelfleet retry"]);
    sandbox.ok("retry queued --queue queue.db");
    sandbox.ok("work --queue queue.db --exit-when-done");
    assert_whole(&sandbox, "queued");
    assert_eq!(sandbox.status("queued")["cost"]["budget_usd"], 5.0);
}

/// Change these numbers only on purpose. Then raise [`job::BUILD`], and say in CHANGELOG.md how results differ.
#[test]
fn the_bytes_of_a_small_result_are_pinned() {
    let sandbox = version_1();
    sandbox.ok(&format!("run {FLAGS} -o new --unsharded"));
    // Compressed files and the index are left out, since their bytes may change with their libraries.
    let mut files = sandbox.result("new");
    files.remove("index.sqlite");
    let mut checksum = flate2::Crc::new();
    files.iter().for_each(|(name, bytes)| checksum.update(&[name.as_bytes(), bytes].concat()));
    assert_eq!((files.len(), checksum.amount(), checksum.sum()), (9, 1657, 3_267_989_583));
}

#[test]
fn the_workers_image_is_named_for_this_build() {
    let release = format!("release = \"{}-build{}\"", env!("CARGO_PKG_VERSION"), job::BUILD);
    assert!(include_str!("../../terraform/main.tf").contains(&release), "terraform/main.tf must say {release}");
}

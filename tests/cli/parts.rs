//! Jobs with no queue, one part of a phase at a time, and `doctor` on disk.

use std::fs;

use tasks::Phase;

use crate::common::{MIDDLE_CHUNK, Sandbox, tube};

const JOB: &str = "volume --shape 32,32,32 --min-cable-length 0";

fn prepared() -> Sandbox {
    let sandbox = Sandbox::with(&tube());
    assert!(sandbox.ok(&format!("prepare {JOB} -o parts")).trim_end().ends_with("parts"));
    sandbox
}

fn run_every_phase(sandbox: &Sandbox, parts: u32) {
    for phase in Phase::ALL.into_iter() {
        for part in (0..parts).rev() {
            sandbox.ok(&format!("work --job parts --phase {phase} --part {part}/{parts}"));
        }
    }
}

#[test]
fn parts_give_the_bytes_of_run() {
    let sandbox = prepared();
    run_every_phase(&sandbox, 2);
    sandbox.ok(&format!("run {JOB} -o whole"));
    assert_eq!(sandbox.result("parts"), sandbox.result("whole"));
    assert_eq!(sandbox.status("parts")["outcome"], "done");
    assert_eq!(
        sandbox.json("parts/report.json")["usage"]["tasks"],
        sandbox.json("whole/report.json")["usage"]["tasks"]
    );

    let before = sandbox.files("parts");
    sandbox.ok("work --job parts --phase forge");
    assert_eq!(sandbox.files("parts"), before);
}

#[test]
fn a_phase_waits_for_every_part_of_the_one_before() {
    let sandbox = prepared();
    sandbox.ok("work --job parts --phase forge --part 1/4");
    assert_eq!(sandbox.status("parts")["tasks_done"], 2);
    sandbox.fails("work --job parts --phase merge", &["forge phase has 4 tasks left"]);
    sandbox.fails("work --job parts --phase forge --part 4/4", &["from 0 to N - 1"]);
    sandbox.fails("work --job parts --phase polish", &["forge, plan"]);

    sandbox.ok("cancel parts");
    sandbox.fails("work --job parts --phase forge", &["was cancelled"]);
    sandbox.ok(&format!("prepare {JOB} -o parts"));
    sandbox.ok("work --job parts --phase forge");
}

#[test]
fn a_failed_part_names_its_cause_and_resumes() {
    let sandbox = prepared();
    let chunk = fs::read(sandbox.path(MIDDLE_CHUNK)).unwrap();
    fs::write(sandbox.path(MIDDLE_CHUNK), &chunk[..chunk.len() / 2]).unwrap();
    sandbox.fails("work --job parts --phase forge --part 1/2 --log-level error", &["32-64_0-32_0-32"]);
    sandbox.fails("work --job parts --phase forge --part 0/2 --log-level error", &["32-64_0-32_0-32"]);
    assert_eq!(sandbox.status("parts")["outcome"], "failed");

    fs::write(sandbox.path(MIDDLE_CHUNK), chunk).unwrap();
    run_every_phase(&sandbox, 2);
    assert_eq!(sandbox.status("parts")["outcome"], "done");
}

#[test]
fn doctor_leaves_nothing_behind() {
    let sandbox = Sandbox::with(&tube());
    let before = sandbox.files("");
    let said = sandbox.ok("doctor volume --queue queue.db");
    assert!(said.contains("can be read") && said.contains("can be written"), "{said}");
    assert_eq!(sandbox.files(""), before);
    assert!(!sandbox.path("volume/skeletons_mip_0").exists());

    sandbox.fails("doctor nowhere --queue queue.db", &["1 check failed"]);
    sandbox.fails("doctor volume -o volume/info/skeletons --queue queue.db", &["1 check failed"]);
}

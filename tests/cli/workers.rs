//! Several processes on one SQLite queue, and signals.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::common::{MIDDLE_CHUNK, Sandbox, tube};

/// 384 tasks, so that a signal comes in the midst of them.
const MANY: &str = "volume --shape 8,8,8";

fn start(sandbox: &Sandbox, line: &str) -> Child {
    sandbox.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Sends a signal once the job has more fragments than it had, and returns the exit code.
fn interrupt(sandbox: &Sandbox, line: &str, signal: &str) -> Option<i32> {
    let fragments = || {
        let jobs = fs::read_dir(sandbox.path("out/work")).into_iter().flatten().flatten();
        jobs.filter_map(|job| fs::read_dir(job.path().join("fragments")).ok()).flatten().count()
    };
    let (before, mut child) = (fragments(), start(sandbox, line));
    while fragments() < before + 5 {
        assert!(child.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(1));
    }
    assert!(Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap().success());
    child.wait().unwrap().code()
}

#[test]
fn an_interrupted_run_resumes_to_the_same_bytes() {
    let (sandbox, run) = (Sandbox::with(&tube()), format!("run {MANY} --block 2,1,1 -o out --threads 1"));
    assert_eq!(interrupt(&sandbox, &run, "-KILL"), None);
    assert_eq!(interrupt(&sandbox, &run, "-INT"), Some(130));
    assert!(!sandbox.path("out/info").exists());
    let [tasks, done] = ["tasks", "tasks_done"].map(|key| sandbox.status("out")[key].as_u64().unwrap());
    let log = sandbox.command(&format!("{run} --log-level info")).output().unwrap().stderr;
    assert_eq!(String::from_utf8_lossy(&log).matches("task=forge-").count() as u64, tasks - done);
    sandbox.ok(&format!("run {MANY} -o clean"));
    assert_eq!(sandbox.result("out"), sandbox.result("clean"));
}

#[test]
fn workers_share_two_jobs_and_take_over_a_preempted_workers_tasks() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok(&format!("enqueue {MANY} -o out --queue queue"));
    sandbox.ok("enqueue volume -o other --queue queue");
    // Were its leases not released, the others would wait for them for hours.
    assert_eq!(interrupt(&sandbox, "work --queue queue --lease-sec 20000 --threads 1", "-TERM"), Some(0));
    for mut worker in [(); 2].map(|()| start(&sandbox, "work --queue queue --exit-when-done --threads 1")) {
        assert!(worker.wait().unwrap().success());
    }
    sandbox.ok(&format!("run {MANY} -o clean"));
    assert_eq!(sandbox.result("out"), sandbox.result("clean"));
    assert!(sandbox.ok("status other --watch").contains("1 skeleton"));
}

#[test]
fn a_failed_job_shows_its_cause_and_retry_finishes_it() {
    let sandbox = Sandbox::with(&tube());
    let chunk = fs::read(sandbox.path(MIDDLE_CHUNK)).unwrap();
    fs::write(sandbox.path(MIDDLE_CHUNK), "not a chunk").unwrap();
    let enqueue = "enqueue volume --shape 32,32,32 -o out --queue queue";
    sandbox.ok(enqueue);
    let log = sandbox.command("work --queue queue --exit-when-done --log-format json").output().unwrap().stderr;
    let status = sandbox.status("out");
    let lines = serde_json::Deserializer::from_slice(&log).into_iter::<serde_json::Value>().map(Result::unwrap);
    assert!(lines.into_iter().any(|line| line["span"]["job"] == status["id"] && line["span"]["task"] == "forge-5"));
    assert_eq!(
        (&status["outcome"], &status["tasks_done"], &status["tasks_failed"]),
        (&"failed".into(), &4.into(), &2.into())
    );
    assert!(sandbox.ok("status out").contains("32-64_0-32_0-32") && !sandbox.path("out/info").exists());
    sandbox.fails(enqueue, &["has failed", "skelfleet retry"]);
    sandbox.fails("status out --watch", &["has failed"]);

    fs::write(sandbox.path(MIDDLE_CHUNK), chunk).unwrap();
    assert!(sandbox.ok("retry out").contains("2 forge tasks"));
    sandbox.ok("work --queue queue --exit-when-done");
    let status = sandbox.status("out");
    assert_eq!(status["outcome"], "done");
    assert!(status["usage"]["seconds"]["skeletonize"].as_f64().unwrap() > 0.0);
    assert_eq!(status["usage"]["slowest"].as_array().unwrap().len(), 5);
}

#[test]
fn workers_drop_a_cancelled_or_cleaned_job() {
    let sandbox = Sandbox::with(&tube());
    for (out, command) in [("cancelled", "cancel"), ("cleaned", "clean")] {
        sandbox.ok(&format!("enqueue volume -o {out} --queue queue"));
        sandbox.ok(&format!("{command} {out}"));
    }
    sandbox.ok("work --queue queue --exit-when-done");
    assert!(sandbox.files("cleaned").is_empty());
    let status = sandbox.status("cancelled");
    assert_eq!((&status["outcome"], &status["tasks_done"]), (&"cancelled".into(), &0.into()));
    sandbox.fails("run volume -o cancelled", &["was cancelled", "skelfleet retry"]);
}

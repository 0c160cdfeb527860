//! `estimate`, and `--budget`.

use std::fs;

use cutout::Cutout;
use serde_json::Value;

use crate::common::{MIDDLE_CHUNK, Sandbox, tube};

/// Tubes along x, in a volume of 256×256×64.
fn tubes() -> Cutout {
    let label = |[_, y, z]: [usize; 3]| if y % 16 < 6 && z % 16 < 6 { (1 + y / 16 + z / 16 * 16) as u64 } else { 0 };
    Cutout::from_fn([256, 256, 64], label).unwrap()
}

fn estimate(sandbox: &Sandbox, flags: &str) -> Value {
    serde_json::from_str(&sandbox.ok(&format!("estimate {flags} --json"))).unwrap()
}

fn requests(counts: &Value, kind: &str) -> f64 {
    ["input", "output"].iter().map(|side| counts[side][kind].as_f64().unwrap()).sum()
}

#[test]
fn an_estimate_writes_nothing_and_counts_the_requests_of_the_real_run() {
    let sandbox = Sandbox::with(&tubes());
    // The second has enough tasks to be regrouped.
    for (shape, tasks) in [("64,64,64", 16), ("32,20,20", 416)] {
        let before = sandbox.files("");
        let estimate = estimate(&sandbox, &format!("volume --shape {shape} --target local --sample-tasks 12"));
        assert_eq!((&estimate["tasks"], &estimate["sample"]["tasks"]), (&tasks.into(), &12.into()));
        assert!(estimate["cpu_hours"].as_f64() > Some(0.0) && estimate["total_usd"].as_f64() > Some(0.0));
        assert!(sandbox.files("") == before);

        sandbox.ok(&format!("run volume --shape {shape} -o {tasks}"));
        let usage = &sandbox.json(&format!("{tasks}/report.json"))["usage"];
        for kind in ["gets", "puts", "lists"] {
            let [expected, counted] = [&estimate, usage].map(|counts| requests(counts, kind));
            // How often a worker writes its ledger depends on the clock.
            assert!((expected - counted).abs() <= (0.05 * counted).max(3.0), "{expected} {kind} against {counted}");
        }
    }
}

#[test]
fn a_what_if_needs_no_volume() {
    let (sandbox, flags) = (Sandbox::empty(), "--size 25000,25000,25000 --task-seconds 3");
    let [chunks, shards, slower, google] =
        ["", "--sharded-input", "--speed-factor 4", "--google-input --target fargate-spot-arm"]
            .map(|more| estimate(&sandbox, &format!("{flags} {more}")));
    assert_eq!(chunks["tasks"], 117_649);
    // Along an axis, every block but the last reads a layer of its neighbour's chunks.
    assert_eq!(chunks["blocks"], 13 * 13 * 25);
    let gets = f64::from((196 + 12) * (196 + 12) * (391 + 24));
    assert!((chunks["input"]["gets"].as_f64().unwrap() / gets - 1.0).abs() < 1e-4);
    let prices = [&shards, &chunks, &slower, &google].map(|estimate| estimate["total_usd"].as_f64().unwrap());
    assert!(prices.is_sorted_by(|a, b| 1.2 * a < *b), "{prices:?}");
    // Alone, a cutout takes 32 ranges and two indexes of each of nine shards on average, unless it lies at the volume's end.
    let alone = estimate(&sandbox, &format!("{flags} --sharded-input --block 1,1,1"));
    assert!((0.97..1.0).contains(&(alone["input"]["gets"].as_f64().unwrap() / (50.0 * 117_649.0))), "{alone}");
    assert!(shards["output"]["gets"].as_f64() < Some(5e6), "{}", shards["output"]);
    assert!(google["advice"].to_string().contains("Egress is"));
    let beside = estimate(&sandbox, &format!("{flags} --google-input"));
    assert_eq!((&beside["target"], &beside["usd"]["egress"]), (&"google-batch-spot".into(), &0.0.into()));

    // S3 serves 5,500 GETs a second from one folder.
    let forge_seconds = |estimate: &Value| estimate["phases"][0]["wall_seconds"].as_f64().unwrap();
    let crowd = estimate(&sandbox, &format!("{flags} --vcpus 4000"));
    assert!((1.0..1.2).contains(&(forge_seconds(&chunks) * 5500.0 / gets)), "{chunks}");
    assert!(forge_seconds(&crowd) > 0.95 * gets / 5500.0 && crowd["is_at_stores_limit"] == true, "{crowd}");

    sandbox.fails("estimate", &["VOLUME"]);
    sandbox.fails("estimate volume --task-seconds 3", &["--task-seconds"]);
    sandbox.fails("estimate --size 0,1,1 --task-seconds 3", &["--size"]);
    sandbox.fails(&format!("estimate {flags} --shape 8,8,8"), &["--shape", "limit"]);
    sandbox.fails(&format!("estimate {flags} --target moon"), &["moon", "lambda"]);
    sandbox.fails(&format!("estimate {flags} --prices none.toml"), &["none.toml"]);
    sandbox.fails(&format!("estimate {flags} --budget 1"), &["--budget"]);
}

#[test]
fn a_job_that_is_estimated_above_its_budget_is_not_stored() {
    let sandbox = Sandbox::with(&tube());
    for command in ["run volume", "enqueue volume --queue queue"] {
        sandbox.fails(&format!("{command} -o out --budget 0"), &["estimated at", "--budget"]);
        assert!(!sandbox.path("out").exists());
    }
    assert!(sandbox.ok("run volume -o out --budget 1").contains("; estimated $"));
}

#[test]
fn only_a_budget_makes_a_failed_sample_stop_a_submission() {
    let sandbox = Sandbox::with(&tube());
    fs::write(sandbox.path(MIDDLE_CHUNK), "damaged").unwrap();
    sandbox.fails("enqueue volume --queue queue -o out --budget 1", &["32-64_0-32_0-32"]);
    sandbox.ok("enqueue volume --queue queue -o out");
}

#[test]
fn idle_workers_use_up_a_budget_and_a_larger_one_resumes_the_job() {
    let sandbox = Sandbox::with(&tubes());
    // A dollar a vCPU-second, on a fleet that is believed to need no time.
    fs::write(sandbox.path("prices.toml"), "[targets.local]\nvcpu_hour = 3600\nspeed_factor = 1e-6").unwrap();
    let job = "volume --shape 64,64,64 -o out --queue queue --prices prices.toml";
    assert!(sandbox.ok(&format!("enqueue {job} --budget 5")).starts_with("Estimate: $"));

    // The ledger of a worker that has run no task.
    let id = sandbox.json("out/job.json")["id"].as_str().unwrap().to_owned();
    fs::create_dir_all(sandbox.path(&format!("out/work/{id}/usage"))).unwrap();
    fs::write(sandbox.path(&format!("out/work/{id}/usage/idle.json")), r#"{"workers": 1, "thread_seconds": 6}"#)
        .unwrap();
    sandbox.ok("work --queue queue --exit-when-done");
    let status = sandbox.status("out");
    assert_eq!(status["outcome"], "over_budget");
    assert!(status["usage"]["tasks"].as_u64() <= Some(16), "a task after the forge ran: {status}");
    assert!(status["cost"]["actual_usd"].as_f64() >= Some(6.0) && !sandbox.path("out/info").exists());

    sandbox.fails("retry out", &["has spent", "--budget"]);
    sandbox.fails(&format!("enqueue {job} --budget 5.5"), &["has spent", "--budget"]);
    sandbox.ok("retry out --budget 10000");
    sandbox.ok("work --queue queue --exit-when-done");
    sandbox.ok("run volume --shape 64,64,64 -o whole");
    assert!(sandbox.result("out") == sandbox.result("whole"));
    let tasks = |out| sandbox.status(out)["usage"]["tasks"].as_u64().unwrap();
    assert!(tasks("out") <= tasks("whole"), "a task ran twice");
    let cost = &sandbox.json("out/report.json")["cost"];
    assert!(cost["actual_usd"].as_f64() > Some(6.0) && cost["estimate"]["total_usd"].as_f64() < Some(5.0), "{cost}");
}

#[test]
fn a_run_stops_when_its_own_time_passes_its_budget() {
    let sandbox = Sandbox::with(&tubes());
    fs::write(sandbox.path("prices.toml"), "[targets.local]\nvcpu_hour = 3600\nspeed_factor = 1e-9").unwrap();
    let job = "run volume --shape 64,64,64 -o out --prices prices.toml";
    sandbox.fails(&format!("{job} --budget 0.0001"), &["has spent", "retry"]);
    let status = sandbox.status("out");
    assert!(["forge", "plan"].contains(&status["phase"].as_str().unwrap()), "{status}");
    assert!(sandbox.ok(&format!("{job} --budget 10000")).contains("64 skeletons"));
}

#[test]
fn array_jobs_and_merges_hold_a_budget() {
    let sandbox = Sandbox::with(&tubes());
    fs::write(sandbox.path("prices.toml"), "[targets.local]\nvcpu_hour = 3600\nspeed_factor = 1e-9").unwrap();
    let (job, budget) = ("volume --shape 64,64,64", "--prices prices.toml --budget 0.0001");
    sandbox.ok(&format!("prepare {job} -o parts {budget}"));
    sandbox.fails("work --job parts --phase forge --part 0/1", &["budget"]);
    assert!(sandbox.status("parts")["tasks_done"].as_u64() < Some(16));

    sandbox.ok(&format!("run {job} -o kept --keep-fragments"));
    sandbox.ok(&format!("merge kept -o merged --queue queue {budget}"));
    sandbox.ok("work --queue queue --exit-when-done");
    assert_eq!(sandbox.status("merged")["outcome"], "over_budget");
    assert!(!sandbox.path("merged/info").exists());
}

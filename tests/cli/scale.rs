//! What only large jobs have: blocks of cutouts, empty space, larger cells, and an index in parts.

use std::fs;

use cutout::Cutout;
use serde_json::Value;

use crate::common::Sandbox;

/// 16 × 16 × 5 cutouts.
const JOB: &str = "volume --shape 12,12,12 --min-cable-length 0 --dust-threshold 0";
const CHUNKS: u64 = 6 * 6 * 2;

/// Tubes that wind through many cutouts, so that their pieces come in another order with each shape of block.
fn tubes() -> Cutout {
    let label = |[x, y, z]: [usize; 3]| {
        let [y, z] = [y + x.abs_diff(96) / 3, z + (x % 40).abs_diff(20) / 2];
        if y % 24 < 5 && z % 20 < 5 { u64::MAX / 40 * (1 + y / 24 + z / 20 * 10) as u64 } else { 0 }
    };
    Cutout::from_fn([192, 192, 60], label).unwrap()
}

fn usage(sandbox: &Sandbox, out: &str) -> Value {
    sandbox.json(&format!("{out}/report.json"))["usage"].take()
}

#[test]
fn no_byte_depends_on_the_block_and_one_machine_reads_each_chunk_once() {
    let sandbox = Sandbox::with(&tubes());
    for (out, block) in [("alone", "--block 1,1,1"), ("uneven", "--block 3,5,2"), ("usual", "")] {
        sandbox.ok(&format!("run {JOB} -o {out} {block}"));
        assert!(sandbox.result(out) == sandbox.result("alone"), "{out}");
        // The volume's `info` is read too.
        assert_eq!(usage(&sandbox, out)["input"]["gets"], CHUNKS + 1, "{out}");
    }
    let puts = |out| usage(&sandbox, out)["output"]["puts"].as_u64().unwrap();
    assert!(puts("alone") > 1280 && puts("usual") < 400, "{} and {}", puts("alone"), puts("usual"));
    assert_eq!(sandbox.result("usual").keys().filter(|name| name.ends_with(".spatial")).count(), 8 * 8 * 3);
    sandbox.fails(&format!("run {JOB} -o large --block 9,9,9"), &["--block", "512"]);
}

#[test]
fn a_damaged_block_is_forged_again_and_an_update_replaces_only_some_of_one() {
    let sandbox = Sandbox::with(&tubes());
    sandbox.ok(&format!("prepare {JOB} -o out --keep-fragments"));
    sandbox.ok("work --job out --phase forge");
    let blocks: Vec<_> = sandbox.files("out").into_iter().filter(|file| file.0.ends_with(".block")).collect();
    for ((name, bytes), kept) in blocks.iter().zip([10, 1000, 5000]) {
        fs::write(sandbox.path("out").join(name), &bytes[..kept]).unwrap();
    }
    sandbox.ok("work --job out");
    let stored = sandbox.files("out");
    assert!(blocks.len() >= 16 && blocks.iter().all(|(name, bytes)| stored[name] == *bytes));

    // One chunk loses a label.
    let (mut edited, chunk) = (tubes(), "0/64-96_64-96_0-32.gz");
    let lost = edited.crop([64, 64, 0], [32; 3]).labels().into_iter().max().unwrap();
    edited.retain(|label| label != lost);
    fs::copy(Sandbox::with(&edited).path("volume").join(chunk), sandbox.path("volume").join(chunk)).unwrap();
    sandbox.ok("update out");
    let parts = |files: &std::collections::BTreeMap<String, Vec<u8>>| {
        Vec::from_iter(files.iter().filter(|file| file.0.starts_with("index/")).map(|file| file.1.clone()))
    };
    let changed = parts(&stored).into_iter().zip(parts(&sandbox.files("out"))).filter(|(old, new)| old != new).count();
    assert!(
        changed == 1 && sandbox.json("out/report.json")["update"]["forged_tasks"].as_u64() < Some(100),
        "{changed}"
    );

    sandbox.ok(&format!("run {JOB} -o fresh"));
    sandbox.ok("merge out -o again");
    assert!(sandbox.result("again") == sandbox.result("fresh"));
    fs::remove_file(sandbox.path("out/index.sqlite")).unwrap();
    sandbox.ok("export out --index whole.sqlite");
    assert!(fs::read(sandbox.path("whole.sqlite")).unwrap() == sandbox.files("fresh")["index.sqlite"]);
}

#[test]
fn a_job_too_large_for_one_index_file_answers_the_same_from_its_parts() {
    let sandbox = Sandbox::with(&tubes());
    sandbox.ok(&format!("run {JOB} -o small"));
    sandbox.ok(&format!("prepare {JOB} -o large --keep-fragments"));
    ["forge", "plan"].iter().for_each(|phase| drop(sandbox.ok(&format!("work --job large --phase {phase}"))));
    let plan = sandbox.files("large").into_keys().find(|name| name.ends_with("plan.json")).unwrap();
    sandbox.edit_json(&format!("large/{plan}"), |plan| plan["has_index_file"] = false.into());
    sandbox.ok("work --job large");
    assert!(!sandbox.path("large/index.sqlite").exists());

    let (labels, mut random) =
        (sandbox.ok("query small --bbox -1e9,-1e9,-1e9,1e9,1e9,1e9"), fastrand::Rng::with_seed(1));
    let boxes = (0..12).map(|_| {
        let low = [(); 3].map(|()| random.i32(-100..2500));
        let sides = [low, low.map(|at| at + random.i32(0..900))];
        format!("--bbox {}", Vec::from_iter(sides.as_flattened().iter().map(i32::to_string)).join(","))
    });
    let questions: Vec<_> = boxes.chain([format!("--label {}", labels.trim().replace('\n', ","))]).collect();
    let answers = |out| Vec::from_iter(questions.iter().map(|question| sandbox.ok(&format!("query {out} {question}"))));
    assert!(answers("large") == answers("small") && answers("large").iter().filter(|it| !it.is_empty()).count() > 4);
    for out in ["small", "large"] {
        sandbox.ok(&format!("export {out} --table {out}.csv --index {out}.sqlite"));
    }
    let files = sandbox.files("");
    assert!(files["small.csv"] == files["large.csv"] && files["small.sqlite"] == files["large.sqlite"]);
    sandbox.fails("export large --index large/index.sqlite", &["--index", "another file"]);

    sandbox.ok("update large --heal 100");
    assert!(!sandbox.path("large/index.sqlite").exists());
    fs::remove_file(sandbox.path("large/index/00.shard")).unwrap();
    sandbox.fails("export large --table lost.csv", &["index/00.shard", "does not exist"]);
    sandbox.ok("clean large --results");
    assert_eq!(sandbox.files("large").len(), 0);
}

#[test]
fn empty_space_takes_no_request() {
    let sandbox = Sandbox::with(&tubes());
    sandbox.edit_json("volume/info", |info| info["scales"][0]["size"] = serde_json::json!([1920, 1920, 60]));
    sandbox.ok("run volume --shape 128,128,128 --masked-edges -o out");
    let report = sandbox.json("out/report.json");
    assert_eq!(report["absent_chunks"], 99 * CHUNKS);
    assert_eq!(report["usage"]["input"]["gets"], CHUNKS + 1);
}

#[test]
fn a_petavoxel_and_ten_fit_their_price_time_and_workers() {
    let sandbox = Sandbox::empty();
    let estimate = |flags: &str| -> Value {
        serde_json::from_str(&sandbox.ok(&format!("estimate --task-seconds 4 --json --size {flags}"))).unwrap()
    };
    let [sharded, chunks, ten] =
        ["25000,25000,25000 --sharded-input", "25000,25000,25000", "53861,53861,53861 --sharded-input"].map(estimate);
    assert!(
        sharded["total_usd"].as_f64() <= Some(7.0) && sharded["wall_seconds"].as_f64() <= Some(1800.0),
        "{sharded}"
    );
    assert!(chunks["total_usd"].as_f64() <= Some(14.5), "{chunks}");
    assert!(ten["scratch_bytes"] == 0 && ten["total_usd"].as_f64() < Some(100.0), "{ten}");
}

//! `merge`, `query`, and what the merge says of its limits.

use std::fs;

use cutout::Cutout;

use crate::common::{Sandbox, tube};

/// Label 7 is a tube with a side branch of about 500 nm. The last label of all is a plain tube.
fn two_tubes() -> Cutout {
    let label = |[x, y, z]: [usize; 3]| match (x, y, z) {
        (_, 8..13, 8..11) | (40..44, 13..42, 8..11) => 7,
        (_, 50..55, 20..23) => u64::MAX,
        _ => 0,
    };
    Cutout::from_fn([128, 64, 32], label).unwrap()
}

#[test]
fn merging_kept_fragments_needs_no_volume_and_equals_a_fresh_run() {
    let sandbox = Sandbox::with(&two_tubes());
    sandbox.ok("run volume -o out --shape 64,64,64 --keep-fragments --min-shards 2");
    sandbox.ok("run volume -o fresh --shape 64,64,64 --tick-threshold 600 --min-shards 2");
    fs::remove_dir_all(sandbox.path("volume")).unwrap();
    let before = sandbox.files("out");
    sandbox.ok("merge out -o new --tick-threshold 600");
    assert_eq!(sandbox.result("new"), sandbox.result("fresh"));
    assert!(sandbox.ok("query out --label 7").contains(" tips=3 branch_points=1 trees=1 "));
    assert!(sandbox.ok("query new --label 7").contains(" tips=2 branch_points=0 trees=1 "));

    sandbox.ok("merge new -o queued --queue queue.db");
    sandbox.ok("work --queue queue.db --exit-when-done");
    assert_eq!(sandbox.result("queued"), sandbox.result("fresh"));
    sandbox.ok("clean new --results");
    assert_eq!(sandbox.files("out"), before);

    sandbox.fails("merge fresh -o other", &["--keep-fragments"]);
    sandbox.fails("merge out -o out", &["outside"]);
    sandbox.fails("merge out -o other --tick-threshold NaN", &["--tick-threshold"]);
    assert!(!sandbox.path("other").exists());
}

#[test]
fn query_finds_labels_by_box_and_by_id() {
    let sandbox = Sandbox::with_placed(&two_tubes(), [-100, 0, 0], [16.0, 16.0, 40.0]);
    sandbox.ok("run volume -o out --shape 64,64,64 --simplify 0");
    assert_eq!(sandbox.ok("query out --bbox -1e9,-1e9,-1e9,1e9,1e9,1e9"), format!("7\n{}\n", u64::MAX));
    assert_eq!(sandbox.ok("query out --bbox -1000,700,0,-900,1000,2000"), format!("{}\n", u64::MAX));
    // The box of label 7 as a whole reaches here, but its box in this task does not.
    assert_eq!(sandbox.ok("query out --bbox 100,500,0,200,600,2000"), "");
    // Its box in the first task reaches here, but no edge does.
    assert_eq!(sandbox.ok("query out --bbox -1500,500,0,-1400,600,2000"), "");
    assert_eq!(sandbox.ok("query out --bbox -1500,100,0,-1400,600,2000"), "7\n");
    let line = sandbox.ok(&format!("query out --label {}", u64::MAX));
    assert!(line.starts_with(&format!("label={} cable_length=2032.0 vertices=128 tips=2 ", u64::MAX)), "{line}");

    sandbox.fails("query out --label 8", &["no skeleton of label 8"]);
    sandbox.fails("query out --bbox 1,2,3", &["six numbers"]);
    sandbox.fails("query out --bbox 9,0,0,1,1,1", &["low corner"]);
    sandbox.fails("query out", &["--label"]);
    sandbox.fails("query volume --label 7", &["index.sqlite does not exist"]);
    fs::write(sandbox.path("out/index.sqlite"), [1; 4096]).unwrap();
    sandbox.fails("query out --label 7", &["index.sqlite", "not a database"]);
}

#[test]
fn unsharded_states_its_cost_and_a_label_over_the_limit_is_named() {
    let sandbox = Sandbox::with(&tube());
    let output = sandbox.command("run volume -o out --unsharded --max-cable-length 100").output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("\n--unsharded makes one PUT request a label, 196 at most")
    );
    assert!(String::from_utf8_lossy(&output.stdout).contains("vertices: label 7."));
    assert_eq!(sandbox.json("out/report.json")["result"]["uncleaned"], serde_json::json!([7]));
    assert!(sandbox.path("out/7").exists());
}

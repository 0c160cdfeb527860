//! A job's life: its result, its link, and what ends it.

use std::fs;

use crate::common::{MIDDLE_CHUNK, Sandbox, tube};

#[test]
fn the_demo_runs_as_several_tasks_and_may_be_repeated() {
    let sandbox = Sandbox::empty();
    let summary = sandbox.ok("demo");
    assert!(summary.starts_with("8 skeletons") && summary.contains("8 tasks") && summary.contains("Next"), "{summary}");
    assert!(sandbox.ok("demo").contains("already done"));
}

#[test]
fn the_result_is_the_same_for_any_threads_and_leaves_no_intermediates() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume --shape 32,32,32 -o one --threads 1");
    sandbox
        .ok("run volume --shape 32,32,32 -o many --threads 5 --sharded --fix-branching --fix-borders --spatial-index");
    let result = sandbox.result("one");
    assert_eq!(result, sandbox.result("many"));
    assert!(
        result.contains_key("0.shard") && result.contains_key("index.sqlite") && !sandbox.path("one/work").exists()
    );
    let report = sandbox.json("one/report.json");
    assert!(report["spec"]["source"]["location"].as_str().unwrap().ends_with("volume"));
    assert_eq!((&report["forge_tasks"], &report["spec"]["teasar"]["scale"]), (&6.into(), &4.0.into()));
}

#[test]
fn the_same_command_on_a_finished_job_changes_nothing() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume --soma-detect inf");
    let before = sandbox.files("volume");
    assert!(sandbox.ok("run ./volume/ --soma-detect inf --mip 16,16,40").contains("already done"));
    assert!(sandbox.ok("enqueue volume --soma-detect inf --queue queue").contains("already done"));
    assert!(sandbox.ok("cancel volume/skeletons_mip_0").contains("is done"));
    assert!(sandbox.files("volume") == before);
    fs::remove_file(sandbox.path("volume/skeletons_mip_0/info")).unwrap();
    sandbox.fails("run volume --soma-detect inf", &["are gone", "clean --results"]);
}

#[test]
fn the_volume_is_linked_without_losing_a_key_or_an_older_link() {
    let sandbox = Sandbox::with(&tube());
    sandbox.edit_json("volume/info", |info| info["mesh"] = "meshes".into());
    let mut expected = sandbox.json("volume/info");
    sandbox.ok("run volume -o elsewhere");
    assert_eq!(sandbox.json("volume/info"), expected);

    assert!(sandbox.ok("run volume -o elsewhere --link").contains("points at these"));
    expected["skeletons"] = "../elsewhere".into();
    expected["segment_properties"] = "../elsewhere/segment_properties".into();
    assert!(sandbox.ok("run volume").contains("still points at ../elsewhere"));
    assert_eq!(sandbox.json("volume/info"), expected);

    sandbox.ok("clean elsewhere --results");
    sandbox.ok("run volume");
    expected["skeletons"] = "skeletons_mip_0".into();
    expected["segment_properties"] = "skeletons_mip_0/segment_properties".into();
    assert_eq!(sandbox.json("volume/info"), expected);

    // The user's own properties stay.
    sandbox.edit_json("volume/info", |info| info["segment_properties"] = "types".into());
    sandbox.ok("run volume -o elsewhere --link");
    sandbox.ok("clean elsewhere --results");
    assert_eq!(sandbox.json("volume/info")["segment_properties"], "types");
}

#[test]
fn clean_removes_only_what_the_job_wrote_and_results_only_when_told() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume -o out --keep-fragments");
    let mine = ["my.shard", "notes.spatial", "42", "fragments/mine"];
    mine.iter().for_each(|name| fs::write(sandbox.path("out").join(name), "mine").unwrap());
    let mut expected = sandbox.result("out");
    expected.retain(|name, _| name.matches('/').count() < 2);
    assert!(expected != sandbox.result("out"), "no fragment was kept");
    sandbox.ok("clean out");
    assert_eq!(sandbox.result("out"), expected);
    sandbox.ok("clean out --results");
    expected.retain(|name, _| mine.contains(&name.as_str()));
    assert_eq!(sandbox.files("out"), expected);
}

#[test]
fn a_damaged_fragment_is_forged_again() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume --shape 32,32,32 -o clean");
    let chunk = fs::read(sandbox.path(MIDDLE_CHUNK)).unwrap();
    fs::write(sandbox.path(MIDDLE_CHUNK), "stops the job in the forge").unwrap();
    sandbox.fails("run volume --shape 32,32,32 -o out", &[]);
    fs::write(sandbox.path(MIDDLE_CHUNK), chunk).unwrap();
    let mut fragments = sandbox.files("out/work");
    fragments.retain(|name, _| name.contains("/fragments/"));
    assert_eq!(fragments.len(), 4);
    for (name, bytes) in fragments {
        fs::write(sandbox.path("out/work").join(name), &bytes[..bytes.len() / 2]).unwrap();
    }
    sandbox.ok("retry out");
    assert_eq!(sandbox.result("out"), sandbox.result("clean"));
}

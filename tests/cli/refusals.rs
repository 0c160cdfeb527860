//! Bad input gives one clear error, publishes nothing and destroys nothing.

use std::fs;

use crate::common::{MIDDLE_CHUNK, Sandbox, tube};

#[track_caller]
fn refuses(sandbox: &Sandbox, line: &str, causes: &[&str]) {
    let before = sandbox.files("");
    sandbox.fails(line, causes);
    assert!(sandbox.files("") == before, "{line} changed a file");
}

#[test]
fn a_wrong_path_mip_or_parameter_writes_nothing() {
    let sandbox = Sandbox::with(&tube());
    refuses(&sandbox, "run nowhere", &["no volume at", "nowhere"]);
    refuses(&sandbox, "run volume --mip 3", &["no mip 3", "16,16,40"]);
    for (flag, value) in [
        ("scale", "0"),
        ("scale", "NaN"),
        ("const", "NaN"),
        ("const", "-1"),
        ("soma-accept", "0"),
        ("tick-threshold", "NaN"),
        ("min-cable-length", "inf"),
        ("max-paths", "0"),
        ("min-shards", "0"),
        ("shape", "0,64,64"),
        ("shape", "64,64"),
        ("threads", "0"),
    ] {
        refuses(&sandbox, &format!("run volume --{flag} {value}"), &[flag]);
    }
    refuses(&sandbox, "enqueue volume --queue ftp://somewhere", &["--queue"]);
    refuses(&sandbox, "enqueue volume -o out --queue out/queue", &["--queue"]);
    for command in ["status", "retry", "cancel", "clean"] {
        refuses(&sandbox, &format!("{command} volume"), &["holds no job"]);
    }
}

#[test]
fn an_image_layer_is_refused() {
    let sandbox = Sandbox::with(&tube());
    sandbox.edit_json("volume/info", |info| info["type"] = "image".into());
    refuses(&sandbox, "run volume", &["image"]);
}

#[test]
fn a_task_of_over_four_billion_voxels_is_refused_with_a_shape_that_fits() {
    let sandbox = Sandbox::with(&tube());
    sandbox.edit_json("volume/info", |info| info["scales"][0]["size"] = [20_000; 3].into());
    refuses(&sandbox, "run volume --shape 2048,2048,2048", &["--shape", "would fit"]);
    refuses(&sandbox, "run volume --shape 8,8,8", &["--shape", "tasks"]);
}

#[test]
fn a_folder_with_other_files_is_refused() {
    let sandbox = Sandbox::with(&tube());
    fs::create_dir_all(sandbox.path("out/notes")).unwrap();
    fs::write(sandbox.path("out/notes/thesis.txt"), "years of work").unwrap();
    refuses(&sandbox, "run volume -o out", &["thesis.txt", "-o"]);
    refuses(&sandbox, "run volume -o volume", &["other files"]);
    refuses(&sandbox, "run volume -o out/notes/thesis.txt", &["thesis.txt"]);
    refuses(&sandbox, "demo out", &["other files"]);
    fs::write(sandbox.path("out/job.json"), "{\"from\": \"another program\"}").unwrap();
    refuses(&sandbox, "run volume -o out", &["job.json"]);
    refuses(&sandbox, "clean out", &["job.json"]);
}

#[test]
fn other_parameters_and_unknown_versions_are_refused() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume -o out --scale 1.1");
    refuses(&sandbox, "run volume -o out", &["its scale is 1.1, not 4"]);
    sandbox.edit_json("out/job.json", |job| job["version"] = 99.into());
    refuses(&sandbox, "run volume -o out --scale 1.1", &["version 99", "upgrade"]);
}

#[test]
fn a_corrupt_chunk_is_named_and_the_job_resumes_once_it_is_mended() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume --shape 32,32,32 -o clean");
    let good = fs::read(sandbox.path(MIDDLE_CHUNK)).unwrap();
    for bad in [&good[..good.len() / 2], b"not a chunk", b""] {
        fs::write(sandbox.path(MIDDLE_CHUNK), bad).unwrap();
        let before = sandbox.files("volume");
        sandbox.fails("run volume --shape 32,32,32 -o out --fill-missing", &["32-64_0-32_0-32"]);
        assert!(!sandbox.path("out/info").exists() && sandbox.files("volume") == before);
    }
    fs::write(sandbox.path(MIDDLE_CHUNK), good).unwrap();
    sandbox.ok("run volume --shape 32,32,32 -o out");
    assert_eq!(sandbox.result("out"), sandbox.result("clean"));
}

//! Inputs that trip other tools.

use std::fs;

use cutout::Cutout;
use serde_json::json;

use crate::common::{MIDDLE_CHUNK, Sandbox, reach_of_one_tree, tube};

#[test]
fn absent_empty_chunks_are_background_and_counted() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume --shape 32,32,32 -o whole");
    for x in ["0-32", "32-64", "64-96"] {
        fs::remove_file(sandbox.path(&format!("volume/0/{x}_32-64_0-32.gz"))).unwrap();
    }
    assert!(sandbox.ok("run volume --shape 32,32,32 -o sparse").contains("3 absent chunks"));
    assert_eq!(sandbox.result("sparse"), sandbox.result("whole"));
}

#[test]
fn an_absent_chunk_that_cuts_a_tube_is_an_error_that_fill_missing_waives() {
    for (shape, waiver) in
        [("512,512,512", "run volume -o out --fill-missing"), ("32,32,32", "retry out --fill-missing")]
    {
        let sandbox = Sandbox::with(&tube());
        fs::remove_file(sandbox.path(MIDDLE_CHUNK)).unwrap();
        sandbox.fails(&format!("run volume -o out --shape {shape}"), &["32-64_0-32_0-32", "--fill-missing"]);
        assert!(!sandbox.path("out/info").exists());
        assert!(sandbox.ok(waiver).contains("1 absent chunk "));
        assert_eq!(sandbox.json("out/report.json")["fill_missing"], true);
    }
}

#[test]
fn a_volume_with_no_chunk_is_an_error() {
    let sandbox = Sandbox::with(&tube());
    fs::remove_dir_all(sandbox.path("volume/0")).unwrap();
    sandbox.fails("run volume", &["no chunk"]);
}

#[test]
fn an_info_without_an_offset_starts_at_zero() {
    let sandbox = Sandbox::with(&tube());
    sandbox.ok("run volume -o with");
    sandbox.edit_json("volume/info", |info| drop(info["scales"][0].as_object_mut().unwrap().remove("voxel_offset")));
    sandbox.ok("run volume -o without");
    assert_eq!(sandbox.result("without"), sandbox.result("with"));
}

#[test]
fn every_vertex_lies_in_its_label_at_each_mip_of_an_offset_volume() {
    // Stripes of 16 voxels at mip 0.
    let (sandbox, offset, mut scales) = (Sandbox::empty(), [257, 131, 1], Vec::new());
    for mip in 0..3 {
        let labels = Cutout::from_fn([128 >> mip, 64 >> mip, 8], |[_, y, _]| 1 + (y << mip) as u64 / 16).unwrap();
        let (folder, side) = (format!("volume/mip{mip}"), f64::from(16 << mip));
        sandbox.write_volume(&folder, &labels, [offset[0] >> mip, offset[1] >> mip, offset[2]], [side, side, 40.0]);
        scales.push(sandbox.json(&format!("{folder}/info"))["scales"][0].clone());
        scales[mip]["key"] = json!(format!("mip{mip}/0"));
    }
    fs::copy(sandbox.path("volume/mip0/info"), sandbox.path("volume/info")).unwrap();
    sandbox.edit_json("volume/info", |info| info["scales"] = json!(scales));
    for mip in 0..3 {
        let skeletons =
            sandbox.skeletons(&format!("out{mip}"), &format!("--mip {mip} --shape 20,20,20 --dust-threshold 100"));
        assert_eq!(skeletons.len(), 4);
        for (label, skeleton) in skeletons {
            for [x, y, z] in skeleton.vertices {
                let [x, y, z] = [x / 16.0 - 257.0, y / 16.0 - 131.0, z / 40.0 - 1.0];
                assert!((0.0..128.0).contains(&x) && (0.0..8.0).contains(&z));
                assert_eq!(1.0 + (y / 16.0).floor(), label as f32);
            }
        }
    }
}

#[test]
fn seams_fuse_at_a_fractional_resolution_and_a_large_offset() {
    let sandbox = Sandbox::with_placed(&tube(), [250_001, 170_003, 20_011], [17.3, 17.3, 45.1]);
    let skeletons = sandbox.skeletons("out", "--shape 16,16,16");
    assert!(reach_of_one_tree(&skeletons[&7], 0) >= 94.0 * 17.3);
}

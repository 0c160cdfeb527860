//! Objects that task faces cut must come out as if none had.

use std::collections::BTreeMap;

use cutout::Cutout;
use skeleton::{Measures, Point, Skeleton};

use crate::common::{RESOLUTION, Sandbox, paint, reach_of_one_tree};

fn measures(skeletons: &BTreeMap<u64, Skeleton<Point>>) -> Vec<(u64, Measures)> {
    skeletons.values().for_each(|skeleton| _ = reach_of_one_tree(skeleton, 0));
    skeletons.iter().map(|(&label, skeleton)| (label, skeleton.measure(|&point| point))).collect()
}

/// Each label must be one tree with these tips in every shape, and have the cable that it has in one task.
#[track_caller]
fn assert_seamless(labels: &Cutout, shapes: &[&str], tips: u32, tolerance: f64) {
    let sandbox = Sandbox::with(labels);
    let whole = measures(&sandbox.skeletons("whole", ""));
    assert!(!whole.is_empty() && whole.iter().all(|(_, measures)| measures.tips == tips), "{whole:?}");
    for shape in shapes {
        let cut = measures(&sandbox.skeletons(shape, &format!("--shape {shape}")));
        assert_eq!(cut.len(), whole.len());
        for (cut, whole) in cut.iter().zip(&whole) {
            let error = (cut.1.cable_length / whole.1.cable_length - 1.0).abs();
            assert!(cut.1.tips == tips && error <= tolerance, "{shape}: {cut:?}, but as one task {whole:?}");
        }
    }
}

#[test]
fn tubes_through_a_face_an_edge_and_a_corner_have_no_spur() {
    let tubes = [
        (1, [10.0, 20.0, 100.0], [120.0, 20.0, 100.0], 90.0),
        (2, [14.0, 14.0, 12.0], [114.0, 114.0, 12.0], 90.0),
        (3, [24.0, 24.0, 34.0], [104.0, 104.0, 94.0], 120.0),
    ];
    assert_seamless(&paint([128; 3], RESOLUTION, &tubes), &["64,64,64"], 2, 0.1);
}

#[test]
fn a_square_tube_of_even_width_has_no_spur() {
    let is_inside = |[x, y, z]: [usize; 3]| (5..123).contains(&x) && (20..28).contains(&y) && (20..24).contains(&z);
    assert_seamless(&Cutout::from_fn([128, 64, 64], |at| is_inside(at).into()).unwrap(), &["64,64,64"], 2, 0.03);
}

#[test]
fn tubes_along_a_face_or_an_edge_are_one_strand() {
    let beside = |(label, y, z)| (label, [8.0, y, z], [120.0, y, z], 90.0);
    let mut tubes =
        [(1, 64.0, 8.0), (2, 62.0, 18.0), (3, 67.0, 28.0), (4, 59.0, 38.0), (5, 64.0, 64.0)].map(beside).to_vec();
    tubes.push((6, [8.0, 58.0, 50.0], [120.0, 70.0, 50.0], 90.0));
    assert_seamless(&paint([128, 128, 80], RESOLUTION, &tubes), &["64,64,64"], 2, 0.08);
}

#[test]
fn a_branching_tree_is_the_same_as_1_8_and_64_tasks() {
    let (trunk, left, right) = ([128.0, 120.0, 60.0], [70.0, 150.0, 40.0], [180.0, 170.0, 80.0]);
    let branches = [
        ([120.0, 10.0, 70.0], trunk, 130.0),
        (trunk, left, 100.0),
        (trunk, right, 100.0),
        (left, [12.0, 128.0, 12.0], 70.0),
        (left, [60.0, 244.0, 64.0], 70.0),
        (right, [244.0, 120.0, 116.0], 70.0),
        (right, [192.0, 244.0, 30.0], 70.0),
        (right, [130.0, 235.0, 110.0], 60.0),
    ];
    let tree = paint([256, 256, 128], RESOLUTION, &branches.map(|(from, to, radius)| (1, from, to, radius)));
    assert_seamless(&tree, &["128,128,64", "64,64,32"], 6, 0.03);
}

#[test]
fn a_tube_with_300_voxels_in_one_task_is_unbroken_and_a_speck_on_a_seam_is_dust() {
    let labels = Cutout::from_fn([192, 32, 32], |[x, y, z]| match (x, y, z) {
        (64..128, 9..12, 10) | (64..128, 10, 9..12) => 1,
        (..64 | 128.., 7..14, 8..13) => 1,
        (10..180, 20..22, 20..22) => 2,
        _ => 0,
    });
    let skeletons = Sandbox::with(&labels.unwrap()).skeletons("out", "--shape 64,64,64");
    assert_eq!(skeletons.keys().collect::<Vec<_>>(), [&1]);
    assert!(reach_of_one_tree(&skeletons[&1], 0) > 190.0 * 16.0);
}

#[test]
fn a_thick_tube_beside_a_seam_has_no_twigs() {
    for (y, ends) in [(52.0, [-40.0, 170.0]), (73.0, [20.0, 108.0]), (60.0, [-40.0, 170.0])] {
        let tube = paint([128, 100, 48], [32.0; 3], &[(1, [ends[0], y, 24.0], [ends[1], y, 24.0], 560.0)]);
        let found =
            measures(&Sandbox::with_placed(&tube, [0; 3], [32.0; 3]).skeletons("out", "--shape 128,64,64"))[0].1;
        assert!(found.tips == 2 && found.cable_length < 4700.0, "{y}: {found:?}");
    }
}

#[test]
fn a_tip_just_past_the_corner_of_two_seams_is_reached() {
    let tube = paint([128, 128, 24], RESOLUTION, &[(1, [8.0, 12.0, 12.0], [84.0, 82.0, 12.0], 140.0)]);
    assert_seamless(&tube, &["64,64,64"], 2, 0.06);
}

#[test]
fn radii_beside_a_seam_are_the_true_depth_in_slabs_images_and_thick_objects() {
    // Each is a box, by the volume's shape and the box's first and last voxel. The last fills some tasks altogether.
    let boxes = [
        ([64, 64, 64], [0, 24, 0], [63, 35, 63]),
        ([64, 64, 64], [0, 0, 29], [63, 63, 32]),
        ([100, 64, 1], [0, 6, 0], [99, 33, 0]),
        ([120, 120, 120], [8, 12, 4], [110, 104, 112]),
    ];
    for (shape, first, last) in boxes {
        let is_inside = |at: [usize; 3]| (0..3).all(|axis| (first[axis]..=last[axis]).contains(&at[axis]));
        let sandbox =
            Sandbox::with_placed(&Cutout::from_fn(shape, |at| is_inside(at).into()).unwrap(), [0; 3], [32.0; 3]);
        let found = &sandbox.skeletons("out", "--shape 32,32,32 --simplify 0")[&1];
        for (vertex, radius) in found.vertices.iter().zip(&found.radii) {
            let at = vertex.map(|nm| (nm / 32.0) as usize);
            let below = (0..3).filter(|&axis| first[axis] > 0).map(|axis| at[axis] + 1 - first[axis]);
            let above = (0..3).filter(|&axis| last[axis] + 1 < shape[axis]).map(|axis| last[axis] + 1 - at[axis]);
            let ratio = radius / 32.0 / below.chain(above).min().unwrap() as f32;
            assert!((0.74..1.25).contains(&ratio), "{last:?}: {ratio} of the depth at {at:?}");
        }
    }
}

#[test]
fn micron_voxels_give_shards_and_a_job_with_no_skeleton_says_why() {
    let sandbox = Sandbox::with_placed(&crate::common::tube(), [0; 3], [1000.0; 3]);
    assert!(sandbox.ok("run volume -o out --shape 64,64,64 --soma-detect 1e9").starts_with("1 skeleton "));
    assert!(sandbox.result("out")["0.shard"].len() > 100);
    let summary = sandbox.ok("run volume -o none --min-cable-length 1e9");
    assert!(summary.contains("no skeleton") && summary.contains("--min-cable-length"), "{summary}");
}

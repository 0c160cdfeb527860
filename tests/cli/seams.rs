//! Objects that task faces cut must come out as if none had.

use std::collections::BTreeMap;

use cutout::Cutout;
use skeleton::{Measures, Point, Skeleton};

use crate::common::{RESOLUTION, Sandbox, reach_of_one_tree};

/// A tube with round ends: its label, its ends in voxels, and its radius in nanometres.
type Tube = (u64, [f64; 3], [f64; 3], f64);

fn paint(shape: [usize; 3], resolution: [f64; 3], tubes: &[Tube]) -> Cutout {
    let mut labels = vec![0; shape.iter().product()];
    for &(label, from, to, radius) in tubes {
        let [xs, ys, zs] = [0, 1, 2].map(|a| {
            let margin = radius / resolution[a] + 1.0;
            (from[a].min(to[a]) - margin) as usize..shape[a].min((from[a].max(to[a]) + margin) as usize)
        });
        let from_start = |at: [f64; 3]| [0, 1, 2].map(|a| (at[a] - from[a]) * resolution[a]);
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let axis = from_start(to);
        for (y, z) in ys.flat_map(|y| zs.clone().map(move |z| (y, z))) {
            for x in xs.clone() {
                let at = from_start([x as f64, y as f64, z as f64]);
                let along = (dot(at, axis) / dot(axis, axis).max(1e-9)).clamp(0.0, 1.0);
                if dot(at, at) - 2.0 * along * dot(at, axis) + along * along * dot(axis, axis) <= radius * radius {
                    labels[x + shape[0] * (y + shape[1] * z)] = label;
                }
            }
        }
    }
    Cutout::from_fn(shape, |[x, y, z]| labels[x + shape[0] * (y + shape[1] * z)]).unwrap()
}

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
fn a_soma_that_faces_cut_has_one_hub_with_its_true_radius() {
    for centre in [[64.0; 3], [70.0, 55.0, 64.0], [64.0, 85.0, 46.0]] {
        let ends = [[0.0, 60.0, 60.0], [127.0, 70.0, 66.0], [64.0, 0.0, 100.0], [100.0, 64.0, 127.0]];
        let mut tubes = ends.map(|end| (1, centre, end, 300.0)).to_vec();
        tubes.push((1, centre, centre, 3800.0));
        let sandbox = Sandbox::with_placed(&paint([128; 3], [100.0; 3], &tubes), [0; 3], [100.0; 3]);
        let cell = &sandbox.skeletons("out", "--shape 64,64,64")[&1];
        let hubs: Vec<_> =
            (0..cell.radii.len() as u32).filter(|&vertex| cell.radii[vertex as usize] > 1000.0).collect();
        let [hub] = hubs[..] else { panic!("{centre:?}: {hubs:?}") };
        assert!((cell.radii[hub as usize] - 3800.0).abs() < 150.0);
        assert_eq!(cell.edges.iter().filter(|edge| edge.contains(&hub)).count(), 4);
        assert_eq!(measures(&BTreeMap::from([(1, cell.clone())]))[0].1.tips, 4);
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

//! A soma is one hub with one spoke a neurite, wherever the seams fall.

use std::array::from_fn;

use cutout::Cutout;
use skeleton::{Point, Skeleton};

use crate::common::{Sandbox, Tube, paint, reach_of_one_tree};

const VOXEL: [f64; 3] = [200.0; 3];
const CENTRE: [f64; 3] = [48.0; 3];
const RADIUS: f64 = 5000.0;
/// Of 2, 4 and 2.4 µm beyond the body.
const ENDS: [[f64; 3]; 3] = [[83.0, 48.0, 48.0], [21.0, 12.0, 48.0], [48.0, 70.0, 78.0]];

fn with(shape: [usize; 3], tubes: &[Tube]) -> Sandbox {
    Sandbox::with_placed(&paint(shape, VOXEL, tubes), [0; 3], VOXEL)
}

/// A cell, with a nucleus of this label and radius if that is above 0.
fn cell((nucleus, nucleus_radius): (u64, f64)) -> Sandbox {
    let mut tubes = ENDS.map(|end| (1, CENTRE, end, 400.0)).to_vec();
    tubes.extend([(1, CENTRE, CENTRE, RADIUS), (nucleus, CENTRE, CENTRE, nucleus_radius)]);
    with([96; 3], &tubes)
}

fn distance(point: Point, voxel: [f64; 3]) -> f64 {
    (0..3).map(|axis| (f64::from(point[axis]) - (voxel[axis] + 0.5) * VOXEL[axis]).powi(2)).sum::<f64>().sqrt()
}

fn spokes(skeleton: &Skeleton<Point>) -> usize {
    skeleton.edges.iter().filter(|edge| edge[0] == 0).count()
}

fn tips(skeleton: &Skeleton<Point>) -> u32 {
    skeleton.measure(|&point| point).tips
}

#[test]
fn a_soma_has_one_hub_and_all_its_neurites_with_any_nucleus_and_any_seams() {
    let mut random = fastrand::Rng::with_seed(1);
    // Solid; a thick shell around background; a shell of two voxels around another label.
    for nucleus in [(1, 0.0), (0, 3500.0), (2, 4600.0)] {
        let sandbox = cell(nucleus);
        let random_shapes = [(); 4].map(|()| from_fn(|_| random.u32(20..80)));
        for [x, y, z] in [[96; 3], [48; 3], [70, 96, 96]].into_iter().chain(random_shapes) {
            let (out, case) = (format!("{x}-{y}-{z}"), format!("{nucleus:?} in {x},{y},{z}"));
            let found = &sandbox.skeletons(&out, &format!("--shape {x},{y},{z} --labels 1"))[&1];
            reach_of_one_tree(found, 0);
            assert!(distance(found.vertices[0], CENTRE) < 400.0, "{case}: the hub is at {:?}", found.vertices[0]);
            assert!((f64::from(found.radii[0]) / RADIUS - 1.0).abs() < 0.06, "{case}: {} nm", found.radii[0]);
            assert_eq!((spokes(found), tips(found)), (3, 3), "{case}");
            assert!(found.vertices[1..].iter().all(|&vertex| distance(vertex, CENTRE) > RADIUS), "{case}");
            assert!(ENDS.iter().all(|&end| found.vertices.iter().any(|&at| distance(at, end) < 700.0)), "{case}");
            assert_eq!(sandbox.json(&format!("{out}/report.json"))["result"]["somata"], 1);
        }
    }
}

#[test]
fn a_soma_with_no_neurite_is_its_hub_and_outlasts_the_clean_up() {
    let sandbox = with([96; 3], &[(1, CENTRE, CENTRE, RADIUS)]);
    let summary = sandbox.ok("run volume -o out --shape 50,96,96 --tick-threshold 1e5");
    assert!(summary.starts_with("1 skeleton (0.000 mm of cable, 1 soma, "), "{summary}");
    assert!(sandbox.ok("query out --label 1").starts_with("label=1 cable_length=0.0 vertices=1 tips=0 "));
    sandbox.ok("export out --swc swc");
    let swc = String::from_utf8(sandbox.files("swc").remove("1.swc").unwrap()).unwrap();
    assert!(swc.lines().nth(1).unwrap().starts_with("1 1 9700.0 9700.0 9700.0 "), "{swc}");

    let without_ticks = &cell((1, 0.0)).skeletons("out", "--tick-threshold 8500")[&1];
    assert_eq!((spokes(without_ticks), without_ticks.radii[0] > 4800.0), (1, true));
}

#[test]
fn two_somata_of_one_label_each_get_a_hub() {
    let (left, right) = ([28.0, 32.0, 32.0], [130.0, 32.0, 32.0]);
    let sandbox = with([160, 64, 64], &[(1, left, left, 5000.0), (1, right, right, 4000.0), (1, left, right, 500.0)]);
    for (out, flags) in [("one", ""), ("many", "--shape 40,30,64")] {
        let found = &sandbox.skeletons(out, flags)[&1];
        assert!(distance(found.vertices[0], left) < 400.0 && tips(found) == 2 && reach_of_one_tree(found, 0) > 2e4);
        assert_eq!(found.radii.iter().filter(|&&radius| radius > 3500.0).count(), 2);
    }
}

#[test]
fn a_nucleus_that_one_face_of_the_volume_cuts_is_filled() {
    let found = &cell((0, 4400.0)).skeletons("out", "--zrange 40,96 --shape 45,96,96")[&1];
    assert!(found.radii[0] > 4700.0 && tips(found) == 3, "{} nm, {} tips", found.radii[0], tips(found));
}

#[test]
fn a_target_in_a_soma_gets_a_spoke() {
    let sandbox = cell((1, 0.0));
    std::fs::write(sandbox.path("points.csv"), "x,y,z\n48,48,26\n48,48,48").unwrap();
    let found = &sandbox.skeletons("out", "--shape 48,48,48 --targets points.csv --targets-unit voxels")[&1];
    assert_eq!((spokes(found), tips(found)), (4, 4));
    assert_eq!(sandbox.json("out/report.json")["targets"]["reached"], 2);
}

#[test]
fn what_is_long_open_or_porous_is_no_soma() {
    let (from, to) = ([-30.0, 30.0, 34.0], [230.0, 34.0, 30.0]);
    let vessel = with([200, 64, 64], &[(1, from, to, 4400.0)]);
    for (out, flags) in [("one", ""), ("many", "--shape 64,64,64")] {
        let line = vessel.skeletons(out, flags)[&1].measure(|&point| point);
        assert!(line.tips == 2 && line.cable_length < 42_000.0, "{line:?}");
    }
    let wall = with([200, 64, 64], &[(1, from, to, 5000.0), (0, from, to, 4400.0)]);
    // The task that has most of this slab sees only one of its sides, and takes it for 4,400 nm deep.
    let slab = Cutout::from_fn([96; 3], |[_, y, _]| (26..50).contains(&y).into()).unwrap();
    // A ball with a nucleus, and with pores of a given width all around that.
    let porous = |width: usize| {
        let label_at = |at: [usize; 3]| {
            let from_centre = at.iter().map(|at| at.abs_diff(32).pow(2)).sum::<usize>().isqrt();
            u64::from(
                (6..28).contains(&from_centre)
                    && !((9..26).contains(&from_centre) && at.iter().all(|at| at % 6 < width)),
            )
        };
        Cutout::from_fn([64; 3], label_at).unwrap()
    };
    assert!(Sandbox::with_placed(&porous(1), [0; 3], VOXEL).ok("run volume").contains(" 1 soma,"));
    let [slab, sponge] = [slab, porous(3)].map(|labels| Sandbox::with_placed(&labels, [0; 3], VOXEL));
    for (name, sandbox) in [("vessel", vessel), ("wall", wall), ("slab", slab), ("sponge", sponge)] {
        assert!(sandbox.ok("run volume -o out --shape 96,48,96").contains(" 0 somata"), "{name}");
    }
}

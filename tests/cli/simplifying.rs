//! `--simplify`: true lengths and fewer bytes, with nothing lost that matters.

use skeleton::{Point, Skeleton};

use crate::common::{RESOLUTION, Sandbox, paint};

fn cable(skeleton: &Skeleton<Point>) -> f64 {
    skeleton.measure(|&point| point).cable_length
}

#[test]
fn slanting_tubes_have_their_true_length() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..6 {
        let (from, to) = ([12.0; 3], [190.0, 12.0 + 100.0 * random.f64(), 12.0 + 40.0 * random.f64()]);
        let length = (0..3).map(|axis| ((to[axis] - from[axis]) * RESOLUTION[axis]).powi(2)).sum::<f64>().sqrt();
        let sandbox = Sandbox::with(&paint([204, 128, 64], RESOLUTION, &[(1, from, to, 100.0)]));
        let [simple, full] =
            [("simple", ""), ("full", "--simplify 0")].map(|(out, flags)| sandbox.skeletons(out, flags));
        assert!((cable(&simple[&1]) / (length + 200.0) - 1.0).abs() < 0.04, "{to:?}: {}", cable(&simple[&1]));
        assert!(3 * simple[&1].vertices.len() < full[&1].vertices.len());
    }
}

#[test]
fn tips_forks_targets_and_the_course_of_the_radius_survive_in_root_first_order() {
    let (fork, bead) = ([60.0, 40.0, 20.0], [100.0, 40.0, 20.0]);
    let trunk = (1, [5.0, 40.0, 20.0], [150.0, 40.0, 20.0], 60.0);
    let tubes = [
        trunk,
        (1, fork, [90.0, 90.0, 30.0], 50.0),
        (1, bead, bead, 200.0),
        (1, [5.0, 80.0, 9.0], [40.0, 90.0, 30.0], 90.0),
    ];
    let sandbox = Sandbox::with(&paint([160, 100, 40], RESOLUTION, &tubes));
    std::fs::write(sandbox.path("points.csv"), "31,40,20").unwrap();
    let flags = "--shape 64,64,64 --targets points.csv --targets-unit voxels";
    let [simple, full] =
        ["1.2", "0"].map(|it| sandbox.skeletons(it, &format!("{flags} --simplify {it}")).remove(&1).unwrap());

    let ends_and_forks = |skeleton: &Skeleton<Point>| {
        let degree =
            |vertex: usize| skeleton.edges.as_flattened().iter().filter(|&&end| end as usize == vertex).count();
        (0..skeleton.vertices.len()).filter(|&at| degree(at) != 2).map(|at| skeleton.vertices[at]).collect::<Vec<_>>()
    };
    assert_eq!((ends_and_forks(&simple), ends_and_forks(&full).len()), (ends_and_forks(&full), 6));
    assert!(simple.vertices.contains(&[31.5 * 16.0, 40.5 * 16.0, 20.5 * 40.0]));
    let with_radii =
        |skeleton: &Skeleton<Point>| skeleton.vertices.iter().copied().zip(skeleton.radii.clone()).collect::<Vec<_>>();
    assert!(with_radii(&simple).iter().all(|vertex| with_radii(&full).contains(vertex)));
    let widest = |skeleton: &Skeleton<Point>| skeleton.radii.iter().copied().fold(0.0, f32::max);
    assert!(widest(&simple) == widest(&full) && widest(&full) > 190.0);

    for skeleton in [simple, full] {
        let children: Vec<_> = skeleton.edges.iter().map(|edge| edge[1]).collect();
        assert!(children.is_sorted_by(|a, b| a < b) && skeleton.edges.iter().all(|edge| edge[0] < edge[1]));
        assert_eq!(children.len() + 2, skeleton.vertices.len());
    }
}

#[test]
fn the_indexes_find_an_edge_in_a_cell_that_holds_none_of_its_vertices() {
    let sandbox = Sandbox::with(&paint([100, 16, 8], RESOLUTION, &[(1, [0.0, 8.0, 4.0], [99.0, 8.0, 4.0], 80.0)]));
    let line = &sandbox.skeletons("out", "--shape 8,16,8")[&1];
    assert!(line.vertices.len() < 12);
    for x in (0..100).step_by(3).map(|x| 16 * x + 8) {
        assert_eq!(sandbox.ok(&format!("query out --bbox {x},0,0,{x},256,320")), "1\n", "{x}");
    }
}

#[test]
fn merging_again_keeps_or_changes_the_setting() {
    let sandbox = Sandbox::with(&crate::common::tube());
    sandbox.ok("run volume -o full --simplify 0 --keep-fragments");
    sandbox.ok("run volume -o simple");
    sandbox.ok("merge full -o same");
    sandbox.ok("merge full -o other --simplify 1.2");
    let shard = |out: &str| sandbox.result(out).remove("0.shard").unwrap();
    assert_eq!(["same", "other"].map(shard), ["full", "simple"].map(shard));
    assert_ne!(shard("full"), shard("simple"));
    sandbox.fails("run volume -o simple --simplify 0", &["its simplify is 1.2, not 0"]);
    sandbox.fails("run volume -o bad --simplify NaN", &["--simplify"]);
}

//! Seeded comparisons with slow, plain versions.

use cutout::{Components, Touching};
use fearless_simd::Level;
use rayon::ThreadPoolBuilder;

use super::*;
use crate::border;
use crate::depth::{Depth, DepthInput};

fn measured(cutout: &Cutout, size: [f64; 3]) -> impl Fn(At) -> f64 + use<> {
    let mut depth = Depth::default();
    depth.measure(Level::new(), &DepthInput { cutout, size: size.map(|size| size as f32) }, || Ok(())).unwrap();
    move |at| depth.view().squared(at).sqrt().into()
}

/// Checks the depth of every `stride`th voxel against the distance to each voxel of another label.
fn check_depth(cutout: &Cutout, size: [f64; 3], stride: usize, tolerance: f64) {
    let (shape, depth) = (cutout.shape(), measured(cutout, size));
    let all: Vec<_> = naive::voxels(shape).map(|at| (at, cutout.id_at(at))).collect();
    for &(at, id) in all.iter().step_by(stride).filter(|(_, id)| *id != 0) {
        let to_others = all.iter().filter(|other| other.1 != id).map(|other| distance(at, other.0, size));
        let to_faces = (0..3).map(|axis| (at[axis] + 1).min(shape[axis] - at[axis]) as f64 * size[axis]);
        let expected = to_others.reduce(f64::min).or(to_faces.reduce(f64::min)).unwrap();
        assert!((depth(at) / expected - 1.0).abs() < tolerance, "{at:?} of {shape:?}: {} for {expected}", depth(at));
    }
}

#[test]
fn depth_is_the_distance_to_the_nearest_other_voxel() {
    for seed in 0..60 {
        check_depth(&random_cutout(seed), [CORTEX, [10.0; 3], [32.0, 32.0, 40.0]][seed as usize % 3], 3, 1e-7);
        check_depth(&random_cutout(seed), [[4.3, 4.3, 45.0], [9.0, 7.7, 2.1]][seed as usize % 2], 3, 1e-4);
    }
}

#[test]
fn depth_is_right_where_it_is_too_great_to_scan() {
    for (seed, shape) in [[3, 2500, 2], [2, 3, 2500], [1, 900, 700]].into_iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let specks = [(); 3].map(|()| shape.map(|side| random.usize(..side.min(900))));
        let cutout = Cutout::from_fn(shape, |at| if specks.contains(&at) { 2 } else { 1 }).unwrap();
        check_depth(&cutout, [8.0, 8.0, 20.0], shape.iter().product::<usize>() / 97, 1e-5);
    }
}

#[test]
fn each_object_gets_one_tree_of_neighbouring_voxels_within_it() {
    for seed in 0..300 {
        let cutout = random_cutout(seed);
        let params =
            Params { dust_threshold: seed % 3 * 4, scale: [0.1, 1.5, 4.0, 1.0][seed as usize % 4], ..no_dust() };
        let request = Request {
            fix_branching: seed % 5 > 0,
            fix_borders: seed % 7 > 0,
            ..Request::new(&cutout, CORTEX, &params)
        };
        let (pieces, depth) = (skeletonize(&request), measured(&cutout, CORTEX));
        let mut objects = naive::objects(&cutout);
        objects.retain(|voxels| voxels.len() as u64 > params.dust_threshold);
        assert_eq!(pieces.len(), objects.len(), "seed {seed}");
        for piece in &pieces {
            let (vertices, skeleton) = (voxels_of(&piece.skeleton), &piece.skeleton);
            let object = objects.swap_remove(objects.iter().position(|voxels| voxels.contains(&vertices[0])).unwrap());
            assert_eq!((piece.label.0, piece.voxels), (cutout.label_at(object[0]), object.len() as u64));
            assert_eq!(skeleton.edges.len() + 1, vertices.len());
            for (number, &[parent, child]) in (1..).zip(&skeleton.edges) {
                let (from, to) = (vertices[parent as usize], vertices[child as usize]);
                assert!(parent < child && child == number && distance(from, to, [1.0; 3]) < 1.8, "seed {seed}");
                assert!(!vertices[..child as usize].contains(&to) && object.contains(&to), "seed {seed}");
                assert_eq!(f64::from(skeleton.radii[child as usize]), depth(to));
            }
            let covers = |at: At, (&vertex, &radius): (&At, &f32)| {
                distance(at, vertex, CORTEX) < f64::from(params.scale * radius + params.constant) + 0.01
            };
            assert!(object.iter().all(|&at| vertices.iter().zip(&skeleton.radii).any(|ball| covers(at, ball))));
        }
    }
}

#[test]
fn components_of_runs_are_the_objects() {
    for cutout in (0..100).map(random_cutout) {
        let components = Components::find(&cutout, Touching::FacesEdgesOrCorners);
        let numbered = components.relabel(|member| member.component as u64 + 1);
        let sizes = components.relabel(|member| member.voxels);
        for object in naive::objects(&cutout) {
            assert!(object.iter().all(|&at| numbered.label_at(at) == numbered.label_at(object[0])));
            assert_eq!(sizes.label_at(object[0]), object.len() as u64);
        }
    }
}

#[test]
fn tasks_that_share_a_face_pick_the_same_targets_on_it() {
    for (seed, axis) in (0..60).zip((0..3).cycle()) {
        let whole = random_cutout(seed);
        let seam = whole.shape()[axis] / 2;
        let [low, high] = [(0, seam + 1), (seam, whole.shape()[axis] - seam)].map(|(start, length)| {
            let mut shape = whole.shape();
            shape[axis] = length;
            let in_whole = |mut at: At| {
                at[axis] += start;
                at
            };
            let part = Cutout::from_fn(shape, |at| whole.label_at(in_whole(at))).unwrap();
            let targets =
                border::targets(Level::new(), &Request::new(&part, CORTEX, &no_dust()), [16.0, 16.0, 40.0]).unwrap();
            // Those on the rim may belong to another face.
            let is_inner = |at: &At| (0..3).all(|other| other == axis || (1..shape[other] - 1).contains(&at[other]));
            let mut targets: Vec<_> = targets
                .into_iter()
                .map(|target| in_whole(target.voxel))
                .filter(|at| at[axis] == seam && is_inner(at))
                .collect();
            targets.sort_unstable();
            targets
        });
        assert_eq!(low, high, "seed {seed}");
    }
}

/// A branching cell of tubes that get thinner towards the tips.
fn random_cell(seed: u64) -> Cutout {
    let mut random = fastrand::Rng::with_seed(seed);
    let shape = [96, 80, 48];
    let mut branches = vec![([[0, 40, 24], [50, 35, 20]], 5.0)];
    for number in 1..14 {
        let ([_, fork], radius): ([At; 2], f64) = branches[random.usize(..number)];
        branches.push(([fork, shape.map(|side| random.usize(..side))], (radius * 0.7).max(1.2)));
    }
    tubes(shape, &branches)
}

#[test]
fn skeletons_agree_with_the_voxel_by_voxel_method() {
    let (mut near, mut vertices, mut tip_counts) = ([0; 2], [0; 2], [0; 2]);
    for seed in 0..24 {
        let (cutout, params) = (random_cell(seed), Params { scale: [1.5, 4.0][seed as usize % 2], ..no_dust() });
        let request = Request::new(&cutout, CORTEX, &params);
        let both = [skeletonize(&request).remove(0).skeleton, naive::skeletonize(&request).remove(0).1];
        for (side, skeleton) in both.iter().enumerate() {
            let others = voxels_of(&both[1 - side]);
            let is_near = |at: &&At| others.iter().any(|&other| distance(**at, other, [1.0; 3]) < 1.8);
            near[side] += voxels_of(skeleton).iter().filter(is_near).count();
            vertices[side] += skeleton.vertices.len();
            tip_counts[side] += tips(skeleton).len();
        }
    }
    assert!((0..2).all(|side| near[side] * 100 > vertices[side] * 95), "{near:?} of {vertices:?}");
    assert!(tip_counts[0].abs_diff(tip_counts[1]) * 20 <= tip_counts[1], "{tip_counts:?}");
}

#[test]
fn the_result_depends_on_no_thread_count_instruction_set_or_earlier_cutout() {
    let best = Level::new();
    let mut levels = vec![Level::baseline(), best];
    #[cfg(target_arch = "x86_64")]
    levels.extend(best.as_avx2().map(Level::Avx2));
    let params = Params { soma_detect: 90.0, soma_accept: 150.0, pdrf_exponent: 3.5, ..no_dust() };
    let cutouts: Vec<_> = (0..40).map(random_cutout).chain([random_cell(1)]).collect();
    let requests = || cutouts.iter().map(|cutout| Request::new(cutout, [15.5, 16.0, 41.0], &params));
    let expected: Vec<_> = requests().map(|request| skeletonize(&request)).collect();
    for (level, threads) in levels.into_iter().zip([3, 1, 2]) {
        let (pool, mut reused) =
            (ThreadPoolBuilder::new().num_threads(threads).build().unwrap(), Skeletonizer::at_level(level));
        let results: Vec<_> =
            pool.install(|| requests().map(|request| reused.skeletonize(&request).unwrap()).collect());
        assert!(results == expected, "{level:?} on {threads} threads");
    }
}

#[test]
fn the_root_is_on_the_widest_patch_however_the_cutout_is_turned() {
    let (trunk, twig) = (([[0, 20, 20], [30, 20, 20]], 7.0), ([[30, 20, 20], [59, 35, 35]], 2.0));
    let cutout = tubes([60, 40, 40], &[trunk, twig]);
    let mirrored = Cutout::from_fn([60, 40, 40], |[x, y, z]| cutout.label_at([59 - x, 39 - y, 39 - z])).unwrap();
    let root = |cutout| voxels_of(&skeletonize(&Request::new(cutout, [16.0; 3], &no_dust()))[0].skeleton)[0];
    assert_eq!([root(&cutout), root(&mirrored)], [[0, 20, 20], [59, 19, 19]]);
}

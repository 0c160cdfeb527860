//! The clean-up steps.

use std::collections::BTreeSet;

use skelfleet_skeleton::{CleanUp, Measures, Point, Skeleton};

const NOTHING: CleanUp = CleanUp { min_cable_length: 0.0, tick_threshold: 0.0 };

/// Polylines in a plane, with unit steps. Lines share the vertices that they have in common.
fn draw(radius: f32, lines: &[&[[i32; 2]]]) -> Skeleton<Point> {
    let mut skeleton = Skeleton::<Point>::default();
    for &[mut at, to] in lines.iter().flat_map(|line| line.array_windows()) {
        while at != to {
            let next = [0, 1].map(|axis| at[axis] + (to[axis] - at[axis]).signum());
            let edge = [at, next].map(|[x, y]| {
                let point = [x as f32, y as f32, 0.0];
                skeleton.vertices.iter().position(|&vertex| vertex == point).unwrap_or_else(|| {
                    skeleton.vertices.push(point);
                    skeleton.vertices.len() - 1
                }) as u32
            });
            skeleton.edges.push(edge);
            at = next;
        }
    }
    Skeleton { radii: vec![radius; skeleton.vertices.len()], ..skeleton }
}

fn cleaned(mut skeleton: Skeleton<Point>, settings: CleanUp) -> (Skeleton<Point>, Measures) {
    skeleton.clean(|&point| point, &settings);
    let measures = skeleton.measure(|&point| point);
    assert_eq!(skeleton.edges.len() as u32 + measures.trees, measures.vertices, "a cycle");
    assert_eq!(skeleton.vertices.len() as u32, measures.vertices, "a loose vertex");
    (skeleton, measures)
}

fn distance(a: Point, b: Point) -> f32 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f32>().sqrt()
}

/// Trees that wander through a small box.
fn random_forest(random: &mut fastrand::Rng, trees: usize) -> (Skeleton<Point>, Vec<usize>) {
    let (mut forest, mut tree_of) = (Skeleton::<Point>::default(), Vec::new());
    for tree in 0..trees {
        let first = forest.vertices.len();
        forest.vertices.push([(); 3].map(|()| 40.0 * random.f32()));
        for vertex in first + 1..first + random.usize(2..80) {
            let parent = if random.u8(..6) == 0 { random.usize(first..vertex) } else { vertex - 1 };
            forest.vertices.push(forest.vertices[parent].map(|at| at + 3.0 * random.f32() - 1.5));
            forest.edges.push([parent as u32, vertex as u32]);
        }
        tree_of.resize(forest.vertices.len(), tree);
    }
    forest.radii = tree_of.iter().map(|_| 4.0 * random.f32()).collect();
    (forest, tree_of)
}

#[test]
fn a_y_is_measured_and_survives_encoding() {
    let y = draw(0.25, &[&[[0, 0], [10, 0], [10, 5]], &[[10, 0], [10, -3]]]);
    let expected = Measures { cable_length: 18.0, vertices: 19, tips: 3, branch_points: 1, trees: 1 };
    assert_eq!(y.measure(|&point| point), expected);
    let bytes = y.to_precomputed(|&point| point);
    assert_eq!((&bytes[..8], bytes.len()), (&[19, 0, 0, 0, 18, 0, 0, 0][..], 8 + 16 * 19 + 8 * 18));
    assert_eq!(Skeleton::from_precomputed(&bytes, Some(0)), Some(y));
    assert!((0..bytes.len()).all(|length| Skeleton::from_precomputed(&bytes[..length], Some(0)).is_none()));
}

#[test]
fn short_trees_are_dropped_before_they_can_be_joined() {
    let trees = draw(2.0, &[&[[0, 0], [20, 0]], &[[22, 0], [31, 0]], &[[0, 9], [10, 9]]]);
    let measures = cleaned(trees, CleanUp { min_cable_length: 10.0, ..NOTHING }).1;
    assert_eq!((measures.trees, measures.cable_length), (2, 30.0));
}

#[test]
fn a_cycle_loses_its_longer_strand_whole() {
    let (kept, measures) = cleaned(draw(0.1, &[&[[0, 0], [30, 0]], &[[10, 0], [10, 4], [20, 4], [20, 0]]]), NOTHING);
    assert_eq!((measures.tips, measures.cable_length), (2, 30.0));
    assert!(kept.vertices.iter().all(|vertex| vertex[1] == 0.0));
}

#[test]
fn a_ring_and_a_lasso_still_reach_their_far_side() {
    let ring = [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]];
    assert_eq!(cleaned(draw(0.1, &[&ring]), NOTHING).1.cable_length, 20.0);
    let (lasso, measures) = cleaned(draw(0.1, &[&[[-5, 0], [0, 0]], &ring]), NOTHING);
    assert!(lasso.vertices.contains(&[10.0, 10.0, 0.0]) && measures.tips == 2);
}

#[test]
fn breaking_cycles_keeps_any_graph_connected() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (mut graph, _) = random_forest(&mut random, 1);
        let size = graph.vertices.len() as u32;
        // Loops and doubled edges too.
        graph.edges.extend((0..random.u8(1..9)).map(|_| [random.u32(..size), random.u32(..size)]).collect::<Vec<_>>());
        graph.radii.fill(0.0);
        assert_eq!(cleaned(graph, NOTHING).1.trees, 1);
    }
}

#[test]
fn tick_removal_never_takes_both_arms_of_a_fork() {
    let fork = draw(0.1, &[&[[0, 0], [50, 0], [50, 3]], &[[50, 0], [50, -2]]]);
    let measures = cleaned(fork.clone(), CleanUp { tick_threshold: 10.0, ..NOTHING }).1;
    assert_eq!((measures.tips, measures.cable_length), (2, 53.0));
    assert_eq!(cleaned(fork, CleanUp { tick_threshold: 1e9, ..NOTHING }).1, measures);
}

#[test]
fn ticks_go_as_if_the_shortest_were_sought_anew_each_time() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let (mut tree, _) = random_forest(&mut random, 1);
        let threshold = 15.0 * random.f64();
        let fast = cleaned(tree.clone(), CleanUp { tick_threshold: threshold, ..NOTHING }).0;
        loop {
            let at = |vertex| tree.edges.iter().copied().filter(move |edge| edge.contains(&vertex));
            let branches = (0..tree.vertices.len() as u32).filter(|&tip| at(tip).count() == 1).filter_map(|mut end| {
                let (mut branch, mut length) = (Vec::new(), 0.0);
                while at(end).count() < 3 {
                    let edge @ [a, b] = at(end).find(|edge| !branch.contains(edge))?;
                    length += f64::from(distance(tree.vertices[a as usize], tree.vertices[b as usize]));
                    end ^= a ^ b;
                    branch.push(edge);
                }
                (length < threshold).then_some((length, branch))
            });
            let Some((_, shortest)) = branches.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            tree.edges.retain(|edge| !shortest.contains(edge));
        }
        tree.drop_loose_vertices();
        assert_eq!(fast, tree);
    }
}

#[test]
fn joins_are_those_that_comparing_every_pair_finds() {
    let (mut random, mut joins) = (fastrand::Rng::with_seed(3), 0);
    for trees in (2..30).chain([70]) {
        let (forest, mut tree_of) = random_forest(&mut random, trees);
        let size = forest.vertices.len();
        let pairs = (0..size).flat_map(|a| (a + 1..size).map(move |b| [a, b]));
        let mut gaps: Vec<_> = pairs
            .filter(|&[a, b]| tree_of[a] != tree_of[b])
            .map(|[a, b]| (distance(forest.vertices[a], forest.vertices[b]), [a, b]))
            .filter(|gap| gap.0 < 8.0)
            .collect();
        gaps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = BTreeSet::new();
        gaps.retain(|&(gap, [a, b])| seen.insert([tree_of[a], tree_of[b]]) && gap < forest.radii[a] + forest.radii[b]);
        let mut expected = Vec::new();
        for (_, [a, b]) in gaps {
            let [kept, joined] = [tree_of[a], tree_of[b]];
            expected.extend((kept != joined).then_some([a as u32, b as u32]));
            tree_of.iter_mut().filter(|tree| **tree == joined).for_each(|tree| *tree = kept);
        }
        let added = cleaned(forest.clone(), NOTHING).0.edges.split_off(forest.edges.len());
        assert_eq!(added.iter().map(|&[a, b]| [a.min(b), a.max(b)]).collect::<Vec<_>>(), expected);
        joins += added.len();
    }
    assert!(joins > 50);
}

//! Packing pieces, fusing them, and repairing their seams.

use cutout::Bounds;
use skelfleet_skeleton::packed::{Record, TaskBox};
use skelfleet_skeleton::{CleanUp, Fused, Label, Mask, Measures, Piece, Pieces, Skeleton, Soma, Tracing};

const TRACING: Tracing = Tracing { scale: 4.0, constant: 0.0, soma_margin: 5.0, dust_threshold: 0 };
/// Two cutouts that share the plane x = 100.
const LEFT: TaskBox = TaskBox {
    voxels: Bounds { inclusive_min: [0, -200, -9], exclusive_max: [101, 201, 10] },
    seams: [[false, true], [false; 2], [false; 2]],
};
const RIGHT: TaskBox = TaskBox {
    voxels: Bounds { inclusive_min: [100, -200, -9], exclusive_max: [201, 201, 10] },
    seams: [[true, false], [false; 2], [false; 2]],
};

fn piece(skeleton: Skeleton) -> Piece {
    Piece { label: Label(7), voxels: 300, is_on_seam: true, skeleton, ..Piece::default() }
}

/// A tree of polylines in the plane z = 0, each of which starts on an earlier one.
fn tree(cutout: &TaskBox, radius: f32, lines: &[&[[i32; 2]]]) -> Piece {
    let voxel = |[x, y]: [i32; 2]| [x - cutout.voxels.inclusive_min[0], y + 200, 9];
    let mut tree = Skeleton { vertices: vec![voxel(lines[0][0])], ..Skeleton::default() };
    for &[mut at, to] in lines.iter().flat_map(|line| line.array_windows()) {
        while at != to {
            let parent = tree.vertices.iter().position(|&vertex| vertex == voxel(at)).unwrap();
            at = [0, 1].map(|axis| at[axis] + (to[axis] - at[axis]).signum());
            tree.edges.push([parent as u32, tree.vertices.len() as u32]);
            tree.vertices.push(voxel(at));
        }
    }
    piece(Skeleton { radii: vec![radius; tree.vertices.len()], ..tree })
}

fn pack(pieces: &[(TaskBox, Piece)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    pieces.iter().for_each(|(cutout, piece)| Record::pack(piece, cutout, &mut bytes));
    bytes
}

fn fused(bytes: &[u8], dust_threshold: u64, somata: &[Soma]) -> Option<Fused> {
    Some(Pieces::unpack(bytes)?.fuse([1.0; 3], Tracing { dust_threshold, ..TRACING }, somata.to_vec()))
}

fn finished(fused: Fused, tick_threshold: f64, simplify: f32) -> (Skeleton, Measures) {
    let skeleton = fused
        .finish(skelfleet_skeleton::Finishing {
            clean_up: Some(CleanUp { min_cable_length: 0.0, tick_threshold }),
            simplify,
            ..Default::default()
        })
        .skeleton;
    let measures = skeleton.measure(skeleton.locator([1.0; 3]));
    (skeleton, measures)
}

fn repaired(left: Piece, right: Piece) -> (Skeleton, Measures) {
    let (skeleton, measures) = finished(fused(&pack(&[(LEFT, left), (RIGHT, right)]), 0, &[]).unwrap(), 0.0, 0.0);
    assert_eq!((measures.trees, measures.vertices), (1, skeleton.edges.len() as u32 + 1));
    (skeleton, measures)
}

fn ball(hub: [i32; 3], radius: f32) -> Soma {
    Soma { hub, radius, ball_centres: Vec::new(), ball_radius: radius, cell_side: 0.0 }
}

fn random_piece(random: &mut fastrand::Rng, sides: [i32; 3]) -> Piece {
    let anywhere = |random: &mut fastrand::Rng| sides.map(|side| random.i32(0..=side));
    let mut tree = Skeleton { vertices: vec![anywhere(random)], ..Skeleton::default() };
    for vertex in 1..random.u32(1..300) {
        let parent = if random.u8(..9) == 0 { random.u32(..vertex) } else { vertex - 1 };
        let from = tree.vertices[parent as usize];
        let near = [0, 1, 2].map(|axis| (from[axis] + random.i32(-1..=1)).clamp(0, sides[axis]));
        tree.vertices.push(if random.u8(..20) == 0 { anywhere(random) } else { near });
        tree.edges.push([parent, vertex]);
    }
    let unit = [1.0, 64.0, 0.37, 1e9][random.usize(..4)];
    tree.radii = tree.vertices.iter().map(|_| (unit * f32::from(random.u16(1..900))).sqrt()).collect();
    let mask = Mask { cell_shape: [1, 2, 3], cells: Default::default(), may_hold_hub: true, runs: vec![4, 500] };
    let for_soma = (random.u8(..4) == 0).then(|| random.u32(..tree.vertices.len() as u32));
    Piece { for_soma, mask: random.bool().then_some(mask), surface: vec![anywhere(random)], ..piece(tree) }
}

#[test]
fn packing_loses_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let cutout = TaskBox { voxels: Bounds::new([2_000_000_000, 0, 5], [usize::MAX; 3]), seams: [[false; 2]; 3] };
    for _ in 0..200 {
        let piece = random_piece(&mut random, [60_000; 3]);
        let mut expected = piece.clone();
        let voxels = expected.skeleton.vertices.iter_mut().chain(&mut expected.surface);
        voxels.for_each(|[x, _, z]| (*x, *z) = (*x + 2_000_000_000, *z + 5));
        assert_eq!(Record::take(&mut &pack(&[(cutout, piece)])[..]).unwrap().unpack(), Some(expected));
    }
}

#[test]
fn tangled_pieces_become_a_forest_and_garbled_ones_do_not_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..600 {
        let pieces = [LEFT, LEFT, RIGHT, RIGHT].map(|cutout| (cutout, random_piece(&mut random, [100, 2, 1])));
        let mut bytes = pack(&pieces);
        if round % 2 == 0 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        let somata = [30, 120].map(|x| ball([x, -200, -9], 12.0));
        let Some(fused) = fused(&bytes, 0, &somata[..round % 3]) else { continue };
        let (skeleton, measures) = finished(fused, 2.0, (round % 5) as f32);
        assert_eq!(skeleton.edges.len() as u32 + measures.trees, measures.vertices);
        assert!(skeleton.edges.iter().all(|edge| edge[0] < edge[1]) && skeleton.edges.is_sorted_by(|a, b| a[1] < b[1]));
    }
}

#[test]
fn empty_one_vertex_and_ordinary_pieces_merge() {
    let pieces = [
        (LEFT, piece(Skeleton::default())),
        (LEFT, tree(&LEFT, 1.0, &[&[[100, 0]]])),
        (RIGHT, tree(&RIGHT, 2.0, &[&[[100, 0], [150, 0]]])),
    ];
    assert_eq!(finished(fused(&pack(&pieces), 0, &[]).unwrap(), 0.0, 0.0).1.cable_length, 50.0);
}

#[test]
fn dust_is_judged_on_the_whole_object() {
    let bytes = pack(&[
        (LEFT, tree(&LEFT, 1.0, &[&[[100, 0], [50, 0]]])),
        (LEFT, tree(&LEFT, 1.0, &[&[[100, 30], [50, 30]]])),
        (RIGHT, tree(&RIGHT, 1.0, &[&[[100, 0], [150, 0]]])),
    ]);
    let edges = |threshold| fused(&bytes, threshold, &[]).map(|fused| (fused.skeleton.edges.len(), fused.is_dust));
    assert_eq!([299, 300, 599, 600].map(edges), [(150, false), (100, false), (100, false), (0, true)].map(Some));
}

#[test]
fn radii_take_what_either_side_knows() {
    let right = Piece { surface: vec![[1, 200, 11]], ..tree(&RIGHT, 4.0, &[&[[100, 0], [150, 0]]]) };
    let (skeleton, _) = repaired(tree(&LEFT, 5.0, &[&[[100, 0], [50, 0]]]), right);
    let radius = |x| skeleton.radii[skeleton.vertices.iter().position(|vertex| vertex[0] == x).unwrap()];
    assert_eq!([100, 99, 90].map(radius), [5f32.sqrt(), 8f32.sqrt(), 5.0]);
}

#[test]
fn a_spur_to_a_seam_goes_unless_its_tip_is_beyond_the_trunk_s_reach() {
    let trunk = || tree(&LEFT, 3.0, &[&[[100, 0], [95, 0], [95, 90]], &[[95, 0], [95, -90]]]);
    assert_eq!(repaired(trunk(), tree(&RIGHT, 1.0, &[&[[100, 0], [102, 0]]])).1.cable_length, 180.0);
    assert_eq!(repaired(trunk(), tree(&RIGHT, 1.0, &[&[[100, 0], [110, 0]]])).1.cable_length, 195.0);
}

#[test]
fn parallel_strands_become_one_unless_a_gap_parts_them() {
    let strand = |cutout, x| tree(cutout, 3.0, &[&[[100, 0], [x, 0], [x, 90]], &[[x, 0], [x, -90]]]);
    let measures = repaired(strand(&LEFT, 99), strand(&RIGHT, 101)).1;
    assert!(measures.tips == 2 && measures.cable_length <= 183.0, "{measures:?}");
    assert_eq!(repaired(strand(&LEFT, 96), strand(&RIGHT, 104)).1.tips, 4);
}

#[test]
fn a_real_loop_is_opened_but_keeps_its_cable() {
    let half = |cutout, x| tree(cutout, 2.0, &[&[[100, 40], [x, 40], [x, -40], [100, -40]]]);
    let measures = repaired(half(&LEFT, 60), half(&RIGHT, 140)).1;
    assert!(measures.tips == 2 && measures.cable_length > 310.0, "{measures:?}");
}

#[test]
fn a_cut_soma_has_one_hub() {
    let half = |cutout, end| (cutout, tree(&cutout, 2.0, &[&[[100, 0], [end, 0]], &[[100, 0], [100, 30]]]));
    let fused = fused(&pack(&[half(LEFT, 10), half(RIGHT, 190)]), 0, &[ball([90, 0, 0], 30.0)]).unwrap();
    let (skeleton, measures) = finished(fused, 0.0, 0.0);
    let inside: Vec<_> = skeleton.vertices.iter().filter(|vertex| (vertex[0] - 90).abs() < 30).collect();
    assert_eq!((inside, measures.cable_length), (vec![&[90, 0, 0]], 180.0));
}

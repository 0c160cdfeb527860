//! Joins trees whose nearest vertices are closer than the sum of their reaches.

use foldhash::HashMap;
use rstar::Envelope;

use crate::Point;
use crate::graph::{self, Adjacency, Components, Edge, Sets, Walk};
use crate::nearby::{self, Corners, Nearby};

/// Up to this many trees, comparing their boxes in pairs is the quickest way to learn that none touch.
const FEW_TREES: usize = 64;

/// A squared distance, as bits that sort as it does, and the two vertices.
type Gap = (u32, Edge);

pub fn join(points: &[Point], reaches: &[f32], trees: &Components, edges: &mut Vec<Edge>) {
    if trees.count < 2 {
        return;
    }
    let tree = |vertex: u32| trees.of[vertex as usize];
    let reach = |vertex: u32| reaches[vertex as usize];
    let mut roots = roots_near_others(points, reaches, trees, edges);
    if roots.is_empty() {
        return;
    }
    // Only the smaller of two trees looks for the other, so a giant never searches through itself.
    let mut sizes = vec![0_u32; trees.count];
    for edge in edges.iter() {
        sizes[tree(edge[0]) as usize] += 1;
    }
    let rank = |vertex| (sizes[tree(vertex) as usize], tree(vertex));
    roots.sort_unstable_by_key(|&root| rank(root));
    let walk = Walk::new(&Adjacency::new(points.len(), edges), roots.iter().copied());
    let runs: Vec<_> = nearby::runs(&walk.order, |&a, &b| walk.parents[b as usize] == a).collect();
    let index = Nearby::new(points, runs.iter().copied(), reach);
    let mut joins = Vec::new();
    for runs in runs.chunk_by(|a, b| tree(a[0]) == tree(b[0])).take(roots.len() - 1) {
        let mut nearest: HashMap<u32, Gap> = HashMap::default();
        for run in runs {
            let larger = |other: &&[u32]| rank(other[0]) > rank(run[0]);
            for other in index.meeting(nearby::bounds(points, run, reach)).filter(larger) {
                let touch = |&(squared, [a, b]): &Gap| f32::from_bits(squared) < (reach(a) + reach(b)).powi(2);
                if let Some(gap) = gaps(points, run, other).filter(touch).min() {
                    nearest.entry(tree(other[0])).and_modify(|best| *best = gap.min(*best)).or_insert(gap);
                }
            }
        }
        // Two thick vertices may touch although a thin pair is nearer, and the nearest pair decides.
        if let Some(widest) = nearest.values().map(|gap| f32::from_bits(gap.0).sqrt()).reduce(f32::max) {
            for run in runs {
                for other in index.meeting(nearby::bounds(points, run, |_| widest)) {
                    let Some(best) = nearest.get(&tree(other[0])) else { continue };
                    if gaps(points, run, other).any(|gap| gap.0 < best.0) {
                        nearest.remove(&tree(other[0]));
                    }
                }
            }
        }
        joins.extend(nearest.into_values());
    }
    joins.sort_unstable();
    let mut joined = Sets::new(trees.count);
    edges.extend(joins.into_iter().map(|gap| gap.1).filter(|edge| joined.unite(edge.map(tree))));
}

fn gaps(points: &[Point], these: &[u32], those: &[u32]) -> impl Iterator<Item = Gap> {
    let gap = |a: u32, b: u32| (graph::squared_distance(points[a as usize], points[b as usize]).to_bits(), [a, b]);
    these.iter().flat_map(move |&a| those.iter().map(move |&b| gap(a, b)))
}

/// One vertex of each tree that may touch another.
fn roots_near_others(points: &[Point], reaches: &[f32], trees: &Components, edges: &[Edge]) -> Vec<u32> {
    let mut slots = vec![graph::NONE; trees.count];
    let mut boxes: Vec<(u32, Corners)> = Vec::new();
    for &edge in edges {
        let slot = &mut slots[trees.of[edge[0] as usize] as usize];
        if *slot == graph::NONE {
            *slot = boxes.len() as u32;
            boxes.push((edge[0], Corners::new_empty()));
        }
        boxes[*slot as usize].1.merge(&nearby::bounds(points, &edge, |vertex| reaches[vertex as usize]));
    }
    let meets_another =
        |this: &&(u32, Corners)| boxes.iter().any(|that| that.0 != this.0 && that.1.intersects(&this.1));
    boxes.iter().filter(|this| boxes.len() > FEW_TREES || meets_another(this)).map(|this| this.0).collect()
}

//! Each vertex's cheapest route to the root of its object. As in a task, deep is cheap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Scene;
use crate::graph::{Adjacency, NONE};

/// A link is only a straight line, so it must be this much better than what the tasks traced.
const LINK_COST: f32 = 2.0;

/// Rooted trees that span the objects of several pieces. They leave out one edge of each cycle.
pub struct Routes {
    /// A root is its own parent, and a vertex of any other object has [`NONE`].
    pub parents: Vec<u32>,
    /// Whether the step to the parent is a link.
    pub is_linked: Vec<bool>,
    /// The length of the route.
    pub reaches: Vec<f32>,
}

impl Routes {
    /// The edges from number `first_link` on are links. A root that an earlier one reached is passed over.
    pub fn new(scene: &Scene, adjacency: &Adjacency, first_link: usize, roots: impl Iterator<Item = u32>) -> Self {
        let size = scene.points.len();
        let mut routes = Self { parents: vec![NONE; size], is_linked: vec![false; size], reaches: vec![0.0; size] };
        // The bits of positive floats, which sort as they do.
        let mut costs = vec![u64::MAX; size];
        let mut queue = BinaryHeap::new();
        for root in roots {
            if routes.parents[root as usize] == NONE {
                (routes.parents[root as usize], costs[root as usize]) = (root, 0);
                queue.push(Reverse((0, root)));
            }
            while let Some(Reverse((cost, vertex))) = queue.pop() {
                if cost != costs[vertex as usize] {
                    continue;
                }
                for (edge, next) in adjacency.at(vertex) {
                    if costs[next as usize] <= cost {
                        continue;
                    }
                    let (length, is_link) = (scene.distance(vertex, next), edge >= first_link);
                    let section = (scene.radii[vertex as usize] * scene.radii[next as usize]).max(f32::MIN_POSITIVE);
                    let step = if is_link { LINK_COST } else { 1.0 } * length / section;
                    let offer = (f64::from_bits(cost) + f64::from(step)).to_bits();
                    if offer < costs[next as usize] {
                        (costs[next as usize], routes.parents[next as usize]) = (offer, vertex);
                        routes.is_linked[next as usize] = is_link;
                        routes.reaches[next as usize] = routes.reaches[vertex as usize] + length;
                        queue.push(Reverse((offer, next)));
                    }
                }
            }
        }
        routes
    }
}

/// A root for each object of several pieces: its deepest target on an outer face, or else its most remote vertex.
pub fn roots(scene: &Scene, adjacency: &Adjacency) -> impl Iterator<Item = u32> {
    let mut best = vec![None; scene.parts.len()];
    let mut is_cut = vec![false; scene.parts.len()];
    for (number, part) in scene.parts.iter().enumerate().filter(|(_, part)| part.cutout.is_some()) {
        is_cut[part.object as usize] |= part.object as usize != number;
        let first = scene.parts[part.object as usize].vertices.start as u32;
        let vertices = (part.vertices.start as u32..part.vertices.end as u32).filter(|&at| adjacency.degree(at) > 0);
        let merits = vertices.map(|vertex| match scene.target_face(vertex) {
            Some(_) => (true, scene.radii[vertex as usize].to_bits(), vertex),
            None => (false, scene.distance(first, vertex).to_bits(), vertex),
        });
        best[part.object as usize] = merits.max().max(best[part.object as usize]);
    }
    best.into_iter().zip(is_cut).filter_map(|(best, is_cut)| Some(best.filter(|_| is_cut)?.2))
}

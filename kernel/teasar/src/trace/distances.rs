//! Distance from the root through the object, by Dijkstra's search from brick to brick. It also finds the object.
//!
//! Bricks have the voxels' own proportions, so their lattice measures as the voxels' does. No step is shorter than a
//! bucket is wide, so a ring of buckets serves as the queue, and the nodes come out nearly sorted.

use cutout::CutoutVoxel;
use fearless_simd::{dispatch, prelude::*};

use super::{Scene, field::Field, voxel_distances};
use crate::block::{Block, planes};
use crate::brick::{self, SIDE};
use crate::graph::{Graph, NodeId};
use crate::nodes::Node;

const UNREACHED: u32 = u32::MAX;
const BUCKET_WIDTH: u32 = 64;
const BUCKETS: usize = 128;

#[derive(Default)]
pub struct RootDistances {
    size: [f32; 3],
    /// The length of 1 in `distances`.
    unit: f32,
    /// The length of a step in each direction, in that unit.
    steps: [u32; 32],
    distances: Vec<u32>,
    settled: Vec<bool>,
    /// The distance to each voxel of the last search's object, if `is_refined`.
    voxels: Field,
    pub is_refined: bool,
    buckets: Vec<Vec<u32>>,
    /// The nodes of the last search's object, nearest first.
    pub order: Vec<u32>,
}

impl RootDistances {
    /// Forgets every search.
    pub fn reset(&mut self, nodes: usize, size: [f32; 3]) {
        self.distances.clear();
        self.distances.resize(nodes, UNREACHED);
        self.settled.clear();
        self.settled.resize(nodes, false);
        self.buckets.resize(BUCKETS, Vec::new());
        if self.size != size {
            self.size = size;
            let length = |direction| {
                let step = brick::step(direction);
                SIDE as f32 * (0..3).map(|axis| (step[axis] as f32 * size[axis]).powi(2)).sum::<f32>().sqrt()
            };
            let shortest = SIDE as f32 * size[0].min(size[1]).min(size[2]);
            self.unit = shortest.max(length(0) / (BUCKETS - 2) as f32) / BUCKET_WIDTH as f32;
            for direction in 0..27 {
                self.steps[direction] = ((length(direction) / self.unit).round() as u32).max(BUCKET_WIDTH);
            }
        }
    }

    /// Whether some search has come to a node.
    pub fn has_found(&self, node: NodeId) -> bool {
        self.settled[node]
    }

    /// Searches the last object again from another root.
    pub fn search_again(&mut self, graph: &Graph, root: NodeId) {
        for &node in &self.order {
            self.distances[node as usize] = UNREACHED;
            self.settled[node as usize] = false;
        }
        self.search(graph, root);
    }

    /// Searches an object that has not been found yet.
    pub fn search(&mut self, graph: &Graph, root: NodeId) {
        self.is_refined = false;
        let Self { steps, distances, settled, buckets, order, .. } = self;
        order.clear();
        distances[root] = 0;
        buckets[0].push(root as u32);
        let mut waiting = 1;
        let mut improved = [0; 256];
        for bucket in (0..BUCKETS).cycle() {
            let first = order.len();
            waiting -= buckets[bucket].len();
            let fresh = buckets[bucket].drain(..).filter(|&node| !std::mem::replace(&mut settled[node as usize], true));
            order.extend(fresh);
            for &node in &order[first..] {
                let here = distances[node as usize];
                let mut count = 0;
                for edge in graph.edges(node as usize) {
                    let (old, new) = (distances[edge.node()], here.saturating_add(steps[edge.direction()]));
                    let new = new.min(UNREACHED - BUCKET_WIDTH);
                    distances[edge.node()] = old.min(new);
                    improved[count % 256] = edge.node() as u32;
                    count += usize::from(new / BUCKET_WIDTH < old / BUCKET_WIDTH);
                }
                for &node in &improved[..count] {
                    graph.prefetch_edges(node as NodeId);
                    buckets[(distances[node as usize] / BUCKET_WIDTH) as usize % BUCKETS].push(node);
                }
                waiting += count;
            }
            if waiting == 0 {
                break;
            }
        }
    }

    /// Measures the last search's object voxel by voxel, from a voxel of its first node.
    pub fn refine(&mut self, scene: Scene, root: CutoutVoxel) {
        dispatch!(scene.level, simd => voxel_distances::measure(simd, &mut self.voxels, scene, &self.order, root));
        self.is_refined = true;
    }

    /// About the greatest distance.
    pub fn farthest(&self) -> f32 {
        self.order.last().map_or(0.0, |&node| self.of_node(node as NodeId)) + (self.steps[0] / 2) as f32 * self.unit
    }

    /// The distance to each voxel of a node if that is at hand, or else to the middle of its brick.
    #[inline(always)]
    pub fn roughly<S: Simd>(&self, simd: S, graph: &Graph, node: NodeId) -> Block<S> {
        let middle = Block::splat(simd, self.of_node(node));
        if !self.is_refined {
            return middle;
        }
        let Node { mask, cell, .. } = graph.nodes[node];
        Block::load(simd, &self.voxels.values[self.voxels.slot(cell)]).at_or(mask, middle)
    }

    /// The distance to the middle of a node's brick.
    #[inline(always)]
    pub fn of_node(&self, node: NodeId) -> f32 {
        self.distances[node] as f32 * self.unit
    }

    /// The greatest distance to any voxel of this node, or of one that is earlier in the order.
    #[inline(always)]
    pub fn bound(&self, node: NodeId) -> f32 {
        if self.is_refined {
            return f32::INFINITY;
        }
        self.of_node(node) + (BUCKET_WIDTH + self.steps[0] / 2) as f32 * self.unit
    }

    /// The distance to each voxel of a node. Unless refined, the least by way of the middle of this brick or a nearer neighbour.
    #[inline(always)]
    pub fn of_voxels<S: Simd>(&self, simd: S, graph: &Graph, node: NodeId) -> Block<S> {
        if self.is_refined {
            return self.roughly(simd, graph, node);
        }
        let mut least = self.onward(simd, node, brick::HERE);
        for edge in graph.edges(node).iter().filter(|edge| self.distances[edge.node()] < self.distances[node]) {
            least = least.min(self.onward(simd, edge.node(), edge.direction()));
        }
        least
    }

    /// The distances by way of the middle of the brick in `direction`, moving between neighbouring voxels.
    #[inline(always)]
    fn onward<S: Simd>(&self, simd: S, node: NodeId, direction: usize) -> Block<S> {
        let first = brick::step(direction).map(|step| -1.5 - (SIDE as isize * step) as f32);
        let (x, y, heights) = Block::offsets(simd, first, [1.0; 3]);
        let (x, y) = (x.abs(), y.abs());
        let length = |direction: usize| self.steps[direction] as f32 * self.unit / SIDE as f32;
        Block(planes!(plane => {
            let z = fearless_simd::f32x16::splat(simd, heights[plane].abs());
            // As many steps as fit along all three axes, then along two, then along one.
            let all = x.min(y).min(z);
            let (xy, xz, yz) = (x.min(y) - all, x.min(z) - all, y.min(z) - all);
            all * length(0) + xy * length(9) + xz * length(3) + yz * length(1)
                + (x - all - xy - xz) * length(12) + (y - all - xy - yz) * length(10) + (z - all - xz - yz) * length(4)
                + self.of_node(node)
        }))
    }
}

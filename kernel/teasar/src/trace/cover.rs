//! Covering: one flood from a new path's uncovered vertices, through uncovered voxels, within the vertices' balls.
//!
//! A voxel belongs to the nearest vertex whose flood reaches it, and spreads only that owner's ball. The flood goes
//! from node to node, and each node keeps a mask for each owner. Near the path every ball holds a whole node, which
//! may then be taken whole, and shared out by distance alone if the flood goes on to the edge of a ball.

use cutout::CutoutVoxel;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Scene;
use super::balls::{Balls, Rivals};
use crate::brick::{self, HERE};
use crate::graph::NodeId;

/// Voxels of one node that one vertex owns.
#[derive(Clone, Copy, Default)]
struct Claim {
    voxels: u64,
    vertex: u32,
    /// The node's previous claim. Claim 0 stands for none.
    previous: u32,
}

/// What the current flood has done at a node.
#[derive(Clone, Copy, Default)]
struct Front {
    taken: u64,
    last_claim: u32,
    /// The nearest vertex, if the node was taken whole and has not been shared out yet.
    unshared: u32,
}

#[derive(Default)]
pub struct Cover {
    /// For each node, the voxels that no flood has taken.
    pub uncovered: Vec<u64>,
    fronts: Vec<Front>,
    /// For each node, whether it has uncovered voxels and is not waiting in the queue.
    is_open: Vec<bool>,
    /// Nodes, each with a vertex that is near it, or with 0 if it may not be taken whole.
    /// Longer than `queued`, so that entries are written without a branch.
    queue: Vec<[u32; 2]>,
    queued: usize,
    claims: Vec<Claim>,
    /// For each vertex, the voxels of the current node that its flood can step onto.
    entries: Vec<u64>,
    /// The vertices that have any, and room for one more.
    entrants: Vec<u32>,
    rivals: Vec<Rivals>,
    balls: Balls,
}

impl Cover {
    /// Uncovers a whole label.
    pub fn reset(&mut self, scene: Scene) {
        self.uncovered.clear();
        self.uncovered.extend(scene.graph.nodes.iter().map(|node| node.mask));
        self.is_open.clear();
        self.is_open.resize(self.uncovered.len(), true);
        self.fronts.resize(self.uncovered.len().max(self.fronts.len()), Front::default());
    }

    /// Uncovers these nodes.
    pub fn undo(&mut self, scene: Scene, nodes: &[u32]) {
        for node in nodes.iter().map(|&node| node as NodeId) {
            (self.uncovered[node], self.is_open[node]) = (scene.graph.nodes[node].mask, true);
        }
    }

    /// Covers some of a node's voxels.
    #[inline(always)]
    pub fn remove(&mut self, node: NodeId, voxels: u64) {
        self.uncovered[node] &= !voxels;
        self.is_open[node] = self.uncovered[node] != 0;
    }

    /// Covers around a path, given as each vertex's voxel, node and ball's radius. If `is_exact`, no node is taken whole.
    #[simd]
    pub fn flood<S: Simd>(&mut self, simd: S, scene: Scene, path: &[([usize; 3], NodeId, f32)], is_exact: bool) {
        let numbers = self.balls.reset(path.len(), scene.size);
        self.entries.resize(numbers.end.max(self.entries.len()), 0);
        self.entrants.resize(self.entries.len(), 0);
        self.claims.clear();
        self.claims.push(Claim::default());
        for (vertex, &(voxel, node, radius)) in numbers.zip(path) {
            let seed = self.uncovered[node] & 1 << brick::bit_of(voxel);
            if seed != 0 {
                self.balls.set(vertex, voxel, radius);
                self.claim(node, seed, vertex);
                self.offer([node].into_iter(), if is_exact { 0 } else { vertex });
            }
        }
        let (mut next, mut hops, mut layer_end) = (0, 0, self.queued);
        while next < self.queued {
            if next == layer_end {
                (hops, layer_end) = (hops + 1, self.queued);
            }
            scene.graph.prefetch_edges(self.queue[(next + 4).min(self.queued - 1)][0] as NodeId);
            let [node, near] = self.queue[next];
            self.take(simd, scene, node as NodeId, near as usize, hops);
            next += 1;
        }
        let visited = &self.queue[..std::mem::take(&mut self.queued)];
        visited.iter().for_each(|&[node, _]| self.fronts[node as NodeId] = Front::default());
        // Rounding can leave a vertex outside a tiny ball of its own.
        path.iter().for_each(|&(voxel, node, _)| self.remove(node, 1 << brick::bit_of(voxel)));
    }

    #[inline(always)]
    fn offer(&mut self, nodes: impl ExactSizeIterator<Item = NodeId>, near: usize) {
        if self.queue.len() < self.queued + nodes.len() {
            self.queue.resize(self.queued + nodes.len() + 1024, [0; 2]);
        }
        let (queue, is_open, mut queued) = (&mut self.queue[..], &mut self.is_open[..], self.queued);
        for node in nodes {
            queue[queued] = [node as u32, near as u32];
            queued += usize::from(std::mem::take(&mut is_open[node]));
        }
        self.queued = queued;
    }

    #[inline(always)]
    fn claim(&mut self, node: NodeId, voxels: u64, vertex: usize) {
        if voxels != 0 {
            let previous = std::mem::replace(&mut self.fronts[node].last_claim, self.claims.len() as u32);
            self.claims.push(Claim { voxels, vertex: vertex as u32, previous });
        }
    }

    /// Covers what the flood can of one node, `hops` nodes from the path, and goes on to its neighbours.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, scene: Scene, node: NodeId, near: usize, hops: u32) {
        let graph = scene.graph;
        let (uncovered, corner) = (self.uncovered[node], graph.corner(node));
        let is_whole = near != 0 && uncovered == graph.nodes[node].mask;
        let nearest = if is_whole { self.balls.nearest_if_all_hold(simd, corner, near, hops) } else { None };
        let taken = match nearest {
            Some(nearest) => {
                self.fronts[node].unshared = nearest as u32;
                uncovered
            }
            None => self.contest(simd, scene, node, corner),
        };
        self.remove(node, taken);
        if taken != 0 {
            self.fronts[node].taken |= taken;
            self.offer(graph.edges(node).iter().map(|edge| edge.node()), nearest.unwrap_or(0));
        }
    }

    /// Lets the owners of the voxels next to a node's uncovered ones flood it, and returns what they take.
    #[inline(always)]
    fn contest<S: Simd>(&mut self, simd: S, scene: Scene, node: NodeId, corner: CutoutVoxel) -> u64 {
        let uncovered = self.uncovered[node];
        let contacts = brick::contacts(uncovered);
        let mut entrants = self.gather(0, node, contacts[HERE], HERE);
        for edge in scene.graph.edges(node) {
            let (other, contact) = (edge.node(), contacts[edge.direction()]);
            if self.fronts[other].taken & contact != 0 {
                self.share_out(simd, scene, other);
                entrants = self.gather(entrants, other, contact, edge.direction());
            }
        }
        let mut rivals = std::mem::take(&mut self.rivals);
        Rivals::group(&mut rivals, &self.entrants[..entrants], |vertex| {
            std::mem::take(&mut self.entries[vertex as usize])
        });
        let taken = self.balls.contest(simd, corner, &mut rivals, uncovered);
        for group in &rivals {
            group.winnings().for_each(|(vertex, won)| self.claim(node, won, vertex));
        }
        self.rivals = rivals;
        taken
    }

    /// Adds the owners of the voxels in `contact` of the node in `direction` to the entrants, and returns their count.
    #[inline(always)]
    fn gather(&mut self, mut entrants: usize, node: NodeId, contact: u64, direction: usize) -> usize {
        let mut next = self.fronts[node].last_claim;
        while next != 0 {
            let Claim { voxels, vertex, previous } = self.claims[next as usize];
            let (entry, new) = (&mut self.entries[vertex as usize], brick::touched_by(voxels & contact, direction));
            self.entrants[entrants] = vertex;
            entrants += usize::from((*entry == 0) & (new != 0));
            *entry |= new;
            next = previous;
        }
        entrants
    }

    /// Gives each voxel of a node that was taken whole to its nearest vertex.
    #[inline(always)]
    fn share_out<S: Simd>(&mut self, simd: S, scene: Scene, node: NodeId) {
        let nearest = std::mem::take(&mut self.fronts[node].unshared) as usize;
        if nearest != 0 {
            let (first, shares) = self.balls.shares(simd, scene.graph.corner(node), nearest, self.fronts[node].taken);
            (first..).zip(shares).for_each(|(vertex, voxels)| self.claim(node, voxels, vertex));
        }
    }
}

//! Covering: one flood from a new path's uncovered vertices, through uncovered voxels, within the vertices' balls.
//!
//! The flood goes from node to node, and masks keep it exact within them. A node belongs to the nearest vertex, whose
//! ball usually holds all of it. Only a node on the ball's surface asks which other balls reach it: those of vertices
//! that are nearest to one of its voxels, and those that own its neighbours.

use std::collections::VecDeque;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::Scene;
use crate::{block::Block, brick, graph::NodeId};

/// Vertices compared at once when looking for the nearest. The path is padded by as many at each end.
const WINDOW: usize = 16;
/// The position of a vertex that spreads no ball.
const NOWHERE: f32 = 1e18;

#[derive(Clone, Copy, Default)]
struct Front {
    /// The uncovered voxels that the flood has come next to. Not 0 while the node is in the queue.
    entry: u64,
    /// The vertex that owns the node or is offered to it, counted over all floods so that old ones can be told.
    owner: u32,
    has_spread: bool,
}

#[derive(Default)]
pub struct Cover {
    /// For each node, the voxels that no flood has taken.
    pub uncovered: Vec<u64>,
    fronts: Vec<Front>,
    queue: VecDeque<u32>,
    /// The number of the first entry of `centres`.
    first_vertex: u32,
    /// The x, y and z of the path's vertices.
    centres: [Vec<f32>; 3],
    radii: Vec<f32>,
}

impl Cover {
    /// Uncovers a whole label.
    pub fn reset(&mut self, scene: Scene) {
        self.uncovered.clear();
        self.uncovered.extend(scene.graph.nodes.iter().map(|node| node.mask));
        self.fronts.clear();
        self.fronts.resize(self.uncovered.len(), Front::default());
        self.first_vertex = 0;
    }

    /// Covers around a path, given as each vertex's voxel, node and ball's radius.
    #[simd]
    pub fn flood<S: Simd>(&mut self, simd: S, scene: Scene, path: &[([usize; 3], NodeId, f32)], skeleton: &[u64]) {
        self.first_vertex += self.radii.len() as u32;
        for values in self.centres.iter_mut().chain([&mut self.radii]) {
            values.clear();
            values.resize(path.len() + 2 * WINDOW, NOWHERE);
        }
        self.radii.fill(0.0);
        for (vertex, &(voxel, node, radius)) in (WINDOW..).zip(path) {
            let seed = self.uncovered[node] & 1 << brick::bit_of(voxel);
            if seed != 0 {
                (0..3).for_each(|axis| self.centres[axis][vertex] = voxel[axis] as f32 * scene.size[axis]);
                self.radii[vertex] = radius;
                self.offer(node, seed, vertex);
            }
        }
        while let Some(node) = self.queue.pop_front() {
            self.take(simd, scene, node as NodeId, skeleton[node as NodeId]);
        }
    }

    #[inline(always)]
    fn offer(&mut self, node: NodeId, entry: u64, vertex: usize) {
        let front = &mut self.fronts[node];
        if front.entry == 0 {
            self.queue.push_back(node as u32);
            (front.owner, front.has_spread) = (self.first_vertex + vertex as u32, false);
        }
        front.entry |= entry;
    }

    /// Covers what the flood can of one node, and offers its owner to the neighbours.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, scene: Scene, node: NodeId, vertices: u64) {
        let (graph, size) = (scene.graph, scene.size);
        let entry = std::mem::take(&mut self.fronts[node].entry);
        let offered = (self.fronts[node].owner - self.first_vertex) as usize;
        let uncovered = self.uncovered[node];
        let corner = graph.corner(node);
        let corner = [0, 1, 2].map(|axis| corner[axis] as f32 * size[axis]);
        let middle = [0, 1, 2].map(|axis| corner[axis] + 1.5 * size[axis]);

        let nearest = self.nearest(simd, middle, offered);
        let mut owner = nearest;
        let mut inside = self.ball(simd, nearest, corner, size) & uncovered;
        if inside != uncovered {
            let span = 3;
            let mut least = Block::splat(simd, f32::INFINITY);
            for vertex in nearest - span..=nearest + span {
                least = least.min(self.distances(simd, vertex, corner, size));
            }
            let mut most = inside.count_ones();
            for vertex in nearest - span..=nearest + span {
                if !least.below(self.distances(simd, vertex, corner, size)) & uncovered != 0 {
                    let ball = self.ball(simd, vertex, corner, size) & uncovered;
                    inside |= ball;
                    if ball.count_ones() > most {
                        (most, owner) = (ball.count_ones(), vertex);
                    }
                }
            }
            let mut tried = nearest;
            for edge in graph.edges(node) {
                let front = self.fronts[edge.node()];
                if let Some(vertex) = front.owner.checked_sub(self.first_vertex).map(|vertex| vertex as usize)
                    && front.has_spread
                    && vertex != tried
                {
                    tried = vertex;
                    let ball = self.ball(simd, vertex, corner, size) & uncovered;
                    inside |= ball;
                    if ball.count_ones() > most {
                        (most, owner) = (ball.count_ones(), vertex);
                    }
                }
            }
            inside |= vertices & uncovered;
        }
        let taken = if inside == graph.nodes[node].mask { inside } else { brick::flood(entry, inside) };
        if taken == 0 {
            return;
        }
        self.uncovered[node] &= !taken;
        self.fronts[node] = Front { entry: 0, owner: self.first_vertex + owner as u32, has_spread: true };
        let contacts = brick::contacts(taken);
        for edge in graph.edges(node) {
            let entry = contacts[edge.direction()] & self.uncovered[edge.node()];
            if entry != 0 {
                self.offer(edge.node(), entry, owner);
            }
        }
    }

    /// The vertex nearest to a point, among those along the path from `start`.
    #[inline(always)]
    fn nearest<S: Simd>(&self, simd: S, point: [f32; 3], start: usize) -> usize {
        let first = start - WINDOW / 2;
        let mut squared = f32x16::splat(simd, 0.0);
        for (centres, at) in self.centres.iter().zip(point) {
            let offset = f32x16::from_slice(simd, &centres[first..first + WINDOW]) - at;
            squared += offset * offset;
        }
        first + squared.simd_eq(squared.reduce_min()).to_bitmask().trailing_zeros() as usize
    }

    #[inline(always)]
    fn distances<S: Simd>(&self, simd: S, vertex: usize, corner: [f32; 3], size: [f32; 3]) -> Block<S> {
        Block::squared_distances(simd, [0, 1, 2].map(|axis| corner[axis] - self.centres[axis][vertex]), size)
    }

    /// The voxels of the brick at `corner` that lie in a vertex's ball.
    #[inline(always)]
    fn ball<S: Simd>(&self, simd: S, vertex: usize, corner: [f32; 3], size: [f32; 3]) -> u64 {
        self.distances(simd, vertex, corner, size).below(Block::splat(simd, self.radii[vertex].powi(2)))
    }
}

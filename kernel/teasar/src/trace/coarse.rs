//! The coarse path: Dijkstra's search from a target to the skeleton, from one node's deepest voxel to the next.

use std::{cmp::Reverse, collections::BinaryHeap};

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{distances::RootDistances, penalty::Penalty};
use crate::graph::{Graph, NodeId};

/// A node as the search sees it.
#[derive(Clone, Copy, Default)]
struct Station {
    /// The deepest voxel.
    at: [u16; 3],
    /// Half that voxel's penalty.
    weight: f32,
    /// The bits of the least cost from the target, which sort as it does.
    cost: u32,
}

const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct Coarse {
    stations: Vec<Station>,
    queue: BinaryHeap<Reverse<u64>>,
    touched: Vec<u32>,
    /// The nodes of the last path, from the skeleton to the target.
    pub path: Vec<NodeId>,
}

impl Coarse {
    /// Starts on the object that `from_root` last searched.
    #[simd]
    pub fn reset<S: Simd>(&mut self, simd: S, graph: &Graph, from_root: &RootDistances, penalty: Penalty) {
        self.stations.resize(graph.nodes.len().max(self.stations.len()), Station::default());
        let (mut squared, mut distances) = ([0.0; 16], [0.0; 16]);
        for nodes in from_root.order.chunks(16) {
            for (lane, &node) in nodes.iter().enumerate() {
                (squared[lane], distances[lane]) =
                    (graph.nodes[node as NodeId].peak(), from_root.of_node(node as NodeId));
            }
            let weights = penalty.of(f32x16::load_array(simd, squared), f32x16::load_array(simd, distances)) * 0.5;
            for (node, weight) in nodes.iter().map(|&node| node as NodeId).zip(weights.to_array()) {
                let at = graph.voxel(node, 1 << graph.nodes[node].deepest()).map(|at| at as u16);
                self.stations[node] = Station { at, weight, cost: UNREACHED };
            }
        }
    }

    /// Finds the cheapest path from `target` to a node that has a voxel in `goals`.
    pub fn search(&mut self, graph: &Graph, target: NodeId, goals: &[u64]) {
        let goal = self.spread(graph, target, |node| goals[node] != 0).unwrap_or(target);
        self.walk_back(graph, goal, |_| false);
        let visited = self.touched.drain(..).chain(self.queue.drain().map(|Reverse(entry)| entry as u32));
        visited.for_each(|node| self.stations[node as NodeId].cost = UNREACHED);
    }

    /// Finds the cheapest path from `start` to every node, for [`Self::head_for_start`].
    pub fn search_all(&mut self, graph: &Graph, start: NodeId) {
        self.spread(graph, start, |_| false);
        self.touched.clear();
    }

    /// Follows the path from `target` towards the start until it comes to a node that has a voxel in `goals`.
    pub fn head_for_start(&mut self, graph: &Graph, target: NodeId, goals: &[u64]) {
        self.walk_back(graph, target, |node| goals[node] != 0);
        self.path.reverse();
    }

    /// Settles nodes from `start`, cheapest first, and returns the first goal.
    #[inline(always)]
    fn spread(&mut self, graph: &Graph, start: NodeId, is_goal: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let Self { stations, queue, touched, .. } = self;
        stations[start].cost = 0;
        queue.push(Reverse(start as u64));
        let mut improved = [0; 256];
        while let Some(Reverse(entry)) = queue.pop() {
            let node = entry as u32 as NodeId;
            let here = stations[node];
            if here.cost != (entry >> 32) as u32 {
                continue;
            }
            touched.push(node as u32);
            if is_goal(node) {
                return Some(node);
            }
            let mut count = 0;
            for edge in graph.edges(node) {
                let there = &mut stations[edge.node()];
                let cost = cost_by_way_of(&here, there);
                improved[count % 256] = u64::from(cost) << 32 | edge.node() as u64;
                count += usize::from(cost < there.cost);
                there.cost = there.cost.min(cost);
            }
            for &entry in &improved[..count] {
                graph.prefetch_edges(entry as u32 as NodeId);
                queue.push(Reverse(entry));
            }
        }
        None
    }

    /// Sets the path to the nodes from `from` back to the search's start, or to the first that `is_end`.
    fn walk_back(&mut self, graph: &Graph, from: NodeId, is_end: impl Fn(NodeId) -> bool) {
        let Self { stations, path, .. } = self;
        path.clear();
        path.extend(std::iter::successors(Some(from), |&node| {
            let here = &stations[node];
            let led_here = |other: &Station| other.cost < here.cost && cost_by_way_of(other, here) == here.cost;
            let mut neighbours = graph.edges(node).iter().map(|edge| edge.node());
            neighbours.find(|&other| led_here(&stations[other])).filter(|_| !is_end(node))
        }));
    }
}

/// Adding 1 to the bits makes every step count, however small beside the sum.
#[inline(always)]
fn cost_by_way_of(from: &Station, to: &Station) -> u32 {
    let [x, y, z] = [0, 1, 2].map(|axis| from.at[axis].abs_diff(to.at[axis]));
    (f32::from_bits(from.cost) + f32::from(x.max(y).max(z)) * (from.weight + to.weight)).to_bits() + 1
}

//! The coarse path: Dijkstra's search from a target to the skeleton, from one node's deepest voxel to the next.

use std::{cmp::Reverse, collections::BinaryHeap};

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{penalty::Penalty, reach::Reach};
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
    /// Starts on the object that `reach` last searched.
    #[simd]
    pub fn reset<S: Simd>(&mut self, simd: S, graph: &Graph, reach: &Reach, penalty: Penalty) {
        self.stations.resize(graph.nodes.len().max(self.stations.len()), Station::default());
        let (mut squared, mut distances) = ([0.0; 16], [0.0; 16]);
        for nodes in reach.order.chunks(16) {
            for (lane, &node) in nodes.iter().enumerate() {
                (squared[lane], distances[lane]) = (graph.nodes[node as NodeId].peak(), reach.of_node(node as NodeId));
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
        let Self { stations, queue, touched, path } = self;
        stations[target].cost = 0;
        queue.push(Reverse(target as u64));
        let mut improved = [0; 256];
        let mut goal = target;
        while let Some(Reverse(entry)) = queue.pop() {
            let node = entry as u32 as NodeId;
            let here = stations[node];
            if here.cost != (entry >> 32) as u32 {
                continue;
            }
            touched.push(node as u32);
            if goals[node] != 0 {
                goal = node;
                break;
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

        path.clear();
        path.extend(std::iter::successors(Some(goal), |&node| {
            let mut neighbours = graph.edges(node).iter().map(|edge| edge.node());
            let here = &stations[node];
            neighbours
                .find(|&other| stations[other].cost < here.cost && cost_by_way_of(&stations[other], here) == here.cost)
        }));
        let visited = touched.drain(..).chain(queue.drain().map(|Reverse(entry)| entry as u32));
        visited.for_each(|node| stations[node as NodeId].cost = UNREACHED);
    }
}

/// Adding 1 to the bits makes every step count, however small beside the sum.
#[inline(always)]
fn cost_by_way_of(from: &Station, to: &Station) -> u32 {
    let [x, y, z] = [0, 1, 2].map(|axis| from.at[axis].abs_diff(to.at[axis]));
    (f32::from_bits(from.cost) + f32::from(x.max(y).max(z)) * (from.weight + to.weight)).to_bits() + 1
}

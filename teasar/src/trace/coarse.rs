//! The coarse path: Dijkstra's search from a target to the skeleton, from one node's deepest voxel to the next.

use std::{cmp::Reverse, collections::BinaryHeap};

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{penalty::Penalty, reach::Reach};
use crate::{
    block::Block,
    brick,
    depth::Depths,
    graph::{Graph, NodeId},
};

/// A node as the search sees it.
#[derive(Clone, Copy, Default)]
struct Station {
    /// The deepest voxel.
    at: [u16; 3],
    /// Half that voxel's penalty, or its squared depth until the penalty is known.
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
    /// Finds the deepest voxel of each of an object's nodes, and returns the deepest of all with its depth.
    #[simd]
    pub fn sound<S: Simd>(&mut self, simd: S, graph: &Graph, depths: Depths, nodes: &[u32]) -> ([usize; 3], f32) {
        self.stations.resize(graph.nodes.len().max(self.stations.len()), Station::default());
        let mut deepest = Station::default();
        for &node in nodes {
            let corner = graph.corner(node as NodeId);
            let (squared, voxels) = Block::load(simd, depths.brick(corner)).peak(graph.nodes[node as NodeId].mask);
            let position = brick::position(voxels.trailing_zeros() as usize);
            let at = [0, 1, 2].map(|axis| (corner[axis] + position[axis]) as u16);
            let station = Station { at, weight: squared, cost: UNREACHED };
            self.stations[node as NodeId] = station;
            if squared > deepest.weight {
                deepest = station;
            }
        }
        (deepest.at.map(usize::from), deepest.weight.sqrt())
    }

    /// Turns the depths of the object that `reach` last searched into penalties.
    #[simd]
    pub fn weigh<S: Simd>(&mut self, simd: S, reach: &Reach, penalty: Penalty) {
        let (mut squared, mut distances) = ([0.0; 16], [0.0; 16]);
        for nodes in reach.order.chunks(16) {
            for (lane, &node) in nodes.iter().enumerate() {
                (squared[lane], distances[lane]) =
                    (self.stations[node as NodeId].weight, reach.of_node(node as NodeId));
            }
            let weights = penalty.of(f32x16::load_array(simd, squared), f32x16::load_array(simd, distances)) * 0.5;
            for (&node, weight) in nodes.iter().zip(weights.to_array()) {
                self.stations[node as NodeId].weight = weight;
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
            improved[..count].iter().for_each(|&entry| queue.push(Reverse(entry)));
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

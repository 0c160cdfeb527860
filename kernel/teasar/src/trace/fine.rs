//! The fine path: the cheapest path through voxels, within a corridor of nodes around the coarse path.
//!
//! A window of bricks slides along the coarse path from the skeleton, relaxing each of them at every stop. The path
//! then descends the costs from the target.

use cutout::CutoutVoxel;
use fearless_simd::{prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::Scene;
use super::distances::RootDistances;
use super::field::{ALL_FAR, FAR, Field, Offers, Planes, Steps, behind_or_ahead, beside};
use super::penalty::Penalty;
use crate::block::{self, Block, Stored, planes};
use crate::brick::{self, Grid, HERE};
use crate::graph::{Graph, NodeId};

/// The path keeps out of nodes that are this much shallower than the coarse path beside them.
const SHALLOWEST_SQUARED: f32 = 0.5;
/// How far ahead depths are asked for.
const NODES_AHEAD: usize = 12;

#[derive(Default)]
pub struct Fine {
    /// Each voxel's least cost from the skeleton.
    costs: Field,
    /// For each slot of `costs`. They are [`FAR`] outside the corridor.
    penalties: Vec<Stored>,
    /// The nodes of the window at each of its stops, and where each stop's end.
    windows: Vec<u32>,
    stops: Vec<usize>,
    /// For each node, the last stop that has it, counted from 1, while the corridor is laid out.
    marks: Vec<u32>,
    slots: Vec<u32>,
    /// The voxels of the last path, from the skeleton to the target, both included.
    pub path: Vec<CutoutVoxel>,
}

/// What one path is traced through.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub scene: Scene<'a>,
    pub from_root: &'a RootDistances,
    pub penalty: Penalty,
    /// For each node, the voxels at which a path ends.
    pub goals: &'a [u64],
    /// Nodes that lead from a goal to the target.
    pub coarse: &'a [NodeId],
}

impl Fine {
    #[simd]
    pub fn search<S: Simd>(&mut self, simd: S, route: Route, target: CutoutVoxel) {
        let Scene { graph, depths, .. } = route.scene;
        self.costs.reset(graph.grid);
        self.penalties.clear();
        let corridor = self.lay_out(graph, &route);
        corridor.iter().take(NODES_AHEAD).for_each(|&(node, _)| depths.prefetch(graph.corner(node)));
        let (mut admitted, mut start) = (0, 0);
        for stop in 0..self.stops.len() {
            while let Some(&(node, _)) = corridor.get(admitted).filter(|(_, first_stop)| *first_stop == stop) {
                corridor.get(admitted + NODES_AHEAD).inspect(|&&(node, _)| depths.prefetch(graph.corner(node)));
                self.admit(simd, &route, node);
                admitted += 1;
            }
            let window = &self.windows[std::mem::replace(&mut start, self.stops[stop])..self.stops[stop]];
            self.slots.clear();
            self.slots.extend(window.iter().map(|&node| self.costs.slot(graph.nodes[node as NodeId].cell) as u32));
            // Older slots are nearer the skeleton.
            self.slots.sort_unstable();
            for slot in self.slots.iter().map(|&slot| slot as usize) {
                self.costs.relax(simd, slot, &ByPenalty(Block::load(simd, &self.penalties[slot])));
            }
        }
        self.descend(graph.grid, target);
    }

    /// Lists the window's nodes at each stop, and returns each node once, with the first stop that has it.
    fn lay_out(&mut self, graph: &Graph, route: &Route) -> Vec<(NodeId, usize)> {
        self.marks.resize(graph.nodes.len().max(self.marks.len()), 0);
        self.windows.clear();
        self.stops.clear();
        let mut corridor = Vec::with_capacity(12 * route.coarse.len() + 32);
        for (stop, &centre) in route.coarse.iter().enumerate() {
            let start = self.windows.len();
            let mut add = |windows: &mut Vec<u32>, node: NodeId| {
                let last = std::mem::replace(&mut self.marks[node], stop as u32 + 1);
                windows.extend((last != stop as u32 + 1).then_some(node as u32));
                corridor.extend((last == 0).then_some((node, stop)));
            };
            let nearby = &route.coarse[stop.saturating_sub(1)..route.coarse.len().min(stop + 2)];
            let least =
                nearby.iter().map(|&node| graph.nodes[node].peak()).fold(f32::INFINITY, f32::min) * SHALLOWEST_SQUARED;
            let neighbours = |node| {
                graph.edges(node).iter().map(|edge| edge.node()).filter(|&node| graph.nodes[node].peak() >= least)
            };
            neighbours(centre).for_each(|node| add(&mut self.windows, node));
            // Objects that need exact tips are mostly sheets, where many paths cost nearly the same.
            if route.from_root.is_refined {
                for near in start..self.windows.len() {
                    neighbours(self.windows[near] as NodeId).for_each(|node| add(&mut self.windows, node));
                }
            }
            add(&mut self.windows, centre);
            self.stops.push(self.windows.len());
        }
        corridor.iter().for_each(|&(node, _)| self.marks[node] = 0);
        corridor
    }

    /// Opens a node's voxels to the search.
    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, route: &Route, node: NodeId) {
        let Scene { graph, depths, .. } = route.scene;
        let slot = self.costs.open(graph.nodes[node].cell);
        self.penalties.resize(self.costs.values.len(), ALL_FAR);
        let (squared, from_root) = (depths.brick(simd, graph.corner(node)), route.from_root.roughly(simd, graph, node));
        let penalties = Block(planes!(z => route.penalty.of(squared.0[z], from_root.0[z])));
        self.penalties[slot] =
            penalties.at_or(graph.nodes[node].mask, Block::load(simd, &self.penalties[slot])).stored();
        let costs = &mut self.costs.values[slot];
        *costs = Block::splat(simd, 0.0).at_or(route.goals[node], Block::load(simd, costs)).stored();
    }

    /// Steps to the cheapest neighbour until the cost is 0. Every reached voxel has one cheaper than itself.
    #[inline(always)]
    fn descend(&mut self, grid: Grid, target: CutoutVoxel) {
        self.path.clear();
        let mut at = target;
        loop {
            self.path.push(at);
            let around = self.costs.around(grid.cell(at));
            let cost = |direction: usize, bit| block::lane(&self.costs.values[around[direction] as usize], bit);
            let here = cost(HERE, brick::bit_of(at));
            if here == 0.0 {
                return self.path.reverse();
            }
            let mut least = u64::MAX;
            for (step, &[direction, bit]) in NEIGHBOURS[brick::bit_of(at)].iter().enumerate() {
                least = least.min(u64::from(cost(direction.into(), bit.into()).to_bits()) << 32 | step as u64);
            }
            assert!(f32::from_bits((least >> 32) as u32) < here && here < FAR, "the corridor leads to the skeleton");
            let step = brick::step(least as u32 as usize);
            at = [0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis]));
        }
    }
}

/// A step costs the penalty of the voxel that it lands on, whatever its length.
struct ByPenalty<S: Simd>(Block<S>);

impl<S: Simd> Steps<S> for ByPenalty<S> {
    #[inline(always)]
    fn offers(&self, [behind, level, ahead]: Planes<S>) -> Offers<S> {
        let rows = [behind[1].min(beside(behind)), level[1].min(beside(level)), ahead[1].min(beside(ahead))];
        let least = rows[1].min(behind_or_ahead(rows));
        Offers { within: least, across: least }
    }

    /// Adding 1 to the bits makes every step count, however small beside the sum.
    #[inline(always)]
    fn arrive(&self, least: Block<S>) -> Block<S> {
        Block(planes!(z => ((least.0[z] + self.0.0[z]).bitcast::<u32x16<S>>() + 1).bitcast()))
    }
}

/// For each voxel of a brick and each direction, the direction of the neighbour's brick and its bit there.
const NEIGHBOURS: [[[u8; 2]; 27]; 64] = {
    let mut table = [[[0; 2]; 27]; 64];
    let mut entry = 0;
    while entry < 64 * 27 {
        let (position, step) = (brick::position(entry / 27), brick::step(entry % 27));
        let x = (position[0] as isize + step[0] + 4) as u8;
        let y = (position[1] as isize + step[1] + 4) as u8;
        let z = (position[2] as isize + step[2] + 4) as u8;
        table[entry / 27][entry % 27] = [x / 4 + y / 4 * 3 + z / 4 * 9, x % 4 + y % 4 * 4 + z % 4 * 16];
        entry += 1;
    }
    table
};

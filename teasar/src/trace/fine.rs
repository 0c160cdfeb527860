//! The fine path: the cheapest path through voxels, within the corridor of nodes around the coarse path.
//!
//! Steps are not weighted by length, so a voxel's cost is its own penalty plus the least cost among its 26 neighbours.
//! That least is separable, and takes a few shuffles for a whole brick. A window of bricks slides along the coarse
//! path from the skeleton, relaxing each, and the path then descends the costs from the target.

use fearless_simd::{f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::{Scene, penalty::Penalty, reach::Reach};
use crate::{
    block::{self, Block, Line, Stored, planes},
    brick::{self, HERE},
    graph::NodeId,
};

/// The cost of an unreached voxel and the penalty of one outside the corridor. Twice this is still finite.
const FAR: f32 = 1e36;
const ALL_FAR: Stored = [Line([FAR; 16]); 4];

/// A brick of the corridor.
#[derive(Clone, Copy)]
struct Slot {
    costs: Stored,
    penalties: Stored,
}

#[derive(Default)]
pub struct Fine {
    /// For each cell of the grid, its slot. Slot 0 stands for none, and is never reached.
    slot_of: Vec<u32>,
    slots: Vec<Slot>,
    cells: Vec<u32>,
    /// For each node, whether it is in the corridor.
    admitted: Vec<bool>,
    corridor: Vec<NodeId>,
    window: Vec<u32>,
    /// The voxels of the last path, from the target to the skeleton, both included.
    pub path: Vec<[usize; 3]>,
}

/// What one path is traced through.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub scene: Scene<'a>,
    pub reach: &'a Reach,
    pub penalty: Penalty,
    /// For each node, the voxels at which a path ends.
    pub goals: &'a [u64],
    /// Nodes that lead from a goal to the target.
    pub coarse: &'a [NodeId],
}

impl Fine {
    #[simd]
    pub fn search<S: Simd>(&mut self, simd: S, route: Route, target: [usize; 3]) {
        let graph = route.scene.graph;
        if self.slot_of.len() < graph.grid.cells() {
            self.slot_of = vec![0; graph.grid.cells()];
        }
        self.admitted.resize(graph.nodes.len().max(self.admitted.len()), false);
        self.slots.push(Slot { costs: ALL_FAR, penalties: ALL_FAR });
        self.cells.push(0);

        for &centre in route.coarse {
            let mut window = std::mem::take(&mut self.window);
            window.clear();
            for node in graph.edges(centre).iter().map(|edge| edge.node()).chain([centre]) {
                if !self.admitted[node] {
                    self.admit(simd, &route, node);
                }
                window.push(self.slot_of[graph.nodes[node].cell as usize]);
            }
            window.sort_unstable();
            for &slot in &window {
                let around = graph.grid.around(&self.slot_of, self.cells[slot as usize]);
                relax(simd, &mut self.slots, &around);
            }
            self.window = window;
        }
        self.descend(route.scene, target);

        self.corridor.drain(..).for_each(|node| self.admitted[node] = false);
        self.cells.drain(..).for_each(|cell| self.slot_of[cell as usize] = 0);
        self.slots.clear();
    }

    /// Opens a node's voxels to the search.
    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, route: &Route, node: NodeId) {
        let Scene { graph, depths, .. } = route.scene;
        self.admitted[node] = true;
        self.corridor.push(node);
        let slot = &mut self.slot_of[graph.nodes[node].cell as usize];
        if *slot == 0 {
            *slot = self.slots.len() as u32;
            self.slots.push(Slot { costs: ALL_FAR, penalties: ALL_FAR });
            self.cells.push(graph.nodes[node].cell);
        }
        let slot = &mut self.slots[*slot as usize];
        let squared = depths.fetch(graph.corner(node)).squared(simd);
        let reach = f32x16::splat(simd, route.reach.of_node(node));
        let penalties = Block(planes!(z => route.penalty.of(squared.0[z], reach)));
        slot.penalties = penalties.at_or(graph.nodes[node].mask, Block::load(simd, &slot.penalties)).stored();
        slot.costs = Block::splat(simd, 0.0).at_or(route.goals[node], Block::load(simd, &slot.costs)).stored();
    }

    /// Steps to the cheapest neighbour until the cost is 0. Every reached voxel has one cheaper than itself.
    #[inline(always)]
    fn descend(&mut self, scene: Scene, target: [usize; 3]) {
        let grid = scene.graph.grid;
        self.path.clear();
        let mut at = target;
        loop {
            self.path.push(at);
            let around = grid.around(&self.slot_of, grid.cell(at));
            let bit = brick::bit_of(at);
            let here = block::lane(&self.slots[around[HERE] as usize].costs, bit);
            if here == 0.0 {
                return;
            }
            let mut least = u64::MAX;
            for (rank, &[direction, bit]) in NEIGHBOURS[bit].iter().enumerate() {
                let cost = block::lane(&self.slots[around[usize::from(direction)] as usize].costs, bit.into());
                least = least.min(u64::from(cost.to_bits()) << 32 | rank as u64);
            }
            assert!(f32::from_bits((least >> 32) as u32) < here && here < FAR, "the corridor leads to the skeleton");
            let step = brick::step(least as u32 as usize);
            at = [0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis]));
        }
    }
}

/// Lowers the costs of the middle brick until its neighbours allow no more.
#[inline(always)]
fn relax<S: Simd>(simd: S, slots: &mut [Slot], around: &[u32; 27]) {
    let below = least_across_bricks(simd, slots, &around[..9], 3);
    let level = planes!(z => least_across_bricks(simd, slots, &around[9..18], z));
    let above = least_across_bricks(simd, slots, &around[18..], 0);
    let slot = &mut slots[around[HERE] as usize];
    let penalties = Block::load(simd, &slot.penalties);
    let mut costs = Block::load(simd, &slot.costs);
    let mut offers = step(below, level, above, penalties);
    let far = f32x16::splat(simd, FAR);
    while offers.below(costs) != 0 {
        costs = costs.min(offers);
        let level = planes!(z => least_along_y(far, least_along_x(far, costs.0[z], far), far));
        offers = step(far, level, far, penalties);
    }
    slot.costs = costs.stored();
}

/// For one z of the middle of nine bricks, each voxel's least cost among the 3×3 voxels around it.
#[inline(always)]
fn least_across_bricks<S: Simd>(simd: S, slots: &[Slot], nine: &[u32], z: usize) -> f32x16<S> {
    let mut rows = [f32x16::splat(simd, FAR); 3];
    for (row, three) in rows.iter_mut().zip(nine.as_chunks::<3>().0) {
        let [left, middle, right] = three.map(|slot| &slots[slot as usize].costs[z]);
        *row = least_along_x(left.load(simd), middle.load(simd), right.load(simd));
    }
    least_along_y(rows[0], rows[1], rows[2])
}

#[inline(always)]
fn least_along_x<S: Simd>(lower: f32x16<S>, middle: f32x16<S>, higher: f32x16<S>) -> f32x16<S> {
    middle.min(lower.slide_within_blocks::<3>(middle)).min(middle.slide_within_blocks::<1>(higher))
}

#[inline(always)]
fn least_along_y<S: Simd>(lower: f32x16<S>, middle: f32x16<S>, higher: f32x16<S>) -> f32x16<S> {
    middle.min(lower.slide::<12>(middle)).min(middle.slide::<4>(higher))
}

/// The cost of stepping onto each voxel, given each plane's least costs. Adding 1 to the bits makes every step count,
/// however small beside the sum.
#[inline(always)]
fn step<S: Simd>(below: f32x16<S>, level: [f32x16<S>; 4], above: f32x16<S>, penalties: Block<S>) -> Block<S> {
    let (lower, upper) = (level[0].min(level[1]), level[2].min(level[3]));
    let least = [below.min(lower), lower.min(level[2]), level[1].min(upper), upper.min(above)];
    Block(planes!(z => ((least[z] + penalties.0[z]).bitcast::<u32x16<S>>() + 1).bitcast()))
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

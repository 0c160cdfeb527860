//! A shortest-path search over the voxels of some bricks that relaxes a whole brick at once.
//!
//! The least value among a voxel's 26 neighbours takes a few shuffles for all 64 voxels, which is far cheaper than a
//! priority queue. The caller knows a good order for the bricks from a search over nodes.

use fearless_simd::{f32x16, prelude::*};

use crate::block::{Block, Line, Stored, planes};
use crate::brick::{Grid, HERE};

/// The value of a voxel that has not been reached. Twice this is still finite.
pub const FAR: f32 = 1e36;
pub const ALL_FAR: Stored = [Line([FAR; 16]); 4];

/// One z of 3×3 bricks, by y and then x.
pub type Planes<S> = [[f32x16<S>; 3]; 3];

/// For each voxel of a plane, the least value by way of that plane: for the voxel itself, and for one above or below it.
#[derive(Clone, Copy)]
pub struct Offers<S: Simd> {
    pub within: f32x16<S>,
    pub across: f32x16<S>,
}

/// What steps onto one brick's voxels cost.
pub trait Steps<S: Simd> {
    /// The offers of the middle plane.
    fn offers(&self, planes: Planes<S>) -> Offers<S>;
    /// Each voxel's value, given its best offer.
    fn arrive(&self, least: Block<S>) -> Block<S>;
}

/// The lesser of each voxel's two neighbours along x.
#[inline(always)]
pub fn beside<S: Simd>([lower, middle, higher]: [f32x16<S>; 3]) -> f32x16<S> {
    lower.slide_within_blocks::<3>(middle).min(middle.slide_within_blocks::<1>(higher))
}

/// The lesser of each voxel's two neighbours along y.
#[inline(always)]
pub fn behind_or_ahead<S: Simd>([lower, middle, higher]: [f32x16<S>; 3]) -> f32x16<S> {
    lower.slide::<12>(middle).min(middle.slide::<4>(higher))
}

#[derive(Default)]
pub struct Field {
    grid: Grid,
    /// For each cell of the grid, its slot. Slot 0 stands for none, and is never reached.
    slot_of: Vec<u32>,
    cells: Vec<u32>,
    pub values: Vec<Stored>,
}

impl Field {
    /// Closes every brick.
    pub fn reset(&mut self, grid: Grid) {
        self.cells.drain(..).for_each(|cell| self.slot_of[cell as usize] = 0);
        grid.fit(&mut self.slot_of);
        self.grid = grid;
        self.cells.push(0);
        self.values.clear();
        self.values.push(ALL_FAR);
    }

    /// The slot of a brick, which is added unreached if it has none.
    #[inline(always)]
    pub fn open(&mut self, cell: u32) -> usize {
        if self.slot(cell) == 0 {
            self.slot_of[cell as usize] = self.cells.len() as u32;
            self.cells.push(cell);
            self.values.push(ALL_FAR);
        }
        self.slot(cell)
    }

    #[inline(always)]
    pub fn slot(&self, cell: u32) -> usize {
        self.slot_of[cell as usize] as usize
    }

    /// The slots in each direction from a brick.
    #[inline(always)]
    pub fn around(&self, cell: u32) -> [u32; 27] {
        self.grid.around(&self.slot_of, cell)
    }

    /// Lowers the values of one brick until its neighbours allow no more.
    #[inline(always)]
    pub fn relax<S: Simd>(&mut self, simd: S, slot: usize, steps: &impl Steps<S>) {
        let around = self.around(self.cells[slot]);
        let below = steps.offers(self.planes(simd, &around[..9], 3)).across;
        let level = planes!(z => steps.offers(self.planes(simd, &around[9..18], z)));
        let above = steps.offers(self.planes(simd, &around[18..], 0)).across;
        let stored = &mut self.values[around[HERE] as usize];
        let mut values = Block::load(simd, stored);
        let mut offered = steps.arrive(least(below, level, above));
        let far = f32x16::splat(simd, FAR);
        while offered.below(values) != 0 {
            values = values.min(offered);
            let level = planes!(z => steps.offers([[far; 3], [far, values.0[z], far], [far; 3]]));
            offered = steps.arrive(least(far, level, far));
        }
        *stored = values.stored();
    }

    #[inline(always)]
    fn planes<S: Simd>(&self, simd: S, nine: &[u32], z: usize) -> Planes<S> {
        let mut planes = [[f32x16::splat(simd, FAR); 3]; 3];
        for (plane, &slot) in planes.as_flattened_mut().iter_mut().zip(nine) {
            *plane = self.values[slot as usize][z].load(simd);
        }
        planes
    }
}

#[inline(always)]
fn least<S: Simd>(below: f32x16<S>, level: [Offers<S>; 4], above: f32x16<S>) -> Block<S> {
    let across = [below, level[0].across, level[1].across, level[2].across, level[3].across, above];
    Block(planes!(z => level[z].within.min(across[z].min(across[z + 2]))))
}

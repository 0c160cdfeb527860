//! The requests that follow from how the input is stored and cut.

use std::array::from_fn;

use fragment::Blocks;

use crate::{KEYS_A_PAGE, Requests};

/// A shard's own index, and that of its minishards.
const INDEXES_A_SHARD: f64 = 2.0;

/// How the input is stored and cut.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The volume, its cutouts and their blocks.
    pub blocks: Blocks,
    /// A chunk's voxels.
    pub chunk: [u32; 3],
    /// Whether many chunks share a file.
    pub sharded: bool,
}

impl Layout {
    /// The requests to list the volume, and so to see that it has not changed.
    pub(crate) fn listing(&self) -> Requests {
        Requests { lists: if self.sharded { 1.0 } else { (self.chunks() / KEYS_A_PAGE).ceil() }, ..Requests::default() }
    }

    pub(crate) fn chunks(&self) -> f64 {
        self.in_blocks(Blocks::whole).chunks_read()
    }

    /// The same cutouts in other blocks.
    pub(crate) fn in_blocks(&self, blocks: fn(fragment::Geometry) -> Blocks) -> Self {
        Self { blocks: blocks(self.blocks.geometry), ..*self }
    }

    /// The chunks that all blocks touch together.
    pub fn chunks_read(&self) -> f64 {
        self.blocks.chunks_read(self.chunk) as f64
    }

    /// The GETs of all blocks. Shards are taken to have as few chunks as a cutout, in Morton order.
    pub(crate) fn gets(&self) -> f64 {
        if !self.sharded {
            return self.chunks_read();
        }
        let (cutouts, blocks) = (self.blocks.geometry.task_grid(), self.blocks.grid());
        let chunks: [u32; 3] = from_fn(|axis| self.blocks.geometry.shape[axis].div_ceil(self.chunk[axis]));
        // Each set of axes is three bits. A cutout reads beyond its own chunks only along those where its block ends.
        let has = |axes: usize, axis: usize| axes >> axis & 1 == 1;
        let runs_beyond = |axes: usize| morton_runs(from_fn(|axis| if has(axes, axis) { 1 } else { chunks[axis] }));
        let of_kind = |ends: usize| {
            let along =
                |axis| f64::from(if has(ends, axis) { blocks[axis] - 1 } else { cutouts[axis] + 1 - blocks[axis] });
            let runs: f64 = (0..8).filter(|axes| axes & !ends == 0).map(runs_beyond).sum();
            (0..3).map(along).product::<f64>() * runs.min(store::ENOUGH_REQUESTS as f64)
        };
        let bits = chunks.into_iter().map(|side| f64::from(side).log2()).sum::<f64>() as u32;
        let shard = from_fn(|axis| self.chunk[axis].saturating_mul(1 << ((bits + 2 - axis as u32) / 3).min(31)));
        (0..8).map(of_kind).sum::<f64>() + INDEXES_A_SHARD * self.blocks.chunks_read(shard) as f64
    }
}

/// In how many unbroken runs the chunks of a box lie, if it starts at a corner of the Morton order's grid.
fn morton_runs(sides: [u32; 3]) -> f64 {
    let bits = (0..32).flat_map(|bit| (0..3).map(move |axis| (1 << bit, axis)));
    let run = bits.take_while(|&(bit, axis)| bit < sides[axis]).count();
    (sides.into_iter().map(f64::from).product::<f64>() / (run as f64).exp2()).ceil()
}

//! Each voxel's Euclidean distance to the nearest voxel of another label, stored squared and brick by brick.
//! The same pass cuts the bricks into nodes.

mod packed;
mod scan;
mod strip;

use std::sync::Mutex;

use cutout::{Cutout, CutoutVoxel};
use fearless_simd::{Level, dispatch, prelude::*};
use packed::{Scale, Steps};
use prefetch_index::prefetch_index;
use rayon::prelude::*;

use crate::Error;
use crate::block::Block;
use crate::brick::{self, Grid, SIDE};
use crate::memory::Memory;
use crate::nodes::Batch;

/// What to measure.
#[derive(Clone, Copy)]
pub struct DepthInput<'a> {
    pub cutout: &'a Cutout,
    /// A voxel's size.
    pub size: [f32; 3],
}

/// The memory of the depths.
#[derive(Default)]
pub struct Depth {
    steps: Memory,
    scales: Memory,
    /// Room for one strip, for each thread.
    strips: Vec<Memory>,
    grid: Grid,
}

impl Depth {
    /// Measures a cutout and returns its nodes. Stops early if `check` fails.
    pub fn measure(
        &mut self,
        level: Level,
        source: &DepthInput,
        check: impl Fn() -> Result<(), Error> + Sync,
    ) -> Result<Vec<Batch>, Error> {
        self.grid = Grid::new(source.cutout.shape());
        let [across, down, deep] = self.grid.bricks;
        let (steps, scales) = (self.steps.reserve(across * down * deep)?, self.scales.reserve(across * down * deep)?);
        let in_strip = across.min(strip::WIDTH / SIDE) * down * deep;
        let waiting = Mutex::new(steps.chunks_mut(in_strip).zip(scales.chunks_mut(in_strip)).enumerate());
        let next = || waiting.lock().ok()?.next();
        let is_one_label = source.cutout.is_one_label();

        self.strips.resize_with(rayon::current_num_threads(), Memory::default);
        let batches = self.strips.par_iter_mut().map(|memory| {
            let mut strip = strip::Strip::new(source, is_one_label, memory.reserve(in_strip)?);
            let mut batches = Vec::new();
            while let Some((index, (steps, scales))) = next() {
                check()?;
                batches
                    .push((index, dispatch!(level, simd => strip.measure(simd, index * strip::WIDTH, steps, scales))));
            }
            Ok(batches)
        });
        let mut batches: Vec<_> = batches.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten().collect();
        batches.sort_unstable_by_key(|(index, _)| *index);
        Ok(batches.into_iter().map(|(_, batch)| batch).collect())
    }

    /// Read access to what was last measured.
    pub fn view(&self) -> Depths<'_> {
        Depths { steps: self.steps.values(), scales: self.scales.values(), grid: self.grid }
    }
}

/// The squared depths of all voxels but background.
#[derive(Clone, Copy)]
pub struct Depths<'a> {
    steps: &'a [Steps],
    scales: &'a [Scale],
    pub grid: Grid,
}

impl Depths<'_> {
    #[inline(always)]
    fn index(&self, voxel: CutoutVoxel) -> usize {
        let [x, y, z] = voxel.map(|at| at / SIDE);
        z + self.grid.bricks[2] * (y + self.grid.bricks[1] * x)
    }

    /// Starts to bring the brick that holds a voxel into the cache.
    #[inline(always)]
    pub fn prefetch(&self, voxel: CutoutVoxel) {
        let index = self.index(voxel);
        prefetch_index(self.scales, index);
        self.steps[index].prefetch();
    }

    /// The squared depths of the brick that holds a voxel.
    #[inline(always)]
    pub fn brick<S: Simd>(&self, simd: S, voxel: CutoutVoxel) -> Block<S> {
        let index = self.index(voxel);
        packed::unpack(simd, &self.steps[index], self.scales[index])
    }

    /// One voxel's squared depth.
    #[inline(always)]
    pub fn squared(&self, voxel: CutoutVoxel) -> f32 {
        let index = self.index(voxel);
        packed::unpack_one(&self.steps[index], self.scales[index], brick::bit_of(voxel))
    }
}

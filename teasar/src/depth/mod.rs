//! Each voxel's exact distance to the nearest voxel of another label, stored squared and brick by brick.

mod scan;
mod slab;

use cutout::Cutout;
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::{
    Error,
    block::{self, Stored},
    brick::{self, Grid, SIDE},
    parts::Part,
};

/// What to measure.
pub struct Source<'a> {
    pub cutout: &'a Cutout,
    /// A voxel's size.
    pub size: [f32; 3],
}

/// Squared depths. The memory is kept from one cutout to the next.
#[derive(Default)]
pub struct Depth {
    memory: Option<MmapMut>,
    grid: Grid,
}

impl Depth {
    /// Measures a cutout, and returns the parts of each slab of bricks, which the same pass finds.
    pub fn measure(&mut self, level: Level, source: &Source) -> Result<Vec<Vec<Part>>, Error> {
        let shape = source.cutout.shape();
        self.grid = Grid::new(shape);
        let [across, down, deep] = self.grid.bricks;
        let bricks = self.reserve(across * down * deep)?;

        let mut slabs: Vec<Vec<&mut [Stored]>> = (0..deep).map(|_| Vec::with_capacity(down)).collect();
        for (index, row) in bricks.chunks_exact_mut(across).enumerate() {
            slabs[index % deep].push(row);
        }
        let share = deep.div_ceil(4 * rayon::current_num_threads());
        let parts = (slabs.into_par_iter().enumerate().with_min_len(share))
            .map_init(
                || slab::Slab::new(source),
                |slab, (index, mut rows)| dispatch!(level, simd => slab.measure(simd, index * SIDE, &mut rows)),
            )
            .collect();

        if is_one_label(source.cutout) {
            measure_to_the_faces(bricks, shape, source.size);
        } else {
            bricks.par_chunks_exact_mut(across * deep).for_each_init(
                || scan::Column::new(shape[2], source.size[2]),
                |column, wall| dispatch!(level, simd => scan_along_z(simd, column, wall, across, shape[2])),
            );
        }
        Ok(parts)
    }

    fn reserve(&mut self, bricks: usize) -> Result<&mut [Stored], Error> {
        let bytes = bricks * size_of::<Stored>();
        let memory = match self.memory.take().filter(|memory| memory.len() >= bytes) {
            Some(memory) => memory,
            None => MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory { bytes })?,
        };
        // Huge pages make the first touch several times cheaper. Without them all is merely slower.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(bytemuck::cast_slice_mut(&mut self.memory.insert(memory)[..bytes]))
    }

    /// Read access to what was last measured.
    pub fn view(&self) -> Depths<'_> {
        Depths { bricks: self.memory.as_deref().map_or(&[], bytemuck::cast_slice), grid: self.grid }
    }
}

/// Squared depths, with bricks in the order x, z, y, so that the scan along z has a contiguous share for each thread.
#[derive(Clone, Copy)]
pub struct Depths<'a> {
    bricks: &'a [Stored],
    pub grid: Grid,
}

impl Depths<'_> {
    /// The squared depths of the brick that holds a voxel.
    #[inline(always)]
    pub fn brick(&self, voxel: [usize; 3]) -> &Stored {
        let [x, y, z] = voxel.map(|at| at / SIDE);
        &self.bricks[x + self.grid.bricks[0] * (z + self.grid.bricks[2] * y)]
    }

    /// One voxel's squared depth.
    #[inline(always)]
    pub fn squared(&self, voxel: [usize; 3]) -> f32 {
        block::lane(self.brick(voxel), brick::bit_of(voxel))
    }
}

#[simd]
fn scan_along_z<S: Simd>(simd: S, column: &mut scan::Column, wall: &mut [Stored], across: usize, slices: usize) {
    let mut scanned = vec![bytemuck::Zeroable::zeroed(); wall.len() / across];
    for x in 0..across {
        for z in 0..slices {
            let signed = wall[x + z / SIDE * across][z % SIDE].load(simd);
            column.set(z, signed.abs(), signed.is_sign_negative());
        }
        column.scan(simd, &mut scanned);
        for (brick, scanned) in wall[x..].iter_mut().step_by(across).zip(&scanned) {
            *brick = *scanned;
        }
    }
}

fn is_one_label(cutout: &Cutout) -> bool {
    let [_, height, depth] = cutout.shape();
    let first = cutout.row(0, 0);
    first.len() == 1 && (0..depth).all(|z| (0..height).all(|y| cutout.row(y, z) == first))
}

/// With no other label to measure to, the outside counts as background.
fn measure_to_the_faces(bricks: &mut [Stored], shape: [usize; 3], size: [f32; 3]) {
    let [across, _, deep] = Grid::new(shape).bricks;
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let steps = (0..shape[axis].next_multiple_of(SIDE)).map(|at| (at + 1).min(shape[axis].saturating_sub(at)));
        steps.map(|steps| (steps as f32 * size[axis]).powi(2)).collect::<Vec<_>>()
    });
    bricks.par_iter_mut().enumerate().for_each(|(index, brick)| {
        let x = &x[index % across * SIDE..][..SIDE];
        let y = &y[index / across / deep * SIDE..][..SIDE];
        let z = &z[index / across % deep * SIDE..][..SIDE];
        *brick = block::planes!(k => block::Line(std::array::from_fn(|i| x[i % SIDE].min(y[i / SIDE]).min(z[k]))));
    });
}

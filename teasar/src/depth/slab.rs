//! The first pass, over four slices at a time: distances within each slice, and each brick's labels.
//!
//! Runs are painted into dense slices that stay in cache, with the distance to the run's ends. Strips sixteen voxels
//! wide are then scanned along y and cut into bricks.

use fearless_simd::{f32x4, f32x16, prelude::*, u32x4, u32x16};
use fearless_simd_macros::simd;

use super::{Source, scan::Column};
use crate::{
    block::{Line, Stored, mask_of, planes},
    brick::{self, Grid, SIDE},
    parts::Part,
};

const RAMP: Line = Line([0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.]);
/// Voxels painted at once. Most runs are shorter, so the loop seldom repeats.
const BRUSH: usize = 32;

/// One thread's buffers.
pub struct Slab<'a> {
    source: &'a Source<'a>,
    grid: Grid,
    /// Entries in a row of the dense slices.
    pitch: usize,
    /// The ids of the slice before the slab, and of its own four.
    ids: [Vec<u32>; 5],
    /// The slice that the last of `ids` holds.
    last_painted: Option<usize>,
    along_x: [Vec<f32>; 4],
    column: Column,
    /// For each slice, one strip's distances, four rows to an entry.
    strip: [Vec<Stored>; 4],
}

impl<'a> Slab<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        let shape = source.cutout.shape();
        let grid = Grid::new(shape);
        // An odd number of cache lines keeps a strip's rows out of one another's cache sets.
        let pitch = ((shape[0] + BRUSH).div_ceil(16) | 1) * 16;
        let area = pitch * grid.bricks[1] * SIDE;
        Self {
            source,
            grid,
            pitch,
            ids: [(); 5].map(|()| vec![0; area]),
            last_painted: None,
            along_x: [(); 4].map(|()| vec![0.0; area]),
            column: Column::new(shape[1], source.size[1]),
            strip: [(); 4].map(|()| vec![bytemuck::Zeroable::zeroed(); grid.bricks[1]]),
        }
    }

    /// Fills the slab's bricks, one slice of `rows` for each y, and returns their parts. A distance is negated where
    /// the label differs from the slice before.
    #[simd]
    pub fn measure<S: Simd>(&mut self, simd: S, first_z: usize, rows: &mut [&mut [Stored]]) -> Vec<Part> {
        let [width, height, depth] = self.source.cutout.shape();
        let slices = SIDE.min(depth - first_z);
        if first_z > 0 && self.last_painted != Some(first_z - 1) {
            self.paint(simd, first_z - 1, 3);
        }
        self.ids.swap(0, 4);
        for slice in 0..slices {
            self.paint(simd, first_z + slice, slice);
        }
        self.ids[1 + slices..].iter_mut().for_each(|ids| ids.fill(0));
        self.last_painted = Some(first_z + 3);

        let mut parts = Vec::with_capacity(2 * self.grid.bricks[0] * self.grid.bricks[1]);
        for first_x in (0..width).step_by(16) {
            for slice in 0..slices {
                let (ids, along_x) = (&self.ids[slice + 1], &self.along_x[slice]);
                let mut before = u32x16::from_slice(simd, &ids[first_x..][..16]);
                for y in 0..height {
                    let at = y * self.pitch + first_x;
                    let here = u32x16::from_slice(simd, &ids[at..][..16]);
                    self.column.set(y, f32x16::from_slice(simd, &along_x[at..][..16]), here.simd_ne(before));
                    before = here;
                }
                self.column.scan(simd, &mut self.strip[slice]);
            }
            for (row, bricks) in rows.iter_mut().enumerate() {
                for x in (first_x..width.min(first_x + 16)).step_by(SIDE) {
                    bricks[x / SIDE] = self.cut(simd, [x, row * SIDE, first_z], &mut parts);
                }
            }
        }
        parts
    }

    #[simd]
    fn paint<S: Simd>(&mut self, simd: S, z: usize, slice: usize) {
        let source = self.source;
        let [width, height, _] = source.cutout.shape();
        let rows =
            self.ids[slice + 1].chunks_exact_mut(self.pitch).zip(self.along_x[slice].chunks_exact_mut(self.pitch));
        for (y, (ids, along_x)) in rows.take(height).enumerate() {
            let mut start = 0;
            for run in source.cutout.row(y, z) {
                let (id, end) = (run.id, usize::from(run.end));
                let to_start = if start == 0 { f32::INFINITY } else { 1.0 };
                let to_end = if end == width { f32::INFINITY } else { (end - start) as f32 };
                // Background needs no depth, and a zero keeps the scans short.
                let limit = if id == 0 { 0.0 } else { f32::INFINITY };
                let mut steps = RAMP.load(simd);
                while start < end {
                    let (ids, along_x) = (&mut ids[start..][..BRUSH], &mut along_x[start..][..BRUSH]);
                    for half in [0, 16] {
                        let distance = (steps + to_start).min(-steps + to_end).min(limit) * source.size[0];
                        (distance * distance).store_slice(&mut along_x[half..half + 16]);
                        u32x16::splat(simd, id).store_slice(&mut ids[half..half + 16]);
                        steps += 16.0;
                    }
                    start += BRUSH;
                }
                start = end;
            }
            ids[width..][..16].fill(0);
            along_x[width..][..16].fill(0.0);
        }
    }

    /// The distances of the brick at `corner`. Adds one part for each label in it.
    #[inline(always)]
    fn cut<S: Simd>(&self, simd: S, corner: [usize; 3], parts: &mut Vec<Part>) -> Stored {
        let first = corner[1] * self.pitch + corner[0];
        let before = self.patch(simd, 0, first);
        let ids = planes!(z => self.patch(simd, z + 1, first));
        let cell = self.grid.cell(corner);
        let mut left = !mask_of(planes!(z => ids[z].simd_eq(0)));
        while left != 0 {
            let [x, y, z] = brick::position(left.trailing_zeros() as usize);
            let id = self.ids[z + 1][first + y * self.pitch + x];
            let mask = mask_of(planes!(z => ids[z].simd_eq(id)));
            parts.push(Part { mask, cell, id });
            left &= !mask;
        }
        let before = [if corner[2] == 0 { ids[0] } else { before }, ids[0], ids[1], ids[2]];
        let x = corner[0] % 16 / SIDE * SIDE;
        planes!(z => {
            let lines = &self.strip[z][corner[1] / SIDE];
            let rows = planes!(y => f32x4::from_slice(simd, &lines[y].0[x..x + SIDE]));
            let squared = rows[0].combine(rows[1]).combine(rows[2].combine(rows[3]));
            Line::of(ids[z].simd_eq(before[z]).select(squared, -squared))
        })
    }

    /// The ids of 4×4 voxels of a slice.
    #[inline(always)]
    fn patch<S: Simd>(&self, simd: S, slice: usize, first: usize) -> u32x16<S> {
        let ids = &self.ids[slice][first..];
        let rows = planes!(y => u32x4::from_slice(simd, &ids[y * self.pitch..][..SIDE]));
        rows[0].combine(rows[1]).combine(rows[2].combine(rows[3]))
    }
}

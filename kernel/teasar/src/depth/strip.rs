//! Depth and nodes of one strip: sixteen voxels along x, by the whole of y and z.
//!
//! The distance along x comes straight from the runs, so a strip needs nothing from its neighbours and stays in cache.
//! Four slices at a time are scanned along y and cut into bricks. Each column of bricks is then scanned along z.

use cutout::CutoutVoxel;
use fearless_simd::{f32x4, f32x16, prelude::*, u32x4, u32x16};
use fearless_simd_macros::simd;
use prefetch_index::prefetch_index;

use super::DepthInput;
use super::packed::{self, Scale, Steps};
use super::scan::Column;
use crate::block::{Block, Line, Stored, mask_of, planes};
use crate::brick::{self, Grid, SIDE};
use crate::nodes::{Batch, Node};

/// Voxels across a strip.
pub const WIDTH: usize = 16;
/// How far ahead runs are asked for, since one row's are a cache line or more from the next's.
const ROWS_AHEAD: usize = 32;
const RAMP: Line = Line([0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.]);

/// One thread's buffers.
pub struct Strip<'a> {
    source: &'a DepthInput<'a>,
    grid: Grid,
    /// With no other label to measure to, the outside counts as background.
    is_one_label: bool,
    /// For each row, the first run that ends past the last strip's first voxel.
    cursors: Vec<u16>,
    /// The ids of the slice before the current four and of those, row by row.
    ids: [Vec<[u32; WIDTH]>; 5],
    /// The four slices' distances within themselves, four rows to an entry.
    slices: [Vec<Stored>; 4],
    /// The same for the whole strip, z fastest. Negated where the label differs from the slice before.
    bricks: &'a mut [Stored],
    scanned: Vec<Stored>,
    along_y: Column,
    along_z: Column,
    nodes: Vec<Node>,
    node_ids: Vec<u32>,
    /// For each of `bricks`, its range of `nodes`.
    spans: Vec<[u32; 2]>,
}

impl<'a> Strip<'a> {
    /// `bricks` has room for one strip.
    pub fn new(source: &'a DepthInput<'a>, is_one_label: bool, bricks: &'a mut [Stored]) -> Self {
        let shape = source.cutout.shape();
        let grid = Grid::new(shape);
        let blank: Stored = bytemuck::Zeroable::zeroed();
        Self {
            source,
            grid,
            is_one_label,
            cursors: vec![0; shape[1] * shape[2]],
            ids: [(); 5].map(|()| vec![[0; WIDTH]; grid.bricks[1] * SIDE]),
            slices: [(); 4].map(|()| vec![blank; grid.bricks[1]]),
            scanned: vec![blank; grid.bricks[2]],
            along_y: Column::new(shape[1], source.size[1]),
            along_z: Column::new(shape[2], source.size[2]),
            nodes: Vec::new(),
            node_ids: Vec::new(),
            spans: vec![[0; 2]; bricks.len()],
            bricks,
        }
    }

    /// Measures the strip from `first_x`, which is past any that this one has measured before.
    #[simd]
    pub fn measure<S: Simd>(&mut self, simd: S, first_x: usize, steps: &mut [Steps], scales: &mut [Scale]) -> Batch {
        let [width, _, depth] = self.source.cutout.shape();
        let [_, down, deep] = self.grid.bricks;
        let across = (width - first_x).min(WIDTH).div_ceil(SIDE);
        self.nodes.clear();
        self.node_ids.clear();
        for first_z in (0..depth).step_by(SIDE) {
            self.ids.swap(0, 4);
            for slice in 0..SIDE {
                if first_z + slice < depth {
                    self.measure_slice(simd, first_x, first_z + slice);
                } else {
                    self.ids[slice + 1].fill([0; WIDTH]);
                }
            }
            for y in 0..down {
                for x in 0..across {
                    let index = first_z / SIDE + deep * (y + down * x);
                    self.cut(simd, [first_x + x * SIDE, y * SIDE, first_z], index);
                }
            }
        }
        let columns = steps.chunks_exact_mut(deep).zip(scales.chunks_exact_mut(deep));
        for (column, (steps, scales)) in columns.enumerate() {
            let corner = [first_x + column / down * SIDE, column % down * SIDE];
            self.measure_column(simd, column * deep, corner, steps, scales);
        }
        Batch::new(&self.nodes, &mut self.node_ids)
    }

    #[simd]
    fn measure_slice<S: Simd>(&mut self, simd: S, first_x: usize, z: usize) {
        let DepthInput { cutout, size } = *self.source;
        let [width, height, _] = cutout.shape();
        let x = RAMP.load(simd) + first_x as f32;
        let (in_cutout, last_x) = (x.simd_lt(width as f32), width.min(first_x + WIDTH));
        let (zero, unbounded) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, f32::INFINITY));
        let mut before = u32x16::splat(simd, 0);
        let cursors = &mut self.cursors[z * height..][..height];
        for (y, stored_ids) in self.ids[z % SIDE + 1][..height].iter_mut().enumerate() {
            let soon = (y + ROWS_AHEAD).min(height - 1);
            prefetch_index(cutout.row(soon, z), cursors[soon].into());
            let cursor = &mut cursors[y];
            let row = cutout.row(y, z);
            let mut next = usize::from(*cursor);
            while usize::from(row[next].end) <= first_x {
                next += 1;
            }
            let mut run = row[next];
            // The nearest voxels of another label on each side.
            let mut left = if next == 0 { -unbounded } else { zero + (f32::from(row[next - 1].end) - 1.0) };
            let (mut right, mut ids) = (f32x16::splat(simd, run.end.into()), u32x16::splat(simd, run.id));
            while usize::from(run.end) < last_x {
                let (start, past) = (f32::from(run.end), x.simd_ge(f32::from(run.end)));
                next += 1;
                run = row[next];
                left = past.select(f32x16::splat(simd, start - 1.0), left);
                right = past.select(f32x16::splat(simd, run.end.into()), right);
                ids = past.select(u32x16::splat(simd, run.id), ids);
            }
            *cursor = next as u16;
            let ids = in_cutout.select(ids, u32x16::splat(simd, 0));
            let distance = (x - left).min(right.simd_eq(width as f32).select(unbounded, right - x)) * size[0];
            // Background needs no depth, and a zero keeps the scans short.
            let squared = ids.simd_eq(0).select(zero, distance * distance);
            self.along_y.set(y, squared, ids.simd_ne(if y == 0 { ids } else { before }));
            ids.store_array(stored_ids);
            before = ids;
        }
        if !self.is_one_label {
            self.along_y.scan(simd, &mut self.slices[z % SIDE]);
        }
    }

    /// Makes brick `index`, at `corner`, and its nodes from the current slices.
    #[inline(always)]
    fn cut<S: Simd>(&mut self, simd: S, corner: CutoutVoxel, index: usize) {
        let (first_x, first_y) = (corner[0] % WIDTH / SIDE * SIDE, corner[1]);
        let ids = planes!(z => patch(simd, &self.ids[z + 1][first_y..], first_x));
        let first_node = self.nodes.len() as u32;
        let mut left = !mask_of(planes!(z => ids[z].simd_eq(0)));
        while left != 0 {
            let seed = brick::innermost(left);
            let [x, y, z] = brick::position(seed.trailing_zeros() as usize);
            let id = self.ids[z + 1][first_y + y][first_x + x];
            let mask = brick::flood(seed, left & mask_of(planes!(z => ids[z].simd_eq(id))));
            self.nodes.push(Node::new(mask, self.grid.cell(corner)));
            self.node_ids.push(id);
            left &= !mask;
        }
        self.spans[index] = [first_node, self.nodes.len() as u32];
        if first_node as usize == self.nodes.len() {
            return;
        }
        let before = if corner[2] == 0 { ids[0] } else { patch(simd, &self.ids[0][first_y..], first_x) };
        let before = [before, ids[0], ids[1], ids[2]];
        self.bricks[index] = planes!(z => {
            let lines = &self.slices[z][first_y / SIDE];
            let rows = planes!(y => f32x4::from_slice(simd, &lines[y].0[first_x..first_x + SIDE]));
            let squared = rows[0].combine(rows[1]).combine(rows[2].combine(rows[3]));
            Line::of(ids[z].simd_eq(before[z]).select(squared, -squared))
        });
    }

    /// Finishes the column of bricks that starts at `first`: its depths, packed, and its nodes' deepest voxels.
    #[simd]
    fn measure_column<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        corner: [usize; 2],
        steps: &mut [Steps],
        scales: &mut [Scale],
    ) {
        let DepthInput { cutout, size } = *self.source;
        let spans = &self.spans[first..first + steps.len()];
        if spans.iter().all(|[start, end]| start == end) {
            return;
        }
        if self.is_one_label {
            to_the_faces(simd, corner, cutout.shape(), size, &mut self.scanned);
        } else {
            let background = f32x16::splat(simd, -0.0);
            for z in 0..cutout.shape()[2] {
                let [start, end] = spans[z / SIDE];
                prefetch_index(&self.nodes, start as usize);
                prefetch_index(self.bricks.as_flattened(), SIDE * (first + spans.len()) + z);
                let signed = if start == end { background } else { self.bricks[first + z / SIDE][z % SIDE].load(simd) };
                self.along_z.set(z, signed.abs(), signed.is_sign_negative());
            }
            self.along_z.scan(simd, &mut self.scanned);
        }
        let unit = size[0].min(size[1]).min(size[2]).powi(2);
        for (z, &[start, end]) in spans.iter().enumerate().filter(|(_, [start, end])| start != end) {
            let squared = Block::load(simd, &self.scanned[z]);
            let mut greatest = 0.0;
            for node in &mut self.nodes[start as usize..end as usize] {
                let (peak, voxels) = squared.peak(node.mask);
                node.set_peak(peak, voxels);
                greatest = peak.max(greatest);
            }
            (steps[z], scales[z]) = packed::pack(simd, squared, greatest, unit);
        }
    }
}

/// The ids of 4×4 voxels, from the first four rows.
#[inline(always)]
fn patch<S: Simd>(simd: S, rows: &[[u32; WIDTH]], first_x: usize) -> u32x16<S> {
    let rows = planes!(y => u32x4::from_slice(simd, &rows[..SIDE][y][first_x..first_x + SIDE]));
    rows[0].combine(rows[1]).combine(rows[2].combine(rows[3]))
}

/// The squared distances from a column of bricks to the outside of the cutout.
#[inline(always)]
fn to_the_faces<S: Simd>(simd: S, corner: [usize; 2], shape: [usize; 3], size: [f32; 3], column: &mut [Stored]) {
    let squared = |axis: usize, at: usize| ((at + 1).min(shape[axis].saturating_sub(at)) as f32 * size[axis]).powi(2);
    let in_plane =
        f32x16::from_fn(simd, |lane| squared(0, corner[0] + lane % SIDE).min(squared(1, corner[1] + lane / SIDE)));
    for (z, line) in column.as_flattened_mut().iter_mut().enumerate() {
        *line = Line::of(in_plane.min(squared(2, z)));
    }
}

//! Positions in nanometres, and the grid of cells that each have a `.spatial` file.
//!
//! The grid starts at the volume's first voxel even for a job on a sub-box, since that is where CloudVolume looks.

use std::array::from_fn;

use foldhash::HashMap;
use index::Bounds;
use skeleton::{Point, Skeleton, Voxel};

use crate::Geometry;

impl Geometry {
    /// The centre of a voxel that is counted from the volume's first.
    pub fn centre(&self, voxel: &Voxel) -> Point {
        from_fn(|axis| ((f64::from(voxel.0[axis]) + 0.5) * self.resolution[axis] + self.corner[axis]) as f32)
    }

    /// The voxels that were forged.
    pub(crate) fn forged(&self) -> cutout::Bounds<i32> {
        let [inclusive_min, exclusive_max] =
            [self.inclusive_min, self.exclusive_max].map(|it| it.map(u32::cast_signed));
        cutout::Bounds { inclusive_min, exclusive_max }
    }

    /// How many `.spatial` files the job has.
    pub fn cell_count(&self) -> u64 {
        self.cells().iter().map(|(_, count)| count).product()
    }

    /// For each axis, the first cell that the job touches and how many it does.
    fn cells(&self) -> [(u64, u64); 3] {
        from_fn(|axis| {
            let first = self.inclusive_min[axis] / self.shape[axis];
            (first.into(), (self.exclusive_max[axis].div_ceil(self.shape[axis]).saturating_sub(first)).max(1).into())
        })
    }

    /// The number of the cell with this voxel, or of the nearest one, and that cell's first voxel.
    fn cell_of(&self, voxel: [i32; 3]) -> (u64, [i32; 3]) {
        let (cells, mut number, mut first_voxel) = (self.cells(), 0, [0; 3]);
        for axis in (0..3).rev() {
            let ((first, count), shape) = (cells[axis], u64::from(self.shape[axis]));
            let cell = (voxel[axis].max(0) as u64 / shape).clamp(first, first + count - 1);
            number = number * count + cell - first;
            first_voxel[axis] = (cell * shape) as i32;
        }
        (number, first_voxel)
    }

    /// The voxels on either side of each place where a straight edge passes from one cell to the next.
    fn crossings(&self, [Voxel(from), Voxel(to)]: [Voxel; 2]) -> impl Iterator<Item = Voxel> {
        (0..3).flat_map(move |axis| {
            let side = i64::from(self.shape[axis]);
            let [first, last] = [from[axis].min(to[axis]), from[axis].max(to[axis])].map(|at| i64::from(at) / side);
            // No edge is longer than this many cells, unless it is garbled.
            (first + 1..=last).take(1 << 16).flat_map(move |cell| {
                let [from, to] = [from, to].map(|voxel| voxel.map(|at| f64::from(at) + 0.5));
                let share = ((cell * side) as f64 - from[axis]) / (to[axis] - from[axis]);
                // The nudge settles on which side of a cell's edge or corner each of the two lies.
                [share - 1e-9, share + 1e-9]
                    .map(|share| Voxel(from_fn(|a| (from[a] + (to[a] - from[a]) * share).floor() as i32)))
            })
        })
    }

    /// The box around the skeleton's vertices and edges in each cell that has any, sorted by cell.
    pub(crate) fn boxes_by_cell(&self, skeleton: &Skeleton) -> Vec<(u64, Bounds)> {
        let ends = skeleton.edges.iter().map(|edge| edge.map(|end| skeleton.vertices[end as usize]));
        let long = ends.filter(|[a, b]| (0..3).any(|axis| a.0[axis].abs_diff(b.0[axis]) > 1));
        let crossings: Vec<_> = long.flat_map(|ends| self.crossings(ends)).collect();
        let mut boxes: HashMap<u64, [[i32; 3]; 2]> = HashMap::default();
        for mut voxels in [&skeleton.vertices[..], &crossings] {
            while let Some(&Voxel(voxel)) = voxels.split_off_first() {
                let (cell, first) = self.cell_of(voxel);
                let stored = boxes.entry(cell).or_insert([voxel; 2]);
                let [mut min, mut max] = *stored;
                let is_inside = |next: &&Voxel| {
                    (0..3).all(|axis| next.0[axis].wrapping_sub(first[axis]).cast_unsigned() < self.shape[axis])
                };
                let (run, rest) = voxels.split_at(voxels.iter().take_while(is_inside).count());
                for voxel in run.iter().map(|voxel| voxel.0).chain([voxel]) {
                    (min, max) =
                        (from_fn(|axis| min[axis].min(voxel[axis])), from_fn(|axis| max[axis].max(voxel[axis])));
                }
                (*stored, voxels) = ([min, max], rest);
            }
        }
        let face = |axis: usize, index: f64| index * self.resolution[axis] + self.corner[axis];
        let bounds = |[min, max]: [[i32; 3]; 2]| Bounds {
            inclusive_min: from_fn(|axis| face(axis, min[axis].into()).floor() as i64),
            exclusive_max: from_fn(|axis| face(axis, f64::from(max[axis]) + 1.0).ceil() as i64),
        };
        let mut boxes: Vec<_> = boxes.into_iter().map(|(cell, corners)| (cell, bounds(corners))).collect();
        boxes.sort_unstable();
        boxes
    }

    /// The name of a cell's file: its bounds in nanometres, with as many decimals as the resolution has.
    pub(crate) fn cell_file_name(&self, mut cell: u64) -> String {
        let decimals = self.decimals();
        let ranges = self.cells().into_iter().enumerate().map(|(axis, (first, count))| {
            let shape = u64::from(self.shape[axis]);
            let start = (first + cell % count) * shape;
            cell /= count;
            let [start, end] = [start, (start + shape).min(self.size[axis].into())]
                .map(|index| (index as i64 + self.voxel_offset[axis]) as f64 * self.resolution[axis]);
            format!("{start:.decimals$}-{end:.decimals$}")
        });
        ranges.collect::<Vec<_>>().join("_") + ".spatial"
    }

    fn decimals(&self) -> usize {
        let decimals = |size: &f64| size.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
        self.resolution.iter().map(decimals).max().unwrap_or(0)
    }
}

//! The grid of cells that each have a `.spatial` file.
//!
//! The grid starts at the volume's first voxel even for a job on a sub-box, since that is where CloudVolume looks.

use std::array::from_fn;

use cutout::VolumeBox;
use foldhash::HashMap;
use index::NanometreBox;
use skeleton::{Skeleton, VolumeVoxel};

/// The cells of a job.
pub struct Cells<'a>(pub &'a fragment::Geometry);

impl Cells<'_> {
    /// How many `.spatial` files the job has.
    pub fn count(&self) -> u64 {
        self.cells().iter().map(|(_, count)| count).product()
    }

    /// For each axis, the first cell that the job touches and how many it does.
    fn cells(&self) -> [(u64, u64); 3] {
        from_fn(|axis| {
            let first = self.0.forged.inclusive_min[axis].cast_unsigned() / self.0.shape[axis];
            (
                first.into(),
                (self.0.forged.exclusive_max[axis].cast_unsigned().div_ceil(self.0.shape[axis]).saturating_sub(first))
                    .max(1)
                    .into(),
            )
        })
    }

    /// The number of the cell with this voxel, or of the nearest one, and that cell's first voxel.
    fn cell_of(&self, voxel: VolumeVoxel) -> (u64, VolumeVoxel) {
        let (cells, mut number, mut first_voxel) = (self.cells(), 0, [0; 3]);
        for axis in (0..3).rev() {
            let ((first, count), shape) = (cells[axis], u64::from(self.0.shape[axis]));
            let cell = (voxel[axis].max(0) as u64 / shape).clamp(first, first + count - 1);
            number = number * count + cell - first;
            first_voxel[axis] = (cell * shape) as i32;
        }
        (number, first_voxel)
    }

    /// The voxels on either side of each place where a straight edge passes from one cell to the next.
    fn crossings(&self, [from, to]: [VolumeVoxel; 2]) -> impl Iterator<Item = VolumeVoxel> {
        (0..3).flat_map(move |axis| {
            let side = i64::from(self.0.shape[axis]);
            let [first, last] = [from[axis].min(to[axis]), from[axis].max(to[axis])].map(|at| i64::from(at) / side);
            // No edge is longer than this many cells, unless it is garbled.
            (first + 1..=last).take(1 << 16).flat_map(move |cell| {
                let [from, to] = [from, to].map(|voxel| voxel.map(|at| f64::from(at) + 0.5));
                let share = ((cell * side) as f64 - from[axis]) / (to[axis] - from[axis]);
                // The nudge settles on which side of a cell's edge or corner each of the two lies.
                [share - 1e-9, share + 1e-9]
                    .map(|share| from_fn(|a| (from[a] + (to[a] - from[a]) * share).floor() as i32))
            })
        })
    }

    /// The box around the skeleton's vertices and edges in each cell that has any, sorted by cell.
    pub(crate) fn boxes_of(&self, skeleton: &Skeleton) -> Vec<(u64, NanometreBox)> {
        let ends = skeleton.edges.iter().map(|edge| edge.map(|end| skeleton.vertices[end as usize]));
        let long = ends.filter(|[a, b]| (0..3).any(|axis| a[axis].abs_diff(b[axis]) > 1));
        let crossings: Vec<_> = long.flat_map(|ends| self.crossings(ends)).collect();
        let mut boxes: HashMap<u64, VolumeBox> = HashMap::default();
        let around = |voxel| VolumeBox::new(voxel, [1; 3]);
        for mut voxels in [&skeleton.vertices[..], &crossings] {
            while let Some(&voxel) = voxels.split_off_first() {
                let (cell, first) = self.cell_of(voxel);
                let within = VolumeBox::new(first, self.0.shape.map(|side| side as usize));
                let (run, rest) = voxels.split_at(voxels.iter().take_while(|&&next| within.contains(next)).count());
                let stored = boxes.entry(cell).or_insert(around(voxel));
                (*stored, voxels) =
                    (run.iter().copied().chain([voxel]).map(around).fold(*stored, VolumeBox::union), rest);
            }
        }
        let face = |axis: usize, index: f64| index * self.0.resolution[axis] + self.0.corner[axis];
        let bounds = |voxels: VolumeBox| NanometreBox {
            inclusive_min: from_fn(|axis| face(axis, voxels.inclusive_min[axis].into()).floor() as i64),
            exclusive_max: from_fn(|axis| face(axis, voxels.exclusive_max[axis].into()).ceil() as i64),
        };
        let mut boxes: Vec<_> = boxes.into_iter().map(|(cell, corners)| (cell, bounds(corners))).collect();
        boxes.sort_unstable();
        boxes
    }

    /// The name of a cell's file: its bounds in nanometres, with as many decimals as the resolution has.
    pub(crate) fn file_name(&self, mut cell: u64) -> String {
        let decimals = self.decimals();
        let ranges = self.cells().into_iter().enumerate().map(|(axis, (first, count))| {
            let shape = u64::from(self.0.shape[axis]);
            let start = (first + cell % count) * shape;
            cell /= count;
            let [start, end] = [start, (start + shape).min(self.0.size[axis].into())]
                .map(|index| (index as i64 + self.0.voxel_offset[axis]) as f64 * self.0.resolution[axis]);
            format!("{start:.decimals$}-{end:.decimals$}")
        });
        ranges.collect::<Vec<_>>().join("_") + ".spatial"
    }

    fn decimals(&self) -> usize {
        let decimals = |size: &f64| size.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
        self.0.resolution.iter().map(decimals).max().unwrap_or(0)
    }
}

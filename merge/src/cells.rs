//! The grid of cells that each have a `.spatial` file, and the text of those files.
//!
//! The grid starts at the volume's first voxel even for a job on a sub-box, since that is where CloudVolume looks.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::fmt::Write;

use cutout::VolumeBox;
use foldhash::HashMap;
use index::NanometreBox;
use skeleton::{Label, Skeleton, VolumeVoxel};

/// A cell is a cutout while a job has at most this many. Each takes a PUT.
const MANY_CELLS: u64 = 1024;
/// Then it doubles, up to these voxels: in cortex, such a file has 3 MB.
const MOST_VOXELS: u64 = 1 << 30;

/// The cells of a job.
pub struct Cells<'a>(&'a fragment::Geometry, [u32; 3]);

impl<'a> Cells<'a> {
    /// Those of the voxels that are forged.
    pub fn of(geometry: &'a fragment::Geometry) -> Self {
        let mut cells = Self(geometry, geometry.shape);
        while cells.count() > MANY_CELLS
            && cells.1.into_iter().fold(8, |all: u64, side| all.saturating_mul(side.into())) <= MOST_VOXELS
        {
            cells.1 = cells.1.map(|side| 2 * side);
        }
        cells
    }

    /// A cell's voxels along each axis.
    pub fn shape(&self) -> [u32; 3] {
        self.1
    }

    /// The cells with a box that may meet the one between two corners, in nanometres.
    pub(crate) fn near(&self, min: [f64; 3], max: [f64; 3]) -> Vec<u64> {
        // Boxes are rounded outwards to whole nanometres.
        let [first, last] = [(min, -2.0), (max, 2.0)].map(|(corner, margin)| {
            let voxel = |axis: usize| (corner[axis] + margin - self.0.corner[axis]) / self.0.resolution[axis];
            self.cell_of(from_fn(|axis| voxel(axis) as i32)).1
        });
        let counts = from_fn(|axis| (last[axis] - first[axis]).max(0) as usize / self.1[axis] as usize + 1);
        let steps = VolumeBox::new([0; 3], counts).points();
        steps.map(|step| self.cell_of(from_fn(|axis| first[axis] + step[axis] * self.1[axis] as i32)).0).collect()
    }

    /// How many `.spatial` files the job has.
    pub fn count(&self) -> u64 {
        self.cells().iter().map(|(_, count)| count).product()
    }

    /// For each axis, the first cell that the job touches and how many it does.
    fn cells(&self) -> [(u64, u64); 3] {
        from_fn(|axis| {
            let first = self.0.forged.inclusive_min[axis].cast_unsigned() / self.shape()[axis];
            (
                first.into(),
                (self.0.forged.exclusive_max[axis].cast_unsigned().div_ceil(self.shape()[axis]).saturating_sub(first))
                    .max(1)
                    .into(),
            )
        })
    }

    /// The number of the cell with this voxel, or of the nearest one, and that cell's first voxel.
    fn cell_of(&self, voxel: VolumeVoxel) -> (u64, VolumeVoxel) {
        let (cells, mut number, mut first_voxel) = (self.cells(), 0, [0; 3]);
        for axis in (0..3).rev() {
            let ((first, count), shape) = (cells[axis], u64::from(self.shape()[axis]));
            let cell = (voxel[axis].max(0) as u64 / shape).clamp(first, first + count - 1);
            number = number * count + cell - first;
            first_voxel[axis] = (cell * shape) as i32;
        }
        (number, first_voxel)
    }

    /// The voxels on either side of each place where a straight edge passes from one cell to the next.
    fn crossings(&self, [from, to]: [VolumeVoxel; 2]) -> impl Iterator<Item = VolumeVoxel> {
        (0..3).flat_map(move |axis| {
            let side = i64::from(self.shape()[axis]);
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
                let within = VolumeBox::new(first, self.shape().map(|side| side as usize));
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
            let shape = u64::from(self.shape()[axis]);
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

/// A `.spatial` file's text.
pub(crate) fn write_boxes(boxes: &[(Label, NanometreBox)]) -> Vec<u8> {
    let mut json = String::from("{");
    for (number, (Label(label), bounds)) in boxes.iter().enumerate() {
        let ([x0, y0, z0, x1, y1, z1], comma) = (bounds.to_array(), if number == 0 { "" } else { "," });
        write!(json, "{comma}\"{label}\":[{x0},{y0},{z0},{x1},{y1},{z1}]").expect("memory takes every write");
    }
    (json + "}").into_bytes()
}

/// Its boxes, sorted by label.
pub(crate) fn parse_boxes(json: &[u8]) -> serde_json::Result<Vec<(Label, NanometreBox)>> {
    let bounds =
        |[x0, y0, z0, x1, y1, z1]: [i64; 6]| NanometreBox { inclusive_min: [x0, y0, z0], exclusive_max: [x1, y1, z1] };
    let boxes: BTreeMap<u64, [i64; 6]> = serde_json::from_slice(json)?;
    Ok(boxes.into_iter().map(|(label, sides)| (Label(label), bounds(sides))).collect())
}

//! A box of labels in memory, as runs along x.
//!
//! Decoders fill a [`Cutout`] and the skeletonizer reads it. Cortex has about a tenth as many runs as voxels, so
//! neither side holds a dense array of 64-bit labels.

mod bounds;
mod builder;
mod changes;
mod components;
mod dense;
mod relabel;

use std::ops::Range;

pub use bounds::{Bounds, CutoutBox, CutoutVoxel, GlobalBox, GlobalVoxel, VolumeBox, VolumeVoxel, Voxel};
pub use builder::Builder;
pub use changes::mark_changes;
pub use components::{Components, Member, Touching};
pub use dense::{Dense, DenseError, Element};

/// The most voxels along one axis of a cutout.
pub const MAX_SIDE: usize = 65_000;
/// The most voxels in one cutout.
pub const MAX_VOXELS: u64 = 1 << 31;

/// Labels below this are their own id. Larger ones are numbered from here up.
const FIRST_WIDE_ID: u32 = 1 << 31;

/// A shape past [`MAX_SIDE`] or [`MAX_VOXELS`].
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "a cutout of {}×{}×{} voxels is too large: the limit is {MAX_VOXELS} voxels and {MAX_SIDE} a side; \
     1024,1024,1024 would fit", .0[0], .0[1], .0[2]
)]
pub struct TooLarge(pub [usize; 3]);

/// Refuses a shape that no cutout can hold.
pub fn check_shape(shape: [usize; 3]) -> Result<(), TooLarge> {
    let fits = shape.iter().all(|&side| side <= MAX_SIDE)
        && shape.iter().map(|&side| side as u64).product::<u64>() <= MAX_VOXELS;
    if fits { Ok(()) } else { Err(TooLarge(shape)) }
}

/// Voxels of one label in a row. A run starts where the one before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed(2))]
pub struct Run {
    /// Stands for the label within this cutout: see [`Cutout::label`]. Background is 0.
    pub id: u32,
    /// The x just past the run.
    pub end: u16,
}

/// The two axes that lie in a plane across `axis`.
pub fn other_axes(axis: usize) -> [usize; 2] {
    [[1, 2], [0, 2], [0, 1]][axis]
}

/// The voxel of a pixel of the plane at index `at` of an axis.
#[inline]
pub fn voxel_in_plane(axis: usize, at: usize, [u, v]: [usize; 2]) -> [usize; 3] {
    [[at, u, v], [u, at, v], [u, v, at]][axis]
}

/// The id and extent of each run of a row.
#[inline]
pub fn spans(row: &[Run]) -> impl Iterator<Item = (u32, Range<usize>)> {
    row.iter().scan(0, |start, run| Some((run.id, std::mem::replace(start, run.end.into())..run.end.into())))
}

/// A z, a y, and some voxels along x.
pub type RowRun = (usize, usize, Range<usize>);

/// A box of labels. Neighbouring runs of a row never share a label.
#[derive(Clone, Debug)]
pub struct Cutout {
    shape: [usize; 3],
    /// Where each row's runs start, y fastest, and then where the last row's end.
    row_starts: Vec<u32>,
    runs: Vec<Run>,
    wide_labels: Vec<u64>,
}

impl Cutout {
    /// Asks `label_at` for every voxel. Meant for small, made-up volumes.
    pub fn from_fn(shape: [usize; 3], mut label_at: impl FnMut([usize; 3]) -> u64) -> Result<Self, TooLarge> {
        let mut builder = Builder::new(shape)?;
        for z in 0..shape[2] {
            for y in 0..shape[1] {
                (0..shape[0]).for_each(|x| builder.push(label_at([x, y, z]), 1));
            }
        }
        Ok(builder.finish())
    }

    /// Label 1 in these runs, and background elsewhere. Each run is its z, its y and its voxels along x. They must be
    /// sorted by those, and may overlap.
    pub fn from_runs(shape: [usize; 3], runs: impl IntoIterator<Item = RowRun>) -> Result<Self, TooLarge> {
        let (mut builder, mut runs) = (Builder::new(shape)?, runs.into_iter().peekable());
        for row in (0..shape[2]).flat_map(|z| (0..shape[1]).map(move |y| (z, y))) {
            let mut done = 0;
            while let Some((.., x)) = runs.next_if(|run| (run.0, run.1) == row) {
                for (label, end) in [(0, x.start), (1, x.end)] {
                    if end > done {
                        builder.push(label, end - std::mem::replace(&mut done, end));
                    }
                }
            }
            if shape[0] > done {
                builder.push(0, shape[0] - done);
            }
        }
        Ok(builder.finish())
    }

    /// A box of one label.
    pub fn filled(shape: [usize; 3], label: u64) -> Result<Self, TooLarge> {
        let mut builder = Builder::new(shape)?;
        if shape[0] > 0 {
            (0..shape[1] * shape[2]).for_each(|_| builder.push(label, shape[0]));
        }
        Ok(builder.finish())
    }

    /// Whether every voxel is background.
    pub fn is_background(&self) -> bool {
        self.runs.iter().all(|run| run.id == 0)
    }

    /// Whether every voxel has the same label.
    pub fn is_one_label(&self) -> bool {
        self.runs.iter().all(|run| run.id == self.runs[0].id)
    }

    /// Voxels along x, y and z.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// How many runs it has.
    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    /// The y and z of each row, in order.
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let [_, height, depth] = self.shape;
        (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)))
    }

    /// All its voxels.
    pub fn bounds(&self) -> CutoutBox {
        Bounds::new([0; 3], self.shape)
    }

    /// The box of this shape from `first` on, which must lie within the cutout.
    pub fn crop(&self, [left, top, front]: CutoutVoxel, shape: [usize; 3]) -> Self {
        let (mut part, right) = (Builder::new(shape).expect("a part is no larger than the whole"), left + shape[0]);
        for (z, y) in (0..shape[2]).flat_map(|z| (0..shape[1]).map(move |y| (z, y))) {
            for (id, x) in spans(self.row(top + y, front + z)).filter(|(_, x)| x.end > left && x.start < right) {
                part.push(self.label(id), x.end.min(right) - x.start.max(left));
            }
        }
        part.finish()
    }

    /// The plane at index `at` of an axis, with the other two axes as its x and y, and `frame` pixels of background all
    /// round. Its labels are this cutout's ids.
    pub fn plane(&self, axis: usize, at: usize, frame: usize) -> Result<Self, TooLarge> {
        let [width, height] = other_axes(axis).map(|axis| self.shape[axis]);
        let mut plane = Builder::new([width + 2 * frame, height + 2 * frame, 1])?;
        (0..frame).for_each(|_| plane.push(0, width + 2 * frame));
        for line in 0..height {
            (0..frame).for_each(|_| plane.push(0, 1));
            match axis {
                0 => (0..width).for_each(|y| plane.push(self.id_at([at, y, line]).into(), 1)),
                1 => spans(self.row(at, line)).for_each(|(id, x)| plane.push(id.into(), x.len())),
                _ => spans(self.row(line, at)).for_each(|(id, x)| plane.push(id.into(), x.len())),
            }
            (0..frame).for_each(|_| plane.push(0, 1));
        }
        (0..frame).for_each(|_| plane.push(0, width + 2 * frame));
        Ok(plane.finish())
    }

    /// The runs of one row.
    #[inline]
    pub fn row(&self, y: usize, z: usize) -> &[Run] {
        let row = y + self.shape[1] * z;
        &self.runs[self.row_starts[row] as usize..self.row_starts[row + 1] as usize]
    }

    /// The label that a run's id stands for.
    #[inline]
    pub fn label(&self, id: u32) -> u64 {
        id.checked_sub(FIRST_WIDE_ID).map_or(id.into(), |wide| self.wide_labels[wide as usize])
    }

    /// The number of a row's first run.
    #[inline]
    fn first_run(&self, y: usize, z: usize) -> usize {
        self.row_starts[y + self.shape[1] * z] as usize
    }

    /// The number of the run that holds a voxel.
    #[inline]
    fn run_at(&self, [x, y, z]: [usize; 3]) -> usize {
        let (first, row) = (self.first_run(y, z), self.row(y, z));
        assert!(x < self.shape[0], "the voxel must lie in the cutout");
        first + row.partition_point(|run| usize::from(run.end) <= x)
    }

    /// The id of one voxel.
    #[inline]
    pub fn id_at(&self, voxel: CutoutVoxel) -> u32 {
        self.runs[self.run_at(voxel)].id
    }

    /// The label of one voxel.
    pub fn label_at(&self, at: [usize; 3]) -> u64 {
        self.label(self.id_at(at))
    }
}

/// Cutouts are equal if their voxels' labels are, whatever their ids.
impl PartialEq for Cutout {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&Run, &Run)| { a.end } == { b.end } && self.label(a.id) == other.label(b.id);
        self.shape == other.shape && self.row_starts == other.row_starts && self.runs.iter().zip(&other.runs).all(same)
    }
}

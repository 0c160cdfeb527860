//! Points that the skeletons must reach.

use std::array::from_fn;

use cutout::{Cutout, VolumeBox, VolumeVoxel, spans};
use fragment::Geometry;
use serde::{Deserialize, Serialize};

use crate::numbers::Numbers;

/// A point is moved to the label that it names by up to this many nanometres along each axis...
const FARTHEST_MOVE: f64 = 300.0;
/// ...but may always be moved this many voxels, and never more than that many.
const LEAST_STEPS: i32 = 2;
const MOST_STEPS: i32 = 40;

/// Points as a user gives them.
#[derive(Clone, Debug, PartialEq)]
pub struct Points {
    /// Each point's x, y and z.
    pub coordinates: Vec<[f64; 3]>,
    /// Each point's label, or 0 for whichever lies there. It is empty if no point names one.
    pub labels: Vec<u64>,
    /// What the coordinates count.
    pub unit: Unit,
}

/// What a point's coordinates count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// Lengths of this many nanometres.
    Nanometres(f64),
    /// Voxels of the job's own mip, with the volume's offset.
    Voxels,
    /// Voxels of this size in nanometres.
    VoxelsOf([f64; 3]),
}

/// A job's points, as voxels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Targets {
    /// How many points lay outside the job's box.
    pub outside: u64,
    /// Each voxel's place in the volume, with x fastest, sorted.
    voxels: Numbers,
    /// See [`Points::labels`].
    #[serde(default)]
    labels: Numbers,
}

impl Targets {
    /// The most points in a job. Every worker holds them all.
    pub const MOST: usize = 20_000_000;

    /// Finds each point's voxel, or says what is wrong with the points.
    pub fn new(points: &Points, geometry: &Geometry) -> Result<Self, String> {
        let given = points.coordinates.len();
        if given > Self::MOST {
            return Err(format!("has {given} points, and the limit is {}; split the job by --zrange", Self::MOST));
        }
        let place = |point: &[f64; 3]| {
            let voxel: [f64; 3] = from_fn(|axis| {
                let from_nm = |nm: f64| ((nm - geometry.corner[axis]) / geometry.resolution[axis]).floor();
                match points.unit {
                    Unit::Nanometres(length) => from_nm(point[axis] * length),
                    Unit::Voxels => point[axis].floor() - geometry.voxel_offset[axis] as f64,
                    Unit::VoxelsOf(size) => from_nm((point[axis].floor() + 0.5) * size[axis]),
                }
            });
            let voxel = voxel.map(|at| if at.is_nan() { -1 } else { at as i32 });
            geometry.forged.contains(voxel).then(|| place(voxel, geometry))
        };
        let labels = points.labels.iter().copied().chain(std::iter::repeat(0));
        let labelled = points.coordinates.iter().zip(labels);
        let mut places: Vec<_> = labelled.filter_map(|(point, label)| Some((place(point)?, label))).collect();
        if places.is_empty() {
            return Err(format!("has {given} points, but none lies in the volume; check their unit"));
        }
        places.sort_unstable();
        let labels = places.iter().map(|place| place.1).filter(|_| !points.labels.is_empty()).collect();
        let voxels = Numbers(places.iter().map(|place| place.0).collect());
        Ok(Self { outside: (given - places.len()) as u64, voxels, labels: Numbers(labels) })
    }

    /// How many points lie in the job's box.
    pub fn inside(&self) -> u64 {
        self.voxels.0.len() as u64
    }

    /// Each of those, with the label that it names or 0.
    pub fn iter(&self, geometry: &Geometry) -> impl Iterator<Item = (VolumeVoxel, u64)> {
        let [width, height, _] = geometry.size.map(u64::from);
        let voxel =
            move |place: &u64| [place % width, place / width % height, place / width / height].map(|at| at as i32);
        self.voxels.0.iter().map(voxel).zip(self.labels.0.iter().copied().chain(std::iter::repeat(0)))
    }

    /// How many voxels along each axis a point may be moved, to the label that it names.
    pub(crate) fn margin(&self, geometry: &Geometry) -> [i32; 3] {
        let steps = |size: f64| ((FARTHEST_MOVE / size) as i32).clamp(LEAST_STEPS, MOST_STEPS);
        if self.labels.0.is_empty() { [0; 3] } else { geometry.resolution.map(steps) }
    }

    /// The points that may end up in a box, each with the label that it names and the voxels where it may end up.
    pub(crate) fn near(&self, own: VolumeBox, geometry: &Geometry) -> Vec<Target> {
        let (places, row, margin) = (&self.voxels.0, u64::from(geometry.size[0]), self.margin(geometry));
        let widest = own.grown(margin.into_iter().fold(0, i32::max)).intersection(geometry.forged);
        let ([left, top, front], [width, height, depth]) =
            (widest.inclusive_min, widest.shape().map(|side| side as u64));
        let mut found = Vec::new();
        for z in (front..).take(depth as usize) {
            let first = place([left, top, z], geometry);
            let later = (places.partition_point(|&place| place < first)..places.len())
                .map(|at| (at, places[at].wrapping_sub(first)));
            for (at, step) in later.take_while(|(_, step)| step / row < height).filter(|(_, step)| step % row < width) {
                let voxel = [left + (step % row) as i32, top + (step / row) as i32, z];
                let label = self.labels.0.get(at).copied().unwrap_or(0);
                let steps = if label == 0 { [0; 3] } else { margin };
                let around =
                    VolumeBox::new(from_fn(|axis| voxel[axis] - steps[axis]), steps.map(|it| 2 * it as usize + 1));
                let target = Target { voxel, label, around: around.intersection(geometry.forged) };
                found.extend((!around.intersection(own).is_empty()).then_some(target));
            }
        }
        found
    }
}

/// One point near a task.
pub(crate) struct Target {
    voxel: VolumeVoxel,
    label: u64,
    /// Where it may be moved.
    pub around: VolumeBox,
}

impl Target {
    /// The nearest voxel of the label that it names, in a cutout of `voxels` that holds [`Self::around`].
    pub fn on_its_label(&self, cutout: &Cutout, voxels: VolumeBox, resolution: [f64; 3]) -> Option<VolumeVoxel> {
        if self.label == 0 || cutout.label_at(voxels.offset_of(self.voxel)) == self.label {
            return Some(self.voxel);
        }
        let (first, near) =
            (self.around.inclusive_min, cutout.crop(voxels.offset_of(self.around.inclusive_min), self.around.shape()));
        let runs = near.rows().flat_map(|(y, z)| spans(near.row(y, z)).map(move |(id, x)| (id, x, y, z)));
        let nearest_in_runs = runs.filter(|run| near.label(run.0) == self.label).map(|(_, x, y, z)| {
            let x = self.around.offset_of(self.voxel)[0].clamp(x.start, x.end - 1);
            from_fn(|axis| first[axis] + [x, y, z][axis] as i32)
        });
        let squared =
            |at: &VolumeVoxel| (0..3).map(|a| (f64::from(at[a] - self.voxel[a]) * resolution[a]).powi(2)).sum::<f64>();
        nearest_in_runs.min_by_key(|voxel| squared(voxel).to_bits())
    }
}

fn place(voxel: VolumeVoxel, geometry: &Geometry) -> u64 {
    (0..3).rev().fold(0, |place, axis| place * u64::from(geometry.size[axis]) + voxel[axis] as u64)
}

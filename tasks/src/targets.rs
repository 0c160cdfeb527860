//! Points that the skeletons must reach.

use std::{array::from_fn, fmt::Write, sync::Arc};

use merge::{Geometry, fragment::Cut};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Points as a user gives them.
#[derive(Clone, Debug, PartialEq)]
pub struct Points {
    /// Each point's x, y and z.
    pub coordinates: Vec<[f64; 3]>,
    /// What those count.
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
    voxels: Sorted,
}

/// Each voxel's place in the volume, with x fastest. In a file, the differences between them in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Sorted(Arc<[u64]>);

impl From<Sorted> for String {
    fn from(places: Sorted) -> Self {
        let (mut text, mut last) = (String::new(), 0);
        for &place in places.0.iter() {
            write!(text, "{:x} ", place - std::mem::replace(&mut last, place)).expect("memory takes every write");
        }
        text
    }
}

impl TryFrom<String> for Sorted {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut place = 0_u64;
        let places = text.split_whitespace().map(|step| {
            place = place.saturating_add(u64::from_str_radix(step, 16)?);
            Ok(place)
        });
        places.collect::<Result<_, _>>().map(Self)
    }
}

/// What became of a job's points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TargetCounts {
    /// All of them.
    pub given: u64,
    /// Those that are vertices of the result.
    pub reached: u64,
    /// Those outside the job's box.
    pub outside_volume: u64,
    /// Those in background, or in a label that was not asked for.
    pub outside_labels: u64,
}

impl Targets {
    /// The most points in a job. Every worker holds them all.
    pub const MOST: usize = 20_000_000;

    /// Finds each point's voxel.
    pub fn new(points: &Points, geometry: &Geometry) -> Result<Self> {
        let refuse = |problem| Err(Error::Flag { flag: "targets", problem });
        let given = points.coordinates.len();
        if given > Self::MOST {
            return refuse(format!("has {given} points, and the limit is {}; split the job by --zrange", Self::MOST));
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
            let spans = |axis: usize| f64::from(geometry.inclusive_min[axis])..f64::from(geometry.exclusive_max[axis]);
            (0..3).all(|axis| spans(axis).contains(&voxel[axis])).then(|| place(voxel.map(|at| at as u32), geometry))
        };
        let mut places: Vec<_> = points.coordinates.iter().filter_map(place).collect();
        if places.is_empty() {
            return refuse(format!("has {given} points, but none lies in the volume; check --targets-unit"));
        }
        places.sort_unstable();
        Ok(Self { outside: (given - places.len()) as u64, voxels: Sorted(places.into()) })
    }

    /// How many points lie in the job's box.
    pub fn inside(&self) -> u64 {
        self.voxels.0.len() as u64
    }

    /// Those in a task's own voxels, by the cutout's indices.
    pub(crate) fn within(&self, cut: &Cut, geometry: &Geometry) -> Vec<[usize; 3]> {
        let [width, height, depth] = from_fn(|axis| cut.size[axis] - u32::from(cut.seams[axis][1]));
        let (places, row) = (&self.voxels.0, u64::from(geometry.size[0]));
        let mut found = Vec::new();
        for z in 0..depth {
            let first = place([cut.origin[0], cut.origin[1], cut.origin[2] + z], geometry);
            let later = places[places.partition_point(|&place| place < first)..].iter();
            let voxels = later.map(|place| [(place - first) % row, (place - first) / row, z.into()]);
            let in_rows = voxels.take_while(|voxel| voxel[1] < height.into());
            found.extend(in_rows.filter(|voxel| voxel[0] < width.into()).map(|voxel| voxel.map(|at| at as usize)));
        }
        found
    }
}

fn place(voxel: [u32; 3], geometry: &Geometry) -> u64 {
    (0..3).rev().fold(0, |place, axis| place * u64::from(geometry.size[axis]) + u64::from(voxel[axis]))
}

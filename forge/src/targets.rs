//! Points that the skeletons must reach.

use std::{array::from_fn, fmt::Write, sync::Arc};

use cutout::{CutoutVoxel, VolumeBox, VolumeVoxel};
use fragment::Geometry;
use serde::{Deserialize, Serialize};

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
        let mut places: Vec<_> = points.coordinates.iter().filter_map(place).collect();
        if places.is_empty() {
            return Err(format!("has {given} points, but none lies in the volume; check --targets-unit"));
        }
        places.sort_unstable();
        Ok(Self { outside: (given - places.len()) as u64, voxels: Sorted(places.into()) })
    }

    /// How many points lie in the job's box.
    pub fn inside(&self) -> u64 {
        self.voxels.0.len() as u64
    }

    /// Those in a box, counted from its first voxel.
    pub(crate) fn within(&self, voxels: VolumeBox, geometry: &Geometry) -> Vec<CutoutVoxel> {
        let ([left, top, front], [width, height, depth]) =
            (voxels.inclusive_min, voxels.shape().map(|side| side as u64));
        let (places, row) = (&self.voxels.0, u64::from(geometry.size[0]));
        let mut found = Vec::new();
        for z in 0..depth {
            let first = place([left, top, front + z as i32], geometry);
            let later = places[places.partition_point(|&place| place < first)..].iter();
            let voxels = later.map(|place| [(place - first) % row, (place - first) / row, z]);
            let in_rows = voxels.take_while(|voxel| voxel[1] < height);
            found.extend(in_rows.filter(|voxel| voxel[0] < width).map(|voxel| voxel.map(|at| at as usize)));
        }
        found
    }
}

fn place(voxel: VolumeVoxel, geometry: &Geometry) -> u64 {
    (0..3).rev().fold(0, |place, axis| place * u64::from(geometry.size[axis]) + voxel[axis] as u64)
}

//! The chunks in which a job's labels lie, where that is known beforehand.

use std::array::from_fn;
use std::collections::BTreeSet;

use cutout::{Bounds, VolumeBox};
use fragment::Geometry;
use serde::{Deserialize, Serialize};

use crate::numbers::Numbers;

/// With more, a job reads every chunk.
const MOST_CHUNKS: usize = 4_000_000;

/// Some chunks of a volume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunks {
    shape: [u32; 3],
    /// Each one's place among all, with x fastest, sorted.
    numbers: Numbers,
    /// Whether a task that has any of them reads its whole cutout.
    whole_cutouts: bool,
    /// The tasks of the earlier result that told of them, if one did, and the version of the volume that those read.
    pub known_from: Option<(Geometry, String)>,
}

impl Chunks {
    /// Those of this shape that have any of these voxels. `None` if they are too many to list.
    pub fn around(
        voxels: impl IntoIterator<Item = VolumeBox>,
        shape: [u32; 3],
        whole_cutouts: bool,
        geometry: &Geometry,
    ) -> Option<Self> {
        let (mut chunks, mut numbers) =
            (Self { shape, numbers: Numbers::default(), whole_cutouts, known_from: None }, BTreeSet::new());
        for voxels in voxels.into_iter().map(|voxels| voxels.intersection(geometry.forged)).filter(|it| !it.is_empty())
        {
            numbers.extend(
                chunks.places(voxels).points().take(MOST_CHUNKS + 1).map(|place| chunks.number(place, geometry)),
            );
            if numbers.len() > MOST_CHUNKS {
                return None;
            }
        }
        chunks.numbers = Numbers(numbers.into_iter().collect());
        Some(chunks)
    }

    /// The same, as told by an earlier result.
    pub fn known_from(self, earlier: (Geometry, String)) -> Self {
        Self { known_from: Some(earlier), ..self }
    }

    fn places(&self, voxels: VolumeBox) -> Bounds<u32> {
        Bounds {
            inclusive_min: from_fn(|axis| voxels.inclusive_min[axis].cast_unsigned() / self.shape[axis]),
            exclusive_max: from_fn(|axis| voxels.exclusive_max[axis].cast_unsigned().div_ceil(self.shape[axis])),
        }
    }

    fn grid(&self, geometry: &Geometry) -> [u64; 3] {
        from_fn(|axis| geometry.size[axis].div_ceil(self.shape[axis]).into())
    }

    fn number(&self, place: [u32; 3], geometry: &Geometry) -> u64 {
        (0..3).rev().fold(0, |number, axis| number * self.grid(geometry)[axis] + u64::from(place[axis]))
    }

    fn voxels_of(&self, place: [u32; 3]) -> VolumeBox {
        VolumeBox::new(from_fn(|axis| (place[axis] * self.shape[axis]) as i32), self.shape.map(|side| side as usize))
    }

    /// The tasks that read any of them, sorted. A job has at least one.
    pub fn tasks(&self, geometry: &Geometry) -> BTreeSet<u32> {
        let [width, height, _] = self.grid(geometry);
        let places =
            self.numbers.0.iter().map(|number| [number % width, number / width % height, number / width / height]);
        let tasks = places.flat_map(|place| geometry.tasks_with(self.voxels_of(place.map(|at| at as u32))));
        tasks.chain(self.numbers.0.is_empty().then_some(0)).collect()
    }

    /// The parts of a box that are read.
    pub(crate) fn within(&self, voxels: VolumeBox, geometry: &Geometry) -> Vec<VolumeBox> {
        if self.whole_cutouts {
            return vec![voxels];
        }
        let places = self
            .places(voxels)
            .points()
            .filter(|&place| self.numbers.0.binary_search(&self.number(place, geometry)).is_ok());
        let places: Vec<_> = places.collect();
        if places.len() as u64 == self.places(voxels).count() {
            return vec![voxels];
        }
        let rows = places.chunk_by(|a, b| [a[0] + 1, a[1], a[2]] == *b);
        rows.map(|row| self.voxels_of(row[0]).union(self.voxels_of(row[row.len() - 1])).intersection(voxels)).collect()
    }
}

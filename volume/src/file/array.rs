//! What a file's header says, and the volume that this makes.

use std::fs::File;
use std::sync::Arc;

use store::Store;

use super::turned::Turned;
use super::{Flat, Slabs, disk, hdf5};
use crate::axes::{Axes, Dimension, Unnamed};
use crate::data_type::DataType;
use crate::{Error, Format, Reader, Result, Source, Volume};

/// What is called a chunk of a file that has none.
const NOMINAL_SIDE: u64 = 512;

/// An array, with its dimensions in the order in which its own tools show them.
pub(super) struct Array {
    pub shape: Vec<u64>,
    pub chunk_shape: Vec<u64>,
    /// Empty if the file says nothing of them.
    pub dimensions: Vec<Dimension>,
    pub unnamed: Unnamed,
    pub voxels: Voxels,
}

pub(super) enum Voxels {
    /// Uncompressed and in one piece. They can be read along any axes.
    Packed(Packed),
    /// Its decoder takes the three dimensions for the axes that they are when they have no names.
    Decoded(Slabs),
    /// The same, from many files.
    Slices(Arc<dyn Reader>),
    Chunked(hdf5::Chunks),
}

pub(super) struct Packed {
    pub file: File,
    pub start: u64,
    pub data_type: DataType,
    /// Whether the first dimension is the fastest.
    pub is_fortran: bool,
    /// See [`Slabs::detached`].
    pub detached: Option<String>,
}

impl Array {
    pub fn new(shape: Vec<u64>, unnamed: Unnamed, voxels: Voxels) -> Self {
        let chunk_shape = shape.iter().map(|&side| side.min(NOMINAL_SIDE)).collect();
        Self { shape, chunk_shape, dimensions: Vec::new(), unnamed, voxels }
    }

    pub fn decoded(slabs: Slabs, unnamed: Unnamed) -> Self {
        let shape = unnamed.dimensions().map(|axis| slabs.shape[axis] as u64);
        Self::new(shape.into(), unnamed, Voxels::Decoded(slabs))
    }

    /// Fails unless the voxels end by `end`, or by the end of the file.
    pub fn packed(shape: Vec<u64>, unnamed: Unnamed, voxels: Packed, end: Option<u64>) -> Result<Self, String> {
        let room = disk::size_of(&voxels.file)?.min(end.unwrap_or(u64::MAX)).saturating_sub(voxels.start);
        let needed = bytes_in(&shape, voxels.data_type);
        if needed > room {
            return Err(format!("it is cut off: its shape, {shape:?}, takes {needed} bytes, and it has {room}"));
        }
        Ok(Self::new(shape, unnamed, Voxels::Packed(voxels)))
    }

    pub fn into_volume(self, store: &Store, source: &Source) -> Result<Volume> {
        let Self { shape, chunk_shape, dimensions, unnamed, voxels } = self;
        let invalid = |cause: String| Error::invalid(&source.location, cause);
        let axes = Axes::find(&shape, &dimensions, unnamed, source.axes.as_deref()).map_err(invalid)?;
        source.choose(&[axes.resolution(&dimensions)])?;
        let info = axes.info(source, Format::File, &shape, &chunk_shape, &dimensions)?;
        // The decoder's axis for each of x, y and z. An image's one slice is along the axis that is left.
        let decoders_axes = || {
            let [x, y, _] = axes.pick(&unnamed.dimensions(), 0);
            [x, y, 3 - x - y]
        };
        let (reader, order): (Arc<dyn Reader>, _) = match voxels {
            Voxels::Packed(packed) => (Arc::new(packed.into_slabs(&shape, axes)), [0, 1, 2]),
            Voxels::Decoded(slabs) => (Arc::new(slabs), decoders_axes()),
            Voxels::Slices(slices) => (slices, decoders_axes()),
            Voxels::Chunked(chunks) => (Arc::new(chunks.into_reader(&info, axes).map_err(invalid)?), [0, 1, 2]),
        };
        let is_reversed = axes.map(&dimensions, |dimension| dimension.is_reversed);
        let reader = Turned::unless_straight(reader, info.bounds.shape(), order, is_reversed);
        Ok(Volume::new(info, source, store.clone(), reader))
    }
}

impl Unnamed {
    /// The axis of each of three dimensions.
    fn dimensions(self) -> [usize; 3] {
        if self == Self::Xyz { [0, 1, 2] } else { [2, 1, 0] }
    }
}

impl Packed {
    fn into_slabs(self, shape: &[u64], axes: Axes) -> Slabs {
        let Self { file, start, data_type, is_fortran, detached } = self;
        let slowness: Vec<_> =
            (0..shape.len()).map(|index| if is_fortran { index } else { shape.len() - index }).collect();
        let (mut order, slowness, sides) = ([0, 1, 2], axes.pick(&slowness, usize::MAX), axes.pick(shape, 1));
        order.sort_by_key(|&axis| slowness[axis]);
        let plane = bytes_in(&[sides[order[0]], sides[order[1]]], data_type);
        let plane_start = Box::new(move |number| start + number as u64 * plane);
        Slabs { detached, ..Flat { file, data_type, order, plane_start }.into_slabs(sides.map(|side| side as usize)) }
    }
}

pub(super) fn bytes_in(shape: &[u64], data_type: DataType) -> u64 {
    shape.iter().fold(data_type.bytes() as u64, |product, &side| product.saturating_mul(side))
}

//! How the voxels of one chunk lie in its bytes. A transposed chunk is read as it lies, by its strides.

use cutout::{Cutout, Dense};

use super::layers::Layers;
use crate::axes::Axes;
use crate::codec::{self, Window};
use crate::data_type::DataType;

/// What Zarr and HDF5 have in common: every chunk is whole, even at the array's edge.
pub(crate) struct Layout {
    layers: Layers,
    data_type: DataType,
    strides: [isize; 3],
    /// The bytes of a chunk once it is decompressed.
    pub size: usize,
}

impl Layout {
    /// `order` lists the dimensions of a chunk of this shape from the slowest to the fastest.
    pub fn new(
        shape: &[u64],
        order: &[usize],
        axes: Axes,
        data_type: DataType,
        layers: Layers,
    ) -> Result<Self, String> {
        let (mut strides, mut size) = (vec![0; shape.len()], data_type.bytes() as u64);
        for &index in order.iter().rev() {
            strides[index] = size as isize;
            size = size.saturating_mul(shape[index]);
        }
        if size == 0 || size > (codec::MOST_VOXELS * data_type.bytes()) as u64 {
            return Err(format!("its chunks are {shape:?}, but a chunk must have from 1 to 2³⁰ voxels"));
        }
        Ok(Self { layers, data_type, strides: axes.pick(&strides, 0), size: size as usize })
    }

    /// For a chunk that some of the layers were not applied to: see [`Layers::without`].
    pub fn without(&self, skipped: u32) -> Self {
        Self { layers: self.layers.without(skipped), ..*self }
    }

    pub fn decode(&self, stored: &[u8], window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let element = self.data_type.element;
        let layout = Dense { bytes: &[], first: 0, shape: window.chunk, strides: self.strides, element };
        let bytes = self.layers.peel(stored, self.size, window.bytes_needed(layout), buffer)?;
        if bytes.len() != self.size {
            return Err(codec::Error::Size { found: bytes.len(), expected: self.size });
        }
        self.data_type.cutout(Dense { bytes: &bytes, ..layout }.crop(window.from, window.shape))
    }
}

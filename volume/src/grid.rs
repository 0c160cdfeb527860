//! The chunks that a box touches.

use std::array::from_fn;
use std::ops::Range;

use crate::{GlobalBox, Info};

/// The most chunks that one cutout may touch: 513³ voxels in chunks of 8³ fit.
pub(crate) const MOST_CHUNKS: u64 = 1 << 20;

/// Chunks of one shape that tile a volume from its first voxel on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub bounds: GlobalBox,
    pub chunk_shape: [usize; 3],
}

/// One chunk of a grid, and the part of it that a box needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    /// Its position, counted in chunks.
    pub index: [u64; 3],
    /// Its voxels, as far as the volume reaches.
    pub chunk: GlobalBox,
    pub wanted: GlobalBox,
}

impl Grid {
    /// The chunks as they are stored.
    pub fn of(info: &Info) -> Self {
        match info.downsampled {
            Some(stored) => Self { bounds: stored.bounds, chunk_shape: stored.chunk_shape },
            None => Self { bounds: info.bounds, chunk_shape: info.chunk_shape },
        }
    }

    /// Chunks along x, y and z.
    pub fn shape(&self) -> [u64; 3] {
        self.ranges(self.bounds).map(|range| range.end)
    }

    pub fn count(&self, region: GlobalBox) -> u64 {
        if region.is_empty() { 0 } else { self.ranges(region).iter().map(|range| range.end - range.start).product() }
    }

    /// The chunks that `region` touches, x fastest.
    pub fn cells(&self, region: GlobalBox) -> Vec<Cell> {
        let [xs, ys, zs] = self.ranges(region);
        let mut cells = Vec::new();
        for z in zs {
            for y in ys.clone() {
                cells.extend(xs.clone().map(|x| [x, y, z]).map(|index| {
                    let min = from_fn(|axis| {
                        self.bounds.inclusive_min[axis] + index[axis] as i64 * self.chunk_shape[axis] as i64
                    });
                    let chunk = GlobalBox::new(min, self.chunk_shape).intersection(self.bounds);
                    Cell { index, chunk, wanted: chunk.intersection(region) }
                }));
            }
        }
        cells
    }

    fn ranges(&self, region: GlobalBox) -> [Range<u64>; 3] {
        let (from, shape) = (self.bounds.offset_of(region.inclusive_min), region.shape());
        from_fn(|axis| {
            let side = self.chunk_shape[axis];
            (from[axis] / side) as u64..(from[axis] + shape[axis]).div_ceil(side) as u64
        })
    }
}

impl Cell {
    /// What a decoder is to take from the chunk.
    pub fn window(&self) -> crate::codec::Window {
        crate::codec::Window {
            chunk: self.chunk.shape(),
            from: self.chunk.offset_of(self.wanted.inclusive_min),
            shape: self.wanted.shape(),
        }
    }
}

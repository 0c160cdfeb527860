//! An uncompressed array in a file, of which a box reads little more than its own bytes.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use cutout::{Cutout, Dense};

use super::Slabs;
use crate::codec::{self, Window, room};
use crate::data_type::DataType;

/// Skipping fewer bytes than this takes longer than reading them.
const WORTH_SKIPPING: usize = 4096;

pub(crate) struct Flat {
    pub file: File,
    pub data_type: DataType,
    /// The axes from the fastest to the slowest.
    pub order: [usize; 3],
    /// Where the plane with this number along the slowest axis starts.
    pub plane_start: Box<dyn Fn(usize) -> u64 + Send + Sync>,
}

impl Flat {
    pub(super) fn into_slabs(self, shape: [usize; 3]) -> Slabs {
        // A slab is a few MB at most, and spans x and the fastest axis.
        let slab = [[usize::MAX, 128, 2], [usize::MAX, usize::MAX, 2], [usize::MAX, 4, usize::MAX]][self.order[0]];
        Slabs::new(shape, slab, Arc::new(move |window, buffer| self.read(window, buffer)))
    }

    pub fn read(&self, window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let ([fast, middle, slow], bytes) = (self.order, self.data_type.bytes());
        let (mut from, mut shape) = (window.from, window.shape);
        let takes_whole_lines = (window.chunk[fast] - shape[fast]) * bytes < WORTH_SKIPPING;
        if takes_whole_lines {
            (from[fast], shape[fast]) = (0, window.chunk[fast]);
        }
        let block = room(buffer, shape.iter().product::<usize>() * bytes);
        let (line, plane) = (shape[fast] * bytes, shape[fast] * shape[middle] * bytes);
        for (number, plane_bytes) in (from[slow]..).zip(block.chunks_exact_mut(plane)) {
            for (index, piece) in
                (from[middle]..).zip(plane_bytes.chunks_exact_mut(if takes_whole_lines { plane } else { line }))
            {
                let within = (index * window.chunk[fast] + from[fast]) * bytes;
                self.file.read_exact_at(piece, (self.plane_start)(number) + within as u64)?;
            }
        }
        let wanted = std::array::from_fn(|axis| window.from[axis] - from[axis]);
        self.data_type
            .cutout(Dense::packed(block, shape, self.order, self.data_type.element).crop(wanted, window.shape))
    }
}

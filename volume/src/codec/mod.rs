//! Decodes chunks straight to runs. No decoder does any I/O, or trusts its input.

pub mod compressed_segmentation;
pub mod compresso;
pub mod crackle;
pub(crate) mod filters;
mod pieces;

use std::ops::Range;

use cutout::{Cutout, Dense, DenseError};

use crate::data_type::DataType;

/// The most voxels in one chunk.
pub(crate) const MOST_VOXELS: usize = 1 << 30;

/// The result of decoding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a chunk cannot be decoded.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("it is cut off")]
    CutOff,
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it has {found} bytes where its shape and type make {expected}")]
    Size { found: usize, expected: usize },
    #[error("it holds {found:?} voxels where {expected:?} belong")]
    Shape { found: [usize; 3], expected: [usize; 3] },
    #[error(transparent)]
    Compression(#[from] store::compression::Error),
    #[error(transparent)]
    Dense(#[from] DenseError),
    #[error(transparent)]
    TooLarge(#[from] cutout::TooLarge),
    #[error("{0}")]
    Other(String),
}

/// The voxels to take from a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The shape of the whole chunk.
    pub chunk: [usize; 3],
    /// The first voxel to take.
    pub from: [usize; 3],
    /// How many to take: at least one along each axis, and all within the chunk.
    pub shape: [usize; 3],
}

impl Window {
    /// All of a chunk.
    pub fn whole(chunk: [usize; 3]) -> Self {
        Self { chunk, from: [0; 3], shape: chunk }
    }

    pub(crate) fn along(&self, axis: usize) -> Range<usize> {
        self.from[axis]..self.from[axis] + self.shape[axis]
    }

    /// How many bytes of the chunk's array, from its start, hold these voxels.
    pub(crate) fn bytes_needed(&self, chunk: Dense) -> usize {
        chunk.offset([0, 1, 2].map(|axis| self.along(axis).end - 1)) + chunk.element.bytes
    }

    fn expect(&self, found: [usize; 3]) -> Result<()> {
        if found == self.chunk { Ok(()) } else { Err(Error::Shape { found, expected: self.chunk }) }
    }
}

/// A size that `size` bytes do not pass when they are compressed, however badly.
pub(crate) fn with_slack(size: usize) -> usize {
    size + size / 8 + 4096
}

/// The first `length` bytes of a buffer that only ever grows.
pub(crate) fn room(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    buffer.resize(length.max(buffer.len()), 0);
    &mut buffer[..length]
}

/// Decodes a plain array. `order` names its axes from the fastest to the slowest.
pub(crate) fn raw(bytes: &[u8], data_type: DataType, order: [usize; 3], window: Window) -> Result<Cutout> {
    let expected = window.chunk.iter().product::<usize>() * data_type.bytes();
    if bytes.len() != expected {
        return Err(Error::Size { found: bytes.len(), expected });
    }
    data_type.cutout(Dense::packed(bytes, window.chunk, order, data_type.element).crop(window.from, window.shape))
}

/// Reads a stream from its start. Its integers are little-endian.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(Error::CutOff)
    }

    fn uint(&mut self, width: usize) -> Result<u64> {
        Ok(self.uints(1, width)?.get(0))
    }

    fn size(&mut self, width: usize) -> Result<usize> {
        Ok(self.uint(width)? as usize)
    }

    fn uints(&mut self, count: usize, width: usize) -> Result<Uints<'a>> {
        Ok(Uints { bytes: self.take(count.checked_mul(width).ok_or(Error::CutOff)?)?, width })
    }
}

/// Little-endian integers of 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy)]
struct Uints<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Uints<'a> {
    fn len(self) -> usize {
        self.bytes.len() / self.width
    }

    #[inline(always)]
    fn get(self, index: usize) -> u64 {
        match self.width {
            1 => self.bytes[index].into(),
            2 => u16::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            4 => u32::from_le_bytes(self.bytes.as_chunks().0[index]).into(),
            _ => u64::from_le_bytes(self.bytes.as_chunks().0[index]),
        }
    }

    fn iter(self) -> impl Iterator<Item = u64> + 'a {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// Takes the first integer off.
    #[inline(always)]
    fn pop(&mut self) -> Option<u64> {
        Some(Self { bytes: self.bytes.split_off(..self.width)?, ..*self }.get(0))
    }

    /// Takes the first `count` integers off.
    fn split(&mut self, count: u64) -> Result<Self> {
        let mut rest = Cursor(self.bytes);
        let first = rest.uints(count as usize, self.width)?;
        self.bytes = rest.0;
        Ok(first)
    }
}

/// The bytes of the smallest unsigned type that holds `value`.
fn width_of(value: usize) -> usize {
    (value.max(1).ilog2() as usize / 8 + 1).next_power_of_two()
}

/// The positions of a word's set bits, lowest first.
#[inline(always)]
fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

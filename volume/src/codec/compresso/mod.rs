//! Compresso: a bitmap of boundary voxels, a label for each region between them, and codes for the few boundary
//! voxels whose label their neighbours do not give away.
//!
//! See "Compresso Stream Format" in <https://github.com/seung-lab/compresso>.

mod boundaries;
mod windows;

use boundaries::Boundaries;
use cutout::{Builder, Cutout};
use fearless_simd::{Level, dispatch};
use windows::Windows;

use super::{Cursor, Error, Result, Uints, Window, width_of};

/// What a stream starts with.
pub(crate) const MAGIC: &[u8] = b"cpso";

struct Stream<'a> {
    shape: [usize; 3],
    /// Whether regions go on from slice to slice.
    six_connected: bool,
    /// The label of each region.
    ids: Uints<'a>,
    /// The codes.
    locations: Uints<'a>,
    windows: Windows<'a>,
    /// In version 1, where slices stand alone: how many ids each has, and how many codes the one before it.
    index: Option<[Uints<'a>; 2]>,
}

/// The shape of the array in a stream.
pub fn shape(bytes: &[u8]) -> Result<[usize; 3]> {
    Ok(Stream::parse(bytes)?.shape)
}

/// Decodes a stream. From version 1 on, slices outside the window cost almost nothing.
pub fn decode(bytes: &[u8], window: Window) -> Result<Cutout> {
    let stream = Stream::parse(bytes)?;
    window.expect(stream.shape)?;
    dispatch!(Level::new(), _ => stream.decode(window))
}

impl<'a> Stream<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor(bytes);
        if cursor.take(MAGIC.len())? != MAGIC {
            return Err(Error::Damaged("it is not a compresso stream"));
        }
        let (version, label_bytes) = (cursor.uint(1)?, cursor.size(1)?);
        let shape = [cursor.size(2)?, cursor.size(2)?, cursor.size(2)?];
        let steps = [cursor.size(1)?, cursor.size(1)?, cursor.size(1)?];
        let (ids, values, locations) = (cursor.size(8)?, cursor.size(4)?, cursor.size(8)?);
        let connectivity = cursor.uint(1)?;
        let window_bits: usize = steps.iter().product();
        if !matches!(
            (version, connectivity, label_bytes, window_bits),
            (0, 4 | 6, 1 | 2 | 4 | 8, 1..=64) | (1, 4, 1 | 2 | 4 | 8, 1..=64)
        ) {
            return Err(Error::Damaged("its compresso header is impossible, or of a version after 1"));
        }
        let window_bytes = window_bits.div_ceil(8).next_power_of_two();
        let ids = cursor.uints(ids, label_bytes)?;
        let values = cursor.uints(values, window_bytes)?;
        let locations = cursor.uints(locations, label_bytes)?;

        let index_width = width_of(2 * shape[0] * shape[1]);
        let index_bytes = if version == 1 { 2 * shape[2] * index_width } else { 0 };
        let codes = cursor.take(cursor.0.len().checked_sub(index_bytes).ok_or(Error::CutOff)?)?;
        let index = match version {
            1 => Some([cursor.uints(shape[2], index_width)?, cursor.uints(shape[2], index_width)?]),
            _ => None,
        };
        if index.is_some_and(|[counts, _]| counts.iter().fold(0, u64::saturating_add) != ids.len() as u64) {
            return Err(Error::CutOff);
        }
        let windows = Windows::new(shape, steps, values, codes);
        Ok(Self { shape, six_connected: connectivity == 6, ids, locations, windows, index })
    }

    #[inline(always)]
    fn decode(mut self, window: Window) -> Result<Cutout> {
        let depth = self.shape[2];
        let mut builder = Builder::new(window.shape)?;
        let mut boundaries = Boundaries::new(self.shape, self.six_connected);
        // A group of slices is decoded together: one slice, or without an index all of them.
        let group = if self.index.is_some() { 1 } else { depth };
        if group * self.shape[0] * self.shape[1] > super::MOST_VOXELS {
            return Err(cutout::TooLarge(self.shape).into());
        }
        for first in (0..window.along(2).end).step_by(group) {
            let (mut ids, mut locations) = (self.ids, self.locations);
            if let Some([id_counts, code_counts]) = self.index {
                ids = self.ids.split(id_counts.get(first))?;
                if first + 1 < depth {
                    locations = self.locations.split(code_counts.get(first + 1))?;
                }
            }
            if first + group <= window.from[2] {
                continue;
            }
            self.windows.draw(first..first + group, boundaries.blank(group))?;
            let rows = |z: usize| window.along(1).map(move |y| y + self.shape[1] * (z - first));
            let slices = first.max(window.from[2])..(first + group).min(window.along(2).end);
            boundaries.find_pieces();
            boundaries.label(ids, locations, rows(slices.end - 1).next_back().unwrap_or(0))?;
            for z in slices {
                for row in rows(z) {
                    boundaries.push_row(row, window.from[0], &mut builder);
                }
            }
        }
        Ok(builder.finish())
    }
}

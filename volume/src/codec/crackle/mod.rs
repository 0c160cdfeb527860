//! Crackle: each slice's boundaries as paths along the cracks between voxels, and a label for each region.
//!
//! See "Stream Format" in <https://github.com/seung-lab/crackle>.

mod cracks;
mod labels;

use cracks::Cracks;
use cutout::{Builder, Cutout};
use fearless_simd::{Level, dispatch};
use labels::Labels;

use super::pieces::Pieces;
use super::{Cursor, Error, Result, Uints, Window};

/// What a stream starts with.
pub(crate) const MAGIC: &[u8] = b"crkl";

struct Header {
    has_checksums: bool,
    shape: [usize; 3],
    /// The bytes of a stored label.
    label_bytes: usize,
    is_signed: bool,
    has_pins: bool,
    /// Whether the paths run where neighbours are joined, which is shorter in noise, or where they are apart.
    draws_joints: bool,
    markov_order: usize,
    label_section: usize,
}

/// The shape of the array in a stream.
pub fn shape(bytes: &[u8]) -> Result<[usize; 3]> {
    Ok(Header::parse(&mut Cursor(bytes))?.shape)
}

/// Decodes a stream. Slices outside the window cost almost nothing.
pub fn decode(bytes: &[u8], window: Window) -> Result<Cutout> {
    let mut cursor = Cursor(bytes);
    let header = Header::parse(&mut cursor)?;
    window.expect(header.shape)?;
    let depth = header.shape[2];
    let sizes = cursor.uints(depth, 4)?;
    let checksum = |cursor: &mut Cursor, section: &[u8], cause| match header.has_checksums {
        true if cursor.uint(4)? != u64::from(crc32c::crc32c(section)) => Err(Error::Damaged(cause)),
        _ => Ok(()),
    };
    checksum(&mut cursor, sizes.bytes, "its index fails its checksum")?;
    let labels = cursor.take(header.label_section)?;
    let model =
        cursor.take(if header.markov_order > 0 { (5usize << (2 * header.markov_order)).div_ceil(8) } else { 0 })?;
    let codes = Cursor(cursor.take(sizes.iter().sum::<u64>() as usize)?);
    checksum(&mut cursor, labels, "its labels fail their checksum")?;
    // The slices' own checksums are of dense arrays. A damaged path leaves the slice or changes its count of regions.
    cursor.uints(if header.has_checksums { depth } else { 0 }, 4)?;

    let labels = Labels::parse(&header, labels, window.along(2))?;
    dispatch!(Level::new(), _ => decode_slices(Cracks::new(&header, model), &labels, sizes, codes, window))
}

#[inline(always)]
fn decode_slices(
    mut cracks: Cracks,
    labels: &Labels,
    sizes: Uints,
    mut codes: Cursor,
    window: Window,
) -> Result<Cutout> {
    let (mut builder, mut pieces) = (Builder::new(window.shape)?, Pieces::default());
    for z in 0..window.along(2).end {
        let code = codes.take(sizes.get(z) as usize)?;
        if z >= window.from[2] {
            cracks.draw(code)?;
            cracks.find_pieces(&mut pieces);
            labels.apply(z, &mut pieces)?;
            for y in window.along(1) {
                pieces.push_row(y * window.chunk[0].div_ceil(64), window.from[0], &mut builder);
            }
        }
    }
    Ok(builder.finish())
}

impl Header {
    fn parse(cursor: &mut Cursor) -> Result<Self> {
        if cursor.take(MAGIC.len())? != MAGIC {
            return Err(Error::Damaged("it is not a crackle stream"));
        }
        let (version, fields) = (cursor.uint(1)?, cursor.0);
        let format = cursor.size(2)?;
        let shape = [cursor.size(4)?, cursor.size(4)?, cursor.size(4)?];
        let grid_bits = cursor.uint(1)?;
        let label_section = cursor.size(if version == 0 { 4 } else { 8 })?;
        if version > 1 || !matches!(format >> 5 & 3, 0 | 2) || (shape[0] * shape[1]).unbounded_shr(grid_bits as u32) > 1
        {
            return Err(Error::Other("its crackle header is damaged, or from a later version".into()));
        }
        let fields = &fields[..fields.len() - cursor.0.len()];
        if version == 1 && cursor.uint(1)? != u64::from(crc8(fields)) {
            return Err(Error::Damaged("its header fails its checksum"));
        }
        Ok(Self {
            has_checksums: version == 1,
            shape,
            label_bytes: 1 << (format >> 2 & 3),
            draws_joints: format >> 4 & 1 == 1,
            has_pins: format >> 5 & 3 == 2,
            is_signed: format >> 8 & 1 == 1,
            markov_order: format >> 9 & 15,
            label_section,
        })
    }
}

fn crc8(bytes: &[u8]) -> u8 {
    bytes
        .iter()
        .fold(0xff, |crc, byte| (0..8).fold(crc ^ byte, |crc, _| crc >> 1 ^ if crc & 1 == 1 { 0xe7 } else { 0 }))
}

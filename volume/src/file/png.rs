//! One slice in a PNG file. The labels are its grey values, or its indexes into a palette.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use cutout::{Cutout, Dense, Element};
use png::{DecodingError, Transformations};

use super::disk::{self, Position};
use super::{Array, Slabs};
use crate::axes::{Dimension, Unnamed};
use crate::codec::{self, Window, room};
use crate::metadata;

pub(super) const MAGIC: &[u8] = b"\x89PNG";
/// Deflate makes nothing smaller than about a 1,032nd of its size.
const BEST_RATIO: u64 = 1040;

type Reader = png::Reader<BufReader<Position>>;

pub(super) fn open(file: File) -> Result<Array, String> {
    let (size, file) = (disk::size_of(&file)?, Arc::new(file));
    let reader = reader(&file).map_err(|cause| format!("its PNG header is damaged or cut off: {cause}"))?;
    let info = reader.info();
    if info.color_type.samples() != 1 {
        let cause = metadata::not_one_channel(info.color_type.samples() as u64);
        return Err(format!("{cause}; save the labels as grey values or with a palette"));
    }
    if info.is_animated() {
        return Err("it is an animated PNG; save each slice as a file of its own".into());
    }
    let shape = [info.width as usize, info.height as usize, 1];
    if (info.raw_row_length() as u64).saturating_mul(info.height.into()) > size.saturating_mul(BEST_RATIO) {
        return Err(format!("it is cut off: {size} bytes cannot hold {}×{} pixels", shape[0], shape[1]));
    }
    // Writers put 72 dots an inch here, so it is only quoted.
    let per_metre = info.pixel_dims.map_or([0; 2], |pixels| [pixels.yppu, pixels.xppu]);
    let in_plane =
        per_metre.map(|count| Dimension { scale: (count > 0).then(|| 1.0 / f64::from(count)), ..Dimension::default() });
    let dimensions = [Dimension::default()].into_iter().chain(in_plane).collect();
    let decode = Arc::new(move |window, buffer: &mut Vec<u8>| decode(&file, window, buffer));
    Ok(Array { dimensions, ..Array::decoded(Slabs::new(shape, [usize::MAX; 3], decode), Unnamed::Zyx) })
}

fn reader(file: &Arc<File>) -> Result<Reader, DecodingError> {
    let mut decoder = png::Decoder::new(BufReader::with_capacity(1 << 16, Position { file: file.clone(), offset: 0 }));
    decoder.set_transformations(Transformations::IDENTITY);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.read_info()
}

/// Holds only the window, and stops after its last row.
fn decode(file: &Arc<File>, window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
    let mut reader = reader(file)?;
    let (bits, line_bytes) = (reader.info().bit_depth as usize, reader.info().raw_row_length() - 1);
    let (element, xs, ys) =
        (Element { big_endian: true, ..Element::unsigned(bits.div_ceil(8)) }, window.along(0), window.along(1));
    let plane = room(buffer, xs.len() * ys.len() * element.bytes);
    let mut targets = plane.chunks_exact_mut(xs.len() * element.bytes);
    let mut take = |line: &[u8]| {
        let target = targets.next().unwrap_or_default();
        if bits >= 8 {
            target.copy_from_slice(&line[xs.start * element.bytes..][..target.len()]);
        } else {
            xs.clone().zip(target).for_each(|(x, label)| *label = line[x * bits / 8] << (x * bits % 8) >> (8 - bits));
        }
    };
    if reader.info().interlaced {
        if window.chunk[0] * window.chunk[1] > codec::MOST_VOXELS {
            return Err(codec::Error::Other("it is interlaced and has more than 2³⁰ pixels".into()));
        }
        let mut whole = vec![0; line_bytes * window.chunk[1]];
        reader.next_frame(&mut whole)?;
        whole.chunks_exact(line_bytes).take(ys.end).skip(ys.start).for_each(take);
    } else {
        for y in 0..ys.end {
            let line = reader.next_row()?.ok_or(codec::Error::CutOff)?;
            if y >= ys.start {
                take(line.data());
            }
        }
    }
    // The checksum follows the last row.
    if ys.end == window.chunk[1] {
        reader.finish()?;
    }
    Ok(Dense::packed(plane, window.shape, [0, 1, 2], element).to_cutout()?)
}

impl From<DecodingError> for codec::Error {
    fn from(error: DecodingError) -> Self {
        Self::Other(format!("it is damaged or cut off: {error}"))
    }
}

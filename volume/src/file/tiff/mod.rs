//! TIFF, with a page for each z. The `tiff` crate reads the directories and the compressed pages.

mod description;
mod ome;
mod source;

use std::fs::File;
use std::sync::Arc;

use cutout::{Cutout, Dense};
use description::Description;
use parking_lot::Mutex;
use source::{Decoder, new_decoder};
use tiff::TiffError;
use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::{Array, Flat, Slabs, disk};
use crate::axes::Unnamed;
use crate::codec::{self, Window, room};
use crate::data_type::{DataType, not_labels};
use crate::metadata;

/// None, LZW, deflate under both its numbers, PackBits and zstd.
const COMPRESSIONS: [u16; 6] = [1, 5, 8, 32946, 32773, 50000];
/// Tags that change how a page's bytes are laid out unless they are 1, and that the `tiff` crate passes over.
const UNREAD: [(Tag, &str); 2] = [(Tag::FillOrder, "FillOrder"), (Tag::Unknown(32997), "ImageDepth")];
/// The most bytes in one strip or tile.
const LARGEST_SEGMENT: usize = 1 << 30;

/// What all pages must agree on.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    size: (u32, u32),
    bits: u16,
    samples: u16,
    sample_format: u16,
}

struct Pages {
    file: Arc<File>,
    kind: Kind,
    data_type: DataType,
    /// Each slice's place among the file's pages.
    numbers: Vec<usize>,
    colourings: Arc<[u64]>,
    /// A decoder remembers where the pages are, so it is kept for the next slice.
    idle: Mutex<Vec<Decoder>>,
}

/// With `is_as_stored`, what would turn the pages is passed over. `is_slice` says that its folder is the volume.
pub(super) fn open(file: File, is_as_stored: bool, is_slice: bool) -> Result<Array, String> {
    let unreadable = |cause: TiffError| format!("it is damaged, or a kind of TIFF that is not supported: {cause}");
    let (size, shared) = (disk::size_of(&file)?, Arc::new(file.try_clone().map_err(|cause| cause.to_string())?));
    let mut decoder = new_decoder(&shared, [].into()).map_err(unreadable)?;
    let kind = Kind::of_page(&mut decoder).map_err(unreadable)?;
    let mut data_type = kind.data_type()?;
    check_tags(&mut decoder)?;
    let description = Description::read(&mut decoder, data_type.element.signed, is_as_stored)?;
    if description.is_split && !is_slice {
        return Err("its TiffData puts some slices in other files; give their folder, or save them as one stack".into());
    }
    // ImageJ calibrates only integers.
    if let Some((slope, intercept)) = description.calibration.filter(|_| !data_type.is_float()) {
        data_type = data_type.rescaled(slope, intercept, "c0 and c1");
    }
    let placed = |slabs| {
        let dimensions = description.dimensions.iter().rev().cloned().collect();
        Array { dimensions, ..Array::decoded(slabs, Unnamed::Zyx) }
    };
    let (width, height) = (kind.size.0 as usize, kind.size.1 as usize);
    let page_bytes = (width as u64 * height as u64).saturating_mul(data_type.bytes() as u64);

    let (mut numbers, mut flat_starts, mut colourings) = (Vec::new(), Vec::new(), Vec::new());
    for number in 0.. {
        let is_thumbnail = decoder
            .find_tag_unsigned::<u32>(Tag::NewSubfileType)
            .map_err(unreadable)?
            .is_some_and(|flags| flags & 1 == 1);
        if !is_thumbnail {
            if Kind::of_page(&mut decoder).map_err(unreadable)? != kind {
                return Err(format!("page {} differs from the first in size or type", number + 1));
            }
            numbers.push(number);
            colourings.extend(source::colouring(&mut decoder).map_err(unreadable)?);
            flat_starts.push(flat_start(&mut decoder, kind, page_bytes).map_err(unreadable)?);
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().map_err(unreadable)?;
    }

    let depth = description.slices.filter(|_| !description.is_split).unwrap_or(numbers.len());
    let plane_start: Box<dyn Fn(usize) -> u64 + Send + Sync> =
        match flat_starts.into_iter().collect::<Option<Vec<u64>>>() {
            // Past 4 GiB, ImageJ describes only the first page, and the others follow it.
            Some(starts) if starts.len() == 1 && depth > 1 => {
                Box::new(move |z| starts[0].saturating_add(page_bytes.saturating_mul(z as u64)))
            }
            _ if depth != numbers.len() => {
                return Err(format!("it describes {depth} slices, but has {} pages", numbers.len()));
            }
            Some(starts) => Box::new(move |z| starts[z]),
            None => {
                colourings.sort_unstable();
                let (colourings, idle) = (colourings.into(), Mutex::default());
                let pages = Pages { file: shared, kind, data_type, numbers, colourings, idle };
                let decode = Arc::new(move |window, buffer: &mut Vec<u8>| pages.decode(window, buffer));
                return Ok(placed(Slabs::new([width, height, depth], [usize::MAX, usize::MAX, 1], decode)));
            }
        };
    if depth > 0 && plane_start(depth - 1).saturating_add(page_bytes) > size {
        return Err("it is cut off".into());
    }
    let data_type = data_type.big_endian(decoder.byte_order() == ByteOrder::BigEndian);
    Ok(placed(Flat { file, data_type, order: [0, 1, 2], plane_start }.into_slabs([width, height, depth])))
}

fn check_tags(decoder: &mut Decoder) -> Result<(), String> {
    let mut value = |tag| decoder.find_tag_unsigned::<u16>(tag).ok().flatten().unwrap_or(1);
    let cure = "open it in Fiji or tifffile and save it again";
    if let Some((tag, name)) = UNREAD.into_iter().find(|&(tag, _)| value(tag) != 1) {
        return Err(format!("its {name} is {}, which is not read; {cure}", value(tag)));
    }
    match value(Tag::Compression) {
        number if COMPRESSIONS.contains(&number) => Ok(()),
        number => Err(format!("its Compression, {number}, is not deflate, LZW, PackBits or zstd; {cure}")),
    }
}

/// Where the page starts, if it is uncompressed and in one piece.
fn flat_start(decoder: &mut Decoder, kind: Kind, page_bytes: u64) -> Result<Option<u64>, TiffError> {
    let mut is_plain = |tag| decoder.find_tag_unsigned::<u16>(tag).map(|value| value.unwrap_or(1) == 1);
    if !(is_plain(Tag::Compression)? && is_plain(Tag::Predictor)?)
        || kind.bits < 8
        || decoder.get_chunk_type() != ChunkType::Strip
    {
        return Ok(None);
    }
    let (starts, sizes) = (decoder.get_tag_u64_vec(Tag::StripOffsets)?, decoder.get_tag_u64_vec(Tag::StripByteCounts)?);
    let Some(&first) = starts.first() else { return Ok(None) };
    let end = starts
        .iter()
        .zip(sizes)
        .try_fold(first, |end, (&start, size)| start.checked_add(size).filter(|_| start == end));
    Ok((end == first.checked_add(page_bytes)).then_some(first).filter(|_| end.is_some()))
}

impl Kind {
    fn of_page(decoder: &mut Decoder) -> Result<Self, TiffError> {
        let size = decoder.dimensions()?;
        let mut first = |tag| {
            decoder
                .find_tag_unsigned_vec::<u16>(tag)
                .map(|values| values.and_then(|values| values.first().copied()).unwrap_or(1))
        };
        Ok(Self {
            size,
            bits: first(Tag::BitsPerSample)?,
            samples: first(Tag::SamplesPerPixel)?,
            sample_format: first(Tag::SampleFormat)?,
        })
    }

    /// As the `tiff` crate decodes it: in this machine's byte order.
    fn data_type(self) -> Result<DataType, String> {
        if self.samples != 1 {
            return Err(metadata::not_one_channel(self.samples.into()));
        }
        let name = match (self.sample_format, self.bits) {
            (1, 1) => "bool".into(),
            (1, bits) => format!("uint{bits}"),
            (2, bits) => format!("int{bits}"),
            (3, bits) => format!("float{bits}"),
            (format, _) => return Err(not_labels(&format!("of the SampleFormat {format}"))),
        };
        Ok(DataType::named(&name)?.big_endian(cfg!(target_endian = "big")))
    }
}

impl Pages {
    fn decode(&self, window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let idle = || self.idle.lock();
        let decoder = idle().pop();
        let mut decoder = decoder.map_or_else(|| new_decoder(&self.file, self.colourings.clone()), Ok)?;
        decoder.seek_to_image(self.numbers[window.from[2]])?;
        let (segment_width, segment_height) = decoder.chunk_dimensions();
        let (segment_width, segment_height) =
            (segment_width.max(1) as usize, segment_height.clamp(1, self.kind.size.1) as usize);
        let (bytes, [xs, ys]) = (self.data_type.bytes(), [0, 1].map(|axis| window.along(axis)));
        if (segment_width * segment_height).saturating_mul(bytes) > LARGEST_SEGMENT {
            return Err(codec::Error::Other("a strip or tile of it is larger than 1 GiB".into()));
        }

        let (plane, mut segment) = (room(buffer, xs.len() * ys.len() * bytes), Vec::new());
        for row in ys.start / segment_height..ys.end.div_ceil(segment_height) {
            for column in xs.start / segment_width..xs.end.div_ceil(segment_width) {
                let index = (row * window.chunk[0].div_ceil(segment_width) + column) as u32;
                let (left, top) = (column * segment_width, row * segment_height);
                let (width, height) =
                    (segment_width.min(window.chunk[0] - left), segment_height.min(window.chunk[1] - top));
                let line_bytes = (width * usize::from(self.kind.bits)).div_ceil(8);
                if segment.len() < line_bytes * height {
                    segment = vec![0; line_bytes * height];
                }
                decoder.read_chunk_bytes(index, &mut segment[..line_bytes * height])?;
                let (from, to) = (left.max(xs.start), (left + width).min(xs.end));
                for y in top.max(ys.start)..(top + height).min(ys.end) {
                    let target =
                        &mut plane[((y - ys.start) * xs.len() + from - xs.start) * bytes..][..(to - from) * bytes];
                    self.copy_line(&segment[(y - top) * line_bytes..], from - left, target);
                }
            }
        }
        idle().push(decoder);
        self.data_type.cutout(Dense::packed(plane, window.shape, [0, 1, 2], self.data_type.element))
    }

    fn copy_line(&self, line: &[u8], from: usize, target: &mut [u8]) {
        if self.kind.bits == 1 {
            (from..).zip(target).for_each(|(x, voxel)| *voxel = line[x / 8] >> (7 - x % 8) & 1);
        } else {
            target.copy_from_slice(&line[from * self.data_type.bytes()..][..target.len()]);
        }
    }
}

impl From<TiffError> for codec::Error {
    fn from(error: TiffError) -> Self {
        Self::Other(error.to_string())
    }
}

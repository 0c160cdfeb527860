//! TIFF, with a page for each z. The `tiff` crate reads the directories and the compressed pages.

mod description;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use cutout::{Cutout, Dense, Element};
use description::Description;
use parking_lot::Mutex;
use tiff::TiffError;
use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::{Contents, flat::Flat, room};
use crate::codec::{self, Window};
use crate::metadata;

/// The most bytes in one strip or tile.
const LARGEST_SEGMENT: usize = 1 << 30;

type Decoder = tiff::decoder::Decoder<BufReader<Position>>;

/// What all pages must agree on.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    size: (u32, u32),
    bits: u16,
    samples: u16,
    sample_format: u16,
    /// The `tiff` crate flips the bits of such a page, which labels must not suffer.
    white_is_zero: bool,
}

struct Pages {
    file: Arc<File>,
    kind: Kind,
    element: Element,
    /// Each slice's place among the file's pages.
    numbers: Vec<usize>,
    /// A decoder remembers where the pages are, so it is kept for the next slice.
    idle: Mutex<Vec<Decoder>>,
}

pub(super) fn open(file: File, size: u64) -> Result<Contents, String> {
    let unreadable = |cause: TiffError| format!("it is damaged, or a kind of TIFF that is not supported: {cause}");
    let shared = Arc::new(file.try_clone().map_err(|cause| cause.to_string())?);
    let mut decoder = new_decoder(&shared).map_err(unreadable)?;
    let kind = Kind::of_page(&mut decoder).map_err(unreadable)?;
    let element = kind.element()?;
    let description = Description::read(&mut decoder)?;
    let (width, height) = (kind.size.0 as usize, kind.size.1 as usize);
    let page_bytes = (width as u64 * height as u64).saturating_mul(element.bytes as u64);

    let (mut numbers, mut flat_starts) = (Vec::new(), Vec::new());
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
            flat_starts.push(flat_start(&mut decoder, kind, page_bytes).map_err(unreadable)?);
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().map_err(unreadable)?;
    }

    let depth = description.slices.unwrap_or(numbers.len());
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
                let pages = Pages { file: shared, kind, element, numbers, idle: Mutex::new(vec![decoder]) };
                let decode = Arc::new(move |window, buffer: &mut Vec<u8>| pages.decode(window, buffer));
                return Ok(Contents {
                    shape: [width, height, depth],
                    dimensions: description.dimensions,
                    slab: [usize::MAX, usize::MAX, 1],
                    decode,
                });
            }
        };
    if depth > 0 && plane_start(depth - 1).saturating_add(page_bytes) > size {
        return Err("it is cut off".into());
    }
    let element = Element { big_endian: decoder.byte_order() == ByteOrder::BigEndian, ..element };
    let contents = Flat { file, element, order: [0, 1, 2], plane_start }.into_contents([width, height, depth]);
    Ok(Contents { dimensions: description.dimensions, ..contents })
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
            white_is_zero: first(Tag::PhotometricInterpretation)? == 0,
        })
    }

    /// As the `tiff` crate decodes it: in this machine's byte order.
    fn element(self) -> Result<Element, String> {
        if self.samples != 1 {
            return Err(metadata::not_one_channel(self.samples.into()));
        }
        let element = match (self.sample_format, self.bits) {
            (1, 1) => Element::unsigned(1),
            (1, bits) => metadata::element(&format!("uint{bits}"))?,
            (2, bits) => metadata::element(&format!("int{bits}"))?,
            (_, bits) => return Err(metadata::not_labels(&format!("float{bits}"))),
        };
        Ok(Element { big_endian: cfg!(target_endian = "big"), ..element })
    }
}

impl Pages {
    fn decode(&self, window: Window, buffer: &mut Vec<u8>) -> codec::Result<Cutout> {
        let idle = || self.idle.lock();
        let decoder = idle().pop();
        let mut decoder = decoder.map_or_else(|| new_decoder(&self.file), Ok)?;
        decoder.seek_to_image(self.numbers[window.from[2]])?;
        let (segment_width, segment_height) = decoder.chunk_dimensions();
        let (segment_width, segment_height) =
            (segment_width.max(1) as usize, segment_height.clamp(1, self.kind.size.1) as usize);
        let (bytes, [xs, ys]) = (self.element.bytes, [0, 1].map(|axis| window.along(axis)));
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
        Ok(Dense::packed(plane, window.shape, [0, 1, 2], self.element).to_cutout()?)
    }

    fn copy_line(&self, line: &[u8], from: usize, target: &mut [u8]) {
        let flip = if self.kind.white_is_zero { 0xff } else { 0 };
        if self.kind.bits == 1 {
            (from..).zip(target).for_each(|(x, voxel)| *voxel = (line[x / 8] ^ flip) >> (7 - x % 8) & 1);
        } else {
            target.iter_mut().zip(&line[from * self.element.bytes..]).for_each(|(target, byte)| *target = byte ^ flip);
        }
    }
}

fn new_decoder(file: &Arc<File>) -> Result<Decoder, TiffError> {
    Decoder::new(BufReader::new(Position { file: file.clone(), offset: 0 }))
}

impl From<TiffError> for codec::Error {
    fn from(error: TiffError) -> Self {
        Self::Other(error.to_string())
    }
}

/// A place in a file that other threads read too.
struct Position {
    file: Arc<File>,
    offset: u64,
}

impl Read for Position {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&length| self.offset += length as u64)
    }
}

impl Seek for Position {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(step) => self.offset.saturating_add_signed(step),
            SeekFrom::End(step) => self.file.metadata()?.len().saturating_add_signed(step),
        };
        Ok(self.offset)
    }
}

//! The bytes that the `tiff` crate is shown.
//!
//! It refuses a page with a palette, and inverts one whose zero is white. Labels are the stored values however a viewer
//! would colour them, so each such page is shown as plain grey.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use tiff::TiffError;
use tiff::tags::{ByteOrder, PhotometricInterpretation, Tag};

use crate::file::disk::Position;

pub(super) type Decoder = tiff::decoder::Decoder<BufReader<Grey>>;

pub(super) struct Grey {
    position: Position,
    /// The sorted offsets of the bytes that say how a page is coloured.
    colourings: Arc<[u64]>,
}

pub(super) fn new_decoder(file: &Arc<File>, colourings: Arc<[u64]>) -> Result<Decoder, TiffError> {
    Decoder::new(BufReader::new(Grey { position: Position { file: file.clone(), offset: 0 }, colourings }))
}

/// The offset of the byte that makes the current page other than plain grey, if it is.
pub(super) fn colouring(decoder: &mut Decoder) -> Result<Option<u64>, TiffError> {
    let kind = decoder.find_tag_unsigned::<u16>(Tag::PhotometricInterpretation)?;
    let is_plain = kind.is_none_or(|kind| kind == PhotometricInterpretation::BlackIsZero.to_u16());
    let Some(directory) = decoder.ifd_pointer().filter(|_| !is_plain) else { return Ok(None) };
    decoder.goto_offset_u64(2)?;
    // The bytes of a directory's count and of each entry, and where an entry's value starts. BigTIFF's are wider.
    let (first, step, value) = if decoder.read_short()? == 43 { (8, 20, 12) } else { (2, 12, 8) };
    for number in 0..decoder.image_ifd().directory().len() as u64 {
        let entry = directory.0 + first + number * step;
        decoder.goto_offset_u64(entry)?;
        if decoder.read_short()? == Tag::PhotometricInterpretation.to_u16() {
            return Ok(Some(entry + value + u64::from(decoder.byte_order() == ByteOrder::BigEndian)));
        }
    }
    Ok(None)
}

impl Read for Grey {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (start, length) = (self.position.offset, self.position.read(buffer)?);
        let later = &self.colourings[self.colourings.partition_point(|&offset| offset < start)..];
        for offset in later.iter().take_while(|&&offset| offset < self.position.offset) {
            buffer[(offset - start) as usize] = PhotometricInterpretation::BlackIsZero.to_u16() as u8;
        }
        Ok(length)
    }
}

impl Seek for Grey {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position.seek(to)
    }
}

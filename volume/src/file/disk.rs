//! Files on this machine: reading them from many threads, and copying a compressed stream to one.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::codec;

/// Enough of a file's first bytes to tell its format.
pub(super) const START: usize = 8200;

/// Writes of this size, aligned to it, let the kernel cache a file in large pages.
const COPIED_AT_ONCE: usize = 1 << 20;

pub(super) fn size_of(file: &File) -> Result<u64, String> {
    file.metadata().map(|metadata| metadata.len()).map_err(|cause| cause.to_string())
}

pub(super) fn start_of(file: &File) -> Result<Vec<u8>, String> {
    let mut start = vec![0; size_of(file)?.min(START as u64) as usize];
    file.read_exact_at(&mut start, 0).map(|()| start).map_err(|cause| cause.to_string())
}

/// The file itself, or a temporary one with what it holds if it is gzipped.
pub(super) fn without_gzip(file: File) -> Result<File, String> {
    if start_of(&file)?.starts_with(&[0x1f, 0x8b]) { unzipped(BufReader::new(file)) } else { Ok(file) }
}

pub(super) fn unzipped(stream: impl io::BufRead) -> Result<File, String> {
    copy_of("gzip", flate2::bufread::MultiGzDecoder::new(stream))
}

/// A temporary file with all of a stream.
pub(super) fn copy_of(compression: &str, mut stream: impl Read) -> Result<File, String> {
    let (mut copy, mut buffer) = (tempfile::tempfile().map_err(no_room)?, vec![0; COPIED_AT_ONCE]);
    let damaged = |cause| format!("its {compression} stream is damaged or cut off: {cause}");
    loop {
        let mut filled = 0;
        while let length @ 1.. = stream.read(&mut buffer[filled..]).map_err(damaged)? {
            filled += length;
            if filled == buffer.len() {
                break;
            }
        }
        copy.write_all(&buffer[..filled]).map_err(no_room)?;
        if filled < buffer.len() {
            return Ok(copy);
        }
    }
}

pub(super) fn no_room(cause: io::Error) -> String {
    format!("it cannot be copied to {}: {cause}; set TMPDIR to a folder with room", std::env::temp_dir().display())
}

/// A place in a file that other threads read too.
pub(super) struct Position {
    pub file: Arc<File>,
    pub offset: u64,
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

impl From<io::Error> for codec::Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Other(error.to_string()) }
    }
}

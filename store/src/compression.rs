//! General-purpose compression, with a limit on what comes out.

use std::io::{self, Read};

use bytes::Bytes;
use libdeflater::{CompressionLvl, Compressor, DecompressionError, Decompressor};
use zstd::zstd_safe::{find_frame_compressed_size, get_frame_content_size};

/// Deflate makes nothing smaller than about a 1,032nd of its size.
const BEST_DEFLATE_RATIO: usize = 1040;
/// In the byte after a frame's magic number.
const ZSTD_HAS_CHECKSUM: u8 = 1 << 2;

/// How some bytes are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// RFC 1952.
    Gzip,
    /// RFC 1950.
    Zlib,
    /// RFC 7932.
    Brotli,
    /// RFC 8878.
    Zstd,
}

/// Bytes that cannot be decompressed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The stream is damaged or cut off.
    #[error("its {0:?} stream is damaged or cut off")]
    Damaged(Compression),
    /// The stream holds more than the caller allows.
    #[error("it is damaged or cut off: it decompresses to more than the {0} bytes that it may have")]
    TooLarge(usize),
}

impl Compression {
    /// A file's name without any of [`Self::SUFFIXES`].
    pub fn without_suffix(name: &str) -> &str {
        Self::SUFFIXES.iter().rev().find_map(|(suffix, _)| name.strip_suffix(suffix)).unwrap_or(name)
    }

    /// What CloudVolume adds to the name of a file that it compresses on disk.
    pub const SUFFIXES: [(&str, Self); 4] =
        [("", Self::None), (".gz", Self::Gzip), (".br", Self::Brotli), (".zstd", Self::Zstd)];

    /// The compression that a `Content-Encoding` header names, if it is known.
    pub fn from_content_encoding(header: &str) -> Option<Self> {
        // S3's clones leave in the framing that the upload used.
        let mut names = header.split(',').map(str::trim).filter(|&name| name != "aws-chunked");
        let compression = match names.next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "" | "identity" => Self::None,
            "gzip" | "x-gzip" => Self::Gzip,
            "deflate" => Self::Zlib,
            "br" => Self::Brotli,
            "zstd" => Self::Zstd,
            _ => return None,
        };
        names.next().is_none().then_some(compression)
    }

    /// Decompresses `bytes`, which may hold no more than `limit` bytes.
    pub fn decompress(self, bytes: &Bytes, limit: usize) -> Result<Bytes, Error> {
        if self == Self::None && bytes.len() <= limit {
            return Ok(bytes.clone());
        }
        let mut buffer = Vec::new();
        let length = self.decompress_into(bytes, limit, &mut buffer)?.len();
        buffer.truncate(length);
        Ok(buffer.into())
    }

    /// Like [`Self::decompress`], with a buffer that many calls can share.
    pub fn decompress_into<'a>(
        self,
        bytes: &'a [u8],
        limit: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], Error> {
        let length = match self {
            Self::None if bytes.len() > limit => return Err(Error::TooLarge(limit)),
            Self::None => return Ok(bytes),
            Self::Gzip | Self::Zlib => self.inflate(bytes, limit, buffer)?,
            Self::Brotli => self.drain(Ok(brotli::Decompressor::new(bytes, 1 << 16)), limit, buffer)?,
            Self::Zstd => match unzstd_at_once(bytes, limit, buffer) {
                Some(length) => length,
                None => self.drain(zstd::Decoder::with_buffer(bytes), limit, buffer)?,
            },
        };
        Ok(&buffer[..length])
    }

    /// Like [`Self::decompress_into`], but only the first `needed` bytes must be right. The others may be anything.
    pub fn decompress_start<'a>(
        self,
        bytes: &'a [u8],
        limit: usize,
        needed: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], Error> {
        let size = stated_zstd_size(bytes, limit).filter(|&size| self == Self::Zstd && needed < size / 2);
        // Stopping early must not pass over a checksum, or a frame that is cut off.
        let can_stop = || bytes[4] & ZSTD_HAS_CHECKSUM == 0 && find_frame_compressed_size(bytes) == Ok(bytes.len());
        let Some(size) = size.filter(|_| can_stop()) else { return self.decompress_into(bytes, limit, buffer) };
        if buffer.len() < size {
            *buffer = vec![0; size];
        }
        let read = zstd::Decoder::with_buffer(bytes).and_then(|mut reader| reader.read_exact(&mut buffer[..needed]));
        read.map(|()| &buffer[..size]).map_err(|_| Error::Damaged(self))
    }

    fn inflate(self, bytes: &[u8], limit: usize, buffer: &mut Vec<u8>) -> Result<usize, Error> {
        let most = limit.min(bytes.len().saturating_mul(BEST_DEFLATE_RATIO));
        // A gzip stream ends with its length.
        let stated = bytes.last_chunk().filter(|_| self == Self::Gzip).map(|&end| u32::from_le_bytes(end) as usize);
        let mut room = stated.unwrap_or(most).min(most);
        let mut decompressor = Decompressor::new();
        loop {
            if buffer.len() < room {
                *buffer = vec![0; room];
            }
            let result = match self {
                Self::Gzip => decompressor.gzip_decompress(bytes, &mut buffer[..room]),
                _ => decompressor.zlib_decompress(bytes, &mut buffer[..room]),
            };
            match result {
                Ok(length) if stated.is_none_or(|stated| stated == length % (1 << 32)) => return Ok(length),
                Err(DecompressionError::InsufficientSpace) if room < most => room = most.min(room * 2 + 1024),
                Err(DecompressionError::InsufficientSpace) if room == limit => return Err(Error::TooLarge(limit)),
                _ => return Err(Error::Damaged(self)),
            }
        }
    }

    fn drain(self, reader: io::Result<impl Read>, limit: usize, buffer: &mut Vec<u8>) -> Result<usize, Error> {
        buffer.clear();
        match reader.and_then(|reader| reader.take((limit as u64).saturating_add(1)).read_to_end(buffer)) {
            Ok(length) if length <= limit => Ok(length),
            Ok(_) => Err(Error::TooLarge(limit)),
            Err(_) => Err(Error::Damaged(self)),
        }
    }
}

fn stated_zstd_size(bytes: &[u8], limit: usize) -> Option<usize> {
    usize::try_from(get_frame_content_size(bytes).ok()??).ok().filter(|&size| size <= limit)
}

/// A sound frame that states its size needs no window to be copied from.
fn unzstd_at_once(bytes: &[u8], limit: usize, buffer: &mut Vec<u8>) -> Option<usize> {
    let size = stated_zstd_size(bytes, limit)?;
    buffer.clear();
    buffer.try_reserve(size).ok()?;
    zstd::zstd_safe::decompress(buffer, bytes).ok().filter(|&length| length <= limit)
}

/// Compresses with gzip at a level from 0 to 12. The same input always gives the same bytes.
pub fn gzip(bytes: &[u8], level: u8) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::new(level.into()).unwrap_or(CompressionLvl::best()));
    let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
    let length = compressor.gzip_compress(bytes, &mut packed).expect("the bound leaves room for any input");
    packed.truncate(length);
    packed
}

/// Compresses with brotli at a quality from 0 to 11.
pub fn brotli(mut bytes: &[u8], quality: u8) -> Vec<u8> {
    let params =
        brotli::enc::BrotliEncoderParams { quality: quality.into(), size_hint: bytes.len(), ..Default::default() };
    let mut packed = Vec::new();
    brotli::BrotliCompress(&mut bytes, &mut packed, &params).expect("memory takes every write");
    packed
}

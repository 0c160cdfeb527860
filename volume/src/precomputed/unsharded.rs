//! One file a chunk.
//!
//! In a bucket, CloudVolume marks a compressed chunk with `Content-Encoding`. On disk it adds a suffix, and copying
//! such a folder to a bucket or a web server keeps that.

use std::fs::File;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use store::{Compression, ErrorKind, Object, Store};

use super::Encoding;
use crate::file::Flat;
use crate::grid::{Cell, Grid};
use crate::part::download_all;
use crate::{Error, GlobalBox, Part, Reader, Result};

/// What CloudVolume can also add.
const UNREADABLE_SUFFIXES: [&str; 2] = [".xz", ".bz2"];

/// The uncompressed chunks of a larger cutout on disk are too many bytes to keep for its neighbours. The system's cache does.
const MOST_SHARED_VOXELS: u64 = 1 << 22;

pub(super) struct Unsharded {
    grid: Grid,
    encoding: Encoding,
    /// A bit for each suffix that has been met.
    met: AtomicU8,
}

impl Unsharded {
    /// Where `sample` is empty because listing is not allowed, the chunks themselves show which suffixes they have.
    pub fn new(store: &Store, sample: &[String], grid: Grid, encoding: Encoding) -> Result<Self> {
        let mut met = 0;
        for key in sample {
            let suffix = key.trim_start_matches(|c: char| c.is_ascii_digit() || "-_".contains(c));
            if UNREADABLE_SUFFIXES.contains(&suffix) {
                let cause = "chunks can be compressed with gzip, brotli or zstd only";
                return Err(Error::invalid(&store.location().join(key), cause));
            }
            met |= Compression::SUFFIXES.iter().position(|&(known, _)| known == suffix).map_or(0, |index| 1 << index);
        }
        Ok(Self { grid, encoding, met: met.into() })
    }

    async fn download(&self, store: &Store, cell: Cell, may_wait: bool) -> Result<Part> {
        let (met, stem) = (self.met.load(Relaxed), cell.chunk.to_string());
        if store.is_known_absent(&stem).await {
            return Ok(Part::absent(cell, stem));
        }
        if let (Encoding::Raw(data_type), 1, true) = (self.encoding, met, may_wait) {
            // Uncompressed chunks on disk are read only as they are decoded, and only as far as they are needed.
            let size = cell.chunk.count() * data_type.bytes() as u64;
            if let Some(path) = store.local_file(&stem, size).await {
                let plane = size / cell.chunk.shape()[2] as u64;
                return Part::encoded(cell, path.display().to_string(), 0, move |buffer| {
                    let plane_start = Box::new(move |z| z as u64 * plane);
                    Flat { file: File::open(path)?, data_type, order: [0, 1, 2], plane_start }
                        .read(cell.window(), buffer)
                });
            }
        }
        let (likely, unlikely): (Vec<_>, Vec<_>) =
            (0..Compression::SUFFIXES.len()).partition(|index| met >> index & 1 == 1);
        // Asking for every suffix of every absent chunk would make a sparse volume cost four times the requests.
        let tries_all = met == 0 || store.location().local_path().is_some();
        let mut refusal = None;
        for index in likely.into_iter().chain(unlikely.into_iter().filter(|_| tries_all)) {
            let (suffix, by_suffix) = Compression::SUFFIXES[index];
            let key = format!("{stem}{suffix}");
            let object = match store.get_object(&key).await {
                Ok(Some(object)) => object,
                // Some servers refuse what they do not have. That is an error only if no other suffix is found.
                Err(error) if met == 0 && error.kind() == ErrorKind::Denied => {
                    refusal = refusal.or(Some(error));
                    continue;
                }
                Err(error) => return Err(error.into()),
                Ok(None) => continue,
            };
            self.met.fetch_or(1 << index, Relaxed);
            let name = store.location().join(&key).to_string();
            let object = under_suffix(object, by_suffix, self.encoding.largest(cell.chunk.shape()));
            let object = object.map_err(|cause| Error::Corrupt { chunk: name.clone(), cause: cause.into() })?;
            return super::part(cell, name, Some(object), self.encoding);
        }
        refusal.map_or(Ok(()), Err)?;
        Ok(Part::absent(cell, stem))
    }
}

/// A `Content-Encoding` may repeat what the suffix says, or be a second layer that a web server added.
fn under_suffix(object: Object, by_suffix: Compression, largest: usize) -> Result<Object, store::compression::Error> {
    if by_suffix == Compression::None {
        return Ok(object);
    }
    let bytes = object.compression.decompress(&object.bytes, crate::codec::with_slack(largest))?;
    let is_still_packed = [&b"\x1f\x8b\x08"[..], b"\x28\xb5\x2f\xfd"].iter().any(|magic| bytes.starts_with(magic));
    let compression = if object.compression == by_suffix && !is_still_packed { Compression::None } else { by_suffix };
    Ok(Object { bytes, compression })
}

#[async_trait::async_trait]
impl Reader for Unsharded {
    fn objects(&self, region: GlobalBox) -> Vec<String> {
        self.grid.cells(region).iter().map(|cell| cell.chunk.to_string()).collect()
    }

    fn suffixes(&self) -> Vec<&'static str> {
        let met = self.met.load(Relaxed);
        let all = Compression::SUFFIXES.iter().enumerate();
        all.filter(|(index, _)| met == 0 || met >> index & 1 == 1).map(|(_, (suffix, _))| *suffix).collect()
    }

    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>> {
        let may_wait = !store.is_sharing() || region.count() > MOST_SHARED_VOXELS;
        let downloads = self.grid.cells(region).into_iter().map(|cell| self.download(store, cell, may_wait)).collect();
        download_all(downloads, self.encoding.usual(self.grid.chunk_shape)).await
    }
}

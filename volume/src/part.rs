//! One chunk's share of a box, between its download and its decoding.

use std::cell::Cell as Slot;

use cutout::{Builder, Cutout, GlobalBox};
use futures::{StreamExt, TryStreamExt};
use rayon::prelude::*;
use store::{Bytes, Extent, Store};

use crate::grid::Cell;
use crate::{Error, Result, codec};

/// Downloads run side by side up to this many, and up to this many bytes if they turn out to be uncompressed.
const MOST_REQUESTS: usize = 32;
const MOST_BYTES: usize = 256 << 20;
/// A thread keeps its buffer for the next chunk unless it grew past this.
const LARGEST_KEPT_BUFFER: usize = 64 << 20;

type Decode = dyn FnOnce(&mut Vec<u8>) -> codec::Result<Cutout> + Send + Sync;

pub(crate) struct Part {
    pub cell: Cell,
    /// What an error calls the chunk.
    pub name: String,
    content: Content,
}

enum Content {
    /// It stands for this label, which only Zarr allows to be other than background.
    Absent(u64),
    Encoded(Box<Decode>),
    /// It is made from other parts, which have names of their own.
    Derived(Box<dyn FnOnce() -> Result<Cutout> + Send + Sync>),
    Decoded(Cutout),
}

impl Part {
    pub fn absent(cell: Cell, name: String) -> Self {
        Self::filled(cell, name, 0)
    }

    pub fn filled(cell: Cell, name: String, label: u64) -> Self {
        Self { cell, name, content: Content::Absent(label) }
    }

    /// A chunk for which `decode` holds `size` bytes. It gets a buffer to decompress into.
    pub fn encoded(
        cell: Cell,
        name: String,
        size: usize,
        decode: impl FnOnce(&mut Vec<u8>) -> codec::Result<Cutout> + Send + Sync + 'static,
    ) -> Result<Self> {
        let part = Self { cell, name, content: Content::Encoded(Box::new(decode)) };
        // Uncompressed chunks would fill the memory while they wait, so they wait as runs.
        if size as u64 > cell.chunk.count() / 2 {
            return Ok(Self { cell, name: part.name.clone(), content: Content::Decoded(part.decode()?) });
        }
        Ok(part)
    }

    /// What `derive` makes of the box that `parts` tile.
    pub fn derived(
        cell: Cell,
        (region, parts): (GlobalBox, Vec<Self>),
        derive: impl FnOnce(&Cutout) -> Result<Cutout> + Send + Sync + 'static,
    ) -> Self {
        let name = format!("the box {region}");
        if parts.iter().all(|part| part.fill() == Some(0)) {
            return Self::absent(cell, name);
        }
        let derive = move || derive(&assemble(region, parts)?.expect("a part is present"));
        Self { cell, name, content: Content::Derived(Box::new(derive)) }
    }

    /// The label that it stands for, if it is absent.
    pub fn fill(&self) -> Option<u64> {
        if let Content::Absent(label) = self.content { Some(label) } else { None }
    }

    pub fn decode(self) -> Result<Cutout> {
        thread_local!(static BUFFER: Slot<Vec<u8>> = const { Slot::new(Vec::new()) });
        match self.content {
            Content::Absent(label) => Ok(Cutout::filled(self.cell.wanted.shape(), label)?),
            Content::Decoded(cutout) => Ok(cutout),
            Content::Derived(derive) => derive(),
            Content::Encoded(decode) => {
                let mut buffer = BUFFER.take();
                let decoded = decode(&mut buffer);
                if buffer.capacity() <= LARGEST_KEPT_BUFFER {
                    BUFFER.set(buffer);
                }
                decoded.map_err(|cause| Error::Corrupt { chunk: self.name, cause })
            }
        }
    }
}

/// Decodes a few layers of chunks at a time, so that the box is never in memory twice. `None` if all are absent.
pub(crate) fn assemble(region: GlobalBox, mut parts: Vec<Part>) -> Result<Option<Cutout>> {
    if parts.iter().all(|part| part.fill() == Some(0)) {
        return Ok(None);
    }
    parts.sort_unstable_by_key(|part| [2, 1, 0].map(|axis| part.cell.wanted.inclusive_min[axis]));
    let before = |axis: usize| {
        parts.iter().take_while(|part| part.cell.wanted.inclusive_min[axis] == region.inclusive_min[axis]).count()
    };
    let layer = before(2);
    let strip = before(1).min(layer);
    let batch = (4 * (rayon::current_num_threads() - 1)).max(1).next_multiple_of(layer);

    let mut builder = Builder::new(region.shape())?;
    let mut parts = parts.into_iter();
    while parts.len() > 0 {
        let batch: Vec<Part> = parts.by_ref().take(batch).collect();
        let tiles: Vec<Result<Cutout>> = batch.into_par_iter().map(Part::decode).collect();
        let tiles = tiles.into_iter().collect::<Result<Vec<_>>>()?;
        for layer in tiles.chunks(layer) {
            builder.push_tiles(&layer.chunks(strip).collect::<Vec<_>>());
        }
    }
    Ok(Some(builder.finish()))
}

/// Decodes on one thread now, since what is waiting would fill the memory. It holds up no download.
pub(crate) async fn decode_early(part: Part) -> Result<Part> {
    let (cell, name) = (part.cell, part.name.clone());
    let failed = |cause: String| Error::Corrupt { chunk: name.clone(), cause: codec::Error::Other(cause) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(|cause| failed(cause.to_string()))?;
    let decoded = tokio::task::spawn_blocking(move || pool.install(|| part.decode())).await;
    let content = Content::Decoded(decoded.map_err(|cause| failed(cause.to_string()))??);
    Ok(Part { cell, name, content })
}

/// Runs downloads of at most `largest` bytes each side by side, and keeps their order.
pub(crate) async fn download_all<T>(downloads: Vec<impl Future<Output = Result<T>>>, largest: usize) -> Result<Vec<T>> {
    let at_once = (MOST_BYTES / largest.max(1)).clamp(1, MOST_REQUESTS);
    futures::stream::iter(downloads).buffered(at_once).try_collect().await
}

/// Downloads chunks of at most `largest` bytes from within larger objects, neighbours together.
///
/// `part` gets each chunk's place in `extents`, and its bytes unless it is absent.
pub(crate) async fn download_extents(
    store: &Store,
    extents: Vec<Option<Extent>>,
    largest: usize,
    part: impl Fn(usize, Option<Bytes>) -> Result<Part>,
) -> Result<Vec<Part>> {
    let (mut parts, mut present) = (Vec::new(), Vec::new());
    for (number, extent) in extents.into_iter().enumerate() {
        match extent {
            Some(extent) if extent.range.end - extent.range.start > codec::with_slack(largest) as u64 => {
                return Err(Error::invalid(
                    &store.location().join(&extent.key),
                    "its index gives a chunk an impossible size",
                ));
            }
            Some(extent) => present.push((number, extent)),
            None => parts.push(part(number, None)?),
        }
    }
    let downloaded = store.get_extents(present, |number, bytes| part(number, Some(bytes))).await?;
    parts.into_iter().map(Ok).chain(downloaded).collect()
}

//! Decodes a downloaded box and puts its chunks together.

use cutout::{Builder, Cutout};
use rayon::prelude::*;

use crate::absent::Gaps;
use crate::{Part, Region, Result};

/// A box whose chunks have been downloaded.
pub struct Fetched {
    pub(crate) region: Region,
    pub(crate) parts: Vec<Part>,
    pub(crate) gaps: Gaps,
    pub(crate) counts: store::Counts,
}

/// What to keep and what to forgive while decoding.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Takes an absent chunk for background even where it cuts an object.
    pub fill_missing: bool,
    /// Turns all other labels into background.
    pub labels: Option<&'a [u64]>,
}

impl Fetched {
    /// The box that was asked for.
    pub fn region(&self) -> Region {
        self.region
    }

    /// The requests and bytes that the download took.
    pub fn counts(&self) -> store::Counts {
        self.counts
    }

    /// How many of the box's chunks exist. If no task of a whole-volume job finds one, the volume is not there.
    pub fn present_chunks(&self) -> u64 {
        self.parts.iter().filter(|part| !part.is_absent()).count() as u64
    }

    /// How many absent chunks have their first voxel in `core`. Tasks whose cores do not overlap count each once.
    pub fn absent_chunks(&self, core: Region) -> u64 {
        let starts_in_core = |part: &&Part| core.contains(Region::new(part.cell.chunk.min, [1; 3]));
        self.parts.iter().filter(|part| part.is_absent()).filter(starts_in_core).count() as u64
    }

    /// Decodes the box on the current rayon pool. `None` if it is all background; if no chunk exists, that is free.
    pub fn decode(self, options: Options) -> Result<Option<Cutout>> {
        let mut cutout = assemble(self.region, self.parts)?;
        let labels: Option<foldhash::HashSet<u64>> = options.labels.map(|labels| labels.iter().copied().collect());
        let keep = |label| labels.as_ref().is_none_or(|labels| labels.contains(&label));
        if !options.fill_missing {
            self.gaps.check(self.region, cutout.as_ref(), keep)?;
        }
        if let (Some(cutout), Some(_)) = (&mut cutout, &labels) {
            cutout.retain(keep);
        }
        Ok(cutout.filter(|cutout| !cutout.is_background()))
    }
}

impl std::fmt::Debug for Fetched {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Fetched").field("region", &self.region).field("counts", &self.counts).finish_non_exhaustive()
    }
}

/// Decodes a few layers of chunks at a time, so that the box is never in memory twice. `None` if all are absent.
pub(crate) fn assemble(region: Region, mut parts: Vec<Part>) -> Result<Option<Cutout>> {
    if parts.iter().all(Part::is_absent) {
        return Ok(None);
    }
    parts.sort_unstable_by_key(|part| [2, 1, 0].map(|axis| part.cell.wanted.min[axis]));
    let before = |axis: usize| parts.iter().take_while(|part| part.cell.wanted.min[axis] == region.min[axis]).count();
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

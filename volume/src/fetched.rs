//! A downloaded box, before it is decoded.

use cutout::Cutout;

use crate::absent::Gaps;
use crate::part::assemble;
use crate::{GlobalBox, Part, Result};

/// A box whose chunks have been downloaded.
#[derive(derive_more::Debug)]
#[debug("the chunks of {region}")]
pub struct Fetched {
    pub(crate) region: GlobalBox,
    pub(crate) parts: Vec<Part>,
    pub(crate) gaps: Gaps,
    pub(crate) counts: store::Counts,
}

/// What to keep and what to forgive while decoding.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecodeOptions<'a> {
    /// Takes an absent chunk for background even where it cuts an object.
    pub fill_missing: bool,
    /// Turns all other labels into background.
    pub labels: Option<&'a [u64]>,
}

impl Fetched {
    /// The box that was asked for.
    pub fn region(&self) -> GlobalBox {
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
    pub fn absent_chunks(&self, core: GlobalBox) -> u64 {
        let starts_in_core = |part: &&Part| core.contains(part.cell.chunk.inclusive_min);
        self.parts.iter().filter(|part| part.is_absent()).filter(starts_in_core).count() as u64
    }

    /// Decodes the box on the current rayon pool. `None` if it is all background; if no chunk exists, that is free.
    pub fn decode(self, options: DecodeOptions) -> Result<Option<Cutout>> {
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

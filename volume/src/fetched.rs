//! A downloaded box, before it is decoded.

use cutout::Cutout;

use crate::part::assemble;
use crate::{AbsentChunks, GlobalBox, Part, Result};

/// A box whose chunks have been downloaded.
#[derive(derive_more::Debug)]
#[debug("the chunks of {region}")]
pub struct Fetched {
    /// The box that was asked for.
    pub region: GlobalBox,
    /// The requests and bytes that the download took.
    pub counts: store::Counts,
    /// A number that changes whenever any of its chunks does, or `None` if the store cannot tell.
    pub version: Option<u64>,
    pub(crate) parts: Vec<Part>,
    pub(crate) absent: AbsentChunks,
}

impl Fetched {
    /// How many of the box's chunks exist. If no task of a whole-volume job finds one, the volume is not there.
    pub fn present_chunks(&self) -> u64 {
        self.absent.present
    }

    /// Those that do not.
    pub fn absent_chunks(&self) -> AbsentChunks {
        self.absent.clone()
    }

    /// Decodes the box on the current rayon pool. `None` if it is all background; if no chunk exists, that is free.
    pub fn decode(self) -> Result<Option<Cutout>> {
        Ok(assemble(self.region, self.parts)?.filter(|cutout| !cutout.is_background()))
    }
}

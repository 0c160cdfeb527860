//! What a job may do besides tracing.

use cutout::Cutout;
use morphology::Filling;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Spec};

/// What a job may do besides tracing. All is off by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extras {
    /// Which holes are filled first.
    pub fill_holes: Filling,
    /// Whether nuclei are first joined to their cells.
    pub fix_avocados: bool,
    /// Whether dust is judged by all of a label's voxels in the job, and not object by object.
    pub dust_global: bool,
    /// Over how many vertices the normal of a cross-section is averaged. With 0, none is measured.
    pub cross_section: u32,
}

impl Extras {
    const LONGEST_WINDOW: u32 = 1000;

    pub(crate) fn validate(&self) -> Result<()> {
        if self.cross_section > Self::LONGEST_WINDOW {
            let problem = format!("is {}, but must be at most {}", self.cross_section, Self::LONGEST_WINDOW);
            return Err(Error::Flag { flag: "cross-section", problem });
        }
        Ok(())
    }
}

impl Spec {
    /// Decodes a box as the job traces it: repaired, and with only these labels. `None` if that leaves nothing.
    pub fn decode(&self, fetched: volume::Fetched, options: volume::Options) -> Result<Option<Cutout>> {
        let Extras { fill_holes, fix_avocados, .. } = self.extras;
        if fill_holes == Filling::Off && !fix_avocados {
            return Ok(fetched.decode(options)?);
        }
        // A repair must see the labels that were not asked for, too.
        let Some(mut cutout) = fetched.decode(volume::Options { labels: None, ..options })? else { return Ok(None) };
        morphology::fill_holes(&mut cutout, fill_holes);
        if fix_avocados {
            morphology::fix_avocados(&mut cutout, self.geometry.resolution, self.teasar.soma_detect);
        }
        if let Some(labels) = options.labels {
            cutout.keep_only(labels);
        }
        Ok(Some(cutout).filter(|cutout| !cutout.is_background()))
    }
}

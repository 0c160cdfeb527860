//! Everything that decides a fragment.

use cutout::Cutout;
use fragment::Geometry;
use machine::MIB;
use morphology::Filling;
use serde::{Deserialize, Serialize};
use teasar::Params;

use crate::Targets;

/// Everything that decides a job's fragments, besides its voxels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The volume's measures, and how it is cut into tasks.
    pub geometry: Geometry,
    /// How finely objects are traced.
    pub teasar: Params,
    /// What is done besides tracing.
    pub extras: Extras,
    /// The labels to trace, sorted, or `None` for all.
    pub labels: Option<Vec<u64>>,
    /// The points that the skeletons must reach.
    pub targets: Option<Targets>,
}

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

impl Settings {
    /// The bytes of memory that one task may take.
    pub fn task_memory(&self) -> u64 {
        64 * MIB + 9 * self.geometry.task_box(0).voxels.count()
    }

    /// Decodes a box as the job traces it: repaired, and with only these labels. `None` if that leaves nothing.
    pub fn decode(&self, fetched: volume::Fetched, options: volume::DecodeOptions) -> volume::Result<Option<Cutout>> {
        let Extras { fill_holes, fix_avocados, .. } = self.extras;
        if fill_holes == Filling::Off && !fix_avocados {
            return fetched.decode(options);
        }
        // A repair must see the labels that were not asked for, too.
        let Some(mut cutout) = fetched.decode(volume::DecodeOptions { labels: None, ..options })? else {
            return Ok(None);
        };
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

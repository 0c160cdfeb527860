//! Everything that decides a fragment.

use std::sync::Arc;

use cutout::{Cutout, GlobalBox, VolumeBox};
use fragment::Geometry;
use machine::MIB;
use mapping::{Rule, Unmapped};
use morphology::Filling;
use serde::{Deserialize, Serialize};
use teasar::Params;

use crate::{Chunks, Targets};

/// How many voxels beyond its task a cross-section is followed.
const SECTION_MARGIN: i32 = 512;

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
    pub labels: Option<Arc<[u64]>>,
    /// The labels to leave out, sorted.
    #[serde(default)]
    pub exclude_labels: Arc<[u64]>,
    /// The points that the skeletons must reach.
    pub targets: Option<Targets>,
    /// How stored ids become labels, unless they are labels already.
    #[serde(default)]
    pub mapping: Option<Rule>,
    /// The chunks in which `labels` lie, if that is known. No other is read.
    #[serde(default)]
    pub only_chunks: Option<Chunks>,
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

impl Extras {
    /// Whether a label's voxels may depend on those of others.
    pub fn has_repairs(&self) -> bool {
        self.fill_holes != Filling::default() || self.fix_avocados
    }
}

/// What a job goes on with that would otherwise stop it. None changes a fragment that is made without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waivers {
    /// Every absent chunk is background, even where it cuts tissue.
    pub fill_missing: bool,
    /// The tissue may end flat at absent chunks on its outside.
    pub masked_edges: bool,
    /// Noise is traced coarsely or left out.
    pub allow_noise: bool,
}

impl Settings {
    /// Whether the job traces a label.
    pub fn is_traced(&self, label: u64) -> bool {
        self.labels.as_ref().is_none_or(|labels| labels.binary_search(&label).is_ok())
            && self.exclude_labels.binary_search(&label).is_err()
    }

    /// What the job was told to do with an id that has no object.
    pub fn unmapped(&self) -> Option<Unmapped> {
        self.mapping.as_ref()?.unmapped
    }

    /// The tasks that have anything to read, in order.
    pub fn tasks(&self) -> Vec<u32> {
        match &self.only_chunks {
            Some(chunks) => chunks.tasks(&self.geometry).into_iter().collect(),
            None => (0..self.geometry.task_count() as u32).collect(),
        }
    }

    /// The parts of a box that the job reads.
    pub fn boxes_read(&self, region: GlobalBox) -> Vec<GlobalBox> {
        let Some(chunks) = &self.only_chunks else { return vec![region] };
        let first = std::array::from_fn(|axis| (region.inclusive_min[axis] - self.geometry.voxel_offset[axis]) as i32);
        let boxes = chunks.within(VolumeBox::new(first, region.shape()), &self.geometry);
        boxes.into_iter().map(|voxels| self.geometry.global(voxels)).collect()
    }

    /// How many voxels beyond its cutout a task may read.
    pub fn margin(&self) -> i32 {
        let for_targets =
            self.targets.as_ref().map_or(0, |targets| targets.margin(&self.geometry).into_iter().fold(0, i32::max));
        if self.extras.cross_section > 0 { SECTION_MARGIN } else { 2 * for_targets }
    }

    /// The bytes of memory that one task may take.
    pub fn task_memory(&self) -> u64 {
        64 * MIB + 9 * self.geometry.task_box(0).voxels.count()
    }

    /// A cutout as the job traces it: repaired, and with only its labels. `None` if that leaves nothing.
    pub fn prepare(&self, mut cutout: Cutout) -> Option<Cutout> {
        // A repair must see the labels that were not asked for, too.
        morphology::fill_holes(&mut cutout, self.extras.fill_holes);
        if self.extras.fix_avocados {
            morphology::fix_avocados(&mut cutout, self.geometry.resolution, self.teasar.soma_detect);
        }
        if self.labels.is_some() || !self.exclude_labels.is_empty() {
            cutout.retain(|label| self.is_traced(label));
        }
        Some(cutout).filter(|cutout| !cutout.is_background())
    }
}

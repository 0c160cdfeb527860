//! Fragments to published skeletons. Knows nothing of queues or jobs.

mod by_label;
mod cells;
mod error;
mod files;
mod index_parts;
mod label;
mod label_index;
mod plan;
mod report;
mod sample;
mod settings;
mod steps;
mod update;

use std::{path::PathBuf, sync::Arc};

pub use cells::Cells;
pub use error::{Error, Result};
pub use files::NOTES_IN_FLIGHT;
use fragment::Geometry;
pub use index_parts::{INDEX_FOLDER, IndexParts};
pub use label_index::{LabelFacts, LabelIndex};
pub use plan::{FragmentSizes, Plan};
pub use report::{MOST_VERTICES_CLEANED, MOST_VERTICES_KEPT, MOST_VERTICES_TRACED, Report};
pub use sample::Sample;
use serde::{Deserialize, Serialize};
pub use settings::Settings;
pub use steps::{PLAN_SAMPLES, PROPERTIES_FOLDER};
use store::Store;
pub use update::Update;

/// The steps after the forge. Each starts when every task of the one before it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Sizes the later steps by what the forge found. One task.
    Plan,
    /// Sorts some fragments into one group file. Small jobs have no such task.
    Regroup,
    /// Gathers the groups' tables, so that a merge task needs one request a group. One task, or none.
    Collate,
    /// Fuses and cleans some labels, and writes their shards.
    Merge,
    /// Writes some `.spatial` files.
    Spatial,
    /// Writes `info`. One task.
    Publish,
    /// Writes `index.sqlite`. One task, or none if that would be too large.
    Index,
}

impl Step {
    /// Every step, in order.
    pub const ALL: [Self; 7] =
        [Self::Plan, Self::Regroup, Self::Collate, Self::Merge, Self::Spatial, Self::Publish, Self::Index];
}

/// Runs the steps of one job.
///
/// Every task may run twice, or at once on two machines, and gives the same bytes. Dropping a future cancels it.
#[derive(Clone)]
pub struct Merger {
    /// Holds the fragments. It is only read.
    pub fragments: Store,
    /// Those to merge, file by file.
    pub files: Arc<[fragment::File]>,
    /// Where the [`LabelIndex`] goes.
    pub labels: Store,
    /// With this, only some labels are merged, into a result that exists.
    pub update: Option<Arc<Update>>,
    /// Holds the merge's intermediates and nothing else. Delete it when the job ends.
    pub work: Store,
    /// The skeleton folder.
    pub out: Store,
    /// A local folder of this job's own, where the index is built and an interrupted build resumes.
    pub scratch: PathBuf,
    /// The volume, and the part of it that was forged.
    pub geometry: Geometry,
    /// The forge's settings.
    pub teasar: teasar::Params,
    /// Whether the forge kept all dust, to be judged by each label's voxels in all.
    pub dust_global: bool,
    /// Whether it measured each vertex's cross-sectional area.
    pub has_areas: bool,
    /// The labels that were asked for, so that those which no fragment has can be named. Empty for all.
    pub chosen: Arc<[u64]>,
    /// The labels to leave out, sorted. Fragments from before they were excluded still have them.
    pub excluded: Arc<[u64]>,
    /// The user's points in cell bodies.
    pub soma_points: Arc<skeleton::SomaPoints>,
    /// The merge's settings.
    pub settings: Settings,
    /// The threads to compute on.
    pub threads: machine::Threads,
}

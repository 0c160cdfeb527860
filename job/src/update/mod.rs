//! An update is a later round of a finished job, with the same phases.
//!
//! The user's command finds the [`Edits`]: the tasks that may have changed. The forge gives each a new fragment beside
//! its old one. The plan learns from those which labels have changed, and the later phases merge only these.

mod changes;
mod edits;
mod forecast;

pub(crate) use changes::Changes;
pub(crate) use edits::{Edit, Edits};
use serde::{Deserialize, Serialize};

/// The most labels that one update may change, and the most objects that a new table may.
const MOST_LABELS: usize = 1_000_000;

/// Marks a job's round as an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update {
    /// The round whose fragments and result it starts from.
    pub(crate) base: u32,
    /// Names its file of edits.
    pub(crate) id: u32,
}

/// What the last update of a job did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateCounts {
    /// The tasks that read and traced their voxels again.
    pub forged_tasks: u64,
    /// Those whose pieces only got other labels.
    pub renamed_tasks: u64,
    /// The labels that were merged again, added or removed.
    pub changed_labels: u64,
}

fn too_many() -> crate::Error {
    crate::Error::Refused(
        "over a million labels have changed, so a full run is needed; name a new folder with -o".into(),
    )
}

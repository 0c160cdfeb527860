//! What a merge made and what it left out.

use serde::{Deserialize, Serialize};
use skeleton::Label;

/// Totals over all labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Labels that have a skeleton.
    pub skeletons: u64,
    /// Their vertices.
    pub vertices: u64,
    /// Their cable, in nanometres.
    pub cable_length: f64,
    /// The bytes that they take in storage.
    pub bytes: u64,
    /// Labels that reached the merge, but whose every object was dust.
    pub dust_labels: u64,
    /// Labels whose every tree was shorter than the least cable length.
    pub short_labels: u64,
    /// Labels that were kept without clean-up, since they exceed a limit.
    pub uncleaned: Vec<Label>,
    /// Labels that have no skeleton, since they do not fit in memory.
    pub skipped: Vec<Label>,
}

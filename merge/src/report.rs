//! What a merge made and what it left out.

use serde::{Deserialize, Serialize};
use skeleton::Label;

/// A label with more vertices is kept without clean-up, which would not fit in memory.
pub const MOST_VERTICES_CLEANED: u64 = 5_000_000;
/// A label with more vertices gets no skeleton.
pub const MOST_VERTICES_KEPT: u64 = 12_000_000;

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
    /// The user's points that are vertices.
    pub targets_reached: u64,
    /// Labels that were kept without clean-up, since they exceed a limit.
    pub uncleaned: Vec<Label>,
    /// Labels that have no skeleton, since they do not fit in memory.
    pub skipped: Vec<Label>,
    /// The somata in all skeletons.
    #[serde(default)]
    pub somata: u64,
    /// Labels with pieces from fragments of version 1, which do not hold what is needed to find whole somata.
    #[serde(default)]
    pub version_1_labels: u64,
}

impl Report {
    pub(crate) fn add(&mut self, other: Self) {
        self.skeletons += other.skeletons;
        self.vertices += other.vertices;
        self.cable_length += other.cable_length;
        self.bytes += other.bytes;
        self.dust_labels += other.dust_labels;
        self.short_labels += other.short_labels;
        self.targets_reached += other.targets_reached;
        self.somata += other.somata;
        self.version_1_labels += other.version_1_labels;
        self.uncleaned.extend(other.uncleaned);
        self.skipped.extend(other.skipped);
    }

    /// What a user should be told, one sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.skeletons == 0 && self.skipped.is_empty() {
            warnings.push(match self.short_labels {
                0 => "There is no skeleton: no chosen label has an object larger than --dust-threshold.".into(),
                labels => format!(
                    "There is no skeleton: {labels} labels were traced, but each tree is shorter than \
                     --min-cable-length. Check the volume's resolution, or lower the flag."
                ),
            });
        }
        if self.version_1_labels > 0 {
            warnings.push(
                "Fragments of version 1 were merged without the new somata: a soma in them is only the largest ball \
                 that one task saw. Run the job in a new folder to get whole somata."
                    .into(),
            );
        }
        if !self.uncleaned.is_empty() {
            warnings.push(format!(
                "Kept without clean-up, for exceeding --max-cable-length or {MOST_VERTICES_CLEANED} vertices: {}.",
                Label::name_some(&self.uncleaned)
            ));
        }
        if !self.skipped.is_empty() {
            warnings.push(format!(
                "Left out, for exceeding {MOST_VERTICES_KEPT} vertices: {}. Run these with --labels at a coarser --mip.",
                Label::name_some(&self.skipped)
            ));
        }
        warnings
    }
}

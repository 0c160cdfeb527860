//! What a merge made and what it left out.

use serde::{Deserialize, Serialize};
use skeleton::Label;

/// The clean-up of more vertices would not fit in memory. A label with more is a giant, and is simplified first.
pub const MOST_VERTICES_CLEANED: u64 = 5_000_000;
/// Where every voxel is to be kept, a giant with up to this many is stored without clean-up instead.
pub const MOST_VERTICES_KEPT: u64 = 12_000_000;
/// The records of more would not fit in memory.
pub const MOST_VERTICES_TRACED: u64 = 200_000_000;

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
    /// Labels whose every object was dust.
    pub dust_labels: u64,
    /// Labels whose every tree was shorter than the least cable length.
    pub short_labels: u64,
    /// The user's points that are vertices.
    pub targets_reached: u64,
    /// Labels that were kept without clean-up, since they exceed a limit.
    pub uncleaned: Vec<Label>,
    /// Labels that a job of version 1 left out for their size.
    pub skipped: Vec<Label>,
    /// The somata in all skeletons.
    #[serde(default)]
    pub somata: u64,
    /// Labels with pieces from fragments of version 1, which do not hold what is needed to find whole somata.
    #[serde(default)]
    pub version_1_labels: u64,
    /// Giants, which were simplified until they fit in memory.
    #[serde(default)]
    pub giants: Vec<Label>,
    /// Labels that were asked for, and that no voxel has.
    #[serde(default)]
    pub absent_labels: Vec<Label>,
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
        self.giants.extend(other.giants);
        self.absent_labels.extend(other.absent_labels);
    }

    pub(crate) fn subtract(&mut self, part: &Self) {
        let counts = [
            (&mut self.skeletons, part.skeletons),
            (&mut self.vertices, part.vertices),
            (&mut self.bytes, part.bytes),
            (&mut self.dust_labels, part.dust_labels),
            (&mut self.short_labels, part.short_labels),
            (&mut self.targets_reached, part.targets_reached),
            (&mut self.somata, part.somata),
        ];
        counts.into_iter().for_each(|(count, part)| *count = count.saturating_sub(part));
        self.cable_length = (self.cable_length - part.cable_length).max(0.0);
        for (labels, part) in self.lists().into_iter().zip(part.clone().lists()) {
            part.sort_unstable();
            labels.retain(|label| part.binary_search(label).is_err());
        }
    }

    pub(crate) fn sort(&mut self) {
        self.lists().into_iter().for_each(|labels| labels.sort_unstable());
    }

    fn lists(&mut self) -> [&mut Vec<Label>; 4] {
        [&mut self.uncleaned, &mut self.skipped, &mut self.giants, &mut self.absent_labels]
    }

    /// What a user should be told, one sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.version_1_labels > 0 {
            warnings.push(
                "Fragments of version 1 were merged without the new somata: a soma in them is only the largest ball \
                 that one task saw. Run the job in a new folder to get whole somata."
                    .into(),
            );
        }
        let lists = [
            (&self.uncleaned, "Kept without clean-up, for exceeding --max-cable-length or 5 million vertices"),
            (&self.giants, "Simplified further than asked, to fit in memory"),
            (&self.skipped, "Left out for its size, which a new job would not do"),
            (&self.absent_labels, "Asked for, but not found in the volume"),
        ];
        let named = lists.into_iter().filter(|(labels, _)| !labels.is_empty());
        warnings.extend(named.map(|(labels, text)| format!("{text}: {}.", Label::name_some(labels))));
        warnings
    }
}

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
    /// The links that healing made.
    #[serde(default)]
    pub healing_links: u64,
    /// Their length, in nanometres.
    #[serde(default)]
    pub healing_length: f64,
    /// Labels with more than one soma.
    #[serde(default)]
    pub several_somata: Vec<Label>,
    /// The voxels, counted from the volume's first, of the user's points in cell bodies that found a label.
    #[serde(default)]
    pub soma_points: Vec<skeleton::VolumeVoxel>,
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
        self.healing_links += other.healing_links;
        self.healing_length += other.healing_length;
        self.several_somata.extend(other.several_somata);
        self.soma_points.extend(other.soma_points);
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
            (&mut self.healing_links, part.healing_links),
        ];
        counts.into_iter().for_each(|(count, part)| *count = count.saturating_sub(part));
        self.cable_length = (self.cable_length - part.cable_length).max(0.0);
        self.healing_length = (self.healing_length - part.healing_length).max(0.0);
        // Two labels may have found one point.
        let mut lost = foldhash::HashMap::<_, i32>::default();
        part.soma_points.iter().for_each(|&point| *lost.entry(point).or_default() += 1);
        self.soma_points
            .retain(|point| lost.get_mut(point).is_none_or(|count| std::mem::replace(count, *count - 1) <= 0));
        for (labels, part) in self.lists().into_iter().zip(part.clone().lists()) {
            part.sort_unstable();
            labels.retain(|label| part.binary_search(label).is_err());
        }
    }

    pub(crate) fn sort(&mut self) {
        self.lists().into_iter().for_each(|labels| labels.sort_unstable());
        self.soma_points.sort_unstable();
    }

    fn lists(&mut self) -> [&mut Vec<Label>; 5] {
        [&mut self.uncleaned, &mut self.skipped, &mut self.giants, &mut self.absent_labels, &mut self.several_somata]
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
            (&self.several_somata, "Several somata, which is likely a false merge"),
            (&self.absent_labels, "Asked for, but not found in the volume"),
        ];
        let named = lists.into_iter().filter(|(labels, _)| !labels.is_empty());
        warnings.extend(named.map(|(labels, text)| format!("{text}: {}.", Label::name_some(labels))));
        warnings
    }
}

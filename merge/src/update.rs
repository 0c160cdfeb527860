//! What makes a merge an update: it takes only some labels, and changes a published result in place.

use serde::{Deserialize, Serialize};
use skeleton::Label;
use store::{Bytes, Store};

use crate::{Error, LabelFacts, Merger, Report, Result};

/// The labels that an update merges again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// Higher than that of any earlier update.
    pub number: u32,
    /// When it began to merge, in Unix seconds.
    pub time: u64,
    /// How many skeletons the result had before.
    pub skeletons: u64,
    /// The layout of the result.
    pub sharding: shard::Spec,
    /// Sorted, each with what the result had of it before.
    pub labels: Vec<(Label, LabelFacts)>,
}

impl Update {
    pub(crate) fn has(&self, label: Label) -> bool {
        self.labels.binary_search_by_key(&label, |entry| entry.0).is_ok()
    }

    /// The totals of the whole result, from those `before` and those of the labels that were merged again.
    pub fn totals(&self, mut before: Report, merged: Report) -> Report {
        let mut replaced = Report::default();
        self.labels.iter().for_each(|(_, facts)| replaced.add(facts.report.clone()));
        before.subtract(&replaced);
        before.add(merged);
        before.sort();
        before
    }
}

impl Merger {
    /// Whether this merge takes a label.
    pub(crate) fn takes(&self, label: Label) -> bool {
        self.update.as_ref().is_none_or(|update| update.has(label))
    }
}

/// A file that an update is about to change.
pub(crate) async fn read(folder: &Store, key: &str) -> Result<Bytes> {
    folder.get(key).await?.ok_or_else(|| unusable(folder, key, "it does not exist"))
}

pub(crate) fn unusable(folder: &Store, key: &str, cause: impl ToString) -> Error {
    Error::Unusable { file: folder.location().join(key).to_string(), cause: cause.to_string() }
}

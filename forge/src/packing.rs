//! Turns a task's records into its fragment, and reads that again for an update.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fragment::container::{self, Fault, MALFORMED, Section};
use fragment::{Fragment, TaskBox};
use mapping::{Id, Ids};
use serde::{Deserialize, Serialize};
use skeleton::{Label, packed::Record};
use store::Bytes;
use volume::Contact;

/// What a forge task writes into its fragment about what it read. No skeleton depends on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// See [`volume::Fetched::version`].
    pub input_version: Option<u64>,
    /// The faces of absent chunks that tissue touches.
    pub contacts: Vec<Contact>,
    /// The chunks of its cutout that exist.
    pub present_chunks: u64,
    /// The absent chunks that start in its own voxels.
    pub absent_chunks: u64,
    /// Whether any voxel had a label that was asked for.
    pub has_labels: bool,
    /// The points of `--targets` that it found a label for, or `None` in a fragment of version 1.
    pub placed_targets: Option<u64>,
    /// In version 1, the points that it found none for.
    pub stray_targets: u64,
    /// The objects that are noise, and so were traced coarsely or left out.
    pub noisy_objects: u64,
    /// Whether the table or the graph has any of its stored ids.
    pub has_known_id: bool,
    /// Whether an update made it from the fragment before, without reading a voxel.
    pub is_renamed: bool,
    /// In an update, the labels whose records differ from those of the fragment before.
    pub changed_labels: BTreeSet<u64>,
}

/// What a fragment holds besides its records and its notes.
pub(crate) struct Packing {
    pub task: u32,
    pub task_box: TaskBox,
    /// The stored ids, if an update may need them.
    pub ids: Option<Arc<Ids>>,
    /// In an update, the records that these replace, and whether even labels whose records are the same count as changed.
    pub earlier: Option<(Bytes, bool)>,
}

impl Packing {
    /// The fragment's bytes.
    pub fn pack(self, mut records: Section, mut notes: Notes) -> Vec<u8> {
        let ids = self.ids.map(|ids| {
            // An update finds a task by its records, so it has one for each object, traced or not.
            let mut unlisted: BTreeSet<_> = ids.0.iter().map(Id::index_label).collect();
            container::items::<Record>(&records.bytes)
                .flatten()
                .for_each(|(record, _)| _ = unlisted.remove(&record.label.0));
            unlisted.into_iter().for_each(|label| records.push(&Record::listing(Label(label), &self.task_box)));
            let (mut section, mut previous) = (Section::default(), 0);
            for id in &ids.0 {
                section.push(&Id { stored: id.stored - std::mem::replace(&mut previous, id.stored), ..*id });
            }
            section
        });
        if let Some((earlier, are_all_changed)) = &self.earlier {
            let (old, new) = (by_label(earlier), by_label(&records.bytes));
            let changed =
                old.keys().chain(new.keys()).filter(|label| *are_all_changed || old.get(label) != new.get(label));
            notes.changed_labels = changed.copied().collect();
        }
        Fragment::of_sections(self.task, records, ids)
            .with_notes(&serde_json::to_vec(&notes).expect("notes are plain data"))
    }
}

fn by_label(records: &[u8]) -> BTreeMap<u64, Vec<&[u8]>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    container::items::<Record>(records)
        .flatten()
        .for_each(|(record, bytes)| all.entry(record.label.0).or_default().push(bytes));
    all
}

/// A fragment from before an update.
pub struct Earlier {
    pub(crate) records: Bytes,
    pub(crate) ids: Ids,
    pub(crate) notes: Notes,
    /// Whether all its labels are to be merged again, changed or not.
    pub is_merged_again: bool,
}

impl Earlier {
    /// Checks and unpacks it.
    pub fn decode(file: &Bytes, task: u32) -> Result<Self, Fault> {
        let ((records, notes), mut ids, mut stored) = (fragment::decode(file, task)?, Ids::default(), 0_u64);
        for id in container::items::<Id>(&fragment::stored_ids(file, task)?) {
            let id = id?.0;
            stored = stored.wrapping_add(id.stored);
            ids.0.push(Id { stored, ..id });
        }
        Ok(Self { records, ids, notes: serde_json::from_slice(&notes).or(Err(MALFORMED))?, is_merged_again: false })
    }
}

//! Brings a fragment up to date without reading a voxel, where edits have only given its objects other labels.

use std::collections::HashMap;

use fragment::container::{self, Section};
use mapping::Ids;
use skeleton::{Label, packed::Record};

use crate::packing::Packing;
use crate::{Earlier, Error, Input, Notes, Settings};

/// New labels for the objects of one cutout.
pub struct Renaming {
    ids: Ids,
    labels: HashMap<u64, u64>,
}

impl Renaming {
    /// Maps a fragment's ids anew. `None` if that joins or parts any of its objects, or changes which are traced.
    ///
    /// Only ids whose [`mapping::Id::index_label`] is among the sorted `edited` can have changed. Those of them that are in
    /// `known` need not be looked up.
    pub async fn find(
        settings: &Settings,
        input: &Input,
        earlier: &Earlier,
        edited: &[u64],
        known: &[(u64, u64)],
    ) -> Result<Option<Self>, Error> {
        let Some(mapping) = &input.mapping else {
            return Ok(Some(Self { ids: Ids::default(), labels: HashMap::new() }));
        };
        let (known, mut ids): (HashMap<_, _>, _) = (known.iter().copied().collect(), earlier.ids.clone());
        let unknown = ids
            .0
            .iter()
            .filter(|id| edited.binary_search(&id.index_label()).is_ok() && !known.contains_key(&id.object));
        let found = mapping.map(&unknown.map(|id| id.stored).collect::<Vec<_>>(), settings.unmapped()).await?;
        for id in &mut ids.0 {
            id.object = known.get(&id.object).copied().unwrap_or(id.object);
            *id = *found.get(id.stored).unwrap_or(id);
        }
        let is_alike = |(&old, &new): (&u64, &u64)| settings.is_traced(old) == settings.is_traced(new);
        Ok(earlier.ids.renaming(&ids).filter(|labels| labels.iter().all(is_alike)).map(|labels| Self { ids, labels }))
    }

    /// The new fragment.
    pub fn apply(self, settings: &Settings, task: u32, earlier: Earlier) -> Vec<u8> {
        let (rename, mut records) = (|label| self.labels.get(&label).copied().unwrap_or(label), Section::default());
        for (mut record, _) in container::items::<Record>(&earlier.records).flatten().filter(|it| !it.0.is_listing()) {
            record.label = Label(rename(record.label.0));
            records.push(&record);
        }
        let mut notes = Notes { is_renamed: true, has_known_id: self.ids.has_known(), ..earlier.notes };
        notes.contacts.iter_mut().flat_map(|contact| &mut contact.patches).for_each(|patch| patch.1 = rename(patch.1));
        let task_box = settings.geometry.task_box(task);
        Packing {
            task,
            task_box,
            ids: settings.mapping.as_ref().map(|_| self.ids.into()),
            earlier: Some((earlier.records, earlier.is_merged_again)),
        }
        .pack(records, notes)
    }
}

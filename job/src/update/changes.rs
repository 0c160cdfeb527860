//! What an update's forge has changed, and the clean-up once that is published.

use std::collections::BTreeSet;
use std::sync::Arc;

use forge::Notes;
use fragment::{File, Name};
use mapping::Source;
use serde::{Deserialize, Serialize};
use skeleton::Label;
use store::Store;
use tasks::read_json;

use super::edits::EDITS;
use super::{Edits, MOST_LABELS, Update, UpdateCounts, too_many};
use crate::catalog::{CATALOGS, Catalog};
use crate::objects::TABLES;
use crate::{Job, Result, report};

/// In the merge's folder. It is written once, since the later phases change what it was made from.
const CHANGES: &str = "changes.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Changes {
    /// The labels that have changed.
    pub update: Arc<merge::Update>,
    /// The fragments that hold them.
    pub names: Arc<[Name]>,
    /// The totals before.
    pub before: merge::Report,
    pub counts: UpdateCounts,
    /// The fragments that the new ones replace, if their files hold no other that is still needed.
    replaced: Vec<Name>,
}

impl Changes {
    /// Puts the new fragments into the catalog, in place of the old ones.
    pub async fn find(job: &Job, catalog: &mut Catalog, forged: Vec<(Name, Notes)>) -> Result<Self> {
        let (mut labels, mut tasks, mut counts, mut replaced) =
            (BTreeSet::new(), BTreeSet::new(), UpdateCounts::default(), Vec::new());
        labels.extend(job.edits().await?.iter().flat_map(|edits| &edits.rooted_anew));
        for (name, mut notes) in forged {
            tasks.extend((!notes.changed_labels.is_empty()).then_some(name.task));
            labels.extend(std::mem::take(&mut notes.changed_labels));
            *if notes.is_renamed { &mut counts.renamed_tasks } else { &mut counts.forged_tasks } += 1;
            replaced.extend(
                catalog.fragments.get_mut(name.task as usize).map(|old| std::mem::replace(old, (name, notes)).0),
            );
        }
        if labels.len() > MOST_LABELS {
            return Err(too_many());
        }
        let block_of = |name| job.spec().blocks().file_of(name).block;
        let needed: BTreeSet<_> = catalog.fragments.iter().filter_map(|fragment| block_of(fragment.0)).collect();
        replaced.retain(|&name| block_of(name).is_none_or(|block| !needed.contains(&block)));
        let (labels, index) = (Vec::from_iter(labels), job.label_index().await?);
        let labels: Vec<_> = labels.iter().copied().map(Label).zip(index.get(&labels).await?).collect();
        tasks.extend(labels.iter().flat_map(|label| &label.1.tasks));
        // A merge needs a fragment, even if it takes nothing from it.
        tasks.extend(tasks.is_empty().then_some(0));
        counts.changed_labels = labels.len() as u64;
        let (before, sharding) = (report::read_whole(job).await?.result, index.sharding);
        let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let update =
            merge::Update { number: job.folder.round, time, skeletons: before.skeletons, sharding, labels }.into();
        let names = tasks.into_iter().filter_map(|task| Some(catalog.fragments.get(task as usize)?.0)).collect();
        Ok(Self { update, names, before, counts, replaced })
    }

    pub async fn write(&self, work: &Store) -> Result {
        Ok(work.create(CHANGES, serde_json::to_vec(self).expect("it is plain data")).await.map(drop)?)
    }

    pub async fn read(work: &Store) -> Result<Option<Self>> {
        Ok(read_json(work, CHANGES).await?)
    }

    /// Deletes what only the result before needed, and whatever updates that were given up have left.
    pub async fn delete_the_outdated(&self, job: &Job, update: Update) -> Result {
        let (kept, round) = (&job.folder.kept_fragments, job.folder.round);
        let mut needed = vec![Catalog::key(round), Edits::key(update)];
        if let Some(Source::Table { agglomeration }) = job.spec().forge.mapping.as_ref().map(|rule| &rule.source) {
            needed.extend(agglomeration.files().map(|name| format!("{TABLES}/{name}")));
        }
        let mut outdated: Vec<_> = job.spec().blocks().files(&self.replaced).iter().map(File::key).collect();
        for folder in
            [CATALOGS, EDITS, TABLES].map(String::from).into_iter().chain((update.base + 1..round).map(Name::folder))
        {
            outdated
                .extend(kept.list(&folder).await?.into_iter().map(|file| file.key).filter(|key| !needed.contains(key)));
        }
        Ok(kept.delete(outdated).await?)
    }
}

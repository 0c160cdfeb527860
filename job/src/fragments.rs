//! Which fragments a job writes, and which it merges.

use std::collections::HashSet;
use std::sync::Arc;

use fragment::{File, Name};
use futures::TryStreamExt;
use machine::Threads;
use merge::{LabelIndex, Merger};
use skeleton::SomaPoints;
use store::{Location, Store};
use tasks::Outcome;
use tokio::sync::OnceCell;

use crate::catalog::Catalog;
use crate::update::{Changes, Edits};
use crate::{Error, Job, Result, job::READERS};

/// What a job has read of them. None of it changes within a round.
#[derive(Default)]
pub(crate) struct FragmentLists {
    names: OnceCell<Arc<[Name]>>,
    files: OnceCell<Arc<[File]>>,
    edits: OnceCell<Edits>,
    changes: OnceCell<Changes>,
    soma_points: std::sync::OnceLock<Arc<SomaPoints>>,
}

impl Job {
    /// The folder of fragments that the merge reads.
    pub(crate) async fn fragments(&self) -> Result<Store> {
        Ok(match &self.spec().borrowed_fragments {
            Some(location) => Store::open(location).await?,
            None if self.spec().keep_fragments => self.folder.kept_fragments.clone(),
            None => self.folder.work.child("fragments")?,
        })
    }

    /// The fragments that the forge writes, or those that the job borrows.
    pub(crate) async fn names(&self) -> Result<&Arc<[Name]>> {
        let read = async || {
            Ok::<_, Error>(match (self.edits().await?, self.spec().borrowed_catalog) {
                (Some(edits), _) => {
                    edits.tasks.iter().map(|edit| Name { update: self.folder.round, ..edit.earlier }).collect()
                }
                (_, Some(round)) => Catalog::read(&self.fragments().await?, round).await?.names().into(),
                _ => self.spec().first_names().into(),
            })
        };
        self.fragment_lists.names.get_or_try_init(read).await
    }

    /// The files that hold them. Each forge task writes one.
    pub(crate) async fn files(&self) -> Result<&Arc<[File]>> {
        let group = async || Ok::<_, Error>(self.spec().blocks().files(self.names().await?).into());
        self.fragment_lists.files.get_or_try_init(group).await
    }

    /// Whether each of those exists.
    pub(crate) async fn which_exist(&self) -> Result<Vec<bool>> {
        let folder = Name::folder(self.names().await?.first().map_or(0, |name| name.update));
        let found = self.fragments().await?.list_stream(&folder).map_ok(|entry| entry.key);
        let found: HashSet<_> = found.try_collect().await?;
        Ok(self.files().await?.iter().map(|file| found.contains(&file.key())).collect())
    }

    /// Those that its own forge has written.
    pub(crate) async fn forged(&self) -> Result<Vec<File>> {
        if self.spec().borrowed_fragments.is_some() {
            return Ok(Vec::new());
        }
        let files = self.files().await?.iter().zip(self.which_exist().await?);
        Ok(files.filter(|file| file.1).map(|file| file.0.clone()).collect())
    }

    /// In an update, the tasks that it looks at.
    pub(crate) async fn edits(&self) -> Result<Option<&Edits>> {
        let Some(update) = self.spec().update else { return Ok(None) };
        self.fragment_lists.edits.get_or_try_init(|| Edits::read(self, update)).await.map(Some)
    }

    /// In an update whose forge has been checked, what that has changed.
    pub(crate) async fn changes(&self) -> Result<Option<&Changes>> {
        let known = &self.fragment_lists.changes;
        if self.spec().update.is_some()
            && !known.initialized()
            && let Some(changes) = Changes::read(&self.merge_folder()?).await?
        {
            known.set(changes).ok();
        }
        Ok(known.get())
    }

    pub(crate) async fn label_index(&self) -> Result<LabelIndex> {
        let file = self.folder.labels.location().to_string();
        let lost = merge::Error::Unusable { file, cause: "the index of labels there is gone".into() };
        Ok(LabelIndex::open(&self.folder.labels).await?.ok_or(lost)?)
    }

    pub(crate) fn merge_folder(&self) -> Result<Store> {
        let round = self.folder.round;
        Ok(self.folder.work.child(&if round == 0 { "merge".into() } else { format!("merge-{round}") })?)
    }

    pub(crate) async fn merger(&self, threads: Threads) -> Result<Merger> {
        // The index is built on the result's own disk, if it has one.
        let (scratch, changes) = (self.folder.work.location().join("scratch").local_path(), self.changes().await?);
        Ok(Merger {
            fragments: self.fragments().await?,
            files: changes
                .map_or(self.files().await?.clone(), |changes| self.spec().blocks().files(&changes.names).into()),
            labels: self.folder.labels.clone(),
            update: changes.map(|changes| changes.update.clone()),
            soma_points: self
                .fragment_lists
                .soma_points
                .get_or_init(|| SomaPoints::new(self.spec().soma_points()).into())
                .clone(),
            work: self.merge_folder()?,
            scratch: scratch.unwrap_or_else(|| std::env::temp_dir().join(format!("skelfleet-{}", self.id()))),
            threads,
            ..self.spec().merger(&self.folder.out)
        })
    }

    /// Refuses while another job has yet to finish merging this one's fragments.
    pub(crate) async fn refuse_while_merged(&self) -> Result {
        let kept = &self.folder.kept_fragments;
        for file in if self.spec().keep_fragments { kept.list(READERS).await? } else { Vec::new() } {
            let out = Location::parse(&String::from_utf8_lossy(&kept.get(&file.key).await?.unwrap_or_default()))?;
            let reader = match Self::open(&out).await {
                Err(Error::Scheduler(tasks::Error::NoJob(_))) => continue,
                reader => reader?,
            };
            if file.key.ends_with(&reader.id().to_string())
                && reader.folder.state().await?.outcome() != Some(Outcome::Done)
            {
                return Err(Error::Refused(format!(
                    "the job in {out} is merging these fragments; finish it or clean it first"
                )));
            }
        }
        Ok(())
    }
}

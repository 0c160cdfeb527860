//! Builds `index.sqlite` on the local disk, from the spatial tasks' files and the merge tasks' sorted entries.

use std::fs::{File, TryLockError};
use std::io;
use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use index::{Builder, Entry, SortedRuns, SpatialFile};

use super::merging::ENTRIES;
use crate::files::in_order;
use crate::{Error, Merger, Plan, Result, Step, Update, update};
use fragment::container;
use machine::IsCancelled;

const LOCK_FILE: &str = "index.lock";
const LOCK_POLL: Duration = Duration::from_millis(200);
/// Sections here may have 100 MB each.
const SECTIONS_IN_FLIGHT: usize = 3;
const MALFORMED_BOXES: &str = "the boxes of a spatial task are malformed";
const MALFORMED_ENTRIES: &str = "the entries of a merge task are malformed";

type Local<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Everything of a build that lives on the disk. It moves to whichever thread works on it, so the lock outlasts
/// a cancelled future.
struct Build {
    builder: Builder,
    /// Each merge task's entries.
    runs: SortedRuns,
    lock: File,
}

impl Merger {
    pub(super) async fn build_index(&self, plan: &Plan) -> Result<()> {
        let lock = self.lock_scratch().await.map_err(|cause| self.scratch_error(cause.into()))?;
        let path = self.scratch.join(index::FILE_NAME);
        // Another worker on this machine may have held the lock, and finished.
        let _lock = if self.is_done(Step::Index, 0).await? { lock } else { self.fill_and_upload(plan, lock).await? };
        // What cannot be removed is only clutter.
        std::fs::remove_file(path).ok();
        std::fs::remove_file(self.scratch.join(LOCK_FILE)).ok();
        std::fs::remove_dir(&self.scratch).ok();
        Ok(())
    }

    async fn fill_and_upload(&self, plan: &Plan, lock: File) -> Result<File> {
        let (folder, path) = (self.scratch.clone(), self.scratch.join(index::FILE_NAME));
        let mut build = self
            .on_disk(move |_| {
                let builder = Builder::open(&folder.join(index::FILE_NAME))?;
                Ok(Build { builder, runs: SortedRuns::new(tempfile::tempfile_in(folder)?), lock })
            })
            .await?;
        let spatial_tasks = if build.builder.has_all_files() { 0 } else { plan.spatial_tasks };
        let mut sections =
            in_order(0..spatial_tasks, SECTIONS_IN_FLIGHT, |task| self.read_section(Step::Spatial, task, 0, 1));
        while let Some((_, section)) = sections.try_next().await? {
            build = self.on_disk(move |_| build.add_files(&section)).await?;
        }
        let mut sections =
            in_order(0..plan.merge_tasks, SECTIONS_IN_FLIGHT, |task| self.read_summary(plan, task, ENTRIES));
        while let Some((_, section)) = sections.try_next().await? {
            let is_version_1 = plan.version == 1;
            build =
                self.on_disk(move |_| {
                    if is_version_1 { build.add_run(&with_no_bodies(&section)?) } else { build.add_run(&section) }
                })
                .await?;
        }
        let lock = self.on_disk(move |is_cancelled| build.finish(is_cancelled)).await?;
        self.out.upload(index::FILE_NAME, &path).await?;
        Ok(lock)
    }

    /// Changes a copy of the index and then replaces it, so that a reader never meets half a change.
    pub(super) async fn edit_index(&self, plan: &Plan, update: &Arc<Update>) -> Result<()> {
        if update.labels.is_empty() {
            return Ok(());
        }
        let folder = std::fs::create_dir_all(&self.scratch).and_then(|()| tempfile::tempdir_in(&self.scratch));
        let folder = folder.map_err(|cause| self.scratch_error(cause.into()))?;
        let (path, update) = (folder.path().join(index::FILE_NAME), update.clone());
        if !self.out.download(index::FILE_NAME, &path).await? {
            return Err(update::unusable(&self.out, index::FILE_NAME, "it does not exist"));
        }
        let mut builder = Builder::edit(&path).map_err(|cause| update::unusable(&self.out, index::FILE_NAME, cause))?;
        let remove = move |_: IsCancelled| {
            update.labels.iter().try_for_each(|label| builder.remove_entry(label.0))?;
            Ok(builder)
        };
        let mut builder = self.on_disk(remove).await?;
        for task in 0..plan.spatial_tasks {
            let section = self.read_section(Step::Spatial, task, 0, 1).await?;
            let replace = move |_: IsCancelled| {
                for file in container::items::<SpatialFile>(&section) {
                    let (file, _) = file.map_err(|_| MALFORMED_BOXES)?;
                    builder.remove_file(file.id).and_then(|()| builder.add_file(&file))?;
                }
                Ok(builder)
            };
            builder = self.on_disk(replace).await?;
        }
        let mut sections =
            in_order(0..plan.merge_tasks, SECTIONS_IN_FLIGHT, |task| self.read_summary(plan, task, ENTRIES));
        while let Some((_, section)) = sections.try_next().await? {
            let add = move |_: IsCancelled| {
                for entry in container::items::<Entry>(&section) {
                    builder.add_entry(&entry.map_err(|_| MALFORMED_ENTRIES)?.0)?;
                }
                Ok(builder)
            };
            builder = self.on_disk(add).await?;
        }
        self.on_disk(move |_| Ok(builder.finish()?)).await?;
        Ok(self.out.upload(index::FILE_NAME, &path).await?)
    }

    async fn lock_scratch(&self) -> io::Result<File> {
        std::fs::create_dir_all(&self.scratch)?;
        let lock = File::create(self.scratch.join(LOCK_FILE))?;
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                // Some cluster file systems have no locks, and SQLite's own still guard the file.
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(lock),
            }
        }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(IsCancelled) -> Local<T> + Send + 'static,
    ) -> Result<T> {
        self.threads.compute(work).await.map_err(|cause| self.scratch_error(cause))
    }

    fn scratch_error(&self, cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
        Error::Scratch { folder: self.scratch.clone(), cause }
    }
}

impl Build {
    fn add_files(mut self, section: &[u8]) -> Local<Self> {
        for file in container::items::<SpatialFile>(section) {
            self.builder.add_file(&file.map_err(|_| MALFORMED_BOXES)?.0)?;
        }
        Ok(self)
    }

    fn add_run(mut self, section: &[u8]) -> Local<Self> {
        self.runs.add(section)?;
        Ok(self)
    }

    /// Merges the runs into the index, and hands back the lock.
    fn finish(mut self, is_cancelled: IsCancelled) -> Local<File> {
        for entry in self.runs.merged(index::stored)? {
            if is_cancelled() {
                return Err("cancelled".into());
            }
            self.builder.add_entry(&entry?)?;
        }
        self.builder.finish()?;
        Ok(self.lock)
    }
}

/// Entries of version 1, as they are stored now.
fn with_no_bodies(section: &[u8]) -> Local<Vec<u8>> {
    let mut entries = container::Section::default();
    for entry in container::items(section) {
        let ((label, measures, bounds, files), _) = entry.map_err(|_| MALFORMED_ENTRIES)?;
        entries.push(&Entry { label, measures, bounds, files, body: None });
    }
    Ok(entries.bytes)
}

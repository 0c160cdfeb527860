//! A job as the scheduler sees it, and the ways to stop it.

use std::fs;

use async_trait::async_trait;
use cost::{Billing, dollars, merge_step};
use machine::Threads;
use merge::{INDEX_FOLDER, PROPERTIES_FOLDER};
use store::Counts;
use tasks::{Budget, Cleaned, Folder, Outcome, Phase, Progress};
use volume::Volume;

use crate::{Error, Job, Result, link, objects::TABLES, report, report::REPORT_FILE};

impl Job {
    /// Stops the job, and keeps what it has done. Returns how it has ended, which may have been earlier.
    pub async fn cancel(&self) -> Result<Outcome> {
        Ok(tasks::end(self, Outcome::Cancelled, None).await?.outcome().unwrap_or(Outcome::Cancelled))
    }

    /// Cancels the job and removes all that it wrote. A published result is removed only if `results` is set.
    ///
    /// It refuses while another job has yet to finish merging this one's fragments.
    pub async fn clean(&self, results: bool) -> Result<Cleaned> {
        self.refuse_while_merged().await?;
        let cleaned = tasks::clean(self, results).await?;
        if !matches!(cleaned, Cleaned::Nothing) {
            self.abort_uploads().await;
        }
        Ok(cleaned)
    }

    /// Deletes what killed processes have left of the only files that go up in parts: the index and a table's copy.
    pub(crate) async fn abort_uploads(&self) {
        let tables = self.spec().forge.mapping.is_some().then_some((&self.folder.kept_fragments, TABLES));
        for (folder, start) in tables.into_iter().chain([(&self.folder.out, index::FILE_NAME)]) {
            // It takes a right of its own, without which the result is whole all the same.
            folder.abort_uploads(start).await.unwrap_or_else(|error| tracing::info!("{error}"));
        }
    }

    /// The address of the queue that the job was last on, or `None` if it ran on one machine.
    pub async fn queue(&self) -> Result<Option<String>> {
        Ok(Progress::read(&self.folder).await?.and_then(|progress| progress.queue))
    }
}

#[async_trait]
impl tasks::Job for Job {
    fn folder(&self) -> &Folder {
        &self.folder
    }

    async fn task_count(&self, phase: Phase) -> tasks::Result<u32> {
        Ok(match merge_step(phase) {
            Some(step) => self.merger(Threads::default()).await?.task_count(step).await.map_err(Error::from)?,
            None if phase == Phase::Finish => 1,
            None if self.spec().borrowed_fragments.is_some() => 0,
            None => self.files().await?.len() as u32,
        })
    }

    async fn missing(&self, phase: Phase) -> tasks::Result<Vec<u32>> {
        if let Some(step) = merge_step(phase) {
            return Ok(self.merger(Threads::default()).await?.missing(step).await.map_err(Error::from)?);
        } else if phase == Phase::Finish {
            let is_written = match self.spec().update {
                Some(update) => report::read(self).await?.is_some_and(|report| report.spec.update == Some(update)),
                None => self.folder.out.head(REPORT_FILE).await?.is_some(),
            };
            return Ok(Vec::from_iter((!is_written).then_some(0)));
        }
        Ok((0..).zip(self.which_exist().await?).filter_map(|(task, exists)| (!exists).then_some(task)).collect())
    }

    fn input_requests(&self) -> Counts {
        self.volume.get().map(Volume::counts).unwrap_or_default()
    }

    async fn budget(&self) -> tasks::Result<Option<Budget>> {
        let Some(billing @ Billing { budget_usd: Some(budget), .. }) = self.billing().await? else { return Ok(None) };
        let (created, out) = (self.folder.created, self.location().clone());
        Ok(Some(Box::new(move |usage| {
            let spent = Some(billing.account(usage, created.elapsed()).actual_usd).filter(|&spent| spent > budget)?;
            let [spent, budget] = [spent, budget].map(dollars);
            Some(format!(
                "the job has spent {spent}, and its budget is {budget}; `skelfleet retry {out} --budget USD` goes on"
            ))
        })))
    }

    fn is_result(&self, name: &str) -> bool {
        let is_numbered = |suffix, others: &str| {
            let is_digit = |c: char| c.is_ascii_digit() || others.contains(c);
            name.strip_suffix(suffix).is_some_and(|stem| !stem.is_empty() && stem.chars().all(is_digit))
        };
        let is_skeletons =
            if self.spec().merge.unsharded { is_numbered("", "") } else { is_numbered(".shard", "abcdef") };
        is_skeletons || is_numbered(".spatial", "-_.") || matches!(name, "info" | index::FILE_NAME | REPORT_FILE)
    }

    async fn is_published(&self) -> tasks::Result<bool> {
        Ok(self.folder.out.head("info").await?.is_some())
    }

    async fn unpublish(&self) -> tasks::Result<()> {
        link::unlink(self.spec(), self.location()).await;
        self.folder.out.delete(["info"]).await?;
        for name in [PROPERTIES_FOLDER, INDEX_FOLDER] {
            let folder = self.folder.out.child(name)?;
            let files = folder.list("").await?.into_iter().map(|file| file.key);
            folder.delete(files.filter(|key| key == "info" || name == INDEX_FOLDER && key.ends_with(".shard"))).await?;
            folder.location().local_path().map(fs::remove_dir);
        }
        Ok(())
    }
}

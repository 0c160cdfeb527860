//! Deletes what a job wrote, and nothing else.

use std::{fs, time::Duration};

use merge::Step;
use store::Store;

use crate::{
    End, Job, JobId, Outcome, Phase, Result, Standing,
    finish::REPORT_FILE,
    job::{JOB_FILE, OWN_FOLDERS},
};

/// A task that writes the result looks this often for the job's end.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_secs(2);
/// So this long after the end, none is still writing.
const QUIET_AFTER: Duration = Duration::from_secs(5);

/// What [`Job::clean`] removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleaned {
    /// Kept fragments and leftovers. The finished result stays.
    Intermediates,
    /// The whole job.
    Everything,
}

impl Job {
    /// Like [`Self::standing`], but also deletes what a job that is done or gone should no longer have.
    ///
    /// Whoever writes an intermediate calls this afterwards. Either the job ended later, and its own sweep sees the
    /// file, or this call does.
    pub async fn settle(&self) -> Result<Standing> {
        let standing = self.standing().await?;
        match &standing {
            Standing::Ended(End { outcome: Outcome::Done, .. }) => self.remove_work().await?,
            Standing::Gone => remove_own_folders(&self.out, self.id()).await?,
            _ => {}
        }
        Ok(standing)
    }

    /// Cancels the job and removes all that it wrote. A finished result is removed only if `results` is set.
    pub async fn clean(&self, results: bool) -> Result<Cleaned> {
        let Standing::Ended(end) = self.end(Outcome::Cancelled, None).await? else { return Ok(Cleaned::Everything) };
        if end.outcome == Outcome::Done && !results {
            remove_folder(&self.kept_fragments()?).await?;
            return Ok(Cleaned::Intermediates);
        }
        if self.markers().await?.whole.contains(&Phase::Merge(Step::Plan)) {
            // A shard that came late would be taken for one of the next job in this folder.
            if end.outcome != Outcome::Done || self.progress().await?.is_some_and(|latest| latest.queue.is_some()) {
                tokio::time::sleep(QUIET_AFTER.saturating_sub(end.at.elapsed())).await;
            }
            self.unlink().await;
            // First, so that no reader sees a part of the result.
            self.out.delete(["info"]).await?;
            self.out.delete([format!("{}/info", merge::PROPERTIES_FOLDER)]).await?;
            self.location().join(merge::PROPERTIES_FOLDER).local_path().map(fs::remove_dir);
            let files = self.out.list_folder("").await?.files;
            self.out.delete(files.iter().map(|file| &file.key).filter(|name| self.is_result(name))).await?;
        }
        // Last but for its markers, so that a `clean` that is cut short can be repeated.
        self.remove_work().await?;
        remove_folder(&self.kept_fragments()?).await?;
        remove_folder(&self.state).await?;
        self.out.delete([JOB_FILE]).await?;
        remove_own_folders(&self.out, self.id()).await?;
        Ok(Cleaned::Everything)
    }

    async fn remove_work(&self) -> Result<()> {
        // On disk, a file is written as NAME#N and then renamed. A kill can leave the first, which no listing shows.
        let files = self.location().local_path().and_then(|folder| fs::read_dir(folder).ok());
        for file in files.into_iter().flatten().flatten() {
            let name = file.file_name();
            let staged = name.to_str().and_then(|name| name.rsplit_once('#'));
            if staged.is_some_and(|(name, n)| (name == JOB_FILE || self.is_result(name)) && is_made_of(n, "")) {
                fs::remove_file(file.path()).ok();
            }
        }
        remove_folder(&self.work).await
    }

    fn is_result(&self, name: &str) -> bool {
        let is_skeletons = if self.spec().merge.unsharded {
            is_made_of(name, "")
        } else {
            name.strip_suffix(".shard").is_some_and(|stem| is_made_of(stem, "abcdef"))
        };
        is_skeletons
            || matches!(name, "info" | "index.sqlite" | REPORT_FILE)
            || name.strip_suffix(".spatial").is_some_and(|stem| is_made_of(stem, "-_."))
    }
}

fn is_made_of(text: &str, besides_digits: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit() || besides_digits.contains(c))
}

/// Deletes what is left of a job that is gone.
pub(crate) async fn remove_own_folders(out: &Store, id: JobId) -> Result<()> {
    for folder in OWN_FOLDERS {
        remove_folder(&out.child(&format!("{folder}/{id}"))?).await?;
    }
    Ok(())
}

/// Deletes a folder that only the job writes to, and on disk its parent too if that is then empty.
pub(crate) async fn remove_folder(folder: &Store) -> Result<()> {
    if let Some(path) = folder.location().local_path() {
        let remove = move || {
            let removed = fs::remove_dir_all(&path).is_ok() || !path.exists();
            path.parent().map(fs::remove_dir);
            removed
        };
        if tokio::task::spawn_blocking(remove).await.unwrap_or(false) {
            return Ok(());
        }
    }
    Ok(folder.delete(folder.list("").await?.iter().map(|entry| &entry.key)).await?)
}

//! Ends a job or reopens it, and deletes what it wrote and nothing else.

use std::{fs, time::Duration};

use store::Store;

use crate::folder::{JOB_FILE, OWN_FOLDERS};
use crate::state::{ATTEMPTS, END, FAILURES};
use crate::{End, Folder, Job, JobId, Outcome, Phase, Progress, Result, State, Time, to_json};

/// This long after a job's end no task is still writing its result: see [`crate::timing::WATCH_INTERVAL`].
const QUIET_AFTER: Duration = Duration::from_secs(5);

/// What [`clean`] removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleaned {
    /// Kept fragments and leftovers. The finished result stays.
    Intermediates,
    /// The whole job.
    Everything,
}

/// Ends the job, unless it has ended, and returns its state. Workers drop its tasks as they notice.
pub async fn end(job: &impl Job, outcome: Outcome, cause: Option<String>) -> Result<State> {
    job.folder().state.create(END, to_json(&End { outcome, at: Time::now(), cause })).await?;
    tidy_if_ended(job).await
}

/// Reopens a job that ended short, and forgets its failures.
pub async fn reopen(folder: &Folder) -> Result<()> {
    if folder.state().await?.outcome() == Some(Outcome::Done) {
        return Ok(());
    }
    remove_folder(&folder.work.child(ATTEMPTS)?).await?;
    remove_folder(&folder.state.child(FAILURES)?).await?;
    if let Some(last) = Progress::read(folder).await? {
        Progress { is_sent: false, budget_check_at: None, ..last }.write(folder).await?;
    }
    // The job may have been finishing meanwhile.
    if folder.state().await?.outcome().is_some_and(|outcome| outcome != Outcome::Done) {
        folder.state.delete([END]).await?;
    }
    Ok(())
}

/// Deletes the intermediates of a job that is done or gone, and returns the job's state.
///
/// Whoever writes an intermediate calls this afterwards. Either the job ends later, and the file is deleted then, or
/// this call deletes it.
pub async fn tidy_if_ended(job: &impl Job) -> Result<State> {
    let state = job.folder().state().await?;
    match &state {
        State::Ended(End { outcome: Outcome::Done, .. }) => remove_intermediates(job).await?,
        State::Gone => remove_own_folders(&job.folder().out, job.folder().id).await?,
        _ => {}
    }
    Ok(state)
}

/// Cancels the job and removes all that it wrote. A finished result is removed only if `results` is set.
pub async fn clean(job: &impl Job, results: bool) -> Result<Cleaned> {
    let State::Ended(end) = end(job, Outcome::Cancelled, None).await? else { return Ok(Cleaned::Everything) };
    let folder = job.folder();
    if end.outcome == Outcome::Done && !results {
        remove_folder(&folder.kept_fragments).await?;
        return Ok(Cleaned::Intermediates);
    }
    if folder.markers().await?.whole.contains(&Phase::Plan) {
        // A shard that came late would be taken for one of the next job in this folder.
        if end.outcome != Outcome::Done || Progress::read(folder).await?.is_some_and(|latest| latest.queue.is_some()) {
            tokio::time::sleep(QUIET_AFTER.saturating_sub(end.at.elapsed())).await;
        }
        // First, so that no reader sees a part of the result.
        job.unpublish().await?;
        let files = folder.out.list_folder("").await?.files;
        folder.out.delete(files.iter().map(|file| &file.key).filter(|name| job.is_result(name))).await?;
    }
    // Last but for its markers, so that a `clean` that is cut short can be repeated.
    remove_intermediates(job).await?;
    remove_folder(&folder.kept_fragments).await?;
    remove_folder(&folder.state).await?;
    folder.out.delete([JOB_FILE]).await?;
    remove_own_folders(&folder.out, folder.id).await?;
    Ok(Cleaned::Everything)
}

async fn remove_intermediates(job: &impl Job) -> Result<()> {
    // On disk, a file is written as NAME#N and then renamed. A kill can leave the first, which no listing shows.
    let files = job.folder().location().local_path().and_then(|folder| fs::read_dir(folder).ok());
    for file in files.into_iter().flatten().flatten() {
        let name = file.file_name();
        let staged = name.to_str().and_then(|name| name.rsplit_once('#'));
        if staged.is_some_and(|(name, n)| (name == JOB_FILE || job.is_result(name)) && n.parse::<u64>().is_ok()) {
            fs::remove_file(file.path()).ok();
        }
    }
    remove_folder(&job.folder().work).await
}

/// Deletes what is left of a job that is gone.
pub(crate) async fn remove_own_folders(out: &Store, id: JobId) -> Result<()> {
    for folder in OWN_FOLDERS {
        remove_folder(&out.child(&format!("{folder}/{id}"))?).await?;
    }
    Ok(())
}

/// Deletes a folder that only the job writes to, and on disk its parent too if that is then empty.
async fn remove_folder(folder: &Store) -> Result<()> {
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

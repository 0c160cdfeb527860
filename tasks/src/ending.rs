//! Ends, reopens or restarts a job, and deletes what it wrote and nothing else.

use std::{fs, time::Duration};

use store::Store;

use crate::folder::{JOB_FILE, OWN_FOLDERS};
use crate::state::{ATTEMPTS, END, FAILURES, RESTARTING, RETRIES, WORKER_ERROR};
use crate::{End, Error, Folder, Job, JobId, Outcome, Phase, Progress, Result, State, Time, to_json};

/// This long after a job's end no task is still writing its result: see [`crate::timing::WATCH_INTERVAL`].
const QUIET_AFTER: Duration = Duration::from_secs(5);

/// What [`clean`] removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleaned {
    /// Nothing, since the skeletons are published and their job still needs its intermediates.
    Nothing,
    /// Kept fragments and leftovers. The finished result stays.
    Intermediates,
    /// The whole job.
    Everything,
}

/// Ends the job, unless it has ended, and returns its state. Workers drop its tasks as they notice.
pub async fn end(job: &impl Job, outcome: Outcome, cause: Option<String>) -> Result<State> {
    job.folder().markers.create(END, to_json(&End { outcome, at: Time::now(), cause })).await?;
    tidy_if_ended(job).await
}

/// Reopens a job that ended short, and forgets its failures.
pub async fn reopen(folder: &Folder) -> Result<()> {
    if folder.state().await?.outcome() == Some(Outcome::Done) {
        return Ok(());
    }
    forget_attempts(folder).await?;
    folder.markers.delete([WORKER_ERROR]).await?;
    remove_folder(&folder.markers.child(FAILURES)?).await?;
    if let Some(last) = Progress::read(folder).await? {
        Progress { is_sent: false, ..last }.write(folder).await?;
    }
    // The job may have been finishing meanwhile.
    if folder.state().await?.outcome().is_some_and(|outcome| outcome != Outcome::Done) {
        folder.markers.delete([END]).await?;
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
        State::Restarted => {
            let (latest, serde::de::IgnoredAny) = Folder::open(job.folder().out.clone()).await?;
            if latest.id == job.folder().id && latest.state().await?.outcome() == Some(Outcome::Done) {
                remove_intermediates(job).await?;
            }
        }
        State::Gone => remove_own_folders(&job.folder().out, job.folder().id).await?,
        _ => {}
    }
    Ok(state)
}

/// Starts a new round of a job that is not published, with this `spec` and `build`, and returns its folder.
///
/// The job keeps its ledgers, and all its intermediates but those that `discard` deletes. Its result is deleted.
pub async fn restart(
    job: &impl Job,
    spec: &impl serde::Serialize,
    build: u32,
    discard: impl Future<Output = Result<()>>,
) -> Result<Folder> {
    let (folder, moved_on) = (job.folder(), || Error::Restarted(job.folder().location().clone()));
    folder.markers.put(RESTARTING, "").await?;
    let State::Ended(end) = end(job, Outcome::Cancelled, None).await? else { return Err(moved_on()) };
    if wait_for_writers(folder, &end).await? {
        if job.is_published().await? {
            return Err(moved_on());
        }
        remove_result(job).await?;
    }
    discard.await?;
    remove_folder(&folder.labels).await?;
    forget_attempts(folder).await?;
    folder.rewrite(folder.round.saturating_add(1), build, spec).await
}

/// Starts a new round of a job that has ended, which keeps its result and changes it in place. `prepare` writes what
/// that round needs, once no task of the last can still be writing.
pub async fn renew(
    job: &impl Job,
    spec: &impl serde::Serialize,
    prepare: impl Future<Output = Result<()>>,
) -> Result<Folder> {
    let folder = job.folder();
    let State::Ended(end) = folder.state().await? else { return Err(Error::Restarted(folder.location().clone())) };
    if folder.is_whole(Phase::Plan).await? {
        wait_for_writers(folder, &end).await?;
    }
    prepare.await?;
    forget_attempts(folder).await?;
    let renewed = folder.renew(spec).await?;
    if folder.round > 0 {
        remove_folder(&folder.markers).await?;
    }
    Ok(renewed)
}

/// Cancels the job and removes all that it wrote. A published result is removed only if `results` is set.
pub async fn clean(job: &impl Job, results: bool) -> Result<Cleaned> {
    let folder = job.folder();
    if !results && job.is_published().await? && folder.state().await?.outcome() != Some(Outcome::Done) {
        return Ok(Cleaned::Nothing);
    }
    let end = match end(job, Outcome::Cancelled, None).await? {
        State::Ended(end) => end,
        State::Gone => return Ok(Cleaned::Everything),
        _ => return Err(Error::Restarted(folder.location().clone())),
    };
    if end.outcome == Outcome::Done && !results {
        remove_folder(&folder.kept_fragments).await?;
        return Ok(Cleaned::Intermediates);
    }
    if wait_for_writers(folder, &end).await? {
        if !results && job.is_published().await? {
            return Ok(Cleaned::Nothing);
        }
        remove_result(job).await?;
    }
    // The job and its end go last, in this order, so that a `clean` that is cut short never leaves it open.
    remove_intermediates(job).await?;
    remove_folder(&folder.kept_fragments).await?;
    remove_folder(&folder.labels).await?;
    folder.out.delete([JOB_FILE]).await?;
    remove_own_folders(&folder.out, folder.id).await?;
    Ok(Cleaned::Everything)
}

async fn forget_attempts(folder: &Folder) -> Result<()> {
    remove_folder(&folder.work.child(ATTEMPTS)?).await?;
    remove_folder(&folder.work.child(RETRIES)?).await
}

/// Waits until no task can still be writing the result of a job that has ended. False if none ever did.
async fn wait_for_writers(folder: &Folder, end: &End) -> Result<bool> {
    let may_have_written = folder.round > 0 || folder.markers().await?.whole.contains(&Phase::Plan);
    // A shard that came late would be taken for one of the next job in this folder.
    if may_have_written
        && (end.outcome != Outcome::Done || Progress::read(folder).await?.is_some_and(|it| it.queue.is_some()))
    {
        tokio::time::sleep(QUIET_AFTER.saturating_sub(end.at.elapsed())).await;
    }
    Ok(may_have_written)
}

async fn remove_result(job: &impl Job) -> Result<()> {
    // First, so that no reader sees a part of the result.
    job.unpublish().await?;
    let files = job.folder().out.list_folder("").await?.files;
    Ok(job.folder().out.delete(files.iter().map(|file| &file.key).filter(|name| job.is_result(name))).await?)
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

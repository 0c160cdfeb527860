//! Moves a job from phase to phase. Whoever holds the job's `advance` message does this, so there is no coordinator.

use std::{future::ready, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use queue::Queue;

use crate::message::Message;
use crate::state::READS_IN_FLIGHT;
use crate::{
    Error, Folder, Job, Outcome, Progress, Remaining, Result, State, Task, Time, end, read_json, tidy_if_ended, to_json,
};

/// In `work/`: a heartbeat for each worker with a slow task. Google Cloud allows one write a second to a file.
const ALIVE: &str = "alive";
/// How many messages are in memory at once.
const SEND_BATCH: usize = 100_000;

/// The queue that a job is on.
pub(crate) struct Advance<'a> {
    pub queue: &'a dyn Queue,
    pub address: Option<&'a str>,
    /// That of the message in hand, or 0.
    pub generation: u32,
}

pub(crate) enum Sending {
    /// For a new phase, or when tasks have waited out this lease and seem lost.
    IfDue(Duration),
    Now,
}

/// Puts a job on a queue, and returns its progress, or `None` if it is done.
///
/// Doing so again is harmless, and completes a submission that was cut short or whose queue was lost. `address` is
/// kept for `retry`.
pub async fn submit(job: &impl Job, queue: &dyn Queue, address: Option<&str>) -> Result<Option<Progress>> {
    let (folder, mut progress) = (job.folder(), None);
    if folder.state().await? == State::Open {
        let sending = if queue.counts().await?.visible == 0 { Sending::Now } else { Sending::IfDue(Duration::MAX) };
        progress = Advance { queue, address, generation: 0 }.step(job, Progress::read(folder).await?, sending).await?;
    }
    if let Some(Progress { generation, .. }) = progress {
        queue.send(vec![Message::advance_after(folder, generation)]).await?;
        return Ok(progress);
    }
    match tidy_if_ended(job).await? {
        State::Ended(end) if end.outcome != Outcome::Done => Err(Error::Ended(folder.location().clone(), end.outcome)),
        State::Gone => Err(Error::NoJob(folder.location().clone())),
        State::Restarted => Err(Error::Restarted(folder.location().clone())),
        _ => Ok(None),
    }
}

impl Advance<'_> {
    /// Looks at an open job, and sends what is due. Returns `None` once it has ended the job.
    pub async fn step(&self, job: &impl Job, last: Option<Progress>, sending: Sending) -> Result<Option<Progress>> {
        let (folder, mut remaining) = (job.folder(), Remaining::of(job).await?);
        for phase in std::mem::take(&mut remaining.newly_whole) {
            folder.mark_whole(phase).await?;
        }
        let Some(mut progress) = remaining.progress else { return end(job, Outcome::Done, None).await.map(|_| None) };
        progress.queue = self.address.map(String::from);
        progress.generation = last.as_ref().map_or(0, |last| last.generation).max(self.generation);
        let pending = &remaining.pending;
        match (last.filter(|last| last.phase == progress.phase), sending) {
            (Some(last), Sending::IfDue(lease)) if last.is_sent => {
                progress.follow(&last);
                if (last.done, last.failed) == (progress.done, progress.failed) && !pending.is_empty() {
                    self.look_for_lost_tasks(folder, &last, &mut progress, pending, lease).await?;
                }
                let is_news = Progress { checked_at: last.checked_at, ..progress.clone() } != last;
                if !is_news && !pending.is_empty() && progress.checked_at.since(last.checked_at) < lease / 2 {
                    return Ok(Some(last));
                }
            }
            _ => self.send(folder, pending).await?,
        }
        progress.write(folder).await?;
        if pending.is_empty() {
            return end(job, Outcome::Failed, None).await.map(|_| None);
        }
        Ok(Some(progress))
    }

    /// Sends tasks again once the queue has been empty, with no task ending or running, for longer than it takes a
    /// dead worker's message to come back.
    async fn look_for_lost_tasks(
        &self,
        folder: &Folder,
        last: &Progress,
        progress: &mut Progress,
        pending: &[Task],
        lease: Duration,
    ) -> Result<()> {
        if self.queue.counts().await?.visible > 0 {
            return Ok(());
        }
        let (now, patience) = (progress.checked_at, lease.saturating_add(lease / 2));
        progress.stalled_at = last.stalled_at.or(Some(now));
        if last.stalled_at.is_some_and(|stalled_at| now.since(stalled_at) > patience) && !has_heartbeat(folder).await? {
            tracing::warn!(job = %folder.id, tasks = pending.len(), "sending lost tasks again");
            self.send(folder, pending).await?;
            progress.stalled_at = None;
        }
        Ok(())
    }

    async fn send(&self, folder: &Folder, tasks: &[Task]) -> Result<()> {
        for batch in tasks.chunks(SEND_BATCH) {
            self.queue.send(batch.iter().map(|&task| Message::task(folder, task)).collect()).await?;
        }
        Ok(())
    }
}

/// Says for two leases that a worker is running a task, so that a slow task is not taken for a lost one.
pub(crate) async fn write_heartbeat(folder: &Folder, worker: &str, lease: Duration) -> Result<()> {
    Ok(folder.work.put(&format!("{ALIVE}/{worker}.json"), to_json(&(Time::now() + lease * 2))).await?)
}

/// Whether any worker's heartbeat still holds.
pub(crate) async fn has_heartbeat(folder: &Folder) -> Result<bool> {
    let (now, files) = (Time::now(), folder.work.list(ALIVE).await?);
    let read = |file: store::Entry| async move { read_json::<Time>(&folder.work, &file.key).await };
    stream::iter(files).map(read).buffer_unordered(READS_IN_FLIGHT).try_any(|until| ready(until >= Some(now))).await
}

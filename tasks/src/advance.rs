//! Moves a job from phase to phase. Whoever holds the job's `advance` message does this, so there is no coordinator.

use std::time::Duration;

use queue::Queue;

use crate::{
    Error, Job, Outcome, Progress, Result, Standing, Steps, Task, Time,
    job::{read_json, to_json},
    message::Message,
    progress::PROGRESS,
};

const ALIVE: &str = "alive.json";
/// How many messages are in memory at once.
const SEND_BATCH: usize = 100_000;

/// The queue that a job is on, and what runs its tasks.
pub(crate) struct Advance<'a> {
    pub queue: &'a dyn Queue,
    pub address: Option<&'a str>,
    pub steps: &'a dyn Steps,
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
/// Doing so again is harmless, and mends a submission that was cut short or a queue that was lost. `address` is
/// kept for `retry`.
pub async fn submit(
    job: &Job,
    steps: &dyn Steps,
    queue: &dyn Queue,
    address: Option<&str>,
) -> Result<Option<Progress>> {
    let mut progress = None;
    if job.standing().await? == Standing::Open {
        let sending = if queue.counts().await?.visible == 0 { Sending::Now } else { Sending::IfDue(Duration::MAX) };
        progress = Advance { queue, address, steps, generation: 0 }.step(job, job.progress().await?, sending).await?;
    }
    if let Some(Progress { generation, .. }) = progress {
        queue.send(vec![Message::advance_after(job, generation)]).await?;
        return Ok(progress);
    }
    match job.settle().await? {
        Standing::Ended(end) if end.outcome != Outcome::Done => Err(Error::Ended(job.location().clone(), end.outcome)),
        Standing::Gone => Err(Error::NoJob(job.location().clone())),
        _ => Ok(None),
    }
}

impl Advance<'_> {
    /// Looks at an open job, and sends what is due. Returns `None` once it has ended the job.
    pub async fn step(&self, job: &Job, last: Option<Progress>, sending: Sending) -> Result<Option<Progress>> {
        let mut survey = job.survey(self.steps).await?;
        for phase in std::mem::take(&mut survey.newly_whole) {
            job.mark_whole(phase).await?;
        }
        let Some(mut progress) = survey.progress else { return job.end(Outcome::Done, None).await.map(|_| None) };
        progress.queue = self.address.map(String::from);
        progress.generation = last.as_ref().map_or(0, |last| last.generation).max(self.generation);
        progress.audit_at = last.as_ref().and_then(|last| last.audit_at);
        if let Some(cause) = job.audit(&mut progress).await? {
            return job.end(Outcome::OverBudget, Some(cause)).await.map(|_| None);
        }
        let pending = &survey.pending;
        match (last.filter(|last| last.phase == progress.phase), sending) {
            (Some(last), Sending::IfDue(lease)) if last.is_sent => {
                progress.follow(&last);
                if (last.done, last.failed) == (progress.done, progress.failed) && !pending.is_empty() {
                    self.look_for_lost_tasks(job, &last, &mut progress, pending, lease).await?;
                }
                let is_news = Progress { checked_at: last.checked_at, ..progress.clone() } != last;
                if !is_news && !pending.is_empty() && progress.checked_at.since(last.checked_at) < lease / 2 {
                    return Ok(Some(last));
                }
            }
            _ => self.send(job, pending).await?,
        }
        job.state.put(PROGRESS, to_json(&progress)).await?;
        if pending.is_empty() {
            return job.end(Outcome::Failed, None).await.map(|_| None);
        }
        Ok(Some(progress))
    }

    /// Sends tasks again once the queue has been empty, with no task ending or running, for longer than it takes a
    /// dead worker's message to come back.
    async fn look_for_lost_tasks(
        &self,
        job: &Job,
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
        if last.stalled_at.is_some_and(|stalled_at| now.since(stalled_at) > patience)
            && read_json(&job.work, ALIVE).await?.is_none_or(|until: Time| until < now)
        {
            tracing::warn!(job = %job.id(), tasks = pending.len(), "sending lost tasks again");
            self.send(job, pending).await?;
            progress.stalled_at = None;
        }
        Ok(())
    }

    async fn send(&self, job: &Job, tasks: &[Task]) -> Result<()> {
        for batch in tasks.chunks(SEND_BATCH) {
            self.queue.send(batch.iter().map(|&task| Message::task(job, task)).collect()).await?;
        }
        Ok(())
    }
}

impl Job {
    /// Says that a task is running under this lease, so that a slow task is not taken for a lost one.
    pub(crate) async fn show_life(&self, lease: Duration) -> Result<()> {
        Ok(self.work.put(ALIVE, to_json(&(Time::now() + lease * 2))).await?)
    }
}

//! Runs one share of a job with no queue, for a scheduler's array jobs.

use std::{str::FromStr, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use queue::{Delivery, Receipt};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{Verdict, Worker, backoff};
use crate::advance::has_heartbeat;
use crate::message::Message;
use crate::timing::LOOK_INTERVAL;
use crate::{Error, Folder, Job, Outcome, Phase, Remaining, Result, Runner, State, Task, end, reopen, tidy_if_ended};

/// The last phases have one task each, so only this many parts stay for them.
const LAST_PARTS: u32 = 2;
/// A part of every phase gives up after this many transient errors, which takes some minutes.
const MOST_FAILURES: u32 = 10;

/// Every `count`th task of a phase, from task `index` on. It is written `INDEX/COUNT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    index: u32,
    count: u32,
}

impl Part {
    /// Every task.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    fn holds(self, task: &Task) -> bool {
        self.parts_to(task) == 0
    }

    /// How many parts after this one a task's own part comes.
    fn parts_to(self, task: &Task) -> u64 {
        (u64::from(task.number) + u64::from(self.count - self.index)) % u64::from(self.count)
    }
}

impl FromStr for Part {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N, where I counts from 0 to N - 1, such as 0/100"),
        }
    }
}

impl<R: Runner> Worker<R> {
    /// Runs what is missing of one part, and returns those of its tasks that are set aside.
    ///
    /// The phases before `phase` must be whole. The last phase ends the job.
    pub async fn run_part(&self, shared: &Arc<R::Job>, phase: Phase, part: Part) -> Result<Vec<Task>> {
        let (job, folder) = (&**shared, shared.folder());
        // The user has been told the cause, and runs the part again to see whether it is fixed.
        if folder.state().await?.outcome() == Some(Outcome::Failed)
            && Remaining::of(job).await?.failed.iter().any(|task| task.phase == phase)
        {
            reopen(folder).await?;
        }
        if !is_open(job).await? {
            return Ok(Vec::new());
        }
        let remaining = self.look_at(job).await?;
        match remaining.progress {
            Some(at) if at.phase == phase => {}
            Some(at) if at.phase < phase => return Err(Error::NotWhole(at.phase, at.tasks - at.done)),
            _ => return Ok(Vec::new()),
        }

        let holds = |task: &&Task| part.holds(task);
        folder.forget_failures(remaining.failed.iter().filter(holds).copied().collect()).await?;
        self.run_tasks(shared, remaining.failed.iter().chain(&remaining.pending).filter(holds).copied().collect())
            .await?;

        if !is_open(job).await? {
            return Ok(Vec::new());
        }
        let failed: Vec<_> = folder.markers().await?.failed.into_iter().filter(|task| part.holds(task)).collect();
        if phase == Phase::Finish || !failed.is_empty() {
            let after = Remaining::of(job).await?;
            if after.pending.is_empty() {
                end(job, if after.failed.is_empty() { Outcome::Done } else { Outcome::Failed }, None).await?;
            }
        }
        Ok(failed)
    }

    /// Runs one part of every phase, and between them waits for the other parts. Returns the tasks that are set aside.
    ///
    /// While nobody runs what is left of a phase, it takes on ever more of the next parts, which may never have started.
    pub async fn run_part_of_all(&self, shared: &Arc<R::Job>, part: Part) -> Result<Vec<Task>> {
        let mut failures = 0;
        loop {
            match self.follow_phases(shared, part).await {
                Err(error) if error.is_transient() && failures < MOST_FAILURES => warn!("will try again: {error}"),
                result => return result,
            }
            failures += 1;
            sleep(backoff(failures, self.options.lease)).await;
        }
    }

    async fn follow_phases(&self, shared: &Arc<R::Job>, part: Part) -> Result<Vec<Task>> {
        let (job, lease) = (&**shared, self.options.lease);
        let (mut seen, mut moved_at, mut parts_taken) = ((Phase::Forge, 0), Instant::now(), 1_u64);
        while is_open(job).await? {
            let Remaining { progress: Some(at), mut pending, failed, .. } = self.look_at(job).await? else { break };
            if pending.is_empty() {
                return end(job, Outcome::Failed, None).await.map(|_| failed);
            } else if at.phase > Phase::Spatial && part.index >= LAST_PARTS {
                break;
            }
            if (at.phase, at.done) != seen {
                parts_taken = if at.phase == seen.0 { parts_taken } else { 1 };
                (seen, moved_at) = ((at.phase, at.done), Instant::now());
            } else if moved_at.elapsed() > lease {
                parts_taken = parts_taken.saturating_mul(if has_heartbeat(job.folder()).await? { 1 } else { 2 });
                moved_at = Instant::now();
            }
            pending.retain(|task| part.parts_to(task) < parts_taken);
            if pending.is_empty() {
                sleep((LOOK_INTERVAL * part.count).max(moved_at.elapsed() / 4).min(lease / 2)).await;
                continue;
            }
            if parts_taken > 1 {
                // Others may be taking on the same tasks, and each skips those that are done.
                fastrand::shuffle(&mut pending);
            }
            self.run_tasks(shared, pending).await?;
        }
        Ok(Vec::new())
    }

    /// Marks the phases that are whole, and ends the job if all are.
    async fn look_at(&self, job: &R::Job) -> Result<Remaining> {
        self.runner.check(job)?;
        let remaining = Remaining::of(job).await?;
        for &whole in &remaining.newly_whole {
            job.folder().mark_whole(whole).await?;
        }
        if remaining.progress.is_none() {
            end(job, Outcome::Done, None).await?;
        }
        Ok(remaining)
    }

    async fn run_tasks(&self, job: &Arc<R::Job>, tasks: Vec<Task>) -> Result<()> {
        self.adopt(job.clone());
        let (mut tasks, mut running) = (tasks.into_iter(), FuturesUnordered::new());
        loop {
            // A job that has ended is forgotten.
            let room = if self.has_open_job() { self.runner.capacity().saturating_sub(running.len()) } else { 0 };
            running.extend(tasks.by_ref().take(room).map(|task| self.run_with_retries(job.folder(), task)));
            tokio::select! {
                biased;
                result = running.next() => if result.transpose()?.is_none() { break },
                () = self.runner.capacity_grown() => {}
            }
        }
        self.write_ledgers().await;
        Ok(())
    }

    /// Stands in for a queue with one message.
    async fn run_with_retries(&self, folder: &Folder, task: Task) -> Result<()> {
        let mut delivery = Delivery { body: Message::task(folder, task), receipt: Receipt(String::new()), receives: 1 };
        loop {
            match self.handle(&delivery).await? {
                Verdict::Delete => return Ok(()),
                Verdict::Hide(pause) => sleep(pause).await,
                Verdict::SetAside(cause) => return Err(Error::Internal(cause)),
            }
            delivery.receives += 1;
        }
    }
}

/// False for a job that is done, and an error for one that ended short.
async fn is_open(job: &impl Job) -> Result<bool> {
    match tidy_if_ended(job).await? {
        State::Open => Ok(true),
        State::Ended(end) if end.outcome == Outcome::Done => Ok(false),
        State::Ended(end) => Err(Error::Ended(job.folder().location().clone(), end.outcome)),
        State::Restarted => Err(Error::Restarted(job.folder().location().clone())),
        State::Gone => Err(Error::NoJob(job.folder().location().clone())),
    }
}

//! Runs one share of a phase with no queue, for a scheduler's array jobs.

use std::{str::FromStr, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use queue::{Delivery, Receipt};

use super::{Verdict, Worker};
use crate::message::Message;
use crate::{Error, Folder, Job, Outcome, Phase, Remaining, Result, Runner, State, Task, end, reopen, tidy_if_ended};

/// Every `count`th task of a phase, from task `index` on. It is written `INDEX/COUNT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    index: u32,
    count: u32,
}

impl Part {
    fn holds(self, task: &Task) -> bool {
        task.number % self.count == self.index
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
        self.runner.check(job)?;
        let remaining = Remaining::of(job).await?;
        for &whole in &remaining.newly_whole {
            folder.mark_whole(whole).await?;
        }
        match remaining.progress {
            Some(at) if at.phase == phase => {}
            Some(at) if at.phase > phase => return Ok(Vec::new()),
            Some(at) => return Err(Error::NotWhole(at.phase, at.tasks - at.done)),
            None => return end(job, Outcome::Done, None).await.map(|_| Vec::new()),
        }

        self.adopt(shared.clone());
        let holds = |task: &&Task| part.holds(task);
        folder.forget_failures(remaining.failed.iter().filter(holds).copied().collect()).await?;
        let mut tasks = remaining.failed.iter().chain(&remaining.pending).filter(holds);
        let mut running = FuturesUnordered::new();
        loop {
            let room = self.runner.capacity().saturating_sub(running.len());
            // A job that has ended is forgotten.
            let room = if self.jobs().is_empty() { 0 } else { room };
            running.extend(tasks.by_ref().take(room).map(|&task| self.run_with_retries(folder, task)));
            let Some(result) = running.next().await else { break };
            result?;
        }
        self.write_ledgers().await;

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

    /// Stands in for a queue with one message.
    async fn run_with_retries(&self, folder: &Folder, task: Task) -> Result<()> {
        let mut delivery = Delivery { body: Message::task(folder, task), receipt: Receipt(String::new()), receives: 1 };
        loop {
            match self.handle(&delivery).await? {
                Verdict::Delete => return Ok(()),
                Verdict::Hide(pause) => tokio::time::sleep(pause).await,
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

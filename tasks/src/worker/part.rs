//! Runs one share of a phase with no queue, for a scheduler's array jobs.

use std::{str::FromStr, sync::Arc};

use futures::{StreamExt, stream::FuturesUnordered};
use queue::{Delivery, Receipt};

use super::{Verdict, Worker};
use crate::{Error, Job, Outcome, Phase, Result, Standing, Task, message::Message};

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

impl Worker {
    /// Runs what is missing of one part, and returns those of its tasks that are set aside.
    ///
    /// The phases before `phase` must be whole. The last phase ends the job.
    pub async fn run_part(&self, job: Arc<Job>, phase: Phase, part: Part) -> Result<Vec<Task>> {
        // The user has been told the cause, and runs the part again to see whether it is mended.
        if matches!(job.standing().await?, Standing::Ended(end) if end.outcome == Outcome::Failed)
            && job.survey(&*self.steps).await?.failed.iter().any(|task| task.phase == phase)
        {
            job.reopen().await?;
        }
        if !is_open(&job).await? {
            return Ok(Vec::new());
        }
        let survey = job.survey(&*self.steps).await?;
        for &whole in &survey.newly_whole {
            job.mark_whole(whole).await?;
        }
        let is_later = |other| Phase::all().take_while(|&earlier| earlier != other).any(|earlier| earlier == phase);
        match survey.progress {
            Some(at) if at.phase == phase => {}
            Some(at) if is_later(at.phase) => return Ok(Vec::new()),
            Some(at) => return Err(Error::NotWhole(at.phase, at.tasks - at.done)),
            None => return job.end(Outcome::Done, None).await.map(|_| Vec::new()),
        }

        self.adopt(job.clone());
        let holds = |task: &&Task| part.holds(task);
        job.forget_failures(survey.failed.iter().filter(holds).copied().collect()).await?;
        let mut tasks = survey.failed.iter().chain(&survey.pending).filter(holds);
        let mut running = FuturesUnordered::new();
        loop {
            let room = self.steps.capacity().saturating_sub(running.len());
            running.extend(tasks.by_ref().take(room).map(|&task| self.run_until_settled(&job, task)));
            let Some(result) = running.next().await else { break };
            result?;
        }
        self.write_ledgers().await;

        if !is_open(&job).await? {
            return Ok(Vec::new());
        }
        let failed: Vec<_> = job.markers().await?.failed.into_iter().filter(|task| part.holds(task)).collect();
        if phase == Phase::Finish || !failed.is_empty() {
            let after = job.survey(&*self.steps).await?;
            if after.pending.is_empty() {
                job.end(if after.failed.is_empty() { Outcome::Done } else { Outcome::Failed }, None).await?;
            }
        }
        Ok(failed)
    }

    /// Stands in for a queue with one message.
    async fn run_until_settled(&self, job: &Job, task: Task) -> Result<()> {
        let mut delivery = Delivery { body: Message::task(job, task), receipt: Receipt(String::new()), receives: 1 };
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
async fn is_open(job: &Job) -> Result<bool> {
    match job.settle().await? {
        Standing::Open => Ok(true),
        Standing::Ended(end) if end.outcome == Outcome::Done => Ok(false),
        Standing::Ended(end) => Err(Error::Ended(job.location().clone(), end.outcome)),
        Standing::Gone => Err(Error::NoJob(job.location().clone())),
    }
}

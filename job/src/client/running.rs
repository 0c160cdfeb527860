//! Carries a stored job to its end: here, or by the workers of a queue.

use std::{sync::Arc, time::Duration};

use queue::{Queue, SqliteQueue};
use tasks::{Outcome, Part, Phase, Worker, WorkerOptions, timing::DEFAULT_LEASE};

use super::{Client, Event};
use crate::fleet_member::FleetMember;
use crate::{Error, Job, Report, Result, Runner, SharedQueue, report};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// A job that is done.
pub struct Finished {
    /// What it made.
    pub report: Report,
    /// Whether it was done before this call.
    pub was_done: bool,
}

/// A job that is on a queue.
pub struct Submitted {
    /// The phase that it is in.
    pub phase: Phase,
    /// That phase's tasks that have yet to run.
    pub tasks_left: u32,
    /// How many workers the queue's fleet has been set to, if it is one that needs waking and was woken.
    pub workers: Option<u64>,
}

impl Client {
    /// The report of a job that is done. It is an error if the job's result or its input has since changed.
    pub async fn finished(&self, job: &Job) -> Result<Option<Report>> {
        if tasks::tidy_if_ended(job).await?.outcome() != Some(Outcome::Done) {
            return Ok(None);
        }
        let (report, is_checked) = report::read_if_current(job).await?;
        if !is_checked {
            self.tell(Event::Warning(Error::CANNOT_TELL.into()));
        }
        Ok(Some(report))
    }

    /// Runs what is left of a job on this machine, unless `stop` completes first. One that has failed is tried again.
    pub async fn run(&self, job: &Arc<Job>, stop: impl Future<Output = ()>) -> Result<Finished> {
        if let Some(report) = self.finished(job).await? {
            return Ok(Finished { report, was_done: true });
        }
        // An open job may have failures too, if it was interrupted.
        if matches!(job.folder.state().await?.outcome(), Some(Outcome::Failed) | None) {
            tasks::reopen(&job.folder).await?;
        }
        self.tell(Event::Starting(job));
        // Storage says what is left to do, so with a queue in memory a run that was killed leaves no lease to wait out.
        let (queue, mut was_stopped) = (Arc::new(SqliteQueue::in_memory()?), false);
        if tasks::submit(&**job, &*queue, None).await?.is_some() {
            let options = WorkerOptions { lease: DEFAULT_LEASE, exit_when_done: true, shared_queue: None };
            let worker = self.worker(queue, options).await?;
            worker.adopt(job.clone());
            let latest = worker.progress();
            let mut run = std::pin::pin!(worker.run(async { ((), was_stopped) = (stop.await, true) }));
            while tokio::time::timeout(PROGRESS_INTERVAL, &mut run).await.ok().transpose()?.is_none() {
                let progress = latest.borrow().clone();
                progress.inspect(|progress| self.tell(Event::Running(progress)));
            }
        }
        match job.folder.state().await?.outcome() {
            Some(Outcome::Done) if let Some(report) = report::read(job).await? => {
                Ok(Finished { report, was_done: false })
            }
            _ if was_stopped => Err(Error::Interrupted),
            _ => Err(job.status().await?.error(job.location())),
        }
    }

    /// Puts what is left of a job on a queue, and wakes its fleet. `None` if the job is done.
    pub async fn submit(&self, job: &Job, queue: &SharedQueue) -> Result<Option<Submitted>> {
        self.tell(Event::Starting(job));
        let submitted = tasks::submit(job, &*queue.open().await?, Some(&queue.address.to_string())).await?;
        let Some(progress) = submitted else { return Ok(None) };
        let (tasks_left, mut workers) = (progress.tasks_left(), None);
        if let Some(error) = &queue.unreadable_tags {
            self.tell(Event::Warning(format!("no workers will be woken: {error}")));
        }
        if let Some((aws, fleet)) = &queue.fleet {
            match job.wake(aws, fleet, &progress).await {
                Ok(woken) => workers = woken,
                Err(error) => self.tell(Event::Warning(format!(
                    "the fleet's alarms will start it, up to 15 minutes late, since {error}"
                ))),
            }
        }
        Ok(Some(Submitted { phase: progress.phase, tasks_left, workers }))
    }

    /// A worker on this machine, for every job on a queue. It has not started.
    pub async fn worker(&self, queue: Arc<dyn Queue>, options: WorkerOptions) -> Result<Arc<Worker<Runner>>> {
        let mut runner = Runner::new(self.machine()?);
        if let Some(address) = &options.shared_queue {
            runner.member = FleetMember::find(address).await?.map(Arc::new);
        }
        tracing::info!(queue = options.shared_queue, threads = tasks::Runner::threads(&runner), "working");
        let runner = Arc::new(runner);
        let worker = Worker::new(queue.clone(), runner.clone(), options);
        if let Some(member) = runner.member.clone() {
            tokio::spawn(member.watch(Arc::downgrade(&worker), runner, queue));
        }
        Ok(worker)
    }

    /// Runs one share of a phase with no queue, or of every phase in turn. It fails unless every task of that is done,
    /// so that a cluster's scheduler can hold back the next phase.
    pub async fn run_part(&self, job: &Arc<Job>, phase: Option<Phase>, part: Part, lease: Duration) -> Result {
        let options = WorkerOptions { lease, exit_when_done: true, shared_queue: None };
        let worker = self.worker(Arc::new(SqliteQueue::in_memory()?), options).await?;
        let failed = match phase {
            Some(phase) => worker.run_part(job, phase, part).await?,
            None => worker.run_part_of_all(job, part).await?,
        };
        if failed.is_empty() { Ok(()) } else { Err(job.status().await?.error(job.location())) }
    }
}

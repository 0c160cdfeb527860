//! `skelfleet run`: the worker loop on a queue of its own.

use std::{sync::Arc, time::Instant};

use clap::Args;
use queue::SqliteQueue;
use tasks::{Job, Options, Outcome, Plan, Report, Request, Standing, Worker};

use crate::{
    Error, Result,
    budget::{self, Venue},
    flags::{CostFlags, JobFlags, MachineFlags},
    progress, say, signals, summary,
};

/// The flags of `run`.
#[derive(Debug, Args)]
pub struct Run {
    /// The job.
    #[command(flatten)]
    pub job: JobFlags,
    /// Its prices and its budget.
    #[command(flatten)]
    pub cost: CostFlags,
    /// What it may use.
    #[command(flatten)]
    pub machine: MachineFlags,
}

impl Run {
    pub(super) async fn run(self) -> Result {
        resume_and_summarize(self.begin().await?, &self.machine).await
    }

    /// Carries the job to its end, with no summary and no handler for signals.
    pub(super) async fn finish(self) -> Result<Arc<Job>> {
        let job = Arc::new(self.begin().await?);
        reopen_if_failed(&job).await?;
        run_here(job.clone(), &self.machine, std::future::pending()).await?;
        job.link().await?;
        Ok(job)
    }

    async fn begin(&self) -> Result<Job> {
        let plan = Plan::new(self.job.request()?).await?;
        if self.cost.budget.is_none() && self.cost.target.is_none() {
            return Ok(Job::begin(plan).await?);
        }
        budget::begin(plan, &self.cost, &self.machine, Venue::Here).await
    }
}

pub(super) async fn plan_and_run(request: Request, machine: &MachineFlags) -> Result {
    resume_and_summarize(Job::begin(Plan::new(request).await?).await?, machine).await
}

pub(super) async fn resume_and_summarize(job: Job, machine: &MachineFlags) -> Result {
    reopen_if_failed(&job).await?;
    run_and_summarize(job, machine).await
}

/// Its user has been told the cause, and runs it again to see whether it is mended.
async fn reopen_if_failed(job: &Job) -> Result {
    if matches!(job.standing().await?, Standing::Ended(end) if end.outcome == Outcome::Failed) {
        job.reopen().await?;
    }
    Ok(())
}

pub(super) async fn run_and_summarize(job: Job, machine: &MachineFlags) -> Result {
    if say_if_done(&job).await? {
        return Ok(());
    }
    summary::state_unsharded_cost(&job);
    let (job, started) = (Arc::new(job), Instant::now());
    let report = run_here(job.clone(), machine, signals::listen()?).await?;
    summary::result_lines(&job, &report).iter().for_each(|line| say!("{line}"));
    say!("Took {}. {}.", summary::duration(started.elapsed().as_secs_f64()), summary::time_line(&report.usage));
    Ok(())
}

/// Says so if the job needs no more work. A `--link` that came late is all that is left to do then.
pub(super) async fn say_if_done(job: &Job) -> Result<bool> {
    let is_done = matches!(job.settle().await?, Standing::Ended(end) if end.outcome == Outcome::Done);
    if is_done {
        let report = Report { link: job.link().await?, ..job.finished_report().await? };
        say!("This job is already done.");
        summary::result_lines(job, &report).iter().for_each(|line| say!("{line}"));
    }
    Ok(is_done)
}

/// Carries a job to its end on this machine, with progress on stderr, unless `stop` gives a signal's number first.
///
/// The queue is in memory: storage says what is left to do, so a run that was killed leaves no lease to wait out.
async fn run_here(job: Arc<Job>, machine: &MachineFlags, stop: impl Future<Output = u8>) -> Result<Report> {
    let (queue, pipeline) = (Arc::new(SqliteQueue::in_memory()?), Arc::new(machine.pipeline()?));
    let mut signal = None;
    if tasks::submit(&job, &*pipeline, &*queue, None).await?.is_some() {
        let options = Options { lease: Options::DEFAULT_LEASE, exit_when_done: true, shared_queue: None };
        let worker = Worker::new(queue, pipeline.clone(), options);
        worker.adopt(job.clone());
        tokio::select! {
            never = progress::show(worker.progress()) => match never {},
            result = worker.clone().run(async { signal = Some(stop.await) }) => result?,
        }
    }
    match (job.standing().await?, signal) {
        (Standing::Ended(end), _) if end.outcome == Outcome::Done => Ok(job.finished_report().await?),
        (_, Some(signal)) => Err(Error::Interrupted(signal)),
        _ => Err(Error::Ended(summary::ending(&job, &job.status(&*pipeline).await?))),
    }
}

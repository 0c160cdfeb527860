//! Where a job stands, read from its folder alone.

use cost::Account;
use serde::Serialize;
use tasks::{Failure, JobId, Outcome, Phase, Progress, Remaining, State, Time, Usage};

use crate::{Job, Report, Result, SharedQueue, report};

/// How many failures are named before "and N more".
const MOST_NAMED: usize = 5;
const MOST_FAILURES_SHOWN: usize = 100;
/// A living worker reports every minute.
const LONG_UNSEEN: std::time::Duration = std::time::Duration::from_secs(180);

/// A job at one moment.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// The job's id.
    pub id: JobId,
    /// When it was planned.
    pub created: Time,
    /// How it ended, or `None` while it is open.
    pub outcome: Option<Outcome>,
    /// What stopped it, if that was no task's fault.
    pub cause: Option<String>,
    /// The last fault of its own that stopped a worker, until the job is done.
    pub worker_error: Option<String>,
    /// What is known of why it is not moving, if it is on a queue and no worker has reported for some minutes, or ever.
    pub unserved: Vec<String>,
    /// Its queue, or `None` under `run`.
    pub queue: Option<String>,
    /// The phase that it is in, or ended in.
    pub phase: Phase,
    /// That phase's tasks.
    pub tasks: u32,
    /// Those whose output exists.
    pub tasks_done: u32,
    /// Those that were set aside.
    pub tasks_failed: u32,
    /// The mean rate since the phase's tasks were sent.
    pub tasks_per_second: Option<f64>,
    /// When the phase will be whole at that rate.
    pub eta_seconds: Option<f64>,
    /// The first hundred tasks that were set aside.
    pub failures: Vec<Failure>,
    /// Where time and requests went.
    pub usage: Usage,
    /// What it has cost so far, if it was estimated or has a budget.
    pub cost: Option<Account>,
    /// What the job made, once it is done.
    pub report: Option<Report>,
    /// The same counts as a worker sees them, unless every phase is whole.
    #[serde(skip)]
    pub progress: Option<Progress>,
}

impl Status {
    /// Why the job ended short, or which tasks an open one has set aside.
    pub fn causes(&self) -> Vec<String> {
        let named = self.failures.iter().map(|failure| format!("{}: {}", failure.task, failure.cause));
        let more = (self.tasks_failed as usize).checked_sub(MOST_NAMED).filter(|&more| more > 0);
        self.cause.iter().cloned().chain(named.take(MOST_NAMED)).chain(more.map(|n| format!("and {n} more"))).collect()
    }

    /// The error of a run that ended short.
    pub(crate) fn error(&self, out: &store::Location) -> crate::Error {
        let resume = format!("The job in {out} is unfinished. Once the cause is fixed, the same command resumes it.");
        crate::Error::Refused(match (self.outcome, &self.causes()[..]) {
            (Some(Outcome::Cancelled), _) => format!("the job was cancelled; `skelfleet retry {out}` goes on with it"),
            (Some(Outcome::OverBudget), causes) => causes.join("\n"),
            (_, [cause]) => format!("{cause}\n{resume}"),
            (_, causes) => format!("tasks failed:\n  {}\n{resume}", causes.join("\n  ")),
        })
    }
}

impl Job {
    /// Looks at the job. It writes nothing.
    pub async fn status(&self) -> Result<Status> {
        let before = self.folder.state().await?;
        let status = self.status_when(&before).await;
        // A job that ends meanwhile deletes the intermediates that were being counted.
        match self.folder.state().await? {
            after if after != before => self.status_when(&after).await,
            _ => status,
        }
    }

    async fn status_when(&self, state: &State) -> Result<Status> {
        let end = match state {
            State::Gone => return Err(tasks::Error::NoJob(self.location().clone()).into()),
            State::Ended(end) => Some(end),
            State::Restarted => return Box::pin(Self::open(self.location()).await?.status()).await,
            State::Open => None,
        };
        let last = Progress::read(&self.folder).await?;
        let (outcome, cause) = (end.map(|end| end.outcome), end.and_then(|end| end.cause.clone()));
        let (report, usage, mut remaining) = if outcome == Some(Outcome::Done) {
            let report = report::read(self).await?;
            let usage = report.as_ref().map(|report| report.usage.clone()).unwrap_or_default();
            (report, usage, Remaining::default())
        } else {
            // The fault that ended the job must not hide its own cause.
            let remaining =
                Remaining::of(self).await.or_else(|e| if cause.is_some() { Ok(Remaining::default()) } else { Err(e) });
            (None, Usage::read(&self.folder).await?, remaining?)
        };
        if let (Some(progress), Some(last), None) = (&mut remaining.progress, &last, end)
            && progress.phase == last.phase
        {
            progress.follow(last);
        }
        remaining.failed.truncate(MOST_FAILURES_SHOWN);
        let progress = remaining.progress;
        let (tasks_per_second, eta_seconds) = progress.as_ref().and_then(Progress::rate_and_eta).unzip();
        let age = end.map_or(Time::now(), |end| end.at).since(self.folder.created);
        let cost = match &report {
            Some(report) => report.cost.clone(),
            None => self.billing().await?.map(|billing| billing.account(&usage, age)),
        };
        let is_unserved = end.is_none() && usage.last_seen.is_none_or(|at| at.elapsed() > LONG_UNSEEN);
        let queue = last.and_then(|last| last.queue);
        let unserved = match queue.as_deref().filter(|_| is_unserved) {
            None => Vec::new(),
            Some(address) => match SharedQueue::find(address).await {
                Ok(queue) => queue.why_unserved().await,
                Err(error) => vec![error.to_string()],
            },
        };
        Ok(Status {
            id: self.id(),
            created: self.folder.created,
            outcome,
            cause,
            worker_error: if report.is_none() { self.folder.worker_error().await? } else { None },
            unserved,
            queue,
            phase: progress.as_ref().map_or(Phase::Finish, |progress| progress.phase),
            tasks: progress.as_ref().map_or(1, |progress| progress.tasks),
            tasks_done: progress.as_ref().map_or(1, |progress| progress.done),
            tasks_failed: progress.as_ref().map_or(0, |progress| progress.failed),
            tasks_per_second,
            eta_seconds,
            failures: self.folder.failures(remaining.failed).await?,
            usage,
            cost,
            report,
            progress,
        })
    }
}

//! Where a job stands, read from its folder alone.

use serde::Serialize;

use crate::{
    Account, Error, Failure, Job, JobId, Outcome, Phase, Progress, Report, Result, Standing, Steps, Time, Usage,
    progress::Survey,
};

const MOST_FAILURES_SHOWN: usize = 100;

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

impl Job {
    /// Looks at the job. It writes nothing.
    pub async fn status(&self, steps: &dyn Steps) -> Result<Status> {
        let before = self.standing().await?;
        let status = self.status_when(&before, steps).await;
        // A job that ends meanwhile deletes the intermediates that were being counted.
        match self.standing().await? {
            after if after != before => self.status_when(&after, steps).await,
            _ => status,
        }
    }

    async fn status_when(&self, standing: &Standing, steps: &dyn Steps) -> Result<Status> {
        let end = match standing {
            Standing::Gone => return Err(Error::NoJob(self.location().clone())),
            Standing::Ended(end) => Some(end),
            Standing::Open => None,
        };
        let last = self.progress().await?;
        let (outcome, cause) = (end.map(|end| end.outcome), end.and_then(|end| end.cause.clone()));
        let (report, usage, mut survey) = if outcome == Some(Outcome::Done) {
            let report = self.report().await?;
            let usage = report.as_ref().map(|report| report.usage.clone()).unwrap_or_default();
            (report, usage, Survey::default())
        } else {
            // The fault that ended the job must not hide its own cause.
            let survey =
                self.survey(steps).await.or_else(|e| if cause.is_some() { Ok(Survey::default()) } else { Err(e) });
            (None, self.usage().await?, survey?)
        };
        if let (Some(progress), Some(last), None) = (&mut survey.progress, &last, end)
            && progress.phase == last.phase
        {
            progress.follow(last);
        }
        survey.failed.truncate(MOST_FAILURES_SHOWN);
        let progress = survey.progress;
        let (tasks_per_second, eta_seconds) = progress.as_ref().and_then(Progress::rate_and_eta).unzip();
        let age = end.map_or(Time::now(), |end| end.at).since(self.created());
        let cost = match &report {
            Some(report) => report.cost.clone(),
            None => self.terms().await?.map(|terms| terms.account(&usage, age)),
        };
        Ok(Status {
            id: self.id(),
            created: self.created(),
            outcome,
            cause,
            queue: last.and_then(|last| last.queue),
            phase: progress.as_ref().map_or(Phase::Finish, |progress| progress.phase),
            tasks: progress.as_ref().map_or(1, |progress| progress.tasks),
            tasks_done: progress.as_ref().map_or(1, |progress| progress.done),
            tasks_failed: progress.as_ref().map_or(0, |progress| progress.failed),
            tasks_per_second,
            eta_seconds,
            failures: self.failures(survey.failed).await?,
            usage,
            cost,
            report,
            progress,
        })
    }
}

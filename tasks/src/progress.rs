//! Finds the phase that a job is in, from the outputs that exist.

use serde::{Deserialize, Serialize};

use crate::{
    Job, Phase, Result, Steps, Task, Time,
    job::{read_json, to_json},
};

pub(crate) const PROGRESS: &str = "progress.json";

/// One look at a job. The latest is stored once the phase's tasks have been sent, and is only a hint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The first phase that is not whole.
    pub phase: Phase,
    /// Its tasks.
    pub tasks: u32,
    /// Those whose output exists.
    pub done: u32,
    /// Those that were set aside.
    pub failed: u32,
    /// When the phase's tasks were sent.
    pub sent_at: Time,
    /// How many were done by then.
    pub done_when_sent: u32,
    /// The address of the job's queue, or `None` under `run`.
    pub queue: Option<String>,
    /// False once `retry` has reopened the job.
    pub(crate) is_sent: bool,
    /// The latest generation of `advance` message that has been received.
    pub(crate) generation: u32,
    pub(crate) checked_at: Time,
    /// Since when the queue has been empty with no task ending.
    pub(crate) stalled_at: Option<Time>,
    /// When to add up the spending next, if the job has a budget.
    pub(crate) audit_at: Option<Time>,
}

impl Progress {
    /// Tasks a second since the phase was sent, and the seconds that the rest will take at that rate.
    pub fn rate_and_eta(&self) -> Option<(f64, f64)> {
        let rate = f64::from(self.done.saturating_sub(self.done_when_sent)) / self.sent_at.elapsed().as_secs_f64();
        let left = self.tasks.saturating_sub(self.done).saturating_sub(self.failed);
        rate.is_normal().then(|| (rate, f64::from(left) / rate))
    }

    /// Measures the rate from where an earlier look at the same phase did.
    pub(crate) fn follow(&mut self, earlier: &Self) {
        (self.sent_at, self.done_when_sent) = (earlier.sent_at, earlier.done_when_sent);
    }
}

/// What is left of a job.
#[derive(Default)]
pub(crate) struct Survey {
    /// Phases that are whole, and have no marker yet.
    pub newly_whole: Vec<Phase>,
    /// The first phase that is not whole, or `None` if all are.
    pub progress: Option<Progress>,
    /// That phase's tasks that have yet to run.
    pub pending: Vec<Task>,
    /// Those that were set aside.
    pub failed: Vec<Task>,
}

impl Job {
    /// Lists markers and outputs. It writes nothing.
    pub(crate) async fn survey(&self, steps: &dyn Steps) -> Result<Survey> {
        let (markers, mut survey) = (self.markers().await?, Survey::default());
        for phase in Phase::all().filter(|phase| !markers.whole.contains(phase)) {
            let tasks = steps.task_count(self, phase).await?;
            if tasks == 0 {
                continue;
            }
            let missing = steps.missing(self, phase).await?;
            if missing.is_empty() {
                survey.newly_whole.push(phase);
                continue;
            }
            let (done, now) = (tasks.saturating_sub(missing.len() as u32), Time::now());
            (survey.failed, survey.pending) = missing
                .into_iter()
                .map(|number| Task { phase, number })
                .partition(|task| markers.failed.contains(task));
            survey.progress = Some(Progress {
                phase,
                tasks,
                done,
                failed: survey.failed.len() as u32,
                sent_at: now,
                done_when_sent: done,
                queue: None,
                is_sent: true,
                generation: 0,
                checked_at: now,
                stalled_at: None,
                audit_at: None,
            });
            break;
        }
        Ok(survey)
    }

    /// The last look that anyone took at the job.
    pub async fn progress(&self) -> Result<Option<Progress>> {
        read_json(&self.state, PROGRESS).await
    }

    /// Makes the next look send the phase's missing tasks.
    pub(crate) async fn mark_unsent(&self) -> Result<()> {
        let Some(last) = self.progress().await? else { return Ok(()) };
        Ok(self.state.put(PROGRESS, to_json(&Progress { is_sent: false, audit_at: None, ..last })).await?)
    }
}

//! Finds the phase that a job is in, from the outputs that exist.

use serde::{Deserialize, Serialize};

use crate::{Folder, Job, Phase, Result, Task, Time, read_json, to_json};

const PROGRESS: &str = "progress.json";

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
}

impl Progress {
    /// The last look that anyone took at a job.
    pub async fn read(folder: &Folder) -> Result<Option<Self>> {
        read_json(&folder.markers, PROGRESS).await
    }

    pub(crate) async fn write(&self, folder: &Folder) -> Result<()> {
        Ok(folder.markers.put(PROGRESS, to_json(self)).await?)
    }

    /// Tasks a second since the phase was sent, and the seconds that the rest will take at that rate.
    pub fn rate_and_eta(&self) -> Option<(f64, f64)> {
        let rate = f64::from(self.done.saturating_sub(self.done_when_sent)) / self.sent_at.elapsed().as_secs_f64();
        rate.is_normal().then(|| (rate, f64::from(self.tasks_left()) / rate))
    }

    /// The phase's tasks that have yet to run.
    pub fn tasks_left(&self) -> u32 {
        self.tasks.saturating_sub(self.done).saturating_sub(self.failed)
    }

    /// Measures the rate from where an earlier look at the same phase did.
    pub fn follow(&mut self, earlier: &Self) {
        (self.sent_at, self.done_when_sent) = (earlier.sent_at, earlier.done_when_sent);
    }
}

/// What is left of a job.
#[derive(Default)]
pub struct Remaining {
    /// Phases that are whole, and have no marker yet.
    pub newly_whole: Vec<Phase>,
    /// The first phase that is not whole, or `None` if all are.
    pub progress: Option<Progress>,
    /// That phase's tasks that have yet to run.
    pub pending: Vec<Task>,
    /// Those that were set aside.
    pub failed: Vec<Task>,
}

impl Remaining {
    /// Lists markers and outputs. It writes nothing.
    pub async fn of(job: &impl Job) -> Result<Self> {
        let (markers, mut remaining) = (job.folder().markers().await?, Self::default());
        for phase in Phase::ALL.into_iter().filter(|phase| !markers.whole.contains(phase)) {
            let tasks = job.task_count(phase).await?;
            if tasks == 0 {
                continue;
            }
            let missing = job.missing(phase).await?;
            if missing.is_empty() {
                remaining.newly_whole.push(phase);
                continue;
            }
            let (done, now) = (tasks.saturating_sub(missing.len() as u32), Time::now());
            (remaining.failed, remaining.pending) = missing
                .into_iter()
                .map(|number| Task { phase, number })
                .partition(|task| markers.failed.contains(task));
            remaining.progress = Some(Progress {
                phase,
                tasks,
                done,
                failed: remaining.failed.len() as u32,
                sent_at: now,
                done_when_sent: done,
                queue: None,
                is_sent: true,
                generation: 0,
                checked_at: now,
                stalled_at: None,
            });
            break;
        }
        Ok(remaining)
    }
}

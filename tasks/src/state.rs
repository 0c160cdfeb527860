//! The small files that say where a job stands. They outlive its intermediates.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{Error, Folder, Outcome, Phase, Result, Task, Time, read_json, to_json};

pub(crate) const END: &str = "end.json";
pub(crate) const FAILURES: &str = "failures";
/// Says that a restart has begun to delete what this round made.
pub(crate) const RESTARTING: &str = "restarting";
pub(crate) const WORKER_ERROR: &str = "worker-error.json";
const WHOLE: &str = "whole";
/// In `work/`: a file for each attempt at a suspect task that its worker did not live to take back.
pub(crate) const ATTEMPTS: &str = "attempts";
/// In `work/`: a file for each attempt that ended in an error which was not the task's own.
pub(crate) const RETRIES: &str = "retries";
/// How many small files are read at once.
pub(crate) const READS_IN_FLIGHT: usize = 32;

/// The marker of a job's end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// How it ended.
    pub outcome: Outcome,
    /// When.
    pub at: Time,
    /// What stopped it, if that was no task's fault.
    pub cause: Option<String>,
}

/// Whether a job still wants work done.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// It does.
    Open,
    /// It has ended.
    Ended(End),
    /// It has gone on in a later round.
    Restarted,
    /// It has been cleaned away, and its folder may hold another.
    Gone,
}

/// A task that was set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// Which.
    pub task: Task,
    /// When.
    pub at: Time,
    /// Why.
    pub cause: String,
}

/// What one listing of the markers shows.
pub(crate) struct Markers {
    pub whole: HashSet<Phase>,
    pub failed: HashSet<Task>,
}

impl State {
    /// How the job ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        if let Self::Ended(end) = self { Some(end.outcome) } else { None }
    }
}

impl Folder {
    /// Where the job stands now.
    pub async fn state(&self) -> Result<State> {
        Ok(match tokio::try_join!(self.current_round(), read_json(&self.markers, END))? {
            (None, _) => State::Gone,
            (Some(round), _) if round != self.round => State::Restarted,
            (_, end) => end.map_or(State::Open, State::Ended),
        })
    }

    /// Whether a restart was cut short, so that this round cannot go on.
    pub async fn is_restarting(&self) -> Result<bool> {
        Ok(self.markers.head(RESTARTING).await?.is_some())
    }

    /// The last fault of its own that stopped a worker.
    pub async fn worker_error(&self) -> Result<Option<String>> {
        read_json(&self.markers, WORKER_ERROR).await
    }

    pub(crate) async fn markers(&self) -> Result<Markers> {
        let entries = self.markers.list("").await?;
        let names = |folder| entries.iter().filter_map(move |entry| entry.key.strip_prefix(folder)?.strip_prefix('/'));
        Ok(Markers {
            whole: names(WHOLE).filter_map(|name| name.parse().ok()).collect(),
            failed: names(FAILURES).filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect(),
        })
    }

    /// Whether a phase is known to be whole. No later task starts before that.
    pub async fn is_whole(&self, phase: Phase) -> Result<bool> {
        Ok(self.markers.head(&format!("{WHOLE}/{phase}")).await?.is_some())
    }

    pub(crate) async fn mark_whole(&self, phase: Phase) -> Result<()> {
        self.markers.create(&format!("{WHOLE}/{phase}"), "").await?;
        Ok(())
    }

    /// Sets a task aside. The job will end as failed once the rest of its phase has run.
    pub(crate) async fn record_failure(&self, task: Task, error: &Error) -> Result<()> {
        let failure = Failure { task, at: Time::now(), cause: error.to_string() };
        self.markers.create(&failure_key(task), to_json(&failure)).await?;
        Ok(())
    }

    pub(crate) async fn forget_failures(&self, tasks: Vec<Task>) -> Result<()> {
        Ok(self.markers.delete(tasks.into_iter().map(failure_key)).await?)
    }

    pub(crate) async fn failure(&self, task: Task) -> Result<Option<Failure>> {
        read_json(&self.markers, &failure_key(task)).await
    }

    /// Why these tasks were set aside.
    pub async fn failures(&self, tasks: Vec<Task>) -> Result<Vec<Failure>> {
        let reads = stream::iter(tasks).map(|task| self.failure(task)).buffered(READS_IN_FLIGHT);
        Ok(reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }
}

fn failure_key(task: Task) -> String {
    format!("{FAILURES}/{task}.json")
}

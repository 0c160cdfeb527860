//! The small files that say where a job stands. They outlive its intermediates.

use std::{collections::HashSet, fmt, sync::atomic::Ordering::Relaxed};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Job, Phase, Result, Task, Time,
    clean::remove_folder,
    job::{read_json, to_json},
};

const END: &str = "end.json";
const FAILURES: &str = "failures";
const WHOLE: &str = "whole";
/// In `work/`: a file for each attempt at a suspect task that its worker did not live to take back.
pub(crate) const ATTEMPTS: &str = "attempts";
/// How many small files are read at once.
pub(crate) const READS_IN_FLIGHT: usize = 32;

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The result is whole.
    Done,
    /// A task failed for good.
    Failed,
    /// A user stopped it.
    Cancelled,
    /// It spent more than its budget.
    OverBudget,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Done => "is done",
            Self::Failed => "has failed",
            Self::Cancelled => "was cancelled",
            Self::OverBudget => "is over its budget",
        })
    }
}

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
pub enum Standing {
    /// It does.
    Open,
    /// It has ended.
    Ended(End),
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

impl Job {
    const FILL_MISSING: &str = "fill-missing";
    pub(crate) const LINK: &str = "link";

    /// Turns on `--fill-missing` or `--link`. Neither changes a byte that is written, so both may come late.
    pub async fn amend(&self, fill_missing: bool, link: bool) -> Result<()> {
        for (amendment, is_asked) in [(Self::FILL_MISSING, fill_missing), (Self::LINK, link)] {
            if is_asked {
                self.state.create(amendment, "").await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn is_amended(&self, amendment: &str) -> Result<bool> {
        Ok(self.state.head(amendment).await?.is_some())
    }

    /// Whether `--fill-missing` holds. Asking costs a request until the answer is yes.
    pub(crate) async fn learn_fill_missing(&self) -> Result<bool> {
        if !self.fills_missing.load(Relaxed) && self.is_amended(Self::FILL_MISSING).await? {
            self.fills_missing.store(true, Relaxed);
        }
        Ok(self.fills_missing.load(Relaxed))
    }

    /// Where the job stands now.
    pub async fn standing(&self) -> Result<Standing> {
        Ok(match tokio::try_join!(self.exists(), read_json(&self.state, END))? {
            (false, _) => Standing::Gone,
            (true, end) => end.map_or(Standing::Open, Standing::Ended),
        })
    }

    /// Ends the job, unless it has ended, and returns where it stands. Workers drop its tasks as they notice.
    pub async fn end(&self, outcome: Outcome, cause: Option<String>) -> Result<Standing> {
        self.state.create(END, to_json(&End { outcome, at: Time::now(), cause })).await?;
        self.settle().await
    }

    /// Reopens a job that ended short, and forgets its failures.
    pub async fn reopen(&self) -> Result<()> {
        if let Standing::Ended(End { outcome: Outcome::Done, .. }) = self.standing().await? {
            return Ok(());
        }
        remove_folder(&self.work.child(ATTEMPTS)?).await?;
        remove_folder(&self.state.child(FAILURES)?).await?;
        self.mark_unsent().await?;
        // Only an end that is short: the job may have been finishing meanwhile.
        match self.standing().await? {
            Standing::Ended(end) if end.outcome != Outcome::Done => Ok(self.state.delete([END]).await?),
            _ => Ok(()),
        }
    }

    pub(crate) async fn markers(&self) -> Result<Markers> {
        let entries = self.state.list("").await?;
        let names = |folder| entries.iter().filter_map(move |entry| entry.key.strip_prefix(folder)?.strip_prefix('/'));
        Ok(Markers {
            whole: names(WHOLE).filter_map(|name| name.parse().ok()).collect(),
            failed: names(FAILURES).filter_map(|name| name.strip_suffix(".json")?.parse().ok()).collect(),
        })
    }

    pub(crate) async fn mark_whole(&self, phase: Phase) -> Result<()> {
        self.state.create(&format!("{WHOLE}/{phase}"), "").await?;
        Ok(())
    }

    /// Sets a task aside. The job will end as failed once the rest of its phase has run.
    pub async fn record_failure(&self, task: Task, error: &Error) -> Result<()> {
        let failure = Failure { task, at: Time::now(), cause: error.to_string() };
        self.state.create(&failure_key(task), to_json(&failure)).await?;
        Ok(())
    }

    pub(crate) async fn forget_failures(&self, tasks: Vec<Task>) -> Result<()> {
        Ok(self.state.delete(tasks.into_iter().map(failure_key)).await?)
    }

    pub(crate) async fn failure(&self, task: Task) -> Result<Option<Failure>> {
        read_json(&self.state, &failure_key(task)).await
    }

    pub(crate) async fn failures(&self, tasks: Vec<Task>) -> Result<Vec<Failure>> {
        let reads = stream::iter(tasks).map(|task| self.failure(task)).buffered(READS_IN_FLIGHT);
        Ok(reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }
}

fn failure_key(task: Task) -> String {
    format!("{FAILURES}/{task}.json")
}

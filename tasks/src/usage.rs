//! Where time and requests went. Each worker keeps a ledger under `work/ID/usage/`, and `status` adds them up.

use std::{cmp::Reverse, ops::AddAssign, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use store::Counts;

use crate::{Folder, Result, Task, Time, read_json, state::READS_IN_FLIGHT, to_json};

const FOLDER: &str = "usage";
const SLOWEST_KEPT: usize = 5;

/// Seconds on the wall, summed over tasks, without their waits for a free core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, derive_more::AddAssign)]
#[serde(default)]
pub struct Seconds {
    /// Fetching chunks.
    pub download: f64,
    /// Turning them into a cutout.
    pub decode: f64,
    /// Tracing it and packing the fragment.
    pub skeletonize: f64,
    /// Storing the fragment.
    pub upload: f64,
    /// Every phase after the forge.
    pub merge: f64,
}

impl Seconds {
    /// Each stage by name.
    pub fn stages(&self) -> [(&'static str, f64); 5] {
        let Self { download, decode, skeletonize, upload, merge } = *self;
        [("download", download), ("decode", decode), ("skeletonize", skeletonize), ("upload", upload), ("merge", merge)]
    }

    /// All stages together.
    pub fn total(&self) -> f64 {
        self.stages().iter().map(|(_, seconds)| seconds).sum()
    }
}

/// One of a job's slowest tasks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slow {
    /// Which.
    pub task: Task,
    /// How long it took.
    pub seconds: f64,
}

/// An error after which a worker tried again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LastError {
    /// When.
    pub at: Time,
    /// What it said.
    pub cause: String,
}

/// What workers have spent on a job. One that is killed leaves out up to its last minute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The processes that took part.
    pub workers: u64,
    /// Their threads × the time from their first message of the job, busy or idle. On Lambda, only that in calls.
    pub thread_seconds: f64,
    /// The tasks that they ran, in all phases.
    pub tasks: u64,
    /// Where those tasks' time went.
    pub seconds: Seconds,
    /// The slowest of them, slowest first.
    pub slowest: Vec<Slow>,
    /// Requests for the segmentation.
    pub input: Counts,
    /// Requests for the skeleton folder.
    pub output: Counts,
    /// When any of them last wrote its ledger, which a living one does every minute.
    pub last_seen: Option<Time>,
    /// The latest error that any of them tried again after.
    pub last_error: Option<LastError>,
}

impl Usage {
    /// The sum of a job's ledgers, with one request a worker. Once the job is done, its report holds this instead.
    pub async fn read(folder: &Folder) -> Result<Self> {
        Self::sum(folder, Self::others(folder, "").await?).await
    }

    /// The keys of the ledgers of all workers but one.
    pub(crate) async fn others(folder: &Folder, worker: &str) -> Result<Vec<String>> {
        let keys = folder.work.list(FOLDER).await?.into_iter().map(|entry| entry.key);
        Ok(keys.filter(|key| *key != format!("{FOLDER}/{worker}.json")).collect())
    }

    pub(crate) async fn sum(folder: &Folder, keys: Vec<String>) -> Result<Self> {
        let read = |key: String| async move { read_json::<Self>(&folder.work, &key).await };
        let mut ledgers = stream::iter(keys).map(read).buffered(READS_IN_FLIGHT);
        let mut total = Self::default();
        while let Some(ledger) = ledgers.try_next().await? {
            total += ledger.unwrap_or_default();
        }
        Ok(total)
    }

    /// Replaces one worker's ledger. A ledger is an intermediate, so call [`crate::tidy_if_ended`] afterwards.
    pub(crate) async fn write(&self, folder: &Folder, worker: &str) -> Result<()> {
        Ok(folder.work.put(&format!("{FOLDER}/{worker}.json"), to_json(self)).await?)
    }

    /// Counts one task.
    pub fn add_task(&mut self, task: Task, seconds: Seconds) {
        *self += Self { tasks: 1, seconds, slowest: vec![Slow { task, seconds: seconds.total() }], ..Self::default() };
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.workers += other.workers;
        self.thread_seconds += other.thread_seconds;
        self.tasks += other.tasks;
        self.seconds += other.seconds;
        self.input += other.input;
        self.output += other.output;
        self.last_seen = self.last_seen.max(other.last_seen);
        self.last_error = self.last_error.take().max(other.last_error);
        self.slowest.extend(other.slowest);
        self.slowest.sort_by_key(|slow| Reverse(Duration::try_from_secs_f64(slow.seconds).unwrap_or_default()));
        self.slowest.truncate(SLOWEST_KEPT);
    }
}

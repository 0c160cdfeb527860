//! All that the scheduler knows of the work.

use async_trait::async_trait;
use store::{Counts, Location};

use crate::{Folder, Phase, Progress, Result, Seconds, Task, Usage};

/// Says why a job that has used this much must stop, if it must.
pub type Budget = Box<dyn Fn(&Usage) -> Option<String> + Send + Sync>;

/// A stored job.
#[async_trait]
pub trait Job: Send + Sync + 'static {
    /// Where it keeps its files.
    fn folder(&self) -> &Folder;

    /// How many tasks a phase has, which may be 0. The phases before it must be whole.
    async fn task_count(&self, phase: Phase) -> Result<u32>;

    /// The tasks of a phase whose output does not exist, in order.
    async fn missing(&self, phase: Phase) -> Result<Vec<u32>>;

    /// The requests that this process has made for its input.
    fn input_requests(&self) -> Counts;

    /// Its budget, if it has one.
    async fn budget(&self) -> Result<Option<Budget>>;

    /// Whether a file of this name, directly in the folder, would be part of its result.
    fn is_result(&self, name: &str) -> bool;

    /// Whether readers can see its result, which they may before its last tasks have run.
    async fn is_published(&self) -> Result<bool>;

    /// Deletes whatever leads readers to its result.
    async fn unpublish(&self) -> Result<()>;
}

/// What runs tasks on one machine.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// The jobs that it runs.
    type Job: Job;

    /// Opens the job in a folder.
    async fn open(&self, out: &Location) -> Result<Self::Job>;

    /// Refuses an open job that this machine must not work on.
    fn check(&self, job: &Self::Job) -> Result<()>;

    /// Runs a task and returns its times, or `None` if there was nothing to do. Dropping the future cancels it.
    async fn run(&self, job: &Self::Job, task: Task) -> Result<Option<Seconds>>;

    /// Is told of each look that this worker takes at an open job, after which what is due is on the queue.
    async fn advanced(&self, _: &Self::Job, _: &Progress) {}

    /// How many tasks a worker should hold at once.
    fn capacity(&self) -> usize;

    /// Completes when [`Self::capacity`] may have grown although no task has ended.
    async fn capacity_grown(&self) {
        std::future::pending().await
    }

    /// The threads that compute.
    fn threads(&self) -> usize;
}

//! `skelfleet enqueue`: submit once, and leave.

use std::sync::Arc;

use clap::Args;
use fleet::{Fleet, Target};
use job::{Job, SharedQueue, Submitted};

use super::run::run_here;
use crate::flags::{CostFlags, JobFlags, MachineFlags, WorkerFlags};
use crate::words::count;
use crate::{Result, console, say};

/// The flags of `enqueue`.
#[derive(Debug, Args)]
pub struct Enqueue {
    /// A SQLite file's path, sqs://NAME, or an SQS queue's URL
    #[arg(long, value_name = "Q", env = "SKELFLEET_QUEUE", hide_env_values = true)]
    queue: String,
    #[command(flatten)]
    workers: WorkerFlags,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    cost: CostFlags,
}

impl Enqueue {
    pub(super) async fn run(self) -> Result {
        let (request, mut queue) = (self.job.request()?, SharedQueue::find(&self.queue).await?);
        queue.has_shared_disk = self.workers.shared_disk;
        let job = console::client().begin_for(&queue, request, &self.cost.options()).await?;
        submit_or_run(&job, Some(queue), &MachineFlags::default()).await
    }
}

/// Submits a job, or runs it here if there is no queue, and prints what came of that.
pub(super) async fn submit_or_run(job: &Arc<Job>, queue: Option<SharedQueue>, machine: &MachineFlags) -> Result {
    let Some(queue) = queue else { return run_here(job, machine).await };
    let Some(Submitted { phase, tasks_left, workers }) = machine.client().submit(job, &queue).await? else {
        // It is done, so this only prints its summary.
        return run_here(job, machine).await;
    };
    let (address, left) = (&queue.address, count(tasks_left, &format!("{phase} task")));
    say!("Job {} is on {address}, with {left} to do. Workers take it from there.", job.id());
    match (workers, &queue.fleet) {
        (Some(workers), _) => say!("The fleet is set to {}.", count(workers, "worker")),
        (None, Some((_, fleet @ Fleet { target: Target::Lambda { .. }, .. }))) => {
            say!("Lambda runs up to {} at once.", count(fleet.max_workers, "worker"))
        }
        (None, Some(_)) => {}
        (None, None) => say!("  skelfleet work --queue {address}"),
    }
    say!("  skelfleet status {} --watch", job.location());
    Ok(())
}

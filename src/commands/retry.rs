//! `skelfleet retry`: reopen a job that ended short.

use clap::Args;
use job::tables::parse_dollars;

use crate::Result;
use crate::flags::{AdditionFlags, MachineFlags, OutFlag, WorkerFlags};

/// The flags of `retry`.
#[derive(Debug, Args)]
pub struct Retry {
    #[command(flatten)]
    out: OutFlag,
    /// The queue to go on with [default: the job's own; a job from `run` goes on here]
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// A new budget in dollars, for the whole job with what it has spent
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    #[command(flatten)]
    workers: WorkerFlags,
    #[command(flatten)]
    additions: AdditionFlags,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Retry {
    pub(super) async fn run(self) -> Result {
        let job = self.out.open().await?;
        let own_queue = job.queue().await?;
        let queue = self.workers.queue(self.queue.as_deref().or(own_queue.as_deref())).await?;
        if let Some(queue) = queue.as_ref().filter(|queue| Some(queue.address.to_string()) != own_queue) {
            queue.check_access(&job.spec().source.location, job.location())?;
        }
        let job = self.machine.client().retry(job, &self.additions.additions(None)?, self.budget).await?;
        super::enqueue::submit_or_run(&job, queue, &self.machine).await
    }
}

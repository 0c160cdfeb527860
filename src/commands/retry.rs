//! `skelfleet retry`: reopen a job that ended short.

use clap::Args;
use job::{SharedQueue, tables::parse_dollars};

use crate::Result;
use crate::flags::{MachineFlags, OutFlag};

/// The flags of `retry`.
#[derive(Debug, Args)]
pub struct Retry {
    #[command(flatten)]
    out: OutFlag,
    /// The queue to go on with [default: the job's own; a job from `run` goes on here]
    #[arg(long, value_name = "Q")]
    queue: Option<String>,
    /// From now on, take an absent chunk for background even where it cuts an object
    #[arg(long)]
    fill_missing: bool,
    /// A new budget in dollars, for the whole job with what it has spent
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Retry {
    pub(super) async fn run(self) -> Result {
        let job = self.out.open().await?;
        let queue = match self.queue.or(job.queue().await?) {
            Some(address) => Some(SharedQueue::find(&address).await?),
            None => None,
        };
        job.retry(self.fill_missing, self.budget).await?;
        super::enqueue::submit_or_run(&job.into(), queue, &self.machine).await
    }
}

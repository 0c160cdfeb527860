//! `skelfleet retry`: reopen a job that ended short.

use clap::Args;
use queue::Address;

use crate::{
    Result,
    flags::{MachineFlags, OutFlag, parse_dollars},
    workers::Workers,
};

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
        if super::run::say_if_done(&job).await? {
            return Ok(());
        }
        let address = self.queue.or(job.progress().await?.and_then(|progress| progress.queue));
        let shared = match address.map(|address| address.parse::<Address>()).transpose()? {
            Some(address) => {
                Some((address.open(store::aws::config()).await?, Workers::behind(&address).await?, address))
            }
            None => None,
        };
        crate::budget::allow_more(&job, self.budget).await?;
        job.amend(self.fill_missing, false).await?;
        job.reopen().await?;
        match shared {
            Some((queue, workers, address)) => {
                super::enqueue::submit_and_summarize(&job, &*queue, &address, workers).await
            }
            None => super::run::run_and_summarize(job, &self.machine).await,
        }
    }
}

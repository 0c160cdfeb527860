//! `skelfleet work`: one worker of a fleet.

use std::{sync::Arc, time::Duration};

use clap::{Args, value_parser};
use queue::{Address, MAX_LEASE};
use tasks::{Options, Steps, Worker};
use tracing::info;

use crate::{Result, flags::MachineFlags, signals};

/// The flags of `work`.
#[derive(Debug, Args)]
pub struct Work {
    /// A SQLite file's path, sqs://NAME, or an SQS queue's URL
    #[arg(long, value_name = "Q", env = "SKELFLEET_QUEUE", hide_env_values = true)]
    queue: String,
    /// Stop once the queue is empty and every job on it has ended
    #[arg(long)]
    exit_when_done: bool,
    /// How long a killed worker's tasks wait for another. A live worker renews its leases, however long a task takes
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_LEASE.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_LEASE.as_secs() / 2))]
    lease_sec: u64,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Work {
    pub(super) async fn run(self) -> Result {
        let address: Address = self.queue.parse()?;
        let mut signal = Box::pin(signals::listen()?);
        let queue = tokio::select! {
            queue = address.open(store::aws::config()) => queue?,
            _ = &mut signal => return Ok(()),
        };
        let pipeline = Arc::new(self.machine.pipeline()?);
        info!(queue = %address, threads = pipeline.threads(), "working");
        let options = Options {
            lease: Duration::from_secs(self.lease_sec),
            exit_when_done: self.exit_when_done,
            shared_queue: Some(address.to_string()),
        };
        let stop = async {
            let signal = signal.await;
            info!(signal, "releasing leases and stopping");
        };
        Ok(Worker::new(queue, pipeline, options).run(stop).await?)
    }
}

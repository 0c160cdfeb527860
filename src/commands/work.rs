//! `skelfleet work`: one worker of a fleet.

use std::time::Duration;

use clap::{Args, value_parser};
use job::Job;
use queue::{Address, MAX_LEASE};
use store::Location;
use tasks::{Part, Phase, WorkerOptions, timing::DEFAULT_LEASE};
use tracing::info;

use crate::Result;
use crate::flags::MachineFlags;
use crate::signals::{self, Interrupted};

/// The flags of `work`.
#[derive(Debug, Args)]
pub struct Work {
    /// A SQLite file's path, sqs://NAME, or an SQS queue's URL
    #[arg(long, value_name = "Q", env = "SKELFLEET_QUEUE", hide_env_values = true, required_unless_present = "job")]
    queue: Option<String>,
    /// Stop once the queue is empty and every job on it has ended
    #[arg(long)]
    exit_when_done: bool,
    /// How long a killed worker's tasks wait for another. A live worker renews its leases, however long a task takes
    #[arg(long, value_name = "N", default_value_t = DEFAULT_LEASE.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_LEASE.as_secs() / 2))]
    lease_sec: u64,
    /// Take the queue's messages from AWS Lambda, as its runtime
    #[arg(long, conflicts_with_all = ["job", "exit_when_done"])]
    lambda: bool,
    /// The skeleton folder of a job from `prepare`, to run one part of in place of a queue
    #[arg(long, value_name = "OUT", help_heading = "With no queue")]
    job: Option<String>,
    /// In order: forge, plan, regroup, collate, merge, spatial, publish, index, finish [default: each in turn, waiting
    /// for the other parts]
    #[arg(long, value_name = "P", requires = "job", help_heading = "With no queue")]
    phase: Option<Phase>,
    /// Which of N equal shares of the phase, counting from 0 [default: 0/1, or with no --phase on Google Batch, its task]
    #[arg(long, value_name = "I/N", requires = "job", help_heading = "With no queue")]
    part: Option<Part>,
    #[command(flatten)]
    machine: MachineFlags,
}

impl Work {
    pub(super) async fn run(self) -> Result {
        let mut signal = Box::pin(signals::listen()?);
        let (client, lease) = (self.machine.client(), Duration::from_secs(self.lease_sec));
        if let Some(out) = &self.job {
            let batch = ["BATCH_TASK_INDEX", "BATCH_TASK_COUNT"].map(|name| std::env::var(name).unwrap_or_default());
            let part =
                self.part.or(batch.join("/").parse().ok().filter(|_| self.phase.is_none())).unwrap_or(Part::WHOLE);
            let job = Job::open(&Location::parse(out)?).await?.into();
            return tokio::select! {
                result = client.run_part(&job, self.phase, part, lease) => Ok(result?),
                signal = signal => anyhow::bail!(Interrupted(signal)),
            };
        }
        let address: Address = self.queue.as_deref().unwrap_or_default().parse()?;
        let options =
            WorkerOptions { lease, exit_when_done: self.exit_when_done, shared_queue: Some(address.to_string()) };
        let worker = tokio::select! {
            worker = async { client.worker(address.open(store::aws::config()).await?, options).await } => worker?,
            _ = &mut signal => return Ok(()),
        };
        if self.lambda {
            return tokio::select! {
                result = crate::lambda::serve(&worker) => result,
                _ = signal => Ok(()),
            };
        }
        let stop = async {
            let signal = signal.await;
            info!(signal, "releasing leases and stopping");
        };
        Ok(worker.run(stop).await?)
    }
}

//! `skelfleet enqueue`: submit once, and leave.

use clap::Args;
use queue::{Address, Queue};
use tasks::{Job, Plan, Progress};

use crate::{
    Result,
    budget::{self, Venue},
    flags::{CostFlags, JobFlags, MachineFlags},
    say,
    summary::count,
    workers::{self, Workers},
};

/// The flags of `enqueue`.
#[derive(Debug, Args)]
pub struct Enqueue {
    /// A SQLite file's path, sqs://NAME, or an SQS queue's URL
    #[arg(long, value_name = "Q", env = "SKELFLEET_QUEUE", hide_env_values = true)]
    pub queue: String,
    /// The job.
    #[command(flatten)]
    pub job: JobFlags,
    /// Its prices and its budget.
    #[command(flatten)]
    pub cost: CostFlags,
}

impl Enqueue {
    pub(super) async fn run(self) -> Result<Job> {
        let (address, plan): (Address, _) = (self.queue.parse()?, Plan::new(self.job.request()?).await?);
        if let Address::File(path) = &address
            && store::Location::from_path(path)?.relative_to(&plan.out).is_some()
        {
            let problem = "must lie outside the skeleton folder, which holds only the job's own files".into();
            return Err(tasks::Error::Flag { flag: "queue", problem }.into());
        }
        let queue = address.open(store::aws::config()).await?;
        let workers = Workers::behind(&address).await?;
        if let Some(workers) = &workers {
            workers::check(&workers.fleet, &plan)?;
        }
        let venue = match (&workers, &address) {
            (Some(workers), _) => Venue::Fleet(&workers.fleet),
            (None, Address::File(_)) => Venue::Here,
            (None, _) => Venue::Cloud,
        };
        let job = budget::begin(plan, &self.cost, &MachineFlags::default(), venue).await?;
        submit_and_summarize(&job, &*queue, &address, workers).await?;
        Ok(job)
    }
}

/// Puts a job on a shared queue. Returns its progress, or `None` if it is done.
pub async fn submit(job: &Job, queue: &dyn Queue, address: &Address) -> Result<Option<Progress>> {
    Ok(tasks::submit(job, &MachineFlags::for_looking()?, queue, Some(&address.to_string())).await?)
}

pub(super) async fn submit_and_summarize(
    job: &Job,
    queue: &dyn Queue,
    address: &Address,
    workers: Option<Workers>,
) -> Result {
    crate::summary::state_unsharded_cost(job);
    let Some(progress) = submit(job, queue, address).await? else {
        return super::run::say_if_done(job).await.map(drop);
    };
    let tasks_left = progress.tasks - progress.done - progress.failed;
    let left = count(tasks_left, &format!("{} task", progress.phase));
    say!("Job {} is on {address}, with {left} to do. Workers take it from there.", job.id());
    match workers {
        Some(workers) => {
            let estimate = job.terms().await?.and_then(|terms| terms.estimate);
            workers.wake(estimate.map_or(tasks_left, |estimate| estimate.vcpus.min(tasks_left)).into()).await;
        }
        None => say!("  skelfleet work --queue {address}"),
    }
    say!("  skelfleet status {} --watch", job.location());
    Ok(())
}

//! The fleet behind a queue, where the Terraform module made one.

use fleet::{Aws, Fleet, Needs};
use queue::Address;
use tasks::Plan;

use crate::{Result, note, say, summary::count};

/// A fleet, and the account that it is in.
pub(crate) struct Workers {
    aws: Aws,
    pub fleet: Fleet,
}

impl Workers {
    /// `None` if the queue's workers are someone else's to start.
    pub async fn behind(address: &Address) -> Result<Option<Self>> {
        if matches!(address, Address::File(_)) {
            return Ok(None);
        }
        let config = store::aws::config().await;
        let queue = address.open_sqs(&config).await?;
        // Sending needs no right to read tags, and the alarms start a fleet that is not woken.
        let tags = queue.tags().await.inspect_err(|error| note!("warning: no workers will be woken: {error}"));
        let fleet = Fleet::from_tags(&tags.unwrap_or_default())?;
        Ok(fleet.map(|fleet| Self { aws: Aws::beside(&queue, config), fleet }))
    }

    /// Starts enough of them for this many threads. The job is on the queue by now, so a failure only delays it.
    pub async fn wake(&self, threads: u64) {
        match self.fleet.wake(&self.aws, threads).await {
            Ok(Some(workers)) => say!("The fleet is set to {}.", count(workers, "worker")),
            Ok(None) => say!("Lambda runs up to {} at once.", count(self.fleet.max_workers, "worker")),
            Err(error) => note!("warning: the fleet's alarms will start it, up to 15 minutes late, since {error}"),
        }
    }
}

/// Refuses what the plan alone shows that the fleet cannot run.
pub(crate) fn check(fleet: &Fleet, plan: &Plan) -> fleet::Result<()> {
    fleet.check_access(&plan.spec.source.location, &plan.out)?;
    fleet.check_size(Needs { memory: plan.spec.forge_memory(), ..Needs::default() })
}

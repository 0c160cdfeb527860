//! A queue that other processes serve, and the fleet behind it where the Terraform module made one.

use std::sync::Arc;

use cost::Prices;
use fleet::{Aws, Fleet, Needs};
use queue::{Address, Queue};
use store::Location;

use crate::{Error, Plan, Result};

/// A queue that other processes serve.
pub struct SharedQueue {
    /// Where it is.
    pub address: Address,
    /// Its fleet, unless its workers are someone else's to start.
    pub fleet: Option<(Aws, Fleet)>,
    /// Why it is not known whether it has a fleet. Sending needs no right to read tags, so this stops nothing.
    pub(crate) unreadable_tags: Option<queue::Error>,
    /// Whether its workers are known to see this machine's paths.
    pub has_shared_disk: bool,
    sqs: Option<Arc<dyn Queue>>,
}

impl SharedQueue {
    /// Looks up a SQLite file's path, `sqs://NAME` or an SQS queue's URL. It makes no file.
    pub async fn find(address: &str) -> Result<Self> {
        let address = address.parse()?;
        if matches!(address, Address::File(_)) {
            return Ok(Self { address, fleet: None, unreadable_tags: None, has_shared_disk: false, sqs: None });
        }
        let config = store::aws::config().await;
        let queue = address.open_sqs(&config).await?;
        let tags = queue.tags().await;
        let fleet = tags.as_ref().map_or(Ok(None), Fleet::from_tags)?.map(|fleet| (Aws::beside(&queue, config), fleet));
        Ok(Self { address, fleet, unreadable_tags: tags.err(), has_shared_disk: false, sqs: Some(Arc::new(queue)) })
    }

    pub(crate) async fn open(&self) -> Result<Arc<dyn Queue>> {
        Ok(match &self.sqs {
            Some(queue) => queue.clone(),
            None => self.address.open(store::aws::config()).await?,
        })
    }

    /// Refuses a job whose input its workers cannot read, or whose folder they cannot have.
    pub fn check_access(&self, input: &Location, out: &Location) -> Result {
        if let Address::File(path) = &self.address
            && Location::from_path(path)?.relative_to(out).is_some()
        {
            let problem = "must lie outside the skeleton folder, which holds only the job's own files";
            return Err(Error::Flag("queue", problem.into()));
        }
        self.fleet.iter().try_for_each(|(_, fleet)| fleet.check_access(input, out))?;
        if self.has_shared_disk { Ok(()) } else { check_paths(&self.address, input, out) }
    }

    /// The kind of fleet whose prices apply to a job on this queue, or on none.
    pub(crate) fn target(queue: Option<&Self>) -> &'static str {
        match queue {
            Some(Self { fleet: Some((_, Fleet { target: fleet::Target::Lambda { .. }, .. })), .. }) => "lambda",
            Some(Self { sqs: Some(_), .. }) => Prices::USUAL_TARGET,
            _ => Prices::LOCAL_TARGET,
        }
    }
}

/// Refuses what the plan alone shows that a fleet cannot run.
pub fn check_fleet(fleet: &Fleet, plan: &Plan) -> Result {
    fleet.check_access(&plan.spec.source.location, &plan.out)?;
    Ok(fleet.check_size(Needs { memory: plan.spec.forge.task_memory(), ..Needs::default() })?)
}

/// Refuses to write the skeletons of a remote volume to a path, which remote workers would not find.
pub fn check_paths(queue: &Address, input: &Location, out: &Location) -> Result {
    if matches!(queue, Address::File(_)) || out.local_path().is_none() || input.local_path().is_some() {
        return Ok(());
    }
    let cure = "name a folder in a bucket, or pass --shared-disk if every worker sees that path";
    Err(Error::Flag("out", format!("is {out}, on this machine, but the queue's workers may be on others; {cure}")))
}

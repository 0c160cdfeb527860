//! A queue that other processes serve, and the fleet behind it where the Terraform module made one.

use std::sync::Arc;

use cost::Prices;
use fleet::{Aws, Fleet, Needs, Service};
use queue::{Address, Queue};
use store::Location;
use tasks::RECEIVES_NEEDED;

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
            Some(Self { fleet: Some((_, Fleet { target, is_x86, .. })), .. }) => match (target, is_x86) {
                (fleet::Target::Lambda { .. }, false) => "lambda",
                (fleet::Target::Lambda { .. }, true) => "lambda-x86",
                (fleet::Target::Fargate { .. }, false) => Prices::USUAL_TARGET,
                (fleet::Target::Fargate { .. }, true) => "fargate-spot-x86",
            },
            Some(Self { sqs: Some(_), .. }) => Prices::USUAL_TARGET,
            _ => Prices::LOCAL_TARGET,
        }
    }

    /// What is known of why no worker is taking its messages.
    pub(crate) async fn why_unserved(&self) -> Vec<String> {
        let mut causes = Vec::new();
        if let Some(queue) = &self.sqs
            && let Err(error) = check_redrive(&**queue).await
        {
            causes.push(error.to_string());
        }
        let Some((aws, fleet)) = &self.fleet else {
            causes.push(format!("its queue names no fleet; `skelfleet work --queue {}` starts a worker", self.address));
            return causes;
        };
        causes.extend(fleet.check_image(aws).await.err().map(|error| error.to_string()));
        causes.push(match fleet.service(aws).await {
            Ok(Some(Service { desired: 0, .. })) => "the fleet is set to no worker; `skelfleet retry` wakes it".into(),
            Ok(Some(Service { desired, running, last_event })) => format!(
                "{running} of the fleet's {desired} workers run, and their logs are in CloudWatch under /skelfleet{}",
                last_event.map(|event| format!("; ECS last said: {event}")).unwrap_or_default()
            ),
            Ok(None) => "Lambda's logs are in CloudWatch under /skelfleet".into(),
            Err(error) => error.to_string(),
        });
        causes
    }
}

/// Refuses what the plan alone shows that a fleet cannot run.
pub async fn check_fleet(fleet: &Fleet, plan: &Plan) -> Result {
    let (input, files) = (&plan.spec.source.location, plan.input.volume.metadata_files());
    fleet.check_access(input, &plan.out)?;
    // One file stands for all in the volume's folder.
    for file in files.iter().filter(|file| file.relative_to(input).is_none()).chain(files.first()) {
        fleet.check_file(file).await?;
    }
    Ok(fleet.check_size(Needs { memory: plan.spec.forge.task_memory(), ..Needs::default() })?)
}

/// Refuses a path on this machine, which the workers of a queue on SQS may not find.
pub fn check_paths(queue: &Address, input: &Location, out: &Location) -> Result {
    let local = [out, input].into_iter().find(|place| place.local_path().is_some());
    let Some(place) = local.filter(|_| !matches!(queue, Address::File(_))) else { return Ok(()) };
    Err(Error::Refused(format!(
        "{place} is on this machine, but the queue's workers may be on others; use a bucket, or pass --shared-disk if \
         every worker sees that path"
    )))
}

/// Refuses a redrive policy that takes tasks away while they are still being tried.
pub async fn check_redrive(queue: &dyn Queue) -> Result {
    let Some(most) = queue.most_receives().await?.filter(|&most| most < RECEIVES_NEEDED) else { return Ok(()) };
    Err(Error::Refused(format!(
        "the queue's redrive policy takes a message away after {most} receives, and each preemption or retry is one; \
         raise its maxReceiveCount to {RECEIVES_NEEDED} or more"
    )))
}

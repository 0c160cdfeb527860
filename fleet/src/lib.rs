//! The AWS workers behind a queue: what they may touch, what fits in them, and starting and stopping them.
//!
//! The Terraform module describes its fleet in the queue's tags, so a queue's address is all that a user gives.

mod api;
mod fit;
mod image;
mod protection;
mod tags;

pub use api::Aws;
pub use fit::Needs;
pub use protection::Protection;
use serde_json::{Value, json};
use store::Location;

/// The result of anything done to a fleet.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a fleet cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages name the fields")]
pub enum Error {
    /// The queue's tags are not what this release's module writes.
    #[error("the queue's tag {0}; use one release of skelfleet and of its Terraform module")]
    Tag(String),
    /// The fleet cannot run the job. The text says what to change.
    #[error("{0}")]
    Unfit(String),
    /// There are no credentials.
    #[error("no AWS credentials: {0}")]
    Credentials(String),
    /// A call failed.
    #[error("{action} failed: {cause}")]
    Call { action: &'static str, cause: String },
}

/// Where workers run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// An ECS service on Fargate Spot.
    Fargate {
        /// The service's cluster.
        cluster: String,
        /// Its name.
        service: String,
        /// The workers' image, unless the module is too old to say.
        image: Option<String>,
    },
    /// A Lambda function, which the queue wakes by itself.
    Lambda {
        /// How long one call may take.
        seconds: u64,
    },
}

/// The workers behind one queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    /// Where they run.
    pub target: Target,
    /// The most that run at once.
    pub max_workers: u64,
    /// The threads of each.
    pub threads: u64,
    /// Its memory.
    pub memory_mib: u64,
    /// Its disk.
    pub disk_mib: u64,
    /// Whether they are x86 machines, and not Arm.
    pub is_x86: bool,
    /// The schemes of the other clouds for which the module gives them variables.
    keys: Vec<String>,
    inputs: Vec<Location>,
    outputs: Vec<Location>,
}

/// One of an account's limits, in Service Quotas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    /// The service's code.
    pub service: &'static str,
    /// The quota's code.
    pub code: &'static str,
    /// What it counts.
    pub unit: &'static str,
    /// How much of it the whole fleet takes.
    pub needed: u64,
}

/// An ECS service at one moment.
#[derive(Clone, Debug)]
pub struct Service {
    /// The workers that are asked for.
    pub desired: u64,
    /// Those that run.
    pub running: u64,
    /// The latest that ECS has said of it.
    pub last_event: Option<String>,
}

impl Fleet {
    /// Its ECS service, or `None` on Lambda.
    pub async fn service(&self, aws: &Aws) -> Result<Option<Service>> {
        let Target::Fargate { cluster, service, .. } = &self.target else { return Ok(None) };
        let action = "DescribeServices";
        let found: Value = aws.ecs(action, json!({ "cluster": cluster, "services": [service] })).await?;
        let (found, absent) = (&found["services"][0], format!("{cluster} has no service {service}"));
        Ok(Some(Service {
            desired: found["desiredCount"].as_u64().ok_or(Error::Call { action, cause: absent })?,
            running: found["runningCount"].as_u64().unwrap_or(0),
            last_event: found["events"][0]["message"].as_str().map(Into::into),
        }))
    }

    /// Asks for this many workers, within the cap, and never for fewer than are asked for already.
    ///
    /// Returns how many are then asked for, or `None` on Lambda.
    pub async fn wake(&self, aws: &Aws, workers: u64) -> Result<Option<u64>> {
        self.resize(aws, |desired| desired.max(workers.clamp(1, self.max_workers))).await
    }

    /// Asks for no worker. ECS lets those finish that have [`Protection`].
    pub async fn stop(&self, aws: &Aws) -> Result<()> {
        self.resize(aws, |_| 0).await.map(drop)
    }

    async fn resize(&self, aws: &Aws, size: impl Fn(u64) -> u64) -> Result<Option<u64>> {
        let (Target::Fargate { cluster, service, .. }, Some(now)) = (&self.target, self.service(aws).await?) else {
            return Ok(None);
        };
        let wanted = size(now.desired);
        if wanted != now.desired {
            aws.ecs("UpdateService", json!({ "cluster": cluster, "service": service, "desiredCount": wanted })).await?;
        }
        Ok(Some(wanted))
    }

    /// The limit that the fleet meets first.
    pub fn quota(&self) -> Quota {
        let (service, code, unit, each) = match self.target {
            Target::Fargate { .. } => ("fargate", "L-36FBB829", "Fargate Spot vCPUs", self.threads),
            Target::Lambda { .. } => ("lambda", "L-B99A9384", "concurrent Lambda calls", 1),
        };
        Quota { service, code, unit, needed: self.max_workers.saturating_mul(each) }
    }
}

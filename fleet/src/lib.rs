//! The AWS workers behind a queue: what they may touch, what fits in them, and waking them.
//!
//! The Terraform module describes its fleet in the queue's tags, so a queue's address is all that a user gives.

mod api;
mod fit;
mod tags;

pub use api::Aws;
pub use fit::Needs;
use serde_json::json;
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
    memory_mib: u64,
    disk_mib: u64,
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

impl Fleet {
    /// Asks for enough workers for `threads`, within the cap, and never for fewer than are asked for already.
    ///
    /// Returns how many are then asked for, or `None` on Lambda.
    pub async fn wake(&self, aws: &Aws, threads: u64) -> Result<Option<u64>> {
        let Target::Fargate { cluster, service } = &self.target else { return Ok(None) };
        let wanted = threads.div_ceil(self.threads).clamp(1, self.max_workers);
        let found = aws.ecs("DescribeServices", json!({ "cluster": cluster, "services": [service] })).await?;
        let Some(current) = found["services"][0]["desiredCount"].as_u64() else {
            return Err(Error::Call {
                action: "DescribeServices",
                cause: format!("{cluster} has no service {service}"),
            });
        };
        if current < wanted {
            aws.ecs("UpdateService", json!({ "cluster": cluster, "service": service, "desiredCount": wanted })).await?;
        }
        Ok(Some(current.max(wanted)))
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

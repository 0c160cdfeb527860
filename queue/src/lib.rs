//! A small lease-based queue, on SQS or on SQLite.
//!
//! Delivery is at least once and in no set order. A received message is hidden from other receivers until its lease
//! runs out or it is deleted. The crate knows nothing of what messages mean.

mod address;
mod sqlite;
mod sqs;

use std::time::Duration;

pub use address::Address;
use async_trait::async_trait;
pub use sqlite::SqliteQueue;
pub use sqs::SqsQueue;

/// The longest lease that every back end grants.
pub const MAX_LEASE: Duration = Duration::from_secs(12 * 60 * 60);

/// Why a queue did not do as asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages name the fields")]
pub enum Error {
    /// The text names no queue.
    #[error("--queue must be a file's path, sqs://NAME or an SQS queue URL, but {0}")]
    Address(String),
    /// The message has gone to another receiver, or has been deleted.
    #[error("the lease on a message was lost")]
    LeaseLost,
    /// The same call may work later.
    #[error("the queue {queue} is not answering: {cause}")]
    Unavailable { queue: String, cause: String },
    /// The same call will not work until someone fixes something.
    #[error("cannot use the queue {queue}: {cause}")]
    Refused { queue: String, cause: String },
}

impl Error {
    /// Whether trying again may help.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable { .. })
    }
}

/// Stands for one delivery of a message. Only the queue that gave it out can read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receipt(pub String);

/// A message under lease.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// What was sent.
    pub body: String,
    /// The handle for [`Queue::hide`] and [`Queue::delete`].
    pub receipt: Receipt,
    /// How often the message has been received, this time included.
    pub receives: u32,
}

/// How many messages a queue holds. On SQS the figures lag by a minute or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// Those that can be received now.
    pub visible: u64,
    /// Those under lease.
    pub hidden: u64,
}

/// What a worker needs of a queue.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Sends every message. After an error, any of them may have been sent.
    async fn send(&self, bodies: Vec<String>) -> Result<(), Error>;

    /// Leases up to `most` messages, waiting up to `wait` for the first. An empty answer does not prove that the
    /// queue is empty. If the future is dropped, a message may stay leased to nobody.
    async fn receive(&self, most: usize, lease: Duration, wait: Duration) -> Result<Vec<Delivery>, Error>;

    /// Makes a lease end `duration` from now: longer to renew it, or zero to release the message.
    async fn hide(&self, receipt: &Receipt, duration: Duration) -> Result<(), Error>;

    /// Removes a message. If its lease was lost, the message may stay.
    async fn delete(&self, receipt: &Receipt) -> Result<(), Error>;

    /// Takes a message that nobody can use off the queue. SQLite keeps it in the table `dead_letters`, and SQS in the
    /// queue's dead-letter queue, if it has one that the caller may send to.
    async fn set_aside(&self, delivery: &Delivery, cause: &str) -> Result<(), Error>;

    /// Counts the messages.
    async fn counts(&self) -> Result<Backlog, Error>;

    /// After how many receives the queue itself takes a message away, if it ever does.
    async fn most_receives(&self) -> Result<Option<u32>, Error> {
        Ok(None)
    }
}

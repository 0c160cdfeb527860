//! Holds a whole fleet to one rate of requests, with no coordinator.
//!
//! Time is cut into slots of one request each. A worker takes a slot by creating a file of its number, which only one can.

use std::time::{Duration, SystemTime};

use store::Store;
use tokio::sync::Mutex;

/// Waits for a turn.
#[derive(Debug)]
pub struct Pace {
    slots: Store,
    per_second: f64,
    /// The first slot that this process does not know to be taken.
    next: Mutex<u64>,
}

impl Pace {
    /// The requests a second that a job makes unless it is told otherwise.
    pub const DEFAULT_RATE: f64 = 20.0;

    /// Shares `per_second` with everyone who uses the same folder.
    pub fn new(slots: Store, per_second: f64) -> Self {
        Self { slots, per_second, next: Mutex::new(0) }
    }

    pub(super) async fn wait(&self) -> store::Result<()> {
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() * self.per_second;
        let (mut next, mut conflicts) = (self.next.lock().await, 0);
        // The more workers there are, the farther apart they must look.
        let slot = loop {
            let slot = (*next).max(now() as u64) + fastrand::u64(..1 << conflicts.min(12));
            if self.slots.create(&slot.to_string(), "").await? {
                break slot;
            }
            conflicts += 1;
        };
        *next = slot + 1;
        drop(next);
        tokio::time::sleep(Duration::from_secs_f64((slot as f64 - now()).max(0.0) / self.per_second)).await;
        Ok(())
    }
}

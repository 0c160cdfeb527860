//! How often a worker asks and writes. Each of these is a billed request, so the estimate reads them too.

use std::time::Duration;

/// The lease that suits tasks of seconds or minutes.
pub const DEFAULT_LEASE: Duration = Duration::from_secs(60);
/// A request for messages cannot be taken back, and one that is abandoned would lease them to nobody. So a worker
/// waits only this long at a time, and lets the request end before it releases its leases.
pub const SHORT_WAIT: Duration = Duration::from_secs(1);
/// It waits this long once fewer requests matter more...
pub const LONG_WAIT: Duration = Duration::from_secs(20);
/// ...which is after this long with nothing to do.
pub const LONG_IDLE: Duration = Duration::from_secs(60);
/// A task that writes the result looks this often for the job's end.
pub const WATCH_INTERVAL: Duration = Duration::from_secs(2);
/// With no queue, all the parts that wait together look at their job at most this often.
pub const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// The time until the next look at a phase. A look costs a request for each thousand tasks, and is less urgent in a
/// phase that has run long.
pub fn look_interval(tasks: u32, elapsed: Duration, lease: Duration) -> Duration {
    (Duration::from_micros(250) * tasks.saturating_add(1000)).max(elapsed / 50).min(lease / 2)
}

/// A young worker writes its ledger often, so that `status` soon has figures, and an old one seldom, to save PUTs.
pub fn ledger_interval(age: Duration) -> Duration {
    (age / 4).clamp(Duration::from_secs(2), Duration::from_secs(60))
}

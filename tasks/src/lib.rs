//! The scheduler: messages, leases, phases, failures and worker loops. It knows the work only as a [`Job`] and a
//! [`Runner`].
//!
//! Storage is the truth and the queue is a hint: a task is done when its output exists. A job keeps all that is known
//! of it in its [`Folder`]. [`submit`] puts it on a queue, and any [`Worker`] carries it on to its end.
//! `docs/architecture.md` has the rules.

mod advance;
mod clock;
mod ending;
mod error;
mod folder;
mod job;
mod message;
mod phase;
mod progress;
mod state;
pub mod timing;
mod usage;
mod worker;

pub use advance::submit;
pub use clock::Time;
pub use ending::{Cleaned, clean, end, renew, reopen, restart, tidy_if_ended};
pub use error::{Blame, Error, Result};
pub use folder::{FORMAT_VERSION, Folder, JobId, PROGRAM, read_json, to_json};
pub use job::{Budget, Job, Runner};
pub use phase::{Outcome, Phase, Task};
pub use progress::{Progress, Remaining};
pub use state::{End, Failure, State};
pub use usage::{LastError, Seconds, Slow, Usage};
pub use worker::{Part, RECEIVES_NEEDED, Verdict, Worker, WorkerOptions};

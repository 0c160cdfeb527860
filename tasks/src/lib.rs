//! The job, its phases and the worker loop.
//!
//! Storage is the truth and the queue is a hint: a task is done when its output exists. `docs/architecture.md` has
//! the rules. A [`Request`] becomes a [`Plan`], which writes nothing; [`Job::begin`] stores it; [`Steps::run`] runs
//! one task with no queue; and [`submit`] and a [`Worker`] carry a job through a queue to its end.

mod advance;
mod clean;
mod clock;
mod error;
mod extras;
mod finish;
mod forecast;
mod forge;
mod grid;
mod job;
mod link;
mod machine;
mod message;
mod phase;
mod pipeline;
mod plan;
mod progress;
mod sampling;
mod sections;
mod spec;
mod state;
mod status;
mod targets;
mod terms;
mod usage;
mod worker;

pub use advance::submit;
pub use clean::Cleaned;
pub use clock::Time;
pub use error::{Error, Result};
pub use extras::Extras;
pub use finish::Report;
pub use forecast::{Forecast, WhatIf};
pub use forge::{Forged, Notes, forge};
pub use grid::Grid;
pub use job::{Job, JobId};
pub use link::Link;
pub use machine::Machine;
pub use phase::{Phase, Task};
pub use pipeline::{Pipeline, Steps};
pub use plan::{Plan, Request};
pub use progress::Progress;
pub use sampling::Sampling;
pub use spec::Spec;
pub use state::{End, Failure, Outcome, Standing};
pub use status::Status;
pub use targets::{Points, TargetCounts, Targets, Unit};
pub use terms::{Account, Expected, Terms};
pub use usage::{Seconds, Slow, Usage};
pub use worker::{Options, Part, Verdict, Worker};

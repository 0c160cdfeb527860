//! Plans, estimates, runs and manages a job, and reads its result. The command and the Python package are thin on top.
//!
//! ```no_run
//! use skelfleet_job::{Client, CostOptions, Request, Skeletons, Source};
//!
//! # async fn example() -> skelfleet_job::Result<()> {
//! let mut request = Request::new(Source::parse("s3://lab/segmentation")?);
//! request.labels = Some(vec![7, 12]);
//!
//! let (client, costs) = (Client::default(), CostOptions::default());
//! println!("about ${:.2}", client.estimate(request.clone(), &costs).await?.total_usd);
//! let job = client.begin(request, &costs).await?;
//! let finished = client.run(&job, std::future::pending()).await?;
//! println!("{} skeletons", finished.report.result.skeletons);
//!
//! let neuron = Skeletons::open(&job.location().to_string()).await?.get(7).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | to | call |
//! |---|---|
//! | check a request, and write nothing | [`Plan::new`] |
//! | price it | [`Client::estimate`], [`Client::estimate_what_if`] |
//! | run it on this machine | [`Client::begin`], then [`Client::run`] |
//! | leave it to workers | [`Client::begin_for`], then [`Client::submit`] |
//! | merge kept fragments with other settings | [`Client::begin_merge`], then `run` or `submit` |
//! | bring a result up to date | [`Client::begin_update`], then `run` or `submit` |
//! | go on with a job that ended short | [`Client::retry`], then `run` or `submit` |
//! | watch, stop or remove it | [`Job::open`], then [`Job::status`], [`Job::cancel`] or [`Job::clean`] |
//! | be a worker | [`Client::worker`], [`Client::run_part`] |
//! | read a result | [`Skeletons`], [`Index`] |
//! | write it for other tools, or place points on it | [`Export`], [`Attach`] |
//! | read a user's file of labels or points | [`tables`] |

mod budget;
mod catalog;
mod client;
mod cost_options;
mod error;
mod export;
mod fleet_member;
mod fragments;
mod index;
mod input;
mod job;
mod link;
mod locating;
mod objects;
mod pace;
mod plan;
mod report;
mod runner;
mod sampling;
mod shared_queue;
mod skeletons;
mod spec;
mod status;
pub mod tables;
mod update;
mod work;

pub use client::{Client, Event, Finished, Submitted, UpdateRequest, Updating};
pub use cost_options::CostOptions;
pub use error::{Error, Result};
pub use export::{Attach, Attached, AttachedPoint, CELL_COLUMNS, Export, Length};
pub use forge::Waivers;
pub use job::{BUILD, Job};
pub use link::Link;
pub use objects::Objects;
pub use plan::{Additions, Plan, Request};
pub use report::{Report, SomaCounts, TargetCounts};
pub use runner::Runner;
pub use shared_queue::{SharedQueue, check_fleet, check_paths, check_redrive};
pub use skeletons::{Skeletons, Stored, find_out, refuse_absent};
pub use spec::Spec;
pub use status::Status;
pub use update::{Update, UpdateCounts};
pub use volume::Source;

pub use self::index::Index;

//! A pure model: a plan, samples and prices in, dollars and hours out. No I/O, and no clock.
//!
//! A [`Sample`] says which tasks to try and scales what they took to the whole job. That gives a [`Workload`], which
//! [`Schedule::new`] spreads over a fleet and [`Estimate::new`] prices. [`Rates::bill`] prices both what is expected
//! and what a job has really used.

mod advice;
mod bill;
mod estimate;
mod order;
mod overhead;
mod prices;
mod sample;
mod schedule;
mod workload;

pub use bill::{Bill, Rates, Used, dollars};
pub use estimate::{Estimate, PhaseCost, Quote, Sampled, Setting};
pub use prices::{Error, Place, Prices, StorePrices, Target};
pub use sample::{Sample, Total};
pub use schedule::Schedule;
pub use workload::{Layout, Phase, Requests, Workload};

const HOUR: f64 = 3600.0;
const GB: f64 = 1e9;

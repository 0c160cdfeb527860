//! The one model of requests, time and dollars. No I/O, and no clock.
//!
//! A [`Sample`] says which tasks to try. A [`Forecast`] scales what they took to a [`Workload`], which
//! [`Schedule::new`] spreads over a fleet and [`Estimate::new`] prices. [`Rates::bill`] prices both what is expected
//! and what a job has really used.

mod account;
mod advice;
mod bill;
mod estimate;
mod forecast;
mod layout;
mod order;
mod overhead;
mod prices;
mod sample;
mod schedule;
mod update;
mod workload;

pub use account::{Account, Billing, Expected};
pub use bill::{Bill, Rates, Used, dollars};
pub use estimate::{Estimate, PhaseCost, Quote, Scenario};
pub use forecast::{Forecast, Trial, WhatIf, merge_step};
pub use layout::Layout;
pub use prices::{Error, Place, Prices, StorePrices, Target};
pub use sample::{Sample, Total};
pub use schedule::Schedule;
pub use update::{Edited, Whole};
pub use workload::{PhaseLoad, Requests, Sampled, Workload};

const HOUR: f64 = 3600.0;
const KEYS_A_PAGE: f64 = 1000.0;
const GB: f64 = 1e9;

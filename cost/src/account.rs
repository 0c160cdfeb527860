//! A job's prices, estimate and budget, and what it has spent against them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use store::Counts;
use tasks::Usage;

use crate::{Bill, Estimate, Rates, Requests, Used};

/// A job's prices, estimate and budget. They may change while it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Billing {
    /// The most dollars that the job may spend.
    pub budget_usd: Option<f64>,
    /// The kind of fleet whose prices apply.
    pub target: String,
    /// Those prices.
    pub rates: Rates,
    /// What was expected, unless the sample failed.
    pub estimate: Option<Expected>,
}

/// The part of an [`Estimate`] that is kept with the job. Each field is as it is there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Expected {
    pub total_usd: f64,
    pub total_usd_interval: [f64; 2],
    pub usd: Bill,
    pub cpu_hours: f64,
    pub wall_seconds: f64,
    pub vcpus: u32,
    pub slowest_task_seconds: f64,
    pub scratch_bytes: u64,
}

impl From<&Estimate> for Expected {
    fn from(estimate: &Estimate) -> Self {
        let &Estimate { total_usd, total_usd_interval, usd, cpu_hours, wall_seconds, vcpus, .. } = estimate;
        let &Estimate { slowest_task_seconds, scratch_bytes, .. } = estimate;
        Self { total_usd, total_usd_interval, usd, cpu_hours, wall_seconds, vcpus, slowest_task_seconds, scratch_bytes }
    }
}

/// What the workers' ledgers come to, beside what was expected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// The dollars spent.
    pub actual_usd: f64,
    /// The same, by item.
    pub actual: Bill,
    /// The time since the job was planned.
    pub wall_seconds: f64,
    /// See [`Billing::estimate`].
    pub estimate: Option<Expected>,
    /// See [`Billing::budget_usd`].
    pub budget_usd: Option<f64>,
    /// See [`Billing::target`].
    pub target: String,
}

impl Billing {
    /// Prices what a job of this age has used.
    pub fn account(&self, usage: &Usage, age: Duration) -> Account {
        let actual = self.rates.bill(&Used {
            vcpu_seconds: usage.thread_seconds + usage.workers as f64 * self.rates.start_seconds,
            tasks: usage.tasks as f64,
            polls: 0.0,
            input: requests(usage.input),
            output: requests(usage.output),
            wall_seconds: age.as_secs_f64(),
        });
        let Self { budget_usd, target, estimate, .. } = self.clone();
        Account { actual_usd: actual.total(), actual, wall_seconds: age.as_secs_f64(), estimate, budget_usd, target }
    }
}

fn requests(counts: Counts) -> Requests {
    let [gets, puts, lists, bytes_read, bytes_written] =
        [counts.gets, counts.puts, counts.lists, counts.bytes_read, counts.bytes_written].map(|count| count as f64);
    Requests { gets, puts, lists, bytes_read, bytes_written }
}

//! Keeps a worker's ledgers, and stops a job that has passed its budget. Every worker does so for itself, so the check
//! never waits behind other messages.

use tokio::time::Instant;
use tracing::warn;

use super::{ActiveJob, Worker};
use crate::{Job, Outcome, Result, Runner, Time, Usage, end};

/// A sum reads every worker's ledger. So of all that write theirs in one interval, only about this many make it.
const SUMS_AN_INTERVAL: usize = 8;

impl<R: Runner> Worker<R> {
    /// What this worker has spent on a job up to now.
    fn own_usage(&self, active: &ActiveJob<R::Job>) -> Usage {
        let (input, output, notes) = (active.job.input_requests(), active.folder().out.counts(), active.notes());
        let billed = active.first_seen_at.elapsed().saturating_sub(notes.frozen);
        Usage {
            input,
            output,
            thread_seconds: billed.as_secs_f64() * self.runner.threads() as f64,
            ..notes.usage.clone()
        }
    }

    /// A ledger is an intermediate, so call [`Self::is_open_else_tidy`] afterwards.
    pub(super) async fn write_ledger(&self, active: &ActiveJob<R::Job>) -> Result<()> {
        let usage = Usage { last_seen: Some(Time::now()), ..self.own_usage(active) };
        {
            let mut notes = active.notes();
            (notes.ledger_at, notes.tasks_in_ledger) = (Instant::now(), usage.tasks);
        }
        usage.write(active.folder(), &active.name).await
    }

    /// Why the job must stop, by this worker's own usage and what it last read of the others'. It makes no request.
    fn overspending(&self, active: &ActiveJob<R::Job>) -> Option<String> {
        let (mut usage, notes) = (self.own_usage(active), active.notes());
        usage += notes.others.clone();
        // Stopping before the report would save nothing.
        notes.budget.as_ref().filter(|_| !notes.is_finishing)?(&usage)
    }

    /// Writes the ledger if `is_due`, and ends the job if it has passed its budget. Returns whether the job is open, as
    /// far as this worker knows.
    pub(super) async fn account(&self, active: &ActiveJob<R::Job>, is_due: bool) -> Result<bool> {
        let is_first = !std::mem::replace(&mut active.notes().has_read_budget, true);
        let seems_over = self.overspending(active).is_some();
        if !is_first && !is_due && !seems_over {
            return Ok(!active.notes().is_closed);
        }
        // The user may have changed it.
        let budget = active.job.budget().await?;
        let has_budget = budget.is_some();
        active.notes().budget = budget;
        if has_budget {
            let ledgers = Usage::others(active.folder(), &active.name).await?;
            if seems_over || fastrand::usize(..=ledgers.len()) < SUMS_AN_INTERVAL {
                active.notes().others = Usage::sum(active.folder(), ledgers).await?;
            }
        }
        let cause = self.overspending(active);
        if !is_due && cause.is_none() {
            return Ok(true);
        }
        let written = self.write_ledger(active).await;
        if cause.is_some() {
            end(&*active.job, Outcome::OverBudget, cause).await?;
        }
        written.and(self.is_open_else_tidy(active).await)
    }

    /// Brings every job's ledger up to date.
    pub async fn write_ledgers(&self) {
        for active in self.active_jobs() {
            let written =
                async { Ok::<_, crate::Error>(self.is_open(&active).await? && self.account(&active, true).await?) };
            if let Err(error) = written.await {
                warn!("{error}");
            }
        }
    }
}

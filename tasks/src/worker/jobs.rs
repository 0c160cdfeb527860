//! Finds the jobs that messages name, keeps their ledgers, and looks after them when the worker is idle.

use std::{sync::Arc, time::Duration};

use queue::{Backlog, Receipt};
use tokio::time::Instant;
use tracing::{info, warn};

use super::{ActiveJob, Worker};
use crate::{Error, Job, Progress, Result, Runner, State, Usage, message::Message, tidy_if_ended};

impl<R: Runner> Worker<R> {
    /// Shares a job that is already open in this process, so that the worker need not open it again.
    pub fn adopt(&self, job: Arc<R::Job>) {
        self.remember(job);
    }

    fn remember(&self, job: Arc<R::Job>) -> Arc<ActiveJob<R::Job>> {
        let key = (job.folder().location().clone(), job.folder().id);
        self.jobs().entry(key).or_insert_with(|| Arc::new(ActiveJob::new(job))).clone()
    }

    fn active_jobs(&self) -> Vec<Arc<ActiveJob<R::Job>>> {
        self.jobs().values().cloned().collect()
    }

    pub(super) fn recall(&self, message: &Message) -> Option<Arc<ActiveJob<R::Job>>> {
        self.jobs().get(&(message.job.clone(), message.id)).cloned()
    }

    /// The job that a message names, or `None` if its folder no longer holds it.
    pub(super) async fn find(&self, message: &Message) -> Result<Option<Arc<ActiveJob<R::Job>>>> {
        if let Some(active) = self.recall(message) {
            return Ok(Some(active));
        }
        match self.runner.open(&message.job).await {
            Ok(job) if job.folder().id == message.id => Ok(Some(self.remember(Arc::new(job)))),
            Ok(_) | Err(Error::NoJob(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the job is open. Ask this after writing for it, since it deletes what a job that is done must not keep.
    pub(super) async fn is_open_else_tidy(&self, active: &ActiveJob<R::Job>) -> Result<bool> {
        Ok(self.note(active, Instant::now(), tidy_if_ended(&*active.job).await?))
    }

    /// Whether the job is open. It deletes nothing, or a whole fleet would join in deleting at a job's end.
    pub(super) async fn is_open(&self, active: &ActiveJob<R::Job>) -> Result<bool> {
        Ok(self.note(active, Instant::now(), active.folder().state().await?))
    }

    fn note(&self, active: &ActiveJob<R::Job>, asked_at: Instant, state: State) -> bool {
        active.notes().open_at = (state == State::Open).then_some(asked_at);
        if state != State::Open {
            let key = (active.folder().location().clone(), active.folder().id);
            self.jobs().remove(&key);
        }
        state == State::Open
    }

    pub(super) fn hidden_receipts(&self) -> Vec<Receipt> {
        self.active_jobs().iter().flat_map(|active| active.take_hidden()).collect()
    }

    /// A ledger is an intermediate, so call [`Self::is_open_else_tidy`] afterwards.
    pub(super) async fn write_ledger(&self, active: &ActiveJob<R::Job>) -> Result<()> {
        let (input, output) = (active.job.input_requests(), active.folder().out.counts());
        let thread_seconds = active.first_seen_at.elapsed().as_secs_f64() * self.runner.threads() as f64;
        let usage = {
            let mut notes = active.notes();
            (notes.ledger_at, notes.tasks_in_ledger) = (Instant::now(), notes.usage.tasks);
            Usage { input, output, thread_seconds, ..notes.usage.clone() }
        };
        usage.write(active.folder(), &active.name).await
    }

    async fn write_ledger_if_open(&self, active: &ActiveJob<R::Job>) -> Result<()> {
        if self.is_open(active).await? {
            self.write_ledger(active).await.and(self.is_open_else_tidy(active).await)?;
        }
        Ok(())
    }

    /// Brings every job's ledger up to date.
    pub async fn write_ledgers(&self) {
        for active in self.active_jobs() {
            if let Err(error) = self.write_ledger_if_open(&active).await {
                warn!("{error}");
            }
        }
    }

    /// Looks after the active jobs while there is nothing else to do. True if `may_exit` and all is done.
    pub(super) async fn idle(&self, may_exit: bool) -> Result<bool> {
        let mut has_woken = false;
        for active in self.active_jobs().iter().filter(|active| active.notes().has_news) {
            // The phase may be whole, so the next look need not wait for its time.
            for receipt in active.take_hidden() {
                has_woken |= self.queue.hide(&receipt, Duration::ZERO).await.is_ok();
            }
        }
        if has_woken {
            return Ok(false);
        }
        let is_empty = may_exit && self.queue.counts().await? == Backlog::default();
        for active in self.active_jobs() {
            if active.is_ledger_due(true) {
                self.write_ledger_if_open(&active).await?;
            }
            let is_due = active.notes().checked_at.elapsed() > self.options.lease;
            let is_seen_open = (is_due || is_empty) && self.is_open(&active).await?;
            if is_due && is_seen_open {
                active.notes().checked_at = Instant::now();
                self.revive(&active).await?;
            }
        }
        Ok(is_empty && self.active_jobs().is_empty())
    }

    /// Sends a new `advance` message if nobody has looked at the job for too long.
    async fn revive(&self, active: &ActiveJob<R::Job>) -> Result<()> {
        let (folder, patience) = (active.folder(), self.options.lease * 3);
        let (checked_at, latest) =
            Progress::read(folder).await?.map_or((folder.created, 0), |last| (last.checked_at, last.generation));
        if checked_at.elapsed() < patience || self.queue.counts().await?.visible > 0 {
            return Ok(());
        }
        // Of all the idle workers, one wins each turn.
        let turn = folder.created.elapsed().as_millis() / patience.as_millis().max(1);
        let has_won = folder.work.create(&format!("revivals/{turn}"), "").await;
        if self.is_open_else_tidy(active).await? && has_won? {
            info!(job = %folder.id, "reviving a job that nobody is advancing");
            self.queue.send(vec![Message::advance_after(folder, latest)]).await?;
        }
        Ok(())
    }
}

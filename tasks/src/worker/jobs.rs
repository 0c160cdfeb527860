//! Finds the jobs that messages name, and looks after them when the worker is idle.

use std::{sync::Arc, time::Duration};

use queue::{Backlog, Receipt};
use store::Store;
use tokio::time::Instant;
use tracing::{info, warn};

use super::{ActiveJob, Worker};
use crate::{
    Error, Job, Outcome, Progress, Result, Runner, State, ending::remove_own_folders, message::Message, tidy_if_ended,
};

impl<R: Runner> Worker<R> {
    /// Shares a job that is already open in this process, so that the worker need not open it again.
    pub fn adopt(&self, job: Arc<R::Job>) {
        self.remember(job);
    }

    fn remember(&self, job: Arc<R::Job>) -> Arc<ActiveJob<R::Job>> {
        let key = (job.folder().location().clone(), job.folder().id, job.folder().round);
        self.jobs().entry(key).or_insert_with(|| Arc::new(ActiveJob::new(job))).clone()
    }

    pub(super) fn active_jobs(&self) -> Vec<Arc<ActiveJob<R::Job>>> {
        self.jobs().values().cloned().collect()
    }

    pub(super) fn recall(&self, message: &Message) -> Option<Arc<ActiveJob<R::Job>>> {
        self.jobs().get(&(message.job.clone(), message.id, message.round)).cloned()
    }

    /// The job that a message names, or `None` if it has been cleaned away or has gone on to a later round.
    pub(super) async fn find(&self, message: &Message, is_repeat: bool) -> Result<Option<Arc<ActiveJob<R::Job>>>> {
        if let Some(active) = self.recall(message) {
            return Ok(Some(active));
        }
        // The last holder of a repeated message may have died between writing and tidying.
        match self.runner.open(&message.job).await {
            Ok(job) if job.folder().id == message.id && job.folder().round == message.round => {
                return Ok(Some(self.remember(Arc::new(job))));
            }
            Ok(job) if job.folder().id == message.id && is_repeat => drop(tidy_if_ended(&job).await?),
            Ok(job) if job.folder().id == message.id => {}
            Ok(_) | Err(Error::NoJob(_)) => {
                if is_repeat {
                    remove_own_folders(&Store::open(&message.job).await?, message.id).await?;
                }
                warn!("dropping a message, since {} does not hold its job", message.job);
            }
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Whether the job is open. Ask this after writing for it, since it deletes what a job that is done must not keep.
    pub(super) async fn is_open_else_tidy(&self, active: &ActiveJob<R::Job>) -> Result<bool> {
        self.note(active, Instant::now(), tidy_if_ended(&*active.job).await?).await
    }

    /// Whether the job is open. It deletes nothing, or a whole fleet would join in deleting at a job's end.
    pub(super) async fn is_open(&self, active: &ActiveJob<R::Job>) -> Result<bool> {
        self.note(active, Instant::now(), active.folder().state().await?).await
    }

    async fn note(&self, active: &ActiveJob<R::Job>, asked_at: Instant, state: State) -> Result<bool> {
        if state == State::Open {
            active.notes().open_at = Some(asked_at);
            return Ok(true);
        }
        let folder = active.folder();
        self.jobs().remove(&(folder.location().clone(), folder.id, folder.round));
        let was_working = {
            let mut notes = active.notes();
            !std::mem::replace(&mut notes.is_closed, true) && notes.open_at.is_some()
        };
        // A job that may go on must know all that it has spent.
        if was_working && state != State::Gone && state.outcome() != Some(Outcome::Done) {
            self.write_ledger(active).await.and(tidy_if_ended(&*active.job).await)?;
        }
        Ok(false)
    }

    pub(super) fn hidden_receipts(&self) -> Vec<Receipt> {
        self.active_jobs().iter().flat_map(|active| active.take_hidden()).collect()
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
            let is_due = active.is_ledger_due(true);
            if !is_due || self.is_open(&active).await? {
                self.account(&active, is_due).await?;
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

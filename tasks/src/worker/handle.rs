//! What one message means, and what becomes of it.

use std::{sync::Arc, time::Duration};

use queue::Delivery;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::{Instrument, debug, error, info, info_span, warn};

use super::{ActiveJob, Worker, backoff};
use crate::advance::{Advance, Sending, write_heartbeat};
use crate::message::Message;
use crate::state::{ATTEMPTS, RETRIES, WORKER_ERROR};
use crate::timing::{WATCH_INTERVAL, look_interval};
use crate::{Blame, Error, Outcome, Phase, Progress, Result, Runner, Seconds, State, Task, end, to_json};

/// From this delivery on, a task runs alone and its attempts are recorded, to learn whether it kills its workers.
const SUSPECT_FROM: u32 = 3;
/// Recorded deaths that set a task aside. Preemption with notice takes its record back, and so does not count.
const MOST_DEATHS: usize = 16;
/// Errors after which a fault that is not the task's own is taken to last: on a shared queue, and on a private one.
const MOST_ATTEMPTS: [u32; 2] = [24, 4];
/// How often a worker compares its own spending with the budget while a task runs.
const BUDGET_INTERVAL: Duration = Duration::from_secs(1);
/// A redrive policy must allow this many receives, or it takes tasks away before their attempts and deaths are counted.
/// An `advance` message is replaced after as many, or sooner under such a policy.
pub const RECEIVES_NEEDED: u32 = 50;

/// What should become of a message that has been handled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is finished with.
    Delete,
    /// It should come back after this long.
    Hide(Duration),
    /// Nobody here can use it, for this reason.
    SetAside(String),
}

impl<R: Runner> Worker<R> {
    /// Does what a message asks, without touching its lease. Dropping the future cancels the work.
    ///
    /// An error stops the worker. On a shared queue, only a fault of the worker's own is one.
    pub async fn handle(&self, delivery: &Delivery) -> Result<Verdict> {
        let message = match Message::decode(&delivery.body) {
            Ok(message) => message,
            Err(cause) => return Ok(Verdict::SetAside(cause)),
        };
        let name = message.task.map_or("advance".into(), |task| task.to_string());
        let handle = async {
            match self.dispatch(&message, delivery).await {
                Ok(verdict) => Ok(verdict),
                Err(error) if error.is_transient() => {
                    self.recall(&message).inspect(|active| active.note_error(&error));
                    warn!("will try again: {error}");
                    Ok(Verdict::Hide(backoff(delivery.receives, self.options.lease)))
                }
                Err(error) if self.options.shared_queue.is_none() => Err(error),
                Err(error) if error.blame() == Blame::Worker => match self.recall(&message) {
                    Some(active) => {
                        active.folder().markers.put(WORKER_ERROR, to_json(&error.to_string())).await.ok();
                        self.is_open_else_tidy(&active).await.ok();
                        Err(error)
                    }
                    // A job that no worker can open must not stop them all for ever.
                    None if delivery.receives >= MOST_ATTEMPTS[0] => Ok(Verdict::SetAside(error.to_string())),
                    None => Err(error),
                },
                Err(error) => Ok(Verdict::SetAside(error.to_string())),
            }
        };
        handle.instrument(info_span!("message", job = %message.id, task = %name)).await
    }

    async fn dispatch(&self, message: &Message, delivery: &Delivery) -> Result<Verdict> {
        let Some(active) = self.find(message, delivery.receives > 1).await? else { return Ok(Verdict::Delete) };
        let is_open = match message.task {
            Some(task) if task.phase == Phase::Forge && active.was_just_open() => true,
            Some(_) if delivery.receives == 1 => self.is_open(&active).await?,
            _ => self.is_open_else_tidy(&active).await?,
        };
        active.notes().is_finishing |= message.task.is_some_and(|task| task.phase == Phase::Finish);
        if !is_open || !self.account(&active, false).await? {
            debug!("dropping a message of a job that has ended");
            return Ok(Verdict::Delete);
        }
        self.runner.check(&active.job)?;
        debug!("starting");
        match message.task {
            Some(task) => self.handle_task(&active, task, delivery).await,
            None => self.handle_advance(&active, message.generation, delivery).await,
        }
    }

    /// Records an error that is not the task's own, and says whether there have been too many. The count of deliveries
    /// cannot tell, since it includes preemptions.
    async fn has_failed_too_often(&self, active: &ActiveJob<R::Job>, task: Task, delivery: &Delivery) -> Result<bool> {
        if self.options.shared_queue.is_none() {
            return Ok(delivery.receives >= MOST_ATTEMPTS[1]);
        }
        let (work, folder) = (&active.folder().work, format!("{RETRIES}/{task}"));
        let recorded = work.put(&format!("{folder}/{:x}", fastrand::u64(..)), "").await;
        Ok(self.is_open_else_tidy(active).await?
            && recorded.is_ok()
            && work.list(&folder).await?.len() >= MOST_ATTEMPTS[0] as usize)
    }

    async fn handle_advance(
        &self,
        active: &ActiveJob<R::Job>,
        generation: u32,
        delivery: &Delivery,
    ) -> Result<Verdict> {
        let (job, folder, lease) = (&*active.job, active.folder(), self.options.lease);
        let advance = Advance { queue: &*self.queue, address: self.options.shared_queue.as_deref(), generation };
        let stepped = match Progress::read(folder).await {
            Ok(Some(last)) if last.generation > generation => return Ok(Verdict::Delete),
            Ok(last) => {
                active.notes().has_news = false;
                advance.step(job, last, Sending::IfDue(lease)).await
            }
            Err(error) => Err(error),
        };
        if !self.is_open_else_tidy(active).await? {
            info!("the job in {} has ended", folder.location());
            return Ok(Verdict::Delete);
        }
        let pause = match stepped {
            Ok(Some(progress)) => {
                let pause = look_interval(progress.tasks, progress.sent_at.elapsed(), lease);
                active.notes().is_finishing = progress.phase == Phase::Finish;
                self.runner.advanced(job, &progress).await;
                self.progress.send_replace(Some(progress));
                // On a private queue this worker sees every task end, and then looks at once.
                if self.options.shared_queue.is_some() { pause } else { lease / 2 }
            }
            Ok(None) => Duration::ZERO,
            Err(error) if error.is_transient() => {
                active.note_error(&error);
                warn!("will try again: {error}");
                backoff(3, lease / 2)
            }
            Err(error) if error.blame() == Blame::Worker => return Err(error),
            Err(error) => {
                error!("{error}");
                end(job, Outcome::Failed, Some(error.to_string())).await?;
                Duration::ZERO
            }
        };
        let most_receives = self.most_receives.get_or_try_init(|| self.queue.most_receives()).await?;
        if delivery.receives >= most_receives.map_or(RECEIVES_NEEDED, |most| RECEIVES_NEEDED.min(most / 2)) {
            self.queue.send(vec![Message::advance_after(folder, generation)]).await?;
            return Ok(Verdict::Delete);
        }
        active.note_hidden(delivery.receipt.clone(), pause);
        Ok(Verdict::Hide(pause))
    }

    async fn handle_task(&self, active: &ActiveJob<R::Job>, task: Task, delivery: &Delivery) -> Result<Verdict> {
        let folder = active.folder();
        if task.phase == Phase::Finish {
            self.write_ledger(active).await?;
        }
        let result = tokio::select! {
            biased;
            result = self.attempt(active, task, delivery) => result,
            () = self.watch_until_ended(active, task) => Ok(None),
        };
        if let Ok(Some(seconds)) = result {
            info!(seconds = (seconds.total() * 1000.0).round() / 1000.0, "done");
            active.notes().usage.add_task(task, seconds);
            self.progress.send_modify(|progress| {
                progress.iter_mut().filter(|progress| progress.phase == task.phase).for_each(|latest| latest.done += 1);
            });
        }
        active.notes().has_news = true;
        // This fails where the worker has no right to write, and then the task's own error says more.
        let accounted = self.account(active, active.is_ledger_due(false)).await;
        if !self.is_open_else_tidy(active).await? {
            return Ok(Verdict::Delete);
        }
        match result {
            Ok(_) => accounted.map(|_| Verdict::Delete),
            Err(error)
                if error.blame() != Blame::Task && !self.has_failed_too_often(active, task, delivery).await? =>
            {
                Err(error)
            }
            // Every worker has the same fault, and would be started again and again.
            Err(error) if error.blame() == Blame::Worker => {
                end(&*active.job, Outcome::Failed, Some(error.to_string())).await?;
                Err(error)
            }
            Err(error) => {
                // Under `run`, the closing error names it.
                if self.options.shared_queue.is_some() {
                    error!("setting the task aside: {error}");
                }
                let recorded = folder.record_failure(task, &error).await;
                self.is_open_else_tidy(active).await?;
                recorded.map(|()| Verdict::Delete)
            }
        }
    }

    async fn attempt(&self, active: &ActiveJob<R::Job>, task: Task, delivery: &Delivery) -> Result<Option<Seconds>> {
        let folder = active.folder();
        if delivery.receives > 1 {
            if folder.failure(task).await?.is_some() {
                return Ok(None);
            }
            self.keep_heartbeat(active).await?;
        }
        if delivery.receives < SUSPECT_FROM {
            let _shared = self.machine_lock.read().await;
            return self.run_apart(active, task).await;
        }
        let _alone = self.machine_lock.write().await;
        let deaths = folder.work.list(&format!("{ATTEMPTS}/{task}")).await?.len();
        if deaths >= MOST_DEATHS {
            return Err(Error::KillsWorkers(deaths));
        }
        folder.work.put(&attempt_key(active, task), "").await?;
        let result = self.run_apart(active, task).await;
        folder.work.delete([attempt_key(active, task)]).await?;
        result
    }

    /// Deletes the record of an attempt that was cancelled, so that it does not count as a death.
    pub(super) async fn take_back_attempt(&self, delivery: &Delivery) {
        if delivery.receives >= SUSPECT_FROM
            && let Ok(message @ Message { task: Some(task), .. }) = Message::decode(&delivery.body)
            && let Some(active) = self.recall(&message)
        {
            active.folder().work.delete([attempt_key(&active, task)]).await.ok();
        }
    }

    /// Runs it on a tokio task of its own, so that a slow step cannot hold up its lease, and a panic is only this task's failure.
    async fn run_apart(&self, active: &ActiveJob<R::Job>, task: Task) -> Result<Option<Seconds>> {
        let (runner, job) = (self.runner.clone(), Arc::clone(&active.job));
        let mut running = JoinSet::new();
        running.spawn(async move { runner.run(&job, task).await }.in_current_span());
        running.join_next().await.unwrap_or(Ok(Ok(None))).map_err(|cause| Error::Internal(cause.to_string()))?
    }

    /// Keeps the ledger and the heartbeat of a slow task, and returns if its job ends.
    async fn watch_until_ended(&self, active: &ActiveJob<R::Job>, task: Task) {
        let lease = self.options.lease;
        let interval = if task.phase == Phase::Forge { lease / 3 } else { WATCH_INTERVAL.min(lease / 3) };
        let (started, mut looked_at) = (Instant::now(), Instant::now());
        loop {
            sleep(interval.min(BUDGET_INTERVAL)).await;
            if let Ok(false) = self.account(active, active.is_ledger_due(false)).await {
                return;
            }
            if looked_at.elapsed() < interval {
                continue;
            }
            looked_at = Instant::now();
            if active.folder().state().await.is_ok_and(|state| state != State::Open) {
                return;
            }
            if started.elapsed() >= lease / 4 {
                self.keep_heartbeat(active).await.ok();
            }
        }
    }

    /// Writes this worker's heartbeat, unless one of its tasks has lately done so.
    async fn keep_heartbeat(&self, active: &ActiveJob<R::Job>) -> Result<()> {
        let (lease, mut written_at) = (self.options.lease, active.heartbeat_at.lock().await);
        if written_at.is_none_or(|at| at.elapsed() >= lease * 3 / 4) {
            let now = Instant::now();
            write_heartbeat(active.folder(), &active.name, lease).await?;
            *written_at = Some(now);
        }
        Ok(())
    }
}

fn attempt_key<J>(active: &ActiveJob<J>, task: Task) -> String {
    format!("{ATTEMPTS}/{task}/{}", active.name)
}

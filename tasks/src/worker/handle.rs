//! What one message means, and what becomes of it.

use std::{sync::Arc, time::Duration};

use queue::Delivery;
use store::Store;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tracing::{Instrument, debug, error, info, info_span, warn};

use super::{Worker, backoff, known::Known};
use crate::{
    Error, Outcome, Phase, Result, Seconds, Standing, Task, Time,
    advance::{Advance, Sending},
    clean::{WATCH_INTERVAL, remove_own_folders},
    message::Message,
    state::ATTEMPTS,
};

/// From this delivery on, a task runs alone and its attempts are recorded, to learn whether it kills its workers.
const SUSPECT_FROM: u32 = 3;
/// Recorded deaths that set a task aside. Preemption with notice takes its record back, and so does not count.
const MOST_DEATHS: usize = 16;
/// Deliveries after which a passing fault is taken to last: on a shared queue, and on a private one.
const MOST_ATTEMPTS: [u32; 2] = [24, 4];
/// An `advance` message is replaced after this many deliveries, before a redrive policy would take it.
const RENEW_ADVANCE_AT: u32 = 50;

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

impl Worker {
    /// Does what a message asks, without touching its lease. Dropping the future cancels the work.
    ///
    /// Only a worker on a private queue returns an error.
    pub async fn handle(&self, delivery: &Delivery) -> Result<Verdict> {
        let message = match Message::decode(&delivery.body) {
            Ok(message) => message,
            Err(cause) => return Ok(Verdict::SetAside(cause)),
        };
        let name = message.task.map_or("advance".into(), |task| task.to_string());
        let handle = async {
            match self.dispatch(&message, delivery).await {
                Ok(verdict) => Ok(verdict),
                Err(error) if error.is_transient() => Ok(self.try_later(delivery, &error)),
                Err(error) if self.options.shared_queue.is_none() => Err(error),
                // It may be this worker's own fault, such as its credentials, so others get a turn.
                Err(error @ Error::Store(_)) if self.may_try_again(delivery) => Ok(self.try_later(delivery, &error)),
                Err(error) => Ok(Verdict::SetAside(error.to_string())),
            }
        };
        handle.instrument(info_span!("message", job = %message.id, task = %name)).await
    }

    async fn dispatch(&self, message: &Message, delivery: &Delivery) -> Result<Verdict> {
        let Some(known) = self.find(message).await? else {
            // Its last holder may have died between writing and tidying.
            if delivery.receives > 1 {
                remove_own_folders(&Store::open(&message.job).await?, message.id).await?;
            }
            warn!("dropping a message, since {} does not hold its job", message.job);
            return Ok(Verdict::Delete);
        };
        let is_open = match message.task {
            Some(task) if task.phase == Phase::Forge && known.was_just_open() => true,
            Some(_) if delivery.receives == 1 => self.is_open(&known).await?,
            _ => self.settle(&known).await?,
        };
        if !is_open {
            debug!("dropping a message of a job that has ended");
            return Ok(Verdict::Delete);
        }
        debug!("starting");
        match message.task {
            Some(task) => self.handle_task(&known, task, delivery).await,
            None => self.handle_advance(&known, message.generation, delivery).await,
        }
    }

    fn may_try_again(&self, delivery: &Delivery) -> bool {
        delivery.receives < MOST_ATTEMPTS[usize::from(self.options.shared_queue.is_none())]
    }

    fn try_later(&self, delivery: &Delivery, error: &Error) -> Verdict {
        warn!("will try again: {error}");
        Verdict::Hide(backoff(delivery.receives, self.options.lease))
    }

    async fn handle_advance(&self, known: &Known, generation: u32, delivery: &Delivery) -> Result<Verdict> {
        let (job, lease) = (&known.job, self.options.lease);
        let advance = Advance {
            queue: &*self.queue,
            address: self.options.shared_queue.as_deref(),
            steps: &*self.steps,
            generation,
        };
        let stepped = match job.progress().await {
            Ok(Some(last)) if last.generation > generation => return Ok(Verdict::Delete),
            Ok(last) => {
                known.memory().has_news = false;
                // An audit should see this worker's own time, and a missed ledger only makes it late.
                if last.as_ref().is_some_and(|last| last.audit_at.is_some_and(|due| due <= Time::now())) {
                    self.write_ledger(known).await.ok();
                }
                advance.step(job, last, Sending::IfDue(lease)).await
            }
            Err(error) => Err(error),
        };
        if !self.settle(known).await? {
            info!("the job in {} has ended", job.location());
            return Ok(Verdict::Delete);
        }
        let pause = match stepped {
            Ok(Some(progress)) => {
                // A look costs a request for each thousand tasks, and is less urgent in a phase that has run long.
                let least = Duration::from_micros(250) * progress.tasks.saturating_add(1000);
                let pause = least.max(progress.sent_at.elapsed() / 50).min(lease / 2);
                self.progress.send_replace(Some(progress));
                // On a private queue this worker sees every task end, and then looks at once.
                if self.options.shared_queue.is_some() { pause } else { lease / 2 }
            }
            Ok(None) => Duration::ZERO,
            Err(error) if error.is_transient() => {
                warn!("will try again: {error}");
                backoff(3, lease / 2)
            }
            Err(error) => {
                error!("{error}");
                job.end(Outcome::Failed, Some(error.to_string())).await?;
                Duration::ZERO
            }
        };
        if delivery.receives >= RENEW_ADVANCE_AT {
            self.queue.send(vec![Message::advance_after(job, generation)]).await?;
            return Ok(Verdict::Delete);
        }
        known.park(delivery.receipt.clone(), pause);
        Ok(Verdict::Hide(pause))
    }

    async fn handle_task(&self, known: &Known, task: Task, delivery: &Delivery) -> Result<Verdict> {
        let job = &known.job;
        if task.phase == Phase::Finish {
            self.write_ledger(known).await?;
        }
        let result = tokio::select! {
            biased;
            result = self.attempt(known, task, delivery) => result,
            () = self.watch_until_ended(known, task) => Ok(None),
        };
        if let Ok(Some(seconds)) = result {
            info!(seconds = (seconds.total() * 1000.0).round() / 1000.0, "done");
            known.memory().usage.add_task(task, seconds);
            self.progress.send_modify(|progress| {
                progress.iter_mut().filter(|progress| progress.phase == task.phase).for_each(|latest| latest.done += 1);
            });
        }
        known.memory().has_news = true;
        let written = if known.is_ledger_due(false) { self.write_ledger(known).await } else { Ok(()) };
        if !self.settle(known).await? {
            return Ok(Verdict::Delete);
        }
        match result {
            Ok(_) => written.map(|()| Verdict::Delete),
            Err(error) if error.is_transient() && self.may_try_again(delivery) => Err(error),
            Err(error) => {
                // Under `run`, the closing error names it.
                if self.options.shared_queue.is_some() {
                    error!("setting the task aside: {error}");
                }
                let recorded = job.record_failure(task, &error).await;
                self.settle(known).await?;
                recorded.map(|()| Verdict::Delete)
            }
        }
    }

    async fn attempt(&self, known: &Known, task: Task, delivery: &Delivery) -> Result<Option<Seconds>> {
        let job = &known.job;
        if delivery.receives > 1 {
            if job.failure(task).await?.is_some() {
                return Ok(None);
            }
            job.show_life(self.options.lease).await?;
        }
        if delivery.receives < SUSPECT_FROM {
            let _in_company = self.company.read().await;
            return self.run_apart(known, task).await;
        }
        let _alone = self.company.write().await;
        let deaths = job.work.list(&format!("{ATTEMPTS}/{task}")).await?.len();
        if deaths >= MOST_DEATHS {
            return Err(Error::Deadly(deaths));
        }
        job.work.put(&attempt_key(known, task), "").await?;
        let result = self.run_apart(known, task).await;
        job.work.delete([attempt_key(known, task)]).await?;
        result
    }

    /// Clears a cancelled task of suspicion: its worker is alive.
    pub(super) async fn take_back_attempt(&self, delivery: &Delivery) {
        if delivery.receives >= SUSPECT_FROM
            && let Ok(message @ Message { task: Some(task), .. }) = Message::decode(&delivery.body)
            && let Some(known) = self.recall(&message)
        {
            known.job.work.delete([attempt_key(&known, task)]).await.ok();
        }
    }

    /// On a task of its own, so that a slow step cannot hold up its lease, and a panic is only this task's failure.
    async fn run_apart(&self, known: &Known, task: Task) -> Result<Option<Seconds>> {
        let (steps, job) = (self.steps.clone(), Arc::clone(&known.job));
        let mut running = JoinSet::new();
        running.spawn(async move { steps.run(&job, task).await }.in_current_span());
        running.join_next().await.unwrap_or(Ok(Ok(None))).map_err(|cause| Error::Internal(cause.to_string()))?
    }

    /// Shows that a slow task is alive, and returns if its job ends under it.
    async fn watch_until_ended(&self, known: &Known, task: Task) {
        let lease = self.options.lease;
        let interval = if task.phase == Phase::Forge { lease / 3 } else { WATCH_INTERVAL.min(lease / 3) };
        let mut shown_at = Instant::now();
        loop {
            sleep(interval).await;
            if known.job.standing().await.is_ok_and(|standing| standing != Standing::Open) {
                return;
            }
            if shown_at.elapsed() >= lease / 4 && known.job.show_life(lease).await.is_ok() {
                shown_at = Instant::now();
            }
        }
    }
}

fn attempt_key(known: &Known, task: Task) -> String {
    format!("{ATTEMPTS}/{task}/{}", known.name)
}

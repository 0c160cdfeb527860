//! What a worker remembers of the jobs that it has met, and what it does for them when idle.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use queue::{Counts, Receipt};
use tokio::time::Instant;
use tracing::{info, warn};

use super::Worker;
use crate::{Error, Job, Result, Standing, Usage, machine::lock, message::Message};

/// How long a forge task trusts that its job is open. If it is wrong, it only wastes its own work.
const TRUST: Duration = Duration::from_secs(5);
/// A young worker writes its ledger often, so that `status` soon has figures, and an old one seldom, to save PUTs.
const LEDGER_INTERVALS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];

pub(super) struct Known {
    pub job: Arc<Job>,
    /// Names the files that this worker writes for the job.
    pub name: String,
    met_at: Instant,
    memory: Mutex<Memory>,
}

pub(super) struct Memory {
    pub usage: Usage,
    /// The job's `advance` messages that this worker hid, and when each may be back.
    parked: Vec<(Receipt, Instant)>,
    /// Whether a task has ended here since this worker last advanced the job.
    pub has_news: bool,
    open_at: Option<Instant>,
    ledger_at: Instant,
    tasks_in_ledger: u64,
    tended_at: Instant,
}

impl Known {
    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }

    pub fn park(&self, receipt: Receipt, pause: Duration) {
        let (mut memory, now) = (self.memory(), Instant::now());
        memory.parked.retain(|&(_, until)| until > now);
        // SQS rounds a pause up to a whole second.
        memory.parked.push((receipt, now + pause + Duration::from_secs(1)));
    }

    fn take_parked(&self) -> Vec<Receipt> {
        self.memory().parked.drain(..).map(|(receipt, _)| receipt).collect()
    }

    /// A worker that has run out of work reports its last tasks soon, so that the job's report has them.
    pub fn is_ledger_due(&self, is_idle: bool) -> bool {
        let (memory, [shortest, longest]) = (self.memory(), LEDGER_INTERVALS);
        let interval = match memory.tasks_in_ledger < memory.usage.tasks {
            true if is_idle => shortest / 4,
            true => (self.met_at.elapsed() / 4).clamp(shortest, longest),
            false => longest,
        };
        memory.ledger_at.elapsed() >= interval
    }

    pub fn was_just_open(&self) -> bool {
        self.memory().open_at.is_some_and(|at| at.elapsed() < TRUST)
    }
}

impl Worker {
    /// Shares a job that is already open in this process, so that the worker need not open it again.
    pub fn adopt(&self, job: Arc<Job>) {
        self.remember(job);
    }

    fn remember(&self, job: Arc<Job>) -> Arc<Known> {
        let (key, now) = ((job.location().clone(), job.id()), Instant::now());
        let memory = Mutex::new(Memory {
            usage: Usage { workers: 1, ..Usage::default() },
            parked: Vec::new(),
            has_news: false,
            open_at: None,
            ledger_at: now,
            tasks_in_ledger: 0,
            tended_at: now,
        });
        let name = format!("{:016x}", fastrand::u64(..));
        let mut jobs = lock(&self.jobs);
        jobs.entry(key).or_insert(Arc::new(Known { job, name, met_at: now, memory })).clone()
    }

    fn known(&self) -> Vec<Arc<Known>> {
        lock(&self.jobs).values().cloned().collect()
    }

    pub(super) fn recall(&self, message: &Message) -> Option<Arc<Known>> {
        lock(&self.jobs).get(&(message.job.clone(), message.id)).cloned()
    }

    /// The job that a message names, or `None` if its folder no longer holds it.
    pub(super) async fn find(&self, message: &Message) -> Result<Option<Arc<Known>>> {
        if let Some(known) = self.recall(message) {
            return Ok(Some(known));
        }
        match Job::open(&message.job).await {
            Ok(job) if job.id() == message.id => Ok(Some(self.remember(Arc::new(job)))),
            Ok(_) | Err(Error::NoJob(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Whether the job is open, after writing for it: if it is not, what was written may have to go.
    pub(super) async fn settle(&self, known: &Known) -> Result<bool> {
        Ok(self.note(known, Instant::now(), known.job.settle().await?))
    }

    /// Whether the job is open. It deletes nothing, or a whole fleet would join in the sweep at a job's end.
    pub(super) async fn is_open(&self, known: &Known) -> Result<bool> {
        Ok(self.note(known, Instant::now(), known.job.standing().await?))
    }

    fn note(&self, known: &Known, asked_at: Instant, standing: Standing) -> bool {
        known.memory().open_at = (standing == Standing::Open).then_some(asked_at);
        if standing != Standing::Open {
            let key = (known.job.location().clone(), known.job.id());
            lock(&self.jobs).remove(&key);
        }
        standing == Standing::Open
    }

    pub(super) fn parked_receipts(&self) -> Vec<Receipt> {
        self.known().iter().flat_map(|known| known.take_parked()).collect()
    }

    /// Follow it with [`Self::settle`].
    pub(super) async fn write_ledger(&self, known: &Known) -> Result<()> {
        let [input, output] = known.job.requests();
        let thread_seconds = known.met_at.elapsed().as_secs_f64() * self.steps.threads() as f64;
        let usage = {
            let mut memory = known.memory();
            (memory.ledger_at, memory.tasks_in_ledger) = (Instant::now(), memory.usage.tasks);
            Usage { input, output, thread_seconds, ..memory.usage.clone() }
        };
        known.job.write_usage(&known.name, &usage).await
    }

    async fn write_ledger_if_open(&self, known: &Known) -> Result<()> {
        if self.is_open(known).await? {
            self.write_ledger(known).await.and(self.settle(known).await)?;
        }
        Ok(())
    }

    /// Brings every job's ledger up to date.
    pub async fn write_ledgers(&self) {
        for known in self.known() {
            if let Err(error) = self.write_ledger_if_open(&known).await {
                warn!("{error}");
            }
        }
    }

    /// Looks after the known jobs while there is nothing else to do. True if `may_exit` and all is done.
    pub(super) async fn idle(&self, may_exit: bool) -> Result<bool> {
        let mut has_woken = false;
        for known in self.known().iter().filter(|known| known.memory().has_news) {
            // The phase may be whole, so the next look need not wait for its time.
            for receipt in known.take_parked() {
                has_woken |= self.queue.hide(&receipt, Duration::ZERO).await.is_ok();
            }
        }
        if has_woken {
            return Ok(false);
        }
        let is_empty = may_exit && self.queue.counts().await? == Counts::default();
        for known in self.known() {
            if known.is_ledger_due(true) {
                self.write_ledger_if_open(&known).await?;
            }
            let is_due = known.memory().tended_at.elapsed() > self.options.lease;
            let is_seen_open = (is_due || is_empty) && self.is_open(&known).await?;
            if is_due && is_seen_open {
                known.memory().tended_at = Instant::now();
                self.revive(&known).await?;
            }
        }
        Ok(is_empty && self.known().is_empty())
    }

    /// Sends a new `advance` message if nobody has looked at the job for too long.
    async fn revive(&self, known: &Known) -> Result<()> {
        let (job, patience) = (&known.job, self.options.lease * 3);
        let (checked_at, latest) =
            job.progress().await?.map_or((job.created(), 0), |last| (last.checked_at, last.generation));
        if checked_at.elapsed() < patience || self.queue.counts().await?.visible > 0 {
            return Ok(());
        }
        // Of all the idle workers, one wins each turn.
        let turn = job.created().elapsed().as_millis() / patience.as_millis().max(1);
        let has_won = job.work.create(&format!("revivals/{turn}"), "").await;
        if self.settle(known).await? && has_won? {
            info!(job = %job.id(), "reviving a job that nobody is advancing");
            self.queue.send(vec![Message::advance_after(job, latest)]).await?;
        }
        Ok(())
    }
}

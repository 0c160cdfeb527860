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

    /// Whether the job is open. One that is not is tidied if need be, and forgotten.
    pub(super) async fn is_open(&self, known: &Known) -> Result<bool> {
        let asked_at = Instant::now();
        let standing = known.job.settle().await?;
        known.memory().open_at = (standing == Standing::Open).then_some(asked_at);
        if standing != Standing::Open {
            let key = (known.job.location().clone(), known.job.id());
            lock(&self.jobs).remove(&key);
        }
        Ok(standing == Standing::Open)
    }

    pub(super) fn parked_receipts(&self) -> Vec<Receipt> {
        self.known().iter().flat_map(|known| known.take_parked()).collect()
    }

    /// Writes the ledger if it is due or `now` is set, and says whether it did. Follow it with [`Self::is_open`].
    pub(super) async fn write_ledger(&self, known: &Known, now: bool) -> Result<bool> {
        let (age, [input, output]) = (known.met_at.elapsed(), known.job.requests());
        let usage = {
            let mut memory = known.memory();
            let [shortest, longest] = LEDGER_INTERVALS;
            let is_stale = memory.tasks_in_ledger < memory.usage.tasks;
            if !now && memory.ledger_at.elapsed() < if is_stale { (age / 4).clamp(shortest, longest) } else { longest }
            {
                return Ok(false);
            }
            (memory.ledger_at, memory.tasks_in_ledger) = (Instant::now(), memory.usage.tasks);
            let thread_seconds = age.as_secs_f64() * self.steps.threads() as f64;
            Usage { input, output, thread_seconds, ..memory.usage.clone() }
        };
        known.job.write_usage(&known.name, &usage).await?;
        Ok(true)
    }

    /// Brings every job's ledger up to date.
    pub async fn write_ledgers(&self) {
        for known in self.known() {
            if let Err(error) = async { self.write_ledger(&known, true).await.and(self.is_open(&known).await) }.await {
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
            let is_due = known.memory().tended_at.elapsed() > self.options.lease;
            let (is_flushed, is_stale) = {
                let memory = known.memory();
                (memory.ledger_at.elapsed() < super::SHORT_WAIT, memory.tasks_in_ledger < memory.usage.tasks)
            };
            let has_written = self.write_ledger(&known, is_stale && !is_flushed).await?;
            if (is_due || is_empty || has_written) && self.is_open(&known).await? && is_due {
                known.memory().tended_at = Instant::now();
                self.revive(&known).await?;
            }
        }
        Ok(is_empty && self.known().is_empty())
    }

    /// Sends a new `advance` message if nobody has looked at the job for too long.
    async fn revive(&self, known: &Known) -> Result<()> {
        let (job, patience) = (&known.job, self.options.lease * 3);
        let checked_at = job.progress().await?.map_or(job.created(), |progress| progress.checked_at);
        if checked_at.elapsed() < patience || self.queue.counts().await?.visible > 0 {
            return Ok(());
        }
        // Of all the idle workers, one wins each turn.
        let turn = job.created().elapsed().as_millis() / patience.as_millis().max(1);
        let has_won = job.work.create(&format!("revivals/{turn}"), "").await;
        if self.is_open(known).await? && has_won? {
            info!(job = %job.id(), "reviving a job that nobody is advancing");
            self.queue.send(vec![Message::encode(job, None)]).await?;
        }
        Ok(())
    }
}

//! What a worker remembers of an open job that it has had a message of.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use queue::Receipt;
use tokio::time::Instant;

use crate::{Budget, Error, Folder, Job, LastError, Time, Usage, timing::ledger_interval};

/// How long a forge task trusts that its job is open. If it is wrong, it only wastes its own work.
const TRUST: Duration = Duration::from_secs(5);
/// A worker that has run out of work reports its last tasks this soon, so that the job's report has them.
const IDLE_LEDGER_INTERVAL: Duration = Duration::from_millis(500);

pub struct ActiveJob<J> {
    pub job: Arc<J>,
    /// Names the files that this worker writes for the job.
    pub name: String,
    pub first_seen_at: Instant,
    pub heartbeat_at: tokio::sync::Mutex<Option<Instant>>,
    notes: Mutex<Notes>,
}

pub struct Notes {
    pub usage: Usage,
    /// The job's `advance` messages that this worker hid, and when each may be back.
    hidden: Vec<(Receipt, Instant)>,
    /// Whether a task has ended here since this worker last advanced the job.
    pub has_news: bool,
    /// When the job was last seen to be open.
    pub open_at: Option<Instant>,
    /// Whether it has since been seen not to be.
    pub is_closed: bool,
    /// Whether only its report is left.
    pub is_finishing: bool,
    pub has_read_budget: bool,
    pub budget: Option<Budget>,
    /// What the other workers had spent when that was last summed.
    pub others: Usage,
    /// The time between Lambda's calls, which is not billed.
    pub frozen: Duration,
    pub ledger_at: Instant,
    pub tasks_in_ledger: u64,
    /// When this worker last made sure that someone advances the job.
    pub checked_at: Instant,
}

impl<J: Job> ActiveJob<J> {
    pub fn new(job: Arc<J>) -> Self {
        let (usage, hidden, now) = (Usage { workers: 1, ..Usage::default() }, Vec::new(), Instant::now());
        let notes = Notes {
            usage,
            hidden,
            has_news: false,
            open_at: None,
            is_closed: false,
            is_finishing: false,
            has_read_budget: false,
            budget: None,
            others: Usage::default(),
            frozen: Duration::ZERO,
            ledger_at: now,
            tasks_in_ledger: 0,
            checked_at: now,
        };
        let name = format!("{:016x}", fastrand::u64(..));
        Self { job, name, first_seen_at: now, heartbeat_at: None.into(), notes: notes.into() }
    }

    pub fn folder(&self) -> &Folder {
        self.job.folder()
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock()
    }

    pub fn note_hidden(&self, receipt: Receipt, pause: Duration) {
        let (mut notes, now) = (self.notes(), Instant::now());
        notes.hidden.retain(|&(_, until)| until > now);
        // SQS rounds a pause up to a whole second.
        notes.hidden.push((receipt, now + pause + Duration::from_secs(1)));
    }

    /// Keeps an error that will be tried again, for the ledger.
    pub fn note_error(&self, error: &Error) {
        self.notes().usage.last_error = Some(LastError { at: Time::now(), cause: error.to_string() });
    }

    pub fn take_hidden(&self) -> Vec<Receipt> {
        self.notes().hidden.drain(..).map(|(receipt, _)| receipt).collect()
    }

    pub fn is_ledger_due(&self, is_idle: bool) -> bool {
        let notes = self.notes();
        let interval = match notes.tasks_in_ledger < notes.usage.tasks {
            true if is_idle => IDLE_LEDGER_INTERVAL,
            true => ledger_interval(self.first_seen_at.elapsed()),
            false => ledger_interval(Duration::MAX),
        };
        notes.ledger_at.elapsed() >= interval
    }

    pub fn was_just_open(&self) -> bool {
        let notes = self.notes();
        !notes.is_closed && notes.open_at.is_some_and(|at| at.elapsed() < TRUST)
    }
}

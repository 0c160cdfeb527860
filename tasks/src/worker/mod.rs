//! The worker loop: takes messages from a queue for as long as there is room for them.

mod active_job;
mod batch;
mod handle;
mod jobs;
mod lease;
mod part;
mod spending;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use active_job::ActiveJob;
use futures::future::join_all;
pub use handle::{RECEIVES_NEEDED, Verdict};
use parking_lot::{Mutex, MutexGuard};
pub use part::Part;
use queue::{Delivery, Queue, Receipt};
use store::Location;
use tokio::sync::{OnceCell, RwLock, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::warn;

use crate::timing::{LONG_IDLE, LONG_WAIT, SHORT_WAIT};
use crate::{Error, JobId, Progress, Result, Runner};

const STOP_WITHIN: Duration = Duration::from_millis(1800);
/// Counts on SQS lag, so a worker that has seen no job believes an empty queue only after this long.
const FIRST_LOOK: Duration = Duration::from_secs(2);

/// How a worker behaves.
#[derive(Clone, Debug)]
pub struct WorkerOptions {
    /// How long a message stays hidden after its worker dies.
    pub lease: Duration,
    /// Whether to stop once the queue is empty and every job seen has ended.
    pub exit_when_done: bool,
    /// The address of a queue that others share, or `None` for this process's own. With its own, a worker gives up
    /// sooner, and stops at an error that it cannot record, since a user is waiting and nobody else will help.
    pub shared_queue: Option<String>,
}

/// By folder, id and round.
type ActiveJobs<J> = HashMap<(Location, JobId, u32), Arc<ActiveJob<J>>>;

/// Runs the tasks of every job on one queue.
pub struct Worker<R: Runner> {
    queue: Arc<dyn Queue>,
    runner: Arc<R>,
    options: WorkerOptions,
    jobs: Mutex<ActiveJobs<R::Job>>,
    /// A task that may have killed its workers takes this for writing, and so runs alone.
    machine_lock: RwLock<()>,
    progress: watch::Sender<Option<Progress>>,
    /// When the last call from Lambda ended.
    frozen_at: Mutex<Option<Instant>>,
    most_receives: OnceCell<Option<u32>>,
}

/// The worker's own loop, apart from what its handlers share.
struct Loop<R: Runner> {
    worker: Arc<Worker<R>>,
    /// Each handler gives back its message's receipt if it is stopped first.
    handlers: JoinSet<Result<Option<Receipt>>>,
    /// At most one request for messages.
    receiving: JoinSet<(Instant, Result<Vec<Delivery>, queue::Error>)>,
    stopping: watch::Sender<bool>,
}

impl<R: Runner> Worker<R> {
    /// A worker that has not started.
    pub fn new(queue: Arc<dyn Queue>, runner: Arc<R>, options: WorkerOptions) -> Arc<Self> {
        let progress = watch::Sender::new(None);
        let (jobs, machine_lock, frozen_at, most_receives) = Default::default();
        Arc::new(Self { queue, runner, options, jobs, machine_lock, progress, frozen_at, most_receives })
    }

    fn jobs(&self) -> MutexGuard<'_, ActiveJobs<R::Job>> {
        self.jobs.lock()
    }

    /// Whether a job that it has had a message of is still open, as far as it knows.
    pub fn has_open_job(&self) -> bool {
        !self.jobs().is_empty()
    }

    /// The progress of the job that this worker last advanced, with the tasks that it has run since.
    pub fn progress(&self) -> watch::Receiver<Option<Progress>> {
        self.progress.subscribe()
    }

    /// Works until `stop` completes or, if asked to, until all is done. Either way it releases its leases.
    pub async fn run(self: Arc<Self>, stop: impl Future<Output = ()>) -> Result<()> {
        let stopping = watch::Sender::new(false);
        let mut state = Loop { worker: self, handlers: JoinSet::new(), receiving: JoinSet::new(), stopping };
        let result = tokio::select! {
            biased;
            () = stop => Ok(false),
            result = state.work() => result.map(|()| true),
        };
        if !matches!(result, Ok(true)) && timeout(STOP_WITHIN, state.release_all()).await.is_err() {
            warn!("stopping with leases held; their messages will come back when they run out");
        }
        result.map(drop)
    }
}

impl<R: Runner> Loop<R> {
    async fn work(&mut self) -> Result<()> {
        let worker = self.worker.clone();
        let (started, mut busy_at) = (Instant::now(), Instant::now());
        let (mut is_drained, mut has_had_work, mut failures) = (false, false, 0);
        loop {
            let room = worker.runner.capacity().saturating_sub(self.handlers.len());
            if room > 0 && self.receiving.is_empty() {
                let wait = match is_drained {
                    false => Duration::ZERO,
                    true if busy_at.elapsed() > LONG_IDLE && self.handlers.is_empty() => LONG_WAIT,
                    true => SHORT_WAIT,
                };
                let worker = worker.clone();
                self.receiving.spawn(async move {
                    if failures > 0 {
                        sleep(backoff(failures, LONG_WAIT)).await;
                    }
                    let deliveries = worker.queue.receive(room, worker.options.lease, wait).await;
                    (Instant::now(), deliveries)
                });
            }
            tokio::select! {
                biased;
                Some(handled) = self.handlers.join_next() => {
                    handled.map_err(|cause| Error::Internal(cause.to_string()))??;
                    busy_at = Instant::now();
                }
                Some(Ok((received_at, deliveries))) = self.receiving.join_next() => match deliveries {
                    Ok(deliveries) => {
                        (is_drained, failures) = (deliveries.is_empty(), 0);
                        has_had_work |= !is_drained;
                        deliveries.into_iter().for_each(|delivery| self.start(delivery, received_at));
                    }
                    Err(error) if error.is_transient() => {
                        warn!("{error}");
                        failures += 1;
                    }
                    Err(error) => return Err(error.into()),
                },
                () = worker.runner.capacity_grown(), if room == 0 => continue,
            }
            // A private queue holds one job, so the rest of its messages need not be dropped one by one.
            if worker.options.shared_queue.is_none() && has_had_work && worker.jobs().is_empty() {
                while self.handlers.join_next().await.is_some() {}
                return Ok(());
            }
            if is_drained && self.handlers.is_empty() {
                let may_exit = worker.options.exit_when_done && (has_had_work || started.elapsed() > FIRST_LOOK);
                match worker.idle(may_exit).await {
                    Ok(true) => return Ok(()),
                    Ok(false) => {}
                    Err(error) => warn!("{error}"),
                }
            }
        }
    }

    fn start(&mut self, delivery: Delivery, received_at: Instant) {
        let (worker, mut stopping) = (self.worker.clone(), self.stopping.subscribe());
        self.handlers.spawn(async move {
            tokio::select! {
                biased;
                _ = stopping.changed() => {}
                result = worker.handle_under_lease(&delivery, received_at) => return result.map(|()| None),
            }
            worker.take_back_attempt(&delivery).await;
            Ok(Some(delivery.receipt))
        });
    }

    async fn release_all(&mut self) {
        let deadline = Instant::now() + SHORT_WAIT.mul_f32(1.2);
        self.stopping.send_replace(true);
        let worker = &self.worker;
        let release = async {
            let mut receipts = Vec::new();
            while let Ok(Some(handled)) = timeout_at(deadline, self.handlers.join_next()).await {
                receipts.extend(handled.ok().and_then(Result::ok).flatten());
            }
            receipts.extend(worker.hidden_receipts());
            // A private queue ends with the process.
            if worker.options.shared_queue.is_some() {
                if let Ok(Some(Ok((_, Ok(deliveries))))) = timeout_at(deadline, self.receiving.join_next()).await {
                    receipts.extend(deliveries.into_iter().map(|delivery| delivery.receipt));
                }
                join_all(receipts.iter().map(|receipt| worker.queue.hide(receipt, Duration::ZERO))).await;
            }
        };
        tokio::join!(release, timeout_at(deadline, worker.write_ledgers())).1.ok();
    }
}

/// Doubles with each failure, with jitter so that workers that failed together do not return together.
fn backoff(failures: u32, most: Duration) -> Duration {
    (Duration::from_millis(250) * (1 << failures.min(16))).min(most).mul_f32(0.5 + fastrand::f32() / 2.0)
}

//! What a worker on Fargate does for its fleet: it grows it for each phase, keeps itself from being stopped while it is
//! busy, and stops them all once nothing is left. The module's alarms would do the last too, but minutes later.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use fleet::{Aws, Fleet, Protection};
use parking_lot::Mutex;
use queue::{Backlog, Queue};
use tasks::{JobId, Phase, Progress, Worker};
use tracing::{info, warn};

use crate::{Job, Result, Runner, SharedQueue};

/// A worker counts as busy for this long after a task, so that it does not ask ECS between any two.
const STILL_BUSY: Duration = Duration::from_secs(5);
/// The fleet stops once the queue has been empty at this many looks, this far apart.
const EMPTY_LOOKS: (u32, Duration) = (3, Duration::from_secs(15));
/// Within one phase, a worker checks the fleet's size at most this often.
const SIZE_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct FleetMember {
    aws: Aws,
    fleet: Fleet,
    protection: Protection,
    sized: Mutex<Option<((JobId, Phase), Instant)>>,
}

impl Job {
    /// Asks the fleet for the workers that what is left of a phase can use, up to the size that was estimated.
    pub(crate) async fn wake(&self, aws: &Aws, fleet: &Fleet, progress: &Progress) -> Result<Option<u64>> {
        let (tasks, estimate) = (progress.tasks_left(), self.billing().await?.and_then(|billing| billing.estimate));
        let each =
            if progress.phase == Phase::Forge { self.files().await?.first().map_or(1, |it| it.names.len()) } else { 1 };
        let threads = estimate.map_or(u64::MAX, |estimate| estimate.vcpus.into()).min(u64::from(tasks) * each as u64);
        Ok(fleet.wake(aws, threads.div_ceil(fleet.threads).min(tasks.into())).await?)
    }
}

impl FleetMember {
    /// `None` unless this process runs in ECS, on a queue that names a fleet.
    pub async fn find(queue: &str) -> Result<Option<Self>> {
        let Some(protection) = Protection::find() else { return Ok(None) };
        let queue = SharedQueue::find(queue).await?;
        queue.unreadable_tags.inspect(|error| warn!("this worker cannot size its fleet: {error}"));
        Ok(queue.fleet.map(|(aws, fleet)| Self { aws, fleet, protection, sized: Mutex::default() }))
    }

    /// Grows the fleet to what a job's phase can use.
    pub async fn size_for(&self, job: &Job, progress: &Progress) {
        let phase = (job.id(), progress.phase);
        if progress.tasks_left() <= 1
            || self.sized.lock().is_some_and(|it| it.0 == phase && it.1.elapsed() < SIZE_INTERVAL)
        {
            return;
        }
        *self.sized.lock() = Some((phase, Instant::now()));
        if let Err(error) = job.wake(&self.aws, &self.fleet, progress).await {
            warn!("cannot grow the fleet: {error}");
        }
    }

    /// Protects the worker while it is busy, and stops the fleet when the queue stays empty. It ends with the worker.
    pub async fn watch(self: Arc<Self>, worker: Weak<Worker<Runner>>, runner: Arc<Runner>, queue: Arc<dyn Queue>) {
        let (mut protected_at, mut looked_at, mut empty_looks) = (None::<Instant>, Instant::now(), 0);
        while let Some(has_open_job) = worker.upgrade().map(|worker| worker.has_open_job()) {
            let (is_busy, mut pause) = (runner.pace.was_busy_within(STILL_BUSY), Duration::from_secs(1));
            if protected_at.map_or(is_busy, |at| !is_busy || at.elapsed() > Protection::LASTS / 2) {
                match self.protection.set(is_busy).await {
                    Ok(()) => protected_at = is_busy.then(Instant::now),
                    Err(error) => ((), pause) = (warn!("{error}"), EMPTY_LOOKS.1),
                }
            }
            if is_busy || has_open_job {
                empty_looks = 0;
            } else if looked_at.elapsed() >= EMPTY_LOOKS.1 {
                let is_empty = queue.counts().await.is_ok_and(|counts| counts == Backlog::default());
                (looked_at, empty_looks) = (Instant::now(), if is_empty { empty_looks + 1 } else { 0 });
                if empty_looks >= EMPTY_LOOKS.0 {
                    info!("stopping the fleet, since its queue is empty");
                    self.fleet.stop(&self.aws).await.unwrap_or_else(|error| warn!("{error}"));
                }
            }
            tokio::time::sleep(pause).await;
        }
    }
}

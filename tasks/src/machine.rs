//! This machine's cores and memory, shared out among tasks.

use std::{
    num::NonZero,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rayon::{ThreadPool, ThreadPoolBuilder};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use teasar::Skeletonizer;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::{Error, Result, Seconds};

const MIB: u64 = 1 << 20;
/// What a task after the forge may take.
pub(crate) const MERGE_BYTES: u64 = 1536 * MIB;
/// The share of memory for downloads that wait for a core.
const DOWNLOADS_SHARE: u64 = 8;
/// The most tasks that wait for each one that computes.
const MOST_AHEAD: usize = 15;

/// What a forge task may take, by the voxels of its cutout.
pub(crate) fn forge_bytes(size: [u32; 3]) -> u64 {
    64 * MIB + 9 * size.map(u64::from).iter().product::<u64>()
}

/// The threads that compute, and the right to use them.
pub struct Machine {
    pool: Arc<ThreadPool>,
    memory: u64,
    /// A permit is a MiB. No task gets less than a thread's share, so this limits their number too.
    permits: Arc<Semaphore>,
    /// Each keeps its buffers from task to task.
    spare_skeletonizers: Arc<Mutex<Vec<Skeletonizer>>>,
    pace: Mutex<Pace>,
}

/// Running means over recent forge tasks.
struct Pace {
    task_bytes: u64,
    download_bytes: u64,
    waiting: f64,
    computing: f64,
}

impl Machine {
    /// Takes what is not given from the cores and memory that this process's cgroup allows.
    pub fn new(threads: Option<NonZero<usize>>, memory: Option<u64>) -> Result<Self> {
        let threads = threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("compute-{n}")).build();
        let pool = Arc::new(pool.map_err(|cause| Error::Internal(format!("cannot start {threads} threads: {cause}")))?);
        let memory = memory.or_else(allowed_memory).unwrap_or(threads as u64 * 2048 * MIB);
        let pace = Pace { task_bytes: forge_bytes([513; 3]), download_bytes: 0, waiting: 0.0, computing: 0.0 };
        let (permits, spare_skeletonizers) = (Arc::new(Semaphore::new(0)), Arc::default());
        let machine = Self { pool, memory, permits, spare_skeletonizers, pace: Mutex::new(pace) };
        machine.permits.add_permits(machine.all_permits() as usize);
        Ok(machine)
    }

    /// The threads that compute.
    pub fn pool(&self) -> &Arc<ThreadPool> {
        &self.pool
    }

    /// How many there are.
    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    fn all_permits(&self) -> u32 {
        let mib = (self.memory - self.memory / DOWNLOADS_SHARE) / MIB;
        mib.clamp(1, 1 << 28).next_multiple_of(self.threads() as u64) as u32
    }

    /// A task too large for the machine gets all of it, and may yet fit.
    fn permits_for(&self, bytes: u64) -> u32 {
        let all = self.all_permits();
        (bytes / MIB).clamp((all / self.threads() as u32).into(), all.into()) as u32
    }

    /// How many tasks of this size may compute at once.
    pub(crate) fn at_once(&self, bytes: u64) -> usize {
        (self.all_permits() / self.permits_for(bytes)) as usize
    }

    /// How many tasks to hold at once: those that compute, and enough more to hide the wait for the network.
    pub(crate) fn capacity(&self) -> usize {
        let pace = lock(&self.pace);
        let computing = self.at_once(pace.task_bytes);
        // Thrice, since a task also waits for its message and its markers, and waits vary.
        let to_hide = (3.0 * computing as f64 * pace.waiting / pace.computing.max(1e-6)).ceil() as usize;
        let fit = (self.memory / DOWNLOADS_SHARE / pace.download_bytes.max(1)) as usize;
        computing + to_hide.clamp(computing / 4, computing * MOST_AHEAD).min(fit).max(1)
    }

    /// Learns from a forge task.
    pub(crate) fn observe(&self, task_bytes: u64, download_bytes: u64, seconds: Seconds) {
        let mut pace = lock(&self.pace);
        pace.task_bytes = task_bytes;
        pace.download_bytes = download_bytes.max(pace.download_bytes - pace.download_bytes / 8);
        pace.waiting = pace.waiting * 0.8 + seconds.download + seconds.upload;
        pace.computing = pace.computing * 0.8 + seconds.decode + seconds.skeletonize;
    }

    async fn reserve(&self, bytes: u64) -> OwnedSemaphorePermit {
        self.permits.clone().acquire_many_owned(self.permits_for(bytes)).await.expect("the semaphore is never closed")
    }

    /// Waits for room for a task after the forge, whose buffers it frees.
    pub(crate) async fn reserve_for_merge(&self) -> OwnedSemaphorePermit {
        let permit = self.reserve(MERGE_BYTES).await;
        let spares = std::mem::take(&mut *lock(&self.spare_skeletonizers));
        self.pool.spawn(|| drop(spares));
        permit
    }

    /// Waits for room, and runs `work` on the pool. If the future is dropped, the room stays taken until `work` ends.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        bytes: u64,
        work: impl FnOnce(&mut Skeletonizer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (permit, spares) = (self.reserve(bytes).await, self.spare_skeletonizers.clone());
        let (sender, receiver) = oneshot::channel();
        self.pool.spawn(move || {
            let mut skeletonizer = lock(&spares).pop().unwrap_or_default();
            if let Ok(result) = catch_unwind(AssertUnwindSafe(|| work(&mut skeletonizer))) {
                lock(&spares).push(skeletonizer);
                drop(permit);
                sender.send(result).ok();
            }
        });
        receiver.await.unwrap_or_else(|_| Err(Error::Internal("the skeletonizer panicked".into())))
    }
}

/// The machine's memory, or less if this process's cgroup, or one above it, has a limit.
fn allowed_memory() -> Option<u64> {
    let (mut system, pid) = (System::new(), sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = [system.process(pid).and_then(sysinfo::Process::cgroup_limits), system.cgroup_limits()];
    let limits = limits.into_iter().flatten().map(|limits| limits.total_memory);
    limits.chain([system.total_memory()]).filter(|&bytes| bytes > 0).min()
}

/// No lock here guards anything that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(threads: usize, gib: u64) -> Machine {
        Machine::new(NonZero::new(threads), Some(gib << 30)).unwrap()
    }

    #[test]
    fn memory_limits_the_tasks_that_compute_at_once() {
        assert_eq!([machine(1, 2), machine(4, 8), machine(4, 3), machine(4, 1)].map(|m| m.capacity()), [2, 5, 3, 2]);
    }

    #[test]
    fn a_slow_network_means_more_downloads_ahead_while_they_fit() {
        let (machine, slow) = (machine(1, 2), Seconds { download: 2.0, skeletonize: 1.0, ..Seconds::default() });
        machine.observe(MIB, MIB, slow);
        assert_eq!(machine.capacity(), 7);
        machine.observe(MIB, 100 * MIB, slow);
        assert_eq!(machine.capacity(), 3);
    }
}

//! This machine's cores and memory, shared among tasks.

mod sorting;

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

pub use rayon::ThreadPoolBuildError as Error;
use rayon::{ThreadPool, ThreadPoolBuilder};
pub use sorting::Sorter;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// The bytes in a MiB.
pub const MIB: u64 = 1 << 20;
/// One part in this many of the memory is for downloads that wait for a core.
const DOWNLOADS_SHARE: u64 = 8;

/// Says whether nobody waits for a computation any more, so that it may stop.
pub type IsCancelled<'a> = &'a (dyn Fn() -> bool + Sync);

/// Threads that compute. The default is rayon's global pool.
#[derive(Clone, Default)]
pub struct Threads(Option<Arc<ThreadPool>>);

impl Threads {
    /// Runs `work` on these threads, so that requests and leases go on meanwhile. Dropping the future cancels it.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce(IsCancelled) -> T + Send + 'static) -> T {
        let (sender, receiver) = oneshot::channel();
        let work = move || {
            let result = catch_unwind(AssertUnwindSafe(|| work(&|| sender.is_closed())));
            sender.send(result).ok();
        };
        match &self.0 {
            Some(pool) => pool.spawn(work),
            None => rayon::spawn(work),
        }
        receiver.await.expect("the work always answers").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.as_deref().map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
    }
}

/// The threads that compute, and the memory that their tasks may take. Clones share both.
#[derive(Clone)]
pub struct Machine {
    /// The threads.
    pub threads: Threads,
    /// The bytes for downloads that wait for a core.
    pub download_memory: u64,
    /// A permit is a MiB. No task gets less than a thread's share, so this limits their number too.
    permits: Arc<Semaphore>,
    all_permits: u32,
}

impl Machine {
    /// Takes what is not given from the cores and memory that this process's cgroup allows.
    pub fn new(threads: Option<NonZero<usize>>, memory: Option<u64>) -> Result<Self, Error> {
        let count = threads.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let pool = ThreadPoolBuilder::new().num_threads(count).thread_name(|n| format!("compute-{n}")).build()?;
        let memory = memory.or_else(allowed_memory).unwrap_or(count as u64 * 2048 * MIB);
        let download_memory = memory / DOWNLOADS_SHARE;
        let all_permits = ((memory - download_memory) / MIB).clamp(1, 1 << 28).next_multiple_of(count as u64) as u32;
        let permits = Arc::new(Semaphore::new(all_permits as usize));
        Ok(Self { threads: Threads(Some(pool.into())), download_memory, permits, all_permits })
    }

    /// A task too large for the machine gets all of it, and may yet fit.
    fn permits_for(&self, bytes: u64) -> u32 {
        let all = u64::from(self.all_permits);
        (bytes / MIB).clamp(all / self.threads.count() as u64, all) as u32
    }

    /// How many tasks of this size may compute at once.
    pub fn at_once(&self, bytes: u64) -> usize {
        (self.all_permits / self.permits_for(bytes)) as usize
    }

    /// Waits until a task of this size fits. The memory stays taken until the permit is dropped.
    pub async fn reserve(&self, bytes: u64) -> OwnedSemaphorePermit {
        self.permits.clone().acquire_many_owned(self.permits_for(bytes)).await.expect("the semaphore is never closed")
    }

    /// Reserves memory, and computes. If the future is dropped, the memory stays taken until `work` ends.
    pub async fn compute<T: Send + 'static>(
        &self,
        bytes: u64,
        work: impl FnOnce(IsCancelled) -> T + Send + 'static,
    ) -> T {
        let permit = self.reserve(bytes).await;
        self.threads.compute(move |is_cancelled| (work(is_cancelled), drop(permit)).0).await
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

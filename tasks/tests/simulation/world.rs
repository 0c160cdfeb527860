//! A queue, a bucket and some workers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use queue::Queue;
use skelfleet_tasks::{Failure, Folder, Outcome, Remaining, Result, Task, Worker, WorkerOptions, submit};
use store::{Bytes, Store, object_store::memory::InMemory};
use tokio::{
    sync::oneshot,
    task::JoinHandle,
    time::{Instant, sleep},
};

use crate::faults::Faults;
use crate::queue::FaultyQueue;
use crate::store::FaultyStore;
use crate::work::{MadeUpJob, MadeUpRunner, Setting};

pub const SECOND: Duration = Duration::from_secs(1);
/// A job that takes this long has stalled.
pub const PATIENCE: Duration = Duration::from_secs(20_000);

pub struct World {
    pub faults: Arc<Faults>,
    pub queue: Arc<FaultyQueue>,
    pub setting: Arc<Setting>,
    pub lease: Duration,
    bucket: Store,
    /// The same objects, with no delay and no fault.
    truth: Store,
}

/// Dropping it is SIGKILL.
pub struct Process {
    pub handle: JoinHandle<Result<()>>,
    sigterm: Option<oneshot::Sender<()>>,
}

impl Process {
    pub async fn terminate(mut self) {
        self.sigterm.take().unwrap().send(()).ok();
        self.exit().await;
    }

    pub async fn exit(self) {
        self.result().await.unwrap();
    }

    pub async fn result(mut self) -> Result<()> {
        tokio::time::timeout(PATIENCE, &mut self.handle).await.expect("the worker never exits").unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

impl World {
    /// With no faults, and tasks of one second.
    pub fn new(seed: u64, lease: Duration) -> Self {
        // The workers' jitter comes from this thread's generator.
        fastrand::seed(seed);
        let (faults, objects) = (Arc::new(Faults::new(seed)), Arc::new(InMemory::new()));
        let script = Mutex::new(Box::new(|_| Ok(SECOND)) as _);
        let (started, running, input, budget) = Default::default();
        Self {
            queue: Arc::new(FaultyQueue { faults: faults.clone(), state: Mutex::default() }),
            setting: Arc::new(Setting { script, started, running, input, budget }),
            bucket: Store::mount(Arc::new(FaultyStore { objects: objects.clone(), faults: faults.clone() })),
            truth: Store::mount(objects),
            faults,
            lease,
        }
    }

    pub fn script(&self, script: impl Fn(Task) -> Result<Duration> + Send + Sync + 'static) {
        *self.setting.script.lock().unwrap() = Box::new(script);
    }

    /// A job of this many forge tasks. `variant` changes its result.
    pub async fn enqueue(&self, out: &str, tasks: u32, variant: u64) -> Result<MadeUpJob> {
        let (folder, spec, _) = Folder::create(self.bucket.child(out)?, 0, &(tasks, variant)).await?;
        let job = MadeUpJob { folder, spec, setting: self.setting.clone() };
        self.submit(&job).await?;
        Ok(job)
    }

    /// The job as it is now, which may be in a later round.
    pub async fn open(&self, out: &str) -> Result<MadeUpJob> {
        let (folder, spec) = Folder::open(self.bucket.child(out)?).await?;
        Ok(MadeUpJob { folder, spec, setting: self.setting.clone() })
    }

    pub fn set_budget(&self, thread_seconds: f64) {
        *self.setting.budget.lock().unwrap() = Some(thread_seconds);
    }

    pub async fn submit(&self, job: &MadeUpJob) -> Result<()> {
        submit(job, &*self.queue, Some("simulated")).await.map(drop)
    }

    pub fn worker(&self, exit_when_done: bool) -> Process {
        self.start(exit_when_done, true)
    }

    pub fn worker_with_no_rights(&self) -> Process {
        self.start(false, false)
    }

    /// One call of a Lambda function that has just started.
    pub async fn call(&self, time: Duration) {
        let deliveries = self.queue.receive(10, self.lease, SECOND).await.unwrap();
        self.new_worker(false, true).handle_batch(&deliveries, Instant::now() + time).await;
    }

    fn new_worker(&self, exit_when_done: bool, has_rights: bool) -> Arc<Worker<MadeUpRunner>> {
        let runner = Arc::new(MadeUpRunner { setting: self.setting.clone(), has_rights });
        let options = WorkerOptions { lease: self.lease, exit_when_done, shared_queue: Some("simulated".into()) };
        Worker::new(self.queue.clone(), runner, options)
    }

    fn start(&self, exit_when_done: bool, has_rights: bool) -> Process {
        let (worker, (sigterm, signal)) = (self.new_worker(exit_when_done, has_rights), oneshot::channel());
        Process { handle: tokio::spawn(worker.run(async { signal.await.unwrap_or_default() })), sigterm: Some(sigterm) }
    }

    pub async fn outcome(&self, out: &str) -> Option<Outcome> {
        let (folder, _): (_, (u32, u64)) = Folder::open(self.truth.child(out).unwrap()).await.unwrap();
        folder.state().await.unwrap().outcome()
    }

    /// How a job ended, how many tasks of its last phase are done, and those that were set aside.
    pub async fn failures(&self, job: &MadeUpJob) -> (Option<Outcome>, u32, Vec<Failure>) {
        let (outcome, remaining) = (job.folder.state().await.unwrap().outcome(), Remaining::of(job).await.unwrap());
        (outcome, remaining.progress.unwrap().done, job.folder.failures(remaining.failed).await.unwrap())
    }

    pub async fn until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        let wait = async {
            while !holds().await {
                sleep(SECOND / 4).await;
            }
        };
        tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("it never happened that {what}"));
    }

    pub fn starts_of(&self, task: Task) -> usize {
        self.setting.started.lock().unwrap().iter().filter(|&&started| started == task).count()
    }

    pub fn tasks_running(&self) -> usize {
        Arc::strong_count(&self.setting.running) - 1
    }

    /// Every file but the job's own record, which holds times and a random id.
    pub async fn files(&self, out: &str) -> BTreeMap<String, Bytes> {
        let (folder, mut files) = (self.truth.child(out).unwrap(), BTreeMap::new());
        for key in self.keys(out).await.into_iter().filter(|key| key != "job.json" && !key.starts_with("state/")) {
            files.insert(key.clone(), folder.get(&key).await.unwrap().unwrap());
        }
        files
    }

    pub async fn keys(&self, out: &str) -> Vec<String> {
        self.truth.child(out).unwrap().list("").await.unwrap().into_iter().map(|entry| entry.key).collect()
    }
}

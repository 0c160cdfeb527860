//! A queue, a bucket and some workers.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use merge::Geometry;
use skelfleet_tasks::{Job, Options, Outcome, Result, Spec, Standing, Task, Worker, submit};
use store::{Bytes, Store, object_store::memory::InMemory};
use tokio::{sync::oneshot, task::JoinHandle, time::sleep};
use volume::Source;

use crate::{faults::Faults, queue::FaultyQueue, steps::MadeUpSteps, store::FaultyStore};

pub const SECOND: Duration = Duration::from_secs(1);
/// A job that takes this long has stalled.
pub const PATIENCE: Duration = Duration::from_secs(20_000);

pub struct World {
    pub faults: Arc<Faults>,
    pub queue: Arc<FaultyQueue>,
    pub steps: Arc<MadeUpSteps>,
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

    pub async fn exit(mut self) {
        tokio::time::timeout(PATIENCE, &mut self.handle).await.expect("the worker never exits").unwrap().unwrap();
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
        Self {
            queue: Arc::new(FaultyQueue { faults: faults.clone(), state: Mutex::default() }),
            steps: Arc::new(MadeUpSteps { script, started: Mutex::default(), running: Arc::default() }),
            bucket: Store::mount(Arc::new(FaultyStore { objects: objects.clone(), faults: faults.clone() })),
            truth: Store::mount(objects),
            faults,
            lease,
        }
    }

    pub fn script(&self, script: impl Fn(Task) -> Result<Duration> + Send + Sync + 'static) {
        *self.steps.script.lock().unwrap() = Box::new(script);
    }

    /// A job of this many forge tasks. `variant` changes its result.
    pub async fn enqueue(&self, out: &str, tasks: u32, variant: u64) -> Result<Job> {
        let size = [tasks * 8, 8, 8];
        let spec = Spec {
            source: Source::parse("https://example.invalid/volume")?,
            geometry: Geometry {
                mip: 0,
                resolution: [1.0; 3],
                voxel_offset: [0; 3],
                size,
                corner: [0.0; 3],
                inclusive_min: [0; 3],
                exclusive_max: size,
                shape: [8; 3],
            },
            teasar: teasar::Params { dust_threshold: variant, ..Default::default() },
            merge: Default::default(),
            keep_fragments: false,
            borrowed_fragments: None,
            extras: Default::default(),
            targets: None,
            labels: None,
        };
        let job = Job::begin_in(self.bucket.child(out)?, spec).await?;
        self.submit(&job).await?;
        Ok(job)
    }

    pub async fn submit(&self, job: &Job) -> Result<()> {
        submit(job, &*self.steps, &*self.queue, Some("simulated")).await.map(drop)
    }

    pub fn worker(&self, exit_when_done: bool) -> Process {
        let options = Options { lease: self.lease, exit_when_done, shared_queue: Some("simulated".into()) };
        let (sigterm, signal) = oneshot::channel();
        let worker = Worker::new(self.queue.clone(), self.steps.clone(), options);
        Process { handle: tokio::spawn(worker.run(async { signal.await.unwrap_or_default() })), sigterm: Some(sigterm) }
    }

    pub async fn outcome(&self, out: &str) -> Option<Outcome> {
        let job = Job::open(&self.truth.location().join(out)).await.unwrap();
        if let Standing::Ended(end) = job.standing().await.unwrap() { Some(end.outcome) } else { None }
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
        self.steps.started.lock().unwrap().iter().filter(|&&started| started == task).count()
    }

    pub fn tasks_running(&self) -> usize {
        Arc::strong_count(&self.steps.running) - 1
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

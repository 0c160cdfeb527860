//! Tasks that take only simulated time. Each writes a digest of every output of the phase before it, so a task that
//! runs too early, or on another job's files, fails or changes the result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use skelfleet_tasks::{Blame, Budget, Error, Folder, Job, Phase, Result, Runner, Seconds, Task};
use store::{Counts, Location, Store};

/// How long a task takes, or why it fails.
pub type Script = Box<dyn Fn(Task) -> Result<Duration> + Send + Sync>;

/// What a simulation may change while jobs run, and what it sees of them.
pub struct Setting {
    pub script: Mutex<Script>,
    /// Each task that found its output missing, in order.
    pub started: Mutex<Vec<Task>>,
    pub running: Arc<()>,
    /// The version of the input, which every forge task writes down.
    pub input: AtomicU64,
    /// In thread seconds.
    pub budget: Mutex<Option<f64>>,
}

pub struct MadeUpRunner {
    pub setting: Arc<Setting>,
    pub has_rights: bool,
}

pub struct MadeUpJob {
    pub folder: Folder,
    /// Its forge tasks, and a number that changes the result.
    pub spec: (u32, u64),
    pub setting: Arc<Setting>,
}

impl MadeUpJob {
    /// The keys of the forge's outputs that are of an earlier input.
    pub async fn stale(&self) -> Result<Vec<String>> {
        let outputs = (0..).zip(read_all(self, Phase::Forge).await?);
        let current = format!(" {}", self.setting.input.load(Relaxed));
        let stale = outputs.filter(|(_, output)| output.as_ref().is_some_and(|it| !it.ends_with(current.as_bytes())));
        Ok(stale.map(|(number, _)| format!("forge/{number}")).collect())
    }
}

fn count(job: &MadeUpJob, phase: Phase) -> u32 {
    match phase {
        Phase::Forge => job.spec.0,
        Phase::Regroup => count(job, Phase::Forge) / 4,
        Phase::Collate => 0,
        Phase::Merge => 2,
        _ => 1,
    }
}

async fn output(job: &MadeUpJob, Task { phase, number }: Task) -> Result<(Store, String)> {
    let result = match phase {
        Phase::Merge => format!("{number}.shard"),
        Phase::Spatial => "0-1_0-1_0-1.spatial".into(),
        Phase::Publish => "info".into(),
        Phase::Index => "index.sqlite".into(),
        Phase::Finish => "report.json".into(),
        Phase::Forge => return Ok((job.folder.work.clone(), format!("forge/{number}"))),
        _ => return Ok((job.folder.work.clone(), format!("{phase}-{}/{number}", job.folder.round))),
    };
    Ok((Store::open(job.folder.location()).await?, result))
}

async fn read_all(job: &MadeUpJob, phase: Phase) -> Result<Vec<Option<store::Bytes>>> {
    let read = |number| async move {
        let (store, key) = output(job, Task { phase, number }).await?;
        Ok(store.get(&key).await?)
    };
    futures::future::try_join_all((0..count(job, phase)).map(read)).await
}

#[async_trait]
impl Job for MadeUpJob {
    fn folder(&self) -> &Folder {
        &self.folder
    }

    async fn task_count(&self, phase: Phase) -> Result<u32> {
        Ok(count(self, phase))
    }

    async fn missing(&self, phase: Phase) -> Result<Vec<u32>> {
        Ok((0..).zip(read_all(self, phase).await?).filter(|(_, found)| found.is_none()).map(|(n, _)| n).collect())
    }

    fn input_requests(&self) -> Counts {
        Counts::default()
    }

    async fn budget(&self) -> Result<Option<Budget>> {
        let Some(budget) = *self.setting.budget.lock().unwrap() else { return Ok(None) };
        Ok(Some(Box::new(move |usage| (usage.thread_seconds > budget).then(|| "it is spent".into()))))
    }

    fn is_result(&self, name: &str) -> bool {
        name != "job.json"
    }

    async fn is_published(&self) -> Result<bool> {
        Ok(self.folder.out.head("info").await?.is_some())
    }

    async fn unpublish(&self) -> Result<()> {
        Ok(self.folder.out.delete(["info"]).await?)
    }
}

#[async_trait]
impl Runner for MadeUpRunner {
    type Job = MadeUpJob;

    async fn open(&self, out: &Location) -> Result<MadeUpJob> {
        let (folder, spec) = Folder::open(Store::open(out).await?).await?;
        Ok(MadeUpJob { folder, spec, setting: self.setting.clone() })
    }

    fn check(&self, _: &MadeUpJob) -> Result<()> {
        Ok(())
    }

    async fn run(&self, job: &MadeUpJob, task: Task) -> Result<Option<Seconds>> {
        let (store, key) = output(job, task).await?;
        if store.head(&key).await?.is_some() {
            return Ok(None);
        }
        if !self.has_rights {
            return Err(Error::Work { cause: "access denied".into(), blame: Blame::Worker });
        }
        let (_running, input) = (self.setting.running.clone(), self.setting.input.load(Relaxed));
        self.setting.started.lock().unwrap().push(task);
        let mut digest = DefaultHasher::new();
        (task, job.spec.1).hash(&mut digest);
        if task.phase == Phase::Plan && !job.stale().await?.is_empty() {
            return Err(Error::Work { cause: "the input has changed".into(), blame: Blame::Task });
        }
        if let Some(before) = Phase::ALL.into_iter().rfind(|&phase| phase < task.phase && count(job, phase) > 0) {
            for input in read_all(job, before).await? {
                input.ok_or(Error::Internal(format!("{task} ran before its inputs")))?.hash(&mut digest);
            }
        }
        let duration = self.setting.script.lock().unwrap()(task)?;
        tokio::time::sleep(duration).await;
        let input = if task.phase == Phase::Forge { input } else { 0 };
        store.create(&key, format!("{} {input}", digest.finish())).await?;
        Ok(Some(Seconds { skeletonize: duration.as_secs_f64(), ..Seconds::default() }))
    }

    fn capacity(&self) -> usize {
        3
    }

    fn threads(&self) -> usize {
        2
    }
}

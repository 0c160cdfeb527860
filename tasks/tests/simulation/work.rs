//! Tasks that take only simulated time. Each writes a digest of every output of the phase before it, so a task that
//! runs too early, or on another job's files, fails or changes the result.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use skelfleet_tasks::{Budget, Error, Folder, Job, Phase, Result, Runner, Seconds, Task};
use store::{Counts, Location, Store};

/// How long a task takes, or why it fails.
pub type Script = Box<dyn Fn(Task) -> Result<Duration> + Send + Sync>;

pub struct MadeUpRunner {
    pub script: Mutex<Script>,
    /// Each task that found its output missing, in order.
    pub started: Mutex<Vec<Task>>,
    pub running: Arc<()>,
}

pub struct MadeUpJob {
    pub folder: Folder,
    forge_tasks: u32,
    /// Changes the result.
    variant: u64,
}

impl From<(Folder, (u32, u64))> for MadeUpJob {
    fn from((folder, (forge_tasks, variant)): (Folder, (u32, u64))) -> Self {
        Self { folder, forge_tasks, variant }
    }
}

fn count(job: &MadeUpJob, phase: Phase) -> u32 {
    match phase {
        Phase::Forge => job.forge_tasks,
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
        _ => return Ok((job.folder.work.clone(), format!("{phase}/{number}"))),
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
        Ok(None)
    }

    fn is_result(&self, name: &str) -> bool {
        name != "job.json"
    }

    async fn unpublish(&self) -> Result<()> {
        Ok(self.folder.out.delete(["info"]).await?)
    }
}

#[async_trait]
impl Runner for MadeUpRunner {
    type Job = MadeUpJob;

    async fn open(&self, out: &Location) -> Result<MadeUpJob> {
        Ok(Folder::open(Store::open(out).await?).await?.into())
    }

    async fn run(&self, job: &MadeUpJob, task: Task) -> Result<Option<Seconds>> {
        let (store, key) = output(job, task).await?;
        if store.head(&key).await?.is_some() {
            return Ok(None);
        }
        let _running = self.running.clone();
        self.started.lock().unwrap().push(task);
        let mut digest = DefaultHasher::new();
        (task, job.variant).hash(&mut digest);
        if let Some(before) = Phase::ALL.into_iter().rfind(|&phase| phase < task.phase && count(job, phase) > 0) {
            for input in read_all(job, before).await? {
                input.ok_or(Error::Internal(format!("{task} ran before its inputs")))?.hash(&mut digest);
            }
        }
        let duration = self.script.lock().unwrap()(task)?;
        tokio::time::sleep(duration).await;
        store.create(&key, digest.finish().to_string()).await?;
        Ok(Some(Seconds { skeletonize: duration.as_secs_f64(), ..Seconds::default() }))
    }

    fn capacity(&self) -> usize {
        3
    }

    fn threads(&self) -> usize {
        2
    }
}

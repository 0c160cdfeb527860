//! Tasks that take only simulated time. Each writes a digest of every output of the phase before it, so a task that
//! runs too early, or on another job's files, fails or changes the result.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use merge::Step;
use skelfleet_tasks::{Error, Job, Phase, Result, Seconds, Steps, Task};
use store::Store;

/// How long a task takes, or why it fails.
pub type Script = Box<dyn Fn(Task) -> Result<Duration> + Send + Sync>;

pub struct MadeUpSteps {
    pub script: Mutex<Script>,
    /// Each task that found its output missing, in order.
    pub started: Mutex<Vec<Task>>,
    pub running: Arc<()>,
}

fn count(job: &Job, phase: Phase) -> u32 {
    match phase {
        Phase::Forge => job.spec().grid().count() as u32,
        Phase::Merge(Step::Regroup) => count(job, Phase::Forge) / 4,
        Phase::Merge(Step::Collate) => 0,
        Phase::Merge(Step::Merge) => 2,
        _ => 1,
    }
}

async fn output(job: &Job, Task { phase, number }: Task) -> Result<(Store, String)> {
    let result = match phase {
        Phase::Merge(Step::Merge) => format!("{number}.shard"),
        Phase::Merge(Step::Spatial) => "0-1_0-1_0-1.spatial".into(),
        Phase::Merge(Step::Publish) => "info".into(),
        Phase::Merge(Step::Index) => "index.sqlite".into(),
        Phase::Finish => "report.json".into(),
        _ => return Ok((job.work().clone(), format!("{phase}/{number}"))),
    };
    Ok((Store::open(job.location()).await?, result))
}

async fn read_all(job: &Job, phase: Phase) -> Result<Vec<Option<store::Bytes>>> {
    let read = |number| async move {
        let (store, key) = output(job, Task { phase, number }).await?;
        Ok(store.get(&key).await?)
    };
    futures::future::try_join_all((0..count(job, phase)).map(read)).await
}

#[async_trait]
impl Steps for MadeUpSteps {
    async fn task_count(&self, job: &Job, phase: Phase) -> Result<u32> {
        Ok(count(job, phase))
    }

    async fn missing(&self, job: &Job, phase: Phase) -> Result<Vec<u32>> {
        Ok((0..).zip(read_all(job, phase).await?).filter(|(_, found)| found.is_none()).map(|(n, _)| n).collect())
    }

    async fn run(&self, job: &Job, task: Task) -> Result<Option<Seconds>> {
        let (store, key) = output(job, task).await?;
        if store.head(&key).await?.is_some() {
            return Ok(None);
        }
        let _running = self.running.clone();
        self.started.lock().unwrap().push(task);
        let mut digest = DefaultHasher::new();
        (task, job.spec().teasar.dust_threshold).hash(&mut digest);
        if let Some(before) =
            Phase::all().take_while(|&phase| phase != task.phase).filter(|&p| count(job, p) > 0).last()
        {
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

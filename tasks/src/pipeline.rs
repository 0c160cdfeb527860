//! Runs one task of a job, with no queue.

use std::{collections::HashSet, path::PathBuf, sync::atomic::Ordering::Relaxed, time::Instant};

use async_trait::async_trait;
use futures::TryStreamExt;
use merge::{Merger, Step, fragment};
use store::Store;

use crate::{
    Error, Forged, Job, Machine, Phase, Result, Seconds, Spec, Task, finish::REPORT_FILE, forge, machine::forge_bytes,
};

/// The work of a job. The worker loop knows no more of it than this.
#[async_trait]
pub trait Steps: Send + Sync {
    /// How many tasks a phase has, which may be 0. The phases before it must be whole.
    async fn task_count(&self, job: &Job, phase: Phase) -> Result<u32>;

    /// The tasks of a phase whose output does not exist, in order.
    async fn missing(&self, job: &Job, phase: Phase) -> Result<Vec<u32>>;

    /// Runs a task and returns its times, or `None` if there was nothing to do. Dropping the future cancels it.
    async fn run(&self, job: &Job, task: Task) -> Result<Option<Seconds>>;

    /// How many tasks a worker should hold at once.
    fn capacity(&self) -> usize;

    /// The threads that compute.
    fn threads(&self) -> usize;
}

/// The real [`Steps`], on one machine's cores.
pub struct Pipeline {
    machine: Machine,
}

impl Pipeline {
    /// Computes on this machine.
    pub fn new(machine: Machine) -> Self {
        Self { machine }
    }

    async fn merger(&self, job: &Job) -> Result<Merger> {
        let (fragments, work) = (job.fragments().await?, job.work.child("merge")?);
        Ok(Merger { fragments, work, scratch: scratch(job), ..merger_in(&job.out, job.spec(), &self.machine) })
    }

    async fn forge(&self, job: &Job, number: u32) -> Result<Forged> {
        let (volume, fills_missing) = (job.volume().await?, job.fills_missing.load(Relaxed));
        match forge(&self.machine, job.spec(), volume, number, fills_missing).await {
            // Looked up only when it matters, since the user may add it at any time.
            Err(Error::Volume(volume::Error::Missing { .. })) if job.learn_fill_missing().await? => {
                forge(&self.machine, job.spec(), volume, number, true).await
            }
            forged => forged,
        }
    }

    async fn run_forge(&self, job: &Job, number: u32) -> Result<Option<Seconds>> {
        let (fragments, key) = (job.fragments().await?, fragment::key(number));
        if number >= self.task_count(job, Phase::Forge).await? || fragments.head(&key).await?.is_some() {
            return Ok(None);
        }
        let forged = self.forge(job, number).await?;
        let started = Instant::now();
        fragments.create(&key, forged.fragment).await?;
        let seconds = Seconds { upload: started.elapsed().as_secs_f64(), ..forged.notes.seconds };
        self.machine.observe(forge_bytes(job.spec().grid().cut(0).size), forged.requests.bytes_read, seconds);
        Ok(Some(seconds))
    }

    async fn run_merge(&self, job: &Job, step: Step, number: u32) -> Result<Option<Seconds>> {
        let merger = self.merger(job).await?;
        if step != Step::Plan && number >= merger.task_count(step).await? {
            return Ok(None);
        }
        // A store that cannot be listed shows only now that it has no chunk.
        if step == Step::Publish && job.spec().source.location.is_read_only() && job.spec().is_whole_volume() {
            crate::finish::census(&merger).await?.has_chunks.then_some(()).ok_or(Error::NoChunks)?;
        }
        let mut forged_again = HashSet::new();
        loop {
            let room = self.machine.reserve_for_merge().await;
            let started = Instant::now();
            match merger.run(step, number).await {
                Ok(()) if step == Step::Index => drop(std::fs::remove_dir_all(&merger.scratch)),
                Ok(()) => {}
                Err(merge::Error::DamagedFragment { task, cause })
                    if job.spec().borrowed_fragments.is_none() && forged_again.insert(task) =>
                {
                    // The job's end deletes fragments too, and then there is nothing to mend.
                    if job.standing().await? != crate::Standing::Open {
                        return Ok(None);
                    }
                    tracing::warn!("forging task {task} again, since its fragment is damaged: {cause}");
                    drop(room);
                    merger.fragments.put(&fragment::key(task), self.forge(job, task).await?.fragment).await?;
                    continue;
                }
                Err(error) => return Err(error.into()),
            }
            return Ok(Some(Seconds { merge: started.elapsed().as_secs_f64(), ..Seconds::default() }));
        }
    }
}

/// A merger that has one folder for everything, and none on disk.
pub(crate) fn merger_in(out: &Store, spec: &Spec, machine: &Machine) -> Merger {
    Merger {
        fragments: out.clone(),
        work: out.clone(),
        out: out.clone(),
        scratch: PathBuf::new(),
        forge_tasks: spec.grid().count() as u32,
        geometry: spec.geometry.clone(),
        teasar: spec.teasar.clone(),
        extras: merge::Extras { dust_global: spec.extras.dust_global, has_areas: spec.extras.cross_section > 0 },
        settings: spec.merge.clone(),
        pool: Some(machine.pool().clone()),
    }
}

/// A local folder for building the index: on the result's own disk, if it has one.
fn scratch(job: &Job) -> PathBuf {
    let beside_result = job.work.location().join("scratch").local_path();
    beside_result.unwrap_or_else(|| std::env::temp_dir().join(format!("skelfleet-{}", job.id())))
}

#[async_trait]
impl Steps for Pipeline {
    async fn task_count(&self, job: &Job, phase: Phase) -> Result<u32> {
        Ok(match phase {
            Phase::Forge if job.spec().borrowed_fragments.is_some() => 0,
            Phase::Forge => job.spec().grid().count() as u32,
            Phase::Merge(step) => self.merger(job).await?.task_count(step).await?,
            Phase::Finish => 1,
        })
    }

    async fn missing(&self, job: &Job, phase: Phase) -> Result<Vec<u32>> {
        Ok(match phase {
            Phase::Forge => {
                let mut is_missing = vec![true; self.task_count(job, phase).await? as usize];
                let mut entries = job.fragments().await?.list_stream("");
                while let Some(entry) = entries.try_next().await? {
                    if let Some(task) = fragment::task_of(&entry.key).and_then(|task| is_missing.get_mut(task as usize))
                    {
                        *task = false;
                    }
                }
                (0..).zip(is_missing).filter_map(|(task, is_missing)| is_missing.then_some(task)).collect()
            }
            Phase::Merge(step) => self.merger(job).await?.missing(step).await?,
            Phase::Finish => Vec::from_iter(job.out.head(REPORT_FILE).await?.is_none().then_some(0)),
        })
    }

    async fn run(&self, job: &Job, task: Task) -> Result<Option<Seconds>> {
        match task.phase {
            Phase::Forge => self.run_forge(job, task.number).await,
            Phase::Merge(step) => self.run_merge(job, step, task.number).await,
            Phase::Finish => job.finish(&self.merger(job).await?).await.map(|()| Some(Seconds::default())),
        }
    }

    fn capacity(&self) -> usize {
        self.machine.capacity()
    }

    fn threads(&self) -> usize {
        self.machine.threads()
    }
}

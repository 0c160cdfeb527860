//! Runs one task of a job on this machine, with no queue.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use forge::{Earlier, Forge, Forged};
use machine::{MIB, Machine};
use merge::Step;
use parking_lot::Mutex;
use store::Location;
use tasks::{Phase, Progress, Seconds, State, Task};

use crate::fleet_member::FleetMember;
use crate::update::{Edit, Edits};
use crate::{BUILD, Error, Job, Result, input, report};

/// What a task after the forge may take.
const MERGE_BYTES: u64 = 1536 * MIB;
/// The most tasks that wait for each one that computes.
const MOST_AHEAD: usize = 15;

/// Runs tasks on one machine's cores.
pub struct Runner {
    forge: Forge,
    pace: Mutex<Pace>,
    /// How many tasks are running, and when the last one ended.
    activity: Mutex<(usize, Option<Instant>)>,
    pub(crate) member: Option<Arc<FleetMember>>,
}

/// Counts a task as running until it is dropped.
struct Running<'a>(&'a Runner);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock();
        *activity = (activity.0 - 1, Some(Instant::now()));
    }
}

/// Running means over recent forge tasks.
#[derive(Default)]
struct Pace {
    task_bytes: Option<u64>,
    download_bytes: u64,
    waiting: f64,
    computing: f64,
}

impl Runner {
    /// Computes on this machine.
    pub fn new(machine: Machine) -> Self {
        Self { forge: Forge::new(machine), pace: Mutex::default(), activity: Mutex::default(), member: None }
    }

    /// Whether a task is running, or was that lately.
    pub(crate) fn was_busy_within(&self, time: Duration) -> bool {
        let (running, ended_at) = *self.activity.lock();
        running > 0 || ended_at.is_some_and(|at| at.elapsed() < time)
    }

    async fn forge(&self, job: &Job, task: u32, earlier: Option<&Earlier>) -> Result<Forged> {
        let (settings, input, known) = (&job.spec().forge, job.input().await?, *job.waivers.lock());
        let forged = self.forge.run(settings, input, task, known, earlier).await;
        // They are looked up only when it matters, since the user may add one at any time.
        if let Err(forge::Error::Volume(volume::Error::Cut { .. }) | forge::Error::Noise(_)) = forged
            && let waivers = job.read_waivers().await?
            && waivers != known
        {
            return Ok(self.forge.run(settings, input, task, waivers, earlier).await?);
        }
        Ok(forged?)
    }

    /// Makes a task's fragment for an update: by renaming its pieces if that is enough, or else from its voxels.
    async fn forge_again(&self, job: &Job, edits: &Edits, edit: &Edit) -> Result<Forged> {
        let (started, settings, task) = (Instant::now(), job.spec().forge.clone(), edit.earlier.task);
        let (earlier, renaming) =
            edits.examine(edit, job, &settings, job.input().await?, &self.forge.machine.threads).await?;
        let Some(renaming) = renaming else { return self.forge(job, task, Some(&earlier)).await };
        let (download, started) = (started.elapsed().as_secs_f64(), Instant::now());
        let fragment = self.forge.machine.threads.compute(move |_| renaming.apply(&settings, task, earlier)).await;
        let (waiting_bytes, seconds) = (4 * fragment.len() as u64, [download, started.elapsed().as_secs_f64(), 0.0]);
        Ok(Forged { fragment, requests: store::Counts::default(), waiting_bytes, seconds })
    }

    async fn run_forge(&self, job: &Job, number: u32) -> Result<Option<Seconds>> {
        let (fragments, name) = (job.fragments().await?, job.names().await?.get(number as usize));
        let Some(name) = name.filter(|_| job.spec().borrowed_fragments.is_none()) else { return Ok(None) };
        if fragments.head(&name.key()).await?.is_some() {
            return Ok(None);
        }
        let Forged { fragment, waiting_bytes, seconds: [download, decode, skeletonize], .. } = match job.edits().await?
        {
            Some(edits) => self.forge_again(job, edits, &edits.tasks[number as usize]).await?,
            None => self.forge(job, name.task, None).await?,
        };
        let started = Instant::now();
        fragments.create(&name.key(), fragment).await?;
        let seconds = Seconds { download, decode, skeletonize, upload: started.elapsed().as_secs_f64(), merge: 0.0 };
        self.observe(job.spec().forge.task_memory(), waiting_bytes, seconds);
        Ok(Some(seconds))
    }

    /// Learns from a forge task how many to hold at once.
    fn observe(&self, task_bytes: u64, download_bytes: u64, seconds: Seconds) {
        let mut pace = self.pace.lock();
        pace.task_bytes = Some(task_bytes);
        pace.download_bytes = download_bytes.max(pace.download_bytes - pace.download_bytes / 8);
        pace.waiting = pace.waiting * 0.8 + seconds.download + seconds.upload;
        pace.computing = pace.computing * 0.8 + seconds.decode + seconds.skeletonize;
    }

    async fn run_merge(&self, job: &Job, step: Step, number: u32) -> Result<Option<Seconds>> {
        let merger = job.merger(self.forge.machine.threads.clone()).await?;
        if step != Step::Plan && number >= merger.task_count(step).await? {
            return Ok(None);
        }
        let mut forged_again = HashSet::new();
        loop {
            let room = self.forge.machine.reserve(MERGE_BYTES).await;
            self.forge.free_buffers().await;
            let started = Instant::now();
            let run = async {
                if step == Step::Plan && !merger.missing(step).await?.is_empty() {
                    input::check(job).await?;
                    // An update knows only now which fragments it merges.
                    return Ok(job.merger(merger.threads.clone()).await?.run(step, number).await?);
                }
                Ok(merger.run(step, number).await?)
            };
            match run.await {
                Ok(()) if step == Step::Index => drop(std::fs::remove_dir_all(&merger.scratch)),
                Ok(()) => {}
                Err(Error::Merge(merge::Error::DamagedFragment { task, cause })) if job.spec().update.is_some() => {
                    let file = format!("the fragment of task {task}");
                    return Err(merge::Error::Unusable { file, cause: cause.into() }.into());
                }
                Err(Error::Merge(merge::Error::DamagedFragment { task, cause }))
                    if job.spec().borrowed_fragments.is_none() && forged_again.insert(task) =>
                {
                    // The job's end deletes fragments too, and then there is nothing to repair.
                    if job.folder.state().await? != State::Open {
                        return Ok(None);
                    }
                    tracing::warn!("forging task {task} again, since its fragment is damaged: {cause}");
                    drop(room);
                    merger
                        .fragments
                        .put(&fragment::Name::first(task).key(), self.forge(job, task, None).await?.fragment)
                        .await?;
                    // It has read the volume later than the other tasks did.
                    if step != Step::Plan {
                        input::check(job).await?;
                    }
                    continue;
                }
                Err(error) => return Err(error),
            }
            return Ok(Some(Seconds { merge: started.elapsed().as_secs_f64(), ..Seconds::default() }));
        }
    }
}

#[async_trait]
impl tasks::Runner for Runner {
    type Job = Job;

    async fn open(&self, out: &Location) -> tasks::Result<Job> {
        Ok(Job::open_for_a_message(out).await?)
    }

    fn check(&self, job: &Job) -> tasks::Result<()> {
        match job.folder.build.cmp(&BUILD) {
            Ordering::Less => Err(Error::EarlierBuild(job.location().clone()).into()),
            Ordering::Equal => Ok(()),
            Ordering::Greater => Err(Error::LaterBuild(job.location().clone()).into()),
        }
    }

    async fn run(&self, job: &Job, task: Task) -> tasks::Result<Option<Seconds>> {
        self.activity.lock().0 += 1;
        let _running = Running(self);
        Ok(match cost::merge_step(task.phase) {
            Some(step) => self.run_merge(job, step, task.number).await?,
            None if task.phase == Phase::Forge => self.run_forge(job, task.number).await?,
            None => {
                report::write(job, &job.merger(self.forge.machine.threads.clone()).await?).await?;
                Some(Seconds::default())
            }
        })
    }

    async fn advanced(&self, job: &Job, progress: &Progress) {
        if let Some(member) = &self.member {
            member.size_for(job, progress).await;
        }
    }

    /// Those that compute, and enough more to hide the wait for the network.
    fn capacity(&self) -> usize {
        let (machine, pace) = (&self.forge.machine, self.pace.lock());
        let computing = machine.at_once(pace.task_bytes.unwrap_or(MERGE_BYTES));
        // Thrice, since a task also waits for its message and its markers, and waits vary.
        let to_hide = (3.0 * computing as f64 * pace.waiting / pace.computing.max(1e-6)).ceil() as usize;
        // More tasks would get no more from a store that is at its limit, and other workers could not have them.
        let to_hide = if store::is_throttled() { to_hide.min(computing) } else { to_hide };
        let fit = (machine.download_memory / pace.download_bytes.max(1)) as usize;
        computing + to_hide.clamp(computing / 4, computing * MOST_AHEAD).min(fit).max(1)
    }

    fn threads(&self) -> usize {
        self.forge.machine.threads.count()
    }
}

#[cfg(test)]
mod tests {
    use tasks::Runner as _;

    use super::*;

    fn runner(threads: usize, gib: u64) -> Runner {
        Runner::new(Machine::new(threads.try_into().ok(), Some(gib << 30)).unwrap())
    }

    #[test]
    fn memory_limits_the_tasks_that_compute_at_once() {
        assert_eq!([runner(1, 2), runner(4, 8), runner(4, 4), runner(4, 1)].map(|it| it.capacity()), [2, 5, 3, 2]);
    }

    #[test]
    fn a_slow_network_means_more_downloads_ahead_while_they_fit() {
        let (runner, slow) = (runner(1, 2), Seconds { download: 2.0, skeletonize: 1.0, ..Seconds::default() });
        runner.observe(MIB, MIB, slow);
        assert_eq!(runner.capacity(), 7);
        runner.observe(MIB, 100 * MIB, slow);
        assert_eq!(runner.capacity(), 3);
    }
}

//! Runs one task of a job on this machine, with no queue.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use forge::{Earlier, Forge, Forged, Input};
use fragment::File;
use futures::{StreamExt, stream::FuturesUnordered};
use machine::{MIB, Machine};
use merge::Step;
use parking_lot::Mutex;
use store::{Location, SharedReads};
use tasks::{JobId, Phase, Progress, Seconds, State, Task};

use crate::fleet_member::FleetMember;
use crate::pace::{IDLE, MERGE_BYTES, Pace, Running};
use crate::update::{Edit, Edits};
use crate::{BUILD, Error, Job, Result, input, report};

/// The most bytes of chunks that are kept for each thread.
pub(crate) const SHARED_BYTES: u64 = 256 * MIB;

/// Runs tasks on one machine's cores.
pub struct Runner {
    forge: Forge,
    pub(crate) pace: Pace,
    /// The chunks that one job has lately read in one round.
    reads: Mutex<Option<(JobId, u32, Arc<SharedReads>)>>,
    pub(crate) member: Option<Arc<FleetMember>>,
}

impl Runner {
    /// Computes on this machine.
    pub fn new(machine: Machine) -> Self {
        Self { pace: Pace::new(machine.clone()), forge: Forge::new(machine), reads: Mutex::default(), member: None }
    }

    /// The job's input, sharing its chunks with the cutouts before and beside.
    async fn input(&self, job: &Job) -> Result<Input> {
        let (input, machine) = (job.input().await?, &self.forge.machine);
        if job.names().await?.len() == 1 {
            return Ok(input.clone());
        }
        let mut kept = self.reads.lock();
        kept.take_if(|(id, round, _)| (*id, *round) != (job.id(), job.folder.round));
        let bytes = machine.download_memory.min(SHARED_BYTES * machine.threads.count() as u64);
        Ok(input.sharing(&kept.get_or_insert_with(|| (job.id(), job.folder.round, SharedReads::new(bytes))).2))
    }

    async fn forge(&self, job: &Job, input: &Input, task: u32, earlier: Option<&Earlier>) -> Result<Forged> {
        let (settings, known) = (&job.spec().forge, *job.waivers.lock());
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
    async fn forge_again(&self, job: &Job, input: &Input, edits: &Edits, edit: &Edit) -> Result<Forged> {
        let (started, settings, task) = (Instant::now(), job.spec().forge.clone(), edit.earlier.task);
        let (earlier, renaming) = edits.examine(edit, job, &settings, input, &self.forge.machine.threads).await?;
        let Some(renaming) = renaming else { return self.forge(job, input, task, Some(&earlier)).await };
        let (download, started) = (started.elapsed().as_secs_f64(), Instant::now());
        let fragment = self.forge.machine.threads.compute(move |_| renaming.apply(&settings, task, earlier)).await;
        let (waiting_bytes, seconds) = (4 * fragment.len() as u64, [download, started.elapsed().as_secs_f64(), 0.0]);
        Ok(Forged { fragment, waiting_bytes, seconds, ..Forged::default() })
    }

    /// The bytes of a file of fragments. Its last cutout goes first: then each finds its overlap already read, and asks
    /// only for its own chunks, which lie together in a shard.
    async fn forge_file(&self, job: &Job, file: &File, running: &mut Running<'_>) -> Result<(Vec<u8>, Seconds)> {
        let (input, edits) = (&self.input(job).await?, job.edits().await?);
        if let [first, .., last] = file.names[..] {
            let geometry = job.spec().forge.geometry;
            let [first, last] = [first, last].map(|name| geometry.task_box(name.task).voxels);
            input.volume.read_indexes(geometry.global(first.union(last))).await?;
        }
        let forge = async |at: usize| {
            let task = file.names[at].task;
            let forged = match edits.and_then(|edits| Some((edits, edits.of_task(task)?))) {
                Some((edits, edit)) => self.forge_again(job, input, edits, edit).await?,
                None => self.forge(job, input, task, None).await?,
            };
            Ok::<_, Error>((at, forged))
        };
        let (mut fragments, mut total) = (vec![Vec::new(); file.names.len()], Seconds::default());
        let (mut waiting, mut started) = ((0..fragments.len()).rev(), FuturesUnordered::new());
        loop {
            while waiting.len() > 0 && running.start_cutout() {
                started.extend(waiting.next().map(&forge));
            }
            let Some(forged) = started.next().await else { return Ok((file.encode(fragments), total)) };
            let (at, Forged { fragment, waiting_bytes, seconds: [download, decode, skeletonize], .. }) = forged?;
            let seconds = Seconds { download, decode, skeletonize, ..Seconds::default() };
            self.pace.observe(job.spec().forge.task_memory(), waiting_bytes, seconds);
            running.end_cutout();
            fragments[at] = fragment;
            total += seconds;
        }
    }

    async fn run_forge(&self, job: &Job, number: u32) -> Result<Option<Seconds>> {
        let (fragments, file) = (job.fragments().await?, job.files().await?.get(number as usize));
        let Some(file) = file.filter(|_| job.spec().borrowed_fragments.is_none()) else { return Ok(None) };
        let mut running = self.pace.start(file.names.len(), job.files().await?[0].names.len());
        if fragments.head(&file.key()).await?.is_some() {
            return Ok(None);
        }
        // What has arrived is kept for another try, unless the user must mend it first.
        let forged = self.forge_file(job, file, &mut running).await;
        let (bytes, seconds) =
            forged.inspect_err(|error| drop(self.reads.lock().take_if(|_| !error.is_transient())))?;
        let started = Instant::now();
        fragments.create(&file.key(), bytes).await?;
        let upload = Seconds { upload: started.elapsed().as_secs_f64(), ..Seconds::default() };
        self.pace.observe(job.spec().forge.task_memory(), 0, upload);
        Ok(Some(Seconds { upload: upload.upload, ..seconds }))
    }

    async fn run_merge(&self, job: &Job, step: Step, number: u32) -> Result<Option<Seconds>> {
        let _running = self.pace.start(1, 1);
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
                    for file in merger.files.iter().filter(|file| file.names.iter().any(|name| name.task == task)) {
                        let (bytes, _) = self.forge_file(job, file, &mut self.pace.start(file.names.len(), 1)).await?;
                        merger.fragments.put(&file.key(), bytes).await?;
                    }
                    self.reads.lock().take();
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
        if task.phase != Phase::Forge || !self.pace.was_busy_within(IDLE) {
            self.reads.lock().take();
        }
        Ok(match cost::merge_step(task.phase) {
            Some(step) => self.run_merge(job, step, task.number).await?,
            None if task.phase == Phase::Forge => self.run_forge(job, task.number).await?,
            None => {
                let _running = self.pace.start(1, 1);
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

    fn capacity(&self) -> usize {
        self.pace.tasks_at_once()
    }

    async fn capacity_grown(&self) {
        self.pace.grown.notified().await;
    }

    fn threads(&self) -> usize {
        self.forge.machine.threads.count()
    }
}

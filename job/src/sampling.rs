//! Runs a few of a plan's tasks, to forecast them all. It writes nothing.

use std::array::from_fn;
use std::num::NonZero;
use std::time::{Duration, Instant};

use cost::{Forecast, Layout, Sample, Sampled, Trial};
use cpu_time::{ProcessTime, ThreadTime};
use cutout::{Cutout, GlobalVoxel};
use forge::{Forge, Input, Waivers};
use fragment::{Blocks, Geometry};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use machine::Machine;
use parking_lot::Mutex;
use store::{Bytes, SharedReads, Store};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use volume::{GlobalBox, Volume};

use crate::{Error, Plan, Result, Spec, runner::SHARED_BYTES};

const MOST_PROBES: usize = 4096;
const PROBES_A_TASK: usize = 32;
const PROBES_IN_FLIGHT: usize = 16;
const PROBE_SIDE: usize = 128;
/// At how many places a border between chunks and absent ones is checked.
const MOST_BORDERS: usize = 16;
/// The shares of the time limit after which no probe starts, and no task. The merge takes the rest.
const PROBES_UNTIL: f64 = 0.2;
const TASKS_UNTIL: f64 = 0.85;
/// The fragments that are merged, to measure the merge.
const MERGED_BYTES: usize = 32 << 20;

/// How much of a job to try.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    /// No task starts after this long, once one of each kind has.
    pub time: Duration,
    /// The most tasks to run.
    pub most_tasks: usize,
    /// Chooses them.
    pub seed: u64,
}

impl Plan {
    /// Skeletonizes a stratified sample of cutouts on `machine`, and scales what they took to the whole job.
    pub(crate) async fn forecast(&self, machine: &Machine, sampling: Sampling) -> Result<Forecast> {
        let (started, mut geometry, tasks) = (Instant::now(), self.spec.forge.geometry, self.spec.forge.tasks());
        let is_before = |share: f64| started.elapsed().as_secs_f64() < share * sampling.time.as_secs_f64();
        let found = if self.spec.forge.only_chunks.is_some() {
            // Its tasks all have a label, and are priced as if they stood in a row.
            let shape = geometry.task_box(0).own_voxels().shape().map(|side| side as u32);
            let length = shape[0].saturating_mul(tasks.len() as u32).min(i32::MAX as u32);
            geometry = Geometry::new([length, shape[1], shape[2]], geometry.resolution, shape);
            vec![true; (geometry.task_count() as usize).min(MOST_PROBES)]
        } else {
            self.probe(machine, sampling, || is_before(PROBES_UNTIL)).await?
        };
        let sample = Sample::new(geometry.task_grid(), sampling.seed, &found);

        let is_wanted = |turn| turn < sample.least_tasks() || (turn < sampling.most_tasks && is_before(TASKS_UNTIL));
        let turns = sample.tasks().enumerate().take_while(|&(turn, _)| is_wanted(turn));
        let turns = turns.map(|(turn, number)| (turn, tasks[number as usize])).fuse();
        let lanes = machine.at_once(self.spec.forge.task_memory()).min(found.len()).min(sampling.most_tasks);
        let (tried, grown) = watching_memory(self.try_tasks(turns, lanes)).await;
        let (trials, fragments) = tried?;

        let merger = self.spec.merger(&Store::in_memory());
        let merge = machine.compute(0, move |_| {
            let started = ThreadTime::now();
            merger.merge_sample(fragments).map(|merged| (merged, started.elapsed().as_secs_f64()))
        });
        let mut forecast = Forecast::from_trials(
            layout(Blocks { geometry, shape: self.spec.block }, &self.input),
            &self.spec.merge,
            &sample,
            &trials,
            merge.await?,
        );
        let (tasks, probes, seconds) = (trials.len() as u64, found.len() as u64, started.elapsed().as_secs_f64());
        forecast.workload.sample = Some(Sampled { tasks, probes, seed: sampling.seed, seconds });
        forecast.workload.peak_memory_bytes = grown.map(|bytes| bytes / lanes.min(trials.len()) as u64);
        Ok(forecast)
    }

    /// Whether each of many tasks has a label in the chunk at its centre. It fails if absent chunks among those cut tissue.
    async fn probe(&self, machine: &Machine, sampling: Sampling, has_time: impl Fn() -> bool) -> Result<Vec<bool>> {
        let geometry = self.spec.forge.geometry;
        if geometry.task_count() == 1 {
            return Ok(vec![true]);
        }
        // Opened anew, so that the tasks do not find its indexes already read.
        let mut input = Input { volume: Volume::open(&self.spec.source).await?, ..self.input.clone() };
        // To tell tissue from background, the stored ids are enough, and take no request to a server.
        input.mapping.take_if(|_| self.spec.forge.labels.is_none() && self.spec.forge.exclude_labels.is_empty());
        let (input, bounds, chunk) = (&input, input.volume.info().bounds, input.volume.info().chunk_shape);
        let probe = |(_, task)| {
            let (cutout, settings) = (geometry.global(geometry.task_box(task).voxels), self.spec.forge.clone());
            let centre: [i64; 3] =
                from_fn(|axis| (cutout.inclusive_min[axis] + cutout.exclusive_max[axis] - 1).div_euclid(2));
            let corner =
                from_fn(|axis| centre[axis] - (centre[axis] - bounds.inclusive_min[axis]) % chunk[axis] as i64);
            let near = GlobalBox::new(centre.map(|at| at - PROBE_SIDE as i64 / 2), [PROBE_SIDE; 3]);
            async move {
                let region = GlobalBox::new(corner, chunk).intersection(near).intersection(cutout);
                let fetched = input.download(machine, &settings, region).await?;
                let (is_absent, middle) = (fetched.present_chunks == 0, region.inclusive_min);
                let has_label =
                    move |cutout: Cutout| cutout.labels().into_iter().any(|label| settings.is_traced(label));
                let has_label =
                    machine.compute(0, move |_| fetched.labels().map(|it| it.is_some_and(has_label))).await?;
                Ok::<_, Error>((has_label, is_absent, middle))
            }
        };
        let most = sampling.most_tasks.saturating_mul(PROBES_A_TASK).min(MOST_PROBES);
        let turns = Sample::probe_order(geometry.task_grid(), sampling.seed).take(most).enumerate();
        let turns = turns.take_while(|&(turn, _)| turn < PROBES_IN_FLIGHT || has_time());
        let found: Vec<_> = stream::iter(turns).map(probe).buffered(PROBES_IN_FLIGHT).try_collect().await?;

        let Waivers { fill_missing, masked_edges, .. } = self.additions.waivers;
        let places = |is_absent| found.iter().filter(move |probe| probe.1 == is_absent).map(|probe| probe.2);
        let borders = places(true).filter_map(|absent| {
            let apart = |other: &GlobalVoxel| (0..3).map(|axis| absent[axis].abs_diff(other[axis])).sum::<u64>();
            Some(self.check_border(machine, &input.volume, [places(false).min_by_key(apart)?, absent]))
        });
        try_join_all(borders.take(if fill_missing || masked_edges { 0 } else { MOST_BORDERS })).await?;
        Ok(found.iter().map(|probe| probe.0).collect())
    }

    /// Finds where chunks end between a voxel that has one and a voxel that has none, and fails if they cut tissue there.
    async fn check_border(&self, machine: &Machine, volume: &Volume, mut ends: [GlobalVoxel; 2]) -> Result {
        let (info, settings) = (volume.info().clone(), self.spec.forge.clone());
        while (0..3).any(|axis| {
            ends[0][axis].abs_diff(ends[1][axis]) > 1.max(info.chunk_shape[axis].min(PROBE_SIDE) as u64 / 2)
        }) {
            let middle = from_fn(|axis| ends[0][axis].midpoint(ends[1][axis]));
            ends[usize::from(volume.fetch(GlobalBox::new(middle, [1; 3])).await?.present_chunks() == 0)] = middle;
        }
        let sides = info.chunk_shape.map(|side| 3 * side.min(PROBE_SIDE));
        let around = GlobalBox::new(from_fn(|axis| ends[0][axis] - sides[axis] as i64 / 2), sides);
        let region = around.intersection(settings.geometry.global(settings.geometry.forged));
        let fetched =
            Input { volume: volume.clone(), ..self.input.clone() }.download(machine, &settings, region).await?;
        let check = move |_: machine::IsCancelled| {
            let absent = fetched.absent.clone();
            let contacts =
                fetched.labels()?.map(|cutout| absent.contacts(&cutout, region, |label| settings.is_traced(label)));
            volume::find_cut(&contacts.unwrap_or_default(), &info, volume::Scope::Task)
                .map_or(Ok(()), |cut| Err(forge::Error::from(cut)))
        };
        Ok(machine.compute(0, check).await?)
    }

    /// Runs each task on one thread of its own, so that its CPU time is known. Returns the first fragments too.
    async fn try_tasks(
        &self,
        turns: impl Iterator<Item = (usize, u32)>,
        lanes: usize,
    ) -> Result<(Vec<Trial>, Vec<(u32, Bytes)>)> {
        let (turns, fragments) = (Mutex::new(turns), Mutex::new((Vec::new(), 0)));
        let next_turn = || turns.lock().next();
        let lane = async |machine: Machine| {
            let (forge, mut trials) = (Forge::new(machine), Vec::new());
            while let Some((turn, task)) = next_turn() {
                let (trial, fragment) = try_task(&forge, &self.spec, &self.input, task, self.additions.waivers).await?;
                trials.push((turn, trial));
                let (kept, kept_bytes) = &mut *fragments.lock();
                if *kept_bytes < MERGED_BYTES {
                    kept.push((task, fragment));
                    *kept_bytes += trial.fragment_bytes;
                }
            }
            Ok::<_, Error>(trials)
        };
        let machines = (0..lanes).map(|_| one_thread()).collect::<Result<Vec<_>, _>>()?;
        let started = ProcessTime::now();
        let mut trials: Vec<_> = try_join_all(machines.into_iter().map(lane)).await?.into_iter().flatten().collect();
        trials.sort_by_key(|&(turn, _)| turn);
        let mut trials: Vec<_> = trials.into_iter().map(|(_, trial)| trial).collect();

        // Other threads did the downloading.
        let rest = started.elapsed().as_secs_f64() - trials.iter().map(|trial| trial.cpu_seconds).sum::<f64>();
        let gets = trials.iter().map(|trial| trial.requests.gets + 1).sum::<u64>();
        for trial in &mut trials {
            trial.cpu_seconds += rest.max(0.0) * (trial.requests.gets + 1) as f64 / gets as f64;
        }
        Ok((trials, fragments.into_inner().0))
    }
}

pub(crate) fn layout(blocks: Blocks, input: &Input) -> Layout {
    let info = input.volume.info();
    Layout { blocks, chunk: info.chunk_shape.map(|side| side as u32), sharded: info.sharded }
}

pub(crate) fn one_thread() -> Result<Machine> {
    Ok(Machine::new(NonZero::new(1), Some(1 << 30))?)
}

/// Runs a task on a forge of [`one_thread`], whose clock then tells its CPU time. Returns its fragment too.
pub(crate) async fn try_task(
    forge: &Forge,
    spec: &Spec,
    input: &Input,
    task: u32,
    waivers: Waivers,
) -> Result<(Trial, Bytes)> {
    let (info, geometry) = (input.volume.info(), spec.forge.geometry);
    let input = &input.sharing(&SharedReads::new(if info.sharded { SHARED_BYTES } else { 0 }));
    // The requests to a shard depend on which chunks are left once the next cutouts of the block have been read.
    for axis in (0..3).filter(|&axis| info.sharded && spec.blocks().has_next(task)[axis]) {
        let mut overlap = geometry.global(geometry.task_box(task).voxels);
        overlap.inclusive_min[axis] = overlap.exclusive_max[axis] - 1;
        input.volume.fetch(overlap).await?;
    }
    let clock = || forge.machine.threads.compute(|_| ThreadTime::now().as_duration());
    let before = clock().await;
    let forged = forge.run(&spec.forge, input, task, waivers, None).await?;
    let (cpu_seconds, fragment_bytes) = ((clock().await - before).as_secs_f64(), forged.fragment.len());
    let mut requests = forged.requests;
    // A worker soon knows the absent chunks from listings.
    if !info.sharded
        && info.format != volume::Format::File
        && !input.volume.location().is_read_only()
        && spec.forge.margin() == 0
    {
        requests.gets = requests.gets.min(forged.present_chunks);
    }
    Ok((Trial { cpu_seconds, requests, fragment_bytes }, forged.fragment.into()))
}

/// Also gives the most by which this process's memory grew meanwhile, where the system tells.
async fn watching_memory<T>(work: impl Future<Output = T>) -> (T, Option<u64>) {
    let mut system = System::new();
    let mut resident = || {
        let (pid, kind) =
            (sysinfo::get_current_pid().ok()?, ProcessRefreshKind::nothing().without_tasks().with_memory());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, kind);
        Some(system.process(pid)?.memory())
    };
    let (before, mut peak, mut work) = (resident(), None, std::pin::pin!(work));
    loop {
        let result = tokio::time::timeout(Duration::from_millis(50), &mut work).await;
        peak = peak.max(resident());
        if let Ok(result) = result {
            return (result, peak.zip(before).map(|(peak, before)| peak.saturating_sub(before)));
        }
    }
}

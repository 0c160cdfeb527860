//! Runs a few of a plan's tasks, to forecast them all. It writes nothing.

use std::{
    array::from_fn,
    num::NonZero,
    sync::Mutex,
    time::{Duration, Instant},
};

use cost::{Sample, Sampled, Workload};
use cpu_time::{ProcessTime, ThreadTime};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use store::{Bytes, Counts, Store};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use volume::{Region, Volume};

use crate::{
    Error, Forecast, Machine, Plan, Result,
    forecast::{Totals, layout},
    forge,
    machine::{forge_bytes, lock},
    pipeline::merger_in,
};

const MOST_PROBES: usize = 4096;
const PROBES_A_TASK: usize = 32;
const PROBES_IN_FLIGHT: usize = 16;
const PROBE_SIDE: usize = 128;
/// The shares of the time limit after which no probe starts, and no task. The merge takes the rest.
const PROBES_UNTIL: f64 = 0.2;
const TASKS_UNTIL: f64 = 0.85;
/// The fragments that are merged, to measure the merge.
const REHEARSED_BYTES: usize = 32 << 20;
/// The same task's CPU time varies by about this share from run to run.
const TIMING_ERROR: f64 = 0.08;

/// How much of a job to try.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// No task starts after this long, once one of each kind has.
    pub time: Duration,
    /// The most tasks to run.
    pub most_tasks: usize,
    /// Chooses them.
    pub seed: u64,
}

/// One task that was run.
struct Trial {
    turn: usize,
    cpu_seconds: f64,
    requests: Counts,
    fragment_bytes: usize,
}

impl Plan {
    /// Skeletonizes a stratified sample of cutouts on `machine`, and scales what they took to the whole job.
    pub async fn forecast(&self, machine: &Machine, sampling: Sampling) -> Result<Forecast> {
        let (started, grid, info) = (Instant::now(), self.spec.grid(), self.volume.info());
        let is_before = |share: f64| started.elapsed().as_secs_f64() < share * sampling.time.as_secs_f64();
        let found = self.probe(machine, sampling, || is_before(PROBES_UNTIL)).await?;
        let sample = Sample::new(grid.size(), sampling.seed, &found);

        let is_wanted = |turn| turn < sample.least_tasks() || (turn < sampling.most_tasks && is_before(TASKS_UNTIL));
        let turns = sample.tasks().enumerate().take_while(|&(turn, _)| is_wanted(turn)).fuse();
        let lanes = machine.at_once(forge_bytes(grid.cut(0).size)).min(found.len()).min(sampling.most_tasks);
        let (tried, grown) = watching_memory(self.try_tasks(turns, lanes)).await;
        let (trials, fragments) = tried?;

        let rehearsed_bytes = fragments.iter().map(|(_, file)| file.len()).sum::<usize>();
        let merger = merger_in(&Store::in_memory(), &self.spec, machine);
        let rehearse = machine.compute(0, move |_| {
            let started = ThreadTime::now();
            Ok((merger.rehearse(fragments)?, started.elapsed().as_secs_f64()))
        });
        let (rehearsal, merge_seconds) = rehearse.await?;

        let layout = layout(&self.spec.geometry, info.chunk_shape.map(|side| side as u32), info.sharded);
        let values = |value: fn(&Trial) -> f64| trials.iter().map(value).collect::<Vec<_>>();
        let voxels = |task| self.region(task).voxels() as f64;
        let all_voxels = (0..grid.count() as u32).map(voxels).sum();
        let by_voxels = |value| sample.total(&values(value), voxels, all_voxels);
        let chunks = |task| self.volume.chunks_in(self.region(task)) as f64;
        let by_chunks = |value| sample.total(&values(value), chunks, layout.chunks_read());
        let (cpu, gets) = (by_voxels(|trial| trial.cpu_seconds), by_chunks(|trial| trial.requests.gets as f64));
        let bytes = by_chunks(|trial| trial.requests.bytes_read as f64);
        let fragment_bytes = by_voxels(|trial| trial.fragment_bytes as f64).value;
        let scale = fragment_bytes / rehearsed_bytes as f64;
        let totals = Totals {
            forge_seconds: cpu.value,
            input_gets: gets.value,
            input_bytes: bytes.value,
            fragment_bytes,
            unpacked_bytes: rehearsal.unpacked_bytes as f64 * scale,
            records: rehearsal.records as f64 * scale,
            // Mending seams about doubles a merge, and a sampled task has few of its neighbours to be mended with.
            merge_seconds: merge_seconds * (2.0 * scale - 1.0),
            skeletons: rehearsal.report.skeletons as f64 * scale,
            skeleton_bytes: rehearsal.report.bytes as f64 * scale,
        };
        let mut workload = Workload {
            cpu_error: cpu.error.hypot(TIMING_ERROR),
            get_error: gets.error,
            byte_error: bytes.error,
            peak_memory_bytes: grown.map(|bytes| bytes / lanes.min(trials.len()) as u64),
            ..totals.workload(&self.spec.geometry, &self.spec.merge)
        };
        workload.phases[0].lengths =
            values(|trial| trial.cpu_seconds).into_iter().zip(sample.shares(trials.len())).collect();
        let (tasks, probes, seconds) = (trials.len() as u64, found.len() as u64, started.elapsed().as_secs_f64());
        Ok(Forecast { workload, layout, sample: Some(Sampled { tasks, probes, seed: sampling.seed, seconds }) })
    }

    fn region(&self, task: u32) -> Region {
        self.spec.region(&self.spec.grid().cut(task))
    }

    /// Whether each of many tasks has a label in the chunk at its centre.
    async fn probe(&self, machine: &Machine, sampling: Sampling, has_time: impl Fn() -> bool) -> Result<Vec<bool>> {
        let grid = self.spec.grid();
        if grid.count() == 1 {
            return Ok(vec![true]);
        }
        // Opened anew, so that the tasks do not find its indexes already read.
        let volume = &Volume::open(&self.spec.source).await?;
        let (bounds, chunk) = (volume.info().bounds, volume.info().chunk_shape);
        let labels: Option<std::sync::Arc<[u64]>> = self.spec.labels.as_deref().map(Into::into);
        let probe = |(_, task)| {
            let (cutout, labels) = (self.region(task), labels.clone());
            let centre: [i64; 3] = from_fn(|axis| (cutout.min[axis] + cutout.max[axis] - 1).div_euclid(2));
            let corner = from_fn(|axis| centre[axis] - (centre[axis] - bounds.min[axis]) % chunk[axis] as i64);
            let near = Region::new(centre.map(|at| at - PROBE_SIDE as i64 / 2), [PROBE_SIDE; 3]);
            async move {
                let fetched = volume.fetch(Region::new(corner, chunk).intersection(near).intersection(cutout)).await?;
                let decode = move |_: &mut _| {
                    Ok(fetched.decode(volume::Options { fill_missing: true, labels: labels.as_deref() })?.is_some())
                };
                machine.compute(0, decode).await
            }
        };
        let most = sampling.most_tasks.saturating_mul(PROBES_A_TASK).min(MOST_PROBES);
        let turns = Sample::probe_order(grid.size(), sampling.seed).take(most).enumerate();
        let turns = turns.take_while(|&(turn, _)| turn < PROBES_IN_FLIGHT || has_time());
        stream::iter(turns).map(probe).buffered(PROBES_IN_FLIGHT).try_collect().await
    }

    /// Runs each task on one thread of its own, so that its CPU time is known. Returns the first fragments too.
    async fn try_tasks(
        &self,
        turns: impl Iterator<Item = (usize, u32)>,
        lanes: usize,
    ) -> Result<(Vec<Trial>, Vec<(u32, Bytes)>)> {
        let (turns, fragments) = (Mutex::new(turns), Mutex::new((Vec::new(), 0)));
        let next_turn = || lock(&turns).next();
        let lane = async |machine: Machine| {
            let (clock, mut trials) = (|| machine.pool().install(|| ThreadTime::now().as_duration()), Vec::new());
            while let Some((turn, task)) = next_turn() {
                let before = clock();
                let forged = forge(&machine, &self.spec, &self.volume, task, self.fill_missing).await?;
                let (cpu_seconds, fragment_bytes) = ((clock() - before).as_secs_f64(), forged.fragment.len());
                trials.push(Trial { turn, cpu_seconds, requests: forged.requests, fragment_bytes });
                let (kept, kept_bytes) = &mut *lock(&fragments);
                if *kept_bytes < REHEARSED_BYTES {
                    kept.push((task, forged.fragment.into()));
                    *kept_bytes += fragment_bytes;
                }
            }
            Ok::<_, Error>(trials)
        };
        let machines = (0..lanes).map(|_| Machine::new(NonZero::new(1), Some(1 << 30))).collect::<Result<Vec<_>>>()?;
        let started = ProcessTime::now();
        let mut trials: Vec<_> = try_join_all(machines.into_iter().map(lane)).await?.into_iter().flatten().collect();
        trials.sort_by_key(|trial| trial.turn);

        // Other threads did the downloading.
        let rest = started.elapsed().as_secs_f64() - trials.iter().map(|trial| trial.cpu_seconds).sum::<f64>();
        let gets = trials.iter().map(|trial| trial.requests.gets + 1).sum::<u64>();
        for trial in &mut trials {
            trial.cpu_seconds += rest.max(0.0) * (trial.requests.gets + 1) as f64 / gets as f64;
        }
        Ok((trials, std::mem::take(&mut lock(&fragments).0)))
    }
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

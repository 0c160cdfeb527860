//! From what the forge will read and make, to the tasks and requests of every phase.

use fragment::{Blocks, Geometry};
use merge::{Cells, FragmentSizes, Settings, Step};
use store::Counts;
use tasks::{Phase, timing::WATCH_INTERVAL};

use crate::KEYS_A_PAGE;
use crate::advice::advise;
use crate::update::hit;
use crate::{Edited, Error, Estimate, Layout, PhaseLoad, Requests, Sample, Scenario, Whole, Workload};

/// The same task's CPU time varies by about this share from run to run.
const TIMING_ERROR: f64 = 0.08;
/// CPU seconds that no sample measures: the queue, the markers and the files of one task...
pub(crate) const TASK_SECONDS: f64 = 0.002;
/// ...writing one more file...
const FILE_SECONDS: f64 = 0.0004;
/// ...starting the program, and writing the report...
const JOB_SECONDS: f64 = 0.03;
/// ...unpacking, sorting and packing a byte of records...
pub(crate) const REGROUP_SECONDS: f64 = 12e-9;
/// ...a record's row in a `.spatial` file, and its rows in the index.
const SPATIAL_SECONDS: f64 = 1e-6;
const INDEX_SECONDS: f64 = 1.1e-6;
/// ...looking up the version of a cutout's chunk.
const VERSION_SECONDS: f64 = 0.3e-6;
/// In cortex, the merge takes this share of the forge's time.
pub(crate) const MERGE_SHARE: f64 = 0.1;
/// In a what-if, an edited neuron crosses this many cutouts, is changed in this many, and has this many times the vertices of an average piece in each.
const EDITED_NEURON: [f64; 3] = [300.0, 3.0, 10.0];
/// A record's bytes in a merge task's own file, in a `.spatial` file and in the index.
const SUMMARY_BYTES: f64 = 40.0;
pub(crate) const SPATIAL_BYTES: f64 = 60.0;
const INDEX_BYTES: f64 = 80.0;
/// A skeleton's bytes in the index's parts.
pub(crate) const ENTRY_BYTES: f64 = 70.0;

/// A job, as far as its price depends on it.
#[derive(Clone, Debug)]
pub struct Forecast {
    /// What it has to do.
    pub workload: Workload,
    /// How its input is stored and cut.
    pub layout: Layout,
}

/// One forge task that was run as a sample.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// What it took to download, decode and skeletonize.
    pub cpu_seconds: f64,
    /// The requests for its chunks.
    pub requests: Counts,
    /// The size of its fragment.
    pub fragment_bytes: usize,
}

/// Sums over all forge tasks.
struct Totals {
    forge_seconds: f64,
    input_gets: f64,
    input_bytes: f64,
    fragment_bytes: f64,
    /// About what share of the forge's files hold those.
    filled: f64,
    unpacked_bytes: f64,
    records: f64,
    merge_seconds: f64,
    skeletons: f64,
    skeleton_bytes: f64,
}

/// A volume that need not exist.
#[derive(Clone, Copy, Debug)]
pub struct WhatIf {
    /// Its voxels, at the mip to skeletonize.
    pub size: [u32; 3],
    /// A chunk's voxels.
    pub chunk: [u32; 3],
    /// Whether many chunks share a file.
    pub sharded: bool,
    /// The CPU time to decode and skeletonize a task of the full shape.
    pub task_seconds: f64,
    /// Whether it lies in Google Cloud, and not beside the fleet.
    pub in_google_cloud: bool,
    /// With this, it is not the job that is priced, but an update after this many edits.
    pub edits: Option<u32>,
}

impl WhatIf {
    /// The voxel of the mouse cortex whose density a what-if assumes, in nm.
    pub const RESOLUTION: [f64; 3] = [32.0, 32.0, 40.0];
    /// The usual chunk.
    pub const CHUNK: [u32; 3] = [128, 128, 64];
}

impl Forecast {
    /// Prices the job, and advises on what dominates.
    pub fn price(&self, scenario: &Scenario) -> Result<Estimate, Error> {
        let estimate = Estimate::new(&self.workload, scenario)?;
        Ok(Estimate { advice: advise(&estimate, &self.layout), ..estimate })
    }

    /// Scales the trials of a sample to the whole job. Some of their fragments were `merged`, in that many CPU seconds.
    pub fn from_trials(
        layout: Layout,
        settings: &Settings,
        sample: &Sample,
        trials: &[Trial],
        merged: (merge::Sample, f64),
    ) -> Self {
        let (geometry, (merged, merge_seconds)) = (layout.blocks.geometry, merged);
        let values = |value: fn(&Trial) -> f64| trials.iter().map(value).collect::<Vec<_>>();
        let voxels = |task| geometry.task_box(task).voxels.count() as f64;
        let all_voxels = (0..geometry.task_count() as u32).map(voxels).sum();
        let by_voxels = |value| sample.total(&values(value), voxels, all_voxels);
        let alone = |task| Geometry { forged: geometry.task_box(task).voxels, ..geometry };
        let chunks = |task| Blocks::single(alone(task)).chunks_read(layout.chunk) as f64;
        // A trial on shards has read only what its block would have left to it.
        let all_chunks = if layout.sharded { layout.in_blocks(Blocks::single) } else { layout }.chunks_read();
        let by_chunks = |value| sample.total(&values(value), chunks, all_chunks);
        let (cpu, gets) = (by_voxels(|trial| trial.cpu_seconds), by_chunks(|trial| trial.requests.gets as f64));
        let bytes = by_chunks(|trial| trial.requests.bytes_read as f64);
        let fragment_bytes = by_voxels(|trial| trial.fragment_bytes as f64).value;
        let scale = fragment_bytes / merged.file_bytes as f64;
        let sizes = values(|trial| trial.fragment_bytes as f64).into_iter().zip(sample.shares(trials.len()));
        let [mean, mean_square] = [1, 2].map(|power| sizes.clone().map(|it| it.0.powi(power) * it.1).sum::<f64>());
        let totals = Totals {
            forge_seconds: cpu.value,
            input_gets: gets.value,
            input_bytes: bytes.value,
            fragment_bytes,
            filled: mean * mean / mean_square,
            unpacked_bytes: merged.unpacked_bytes as f64 * scale,
            records: merged.records as f64 * scale,
            // Repairing seams about doubles a merge, and few of a sampled task's neighbours are in the sample.
            merge_seconds: merge_seconds * (2.0 * scale - 1.0),
            skeletons: merged.report.skeletons as f64 * scale,
            skeleton_bytes: merged.report.bytes as f64 * scale,
        };
        let (cpu_error, get_error, byte_error) = (cpu.error.hypot(TIMING_ERROR), gets.error, bytes.error);
        let mut workload = Workload { cpu_error, get_error, byte_error, ..totals.workload(&layout, settings) };
        workload.phases[0].lengths =
            values(|trial| trial.cpu_seconds).into_iter().zip(sample.shares(trials.len())).collect();
        Self { workload, layout }
    }

    /// The job on a volume that is as dense throughout as mouse cortex, which `benchmarks/cost.py tissue` measures.
    pub fn what_if(what_if: WhatIf, blocks: Blocks, settings: &Settings) -> Self {
        let (WhatIf { size, chunk, sharded, task_seconds, .. }, shape) = (what_if, blocks.geometry.shape);
        let (layout, tasks) = (Layout { blocks, chunk, sharded }, blocks.geometry.task_count() as f64);
        let voxels = |sides: [u32; 3]| sides.into_iter().map(f64::from).product::<f64>();
        let (cubes, chunk_bytes) = (voxels(size) / voxels([512; 3]), voxels(chunk) * 0.062);
        let forge_seconds = task_seconds * voxels(size) / voxels(shape);
        let totals = Totals {
            forge_seconds,
            input_gets: layout.gets(),
            input_bytes: layout.chunks_read() * chunk_bytes,
            fragment_bytes: cubes * 1.5e6,
            filled: 1.0,
            unpacked_bytes: cubes * 2.3e6,
            records: cubes * 7600.0,
            merge_seconds: forge_seconds * MERGE_SHARE,
            skeletons: cubes * 5100.0,
            // Every voxel takes four times the bytes.
            skeleton_bytes: cubes * if settings.simplify == Some(0.0) { 10.4e6 } else { 2.6e6 },
        };
        let workload = totals.workload(&layout, settings);
        let Some(edits) = what_if.edits.map(f64::from) else { return Self { workload, layout } };
        let (plan, alone) = (totals.plan(&layout, settings), layout.in_blocks(Blocks::single));
        let input =
            Requests { gets: alone.gets(), bytes_read: alone.chunks_read() * chunk_bytes, ..Requests::default() };
        let whole = Whole {
            task_seconds: forge_seconds / tasks,
            task_input: input * tasks.recip(),
            fragment_bytes: totals.fragment_bytes / tasks,
            shards: f64::from(1 << plan.sharding.shard_bits),
            skeletons: totals.skeletons,
            skeleton_bytes: totals.skeleton_bytes,
            has_index_parts: plan.has_index_parts,
            index_bytes: f64::from(plan.has_index_file) * totals.records * INDEX_BYTES,
        };
        let [crossed, changed, weight] = EDITED_NEURON;
        let edited = Edited {
            tasks: hit(tasks, edits * crossed),
            forged_tasks: hit(tasks, edits * changed),
            // A merge retires two labels and makes one, and a split does the opposite.
            labels: 3.0 * edits,
            share: (edits * crossed * weight / totals.records).min(1.0),
        };
        Self::of_update(layout, settings, whole, edited)
    }
}

/// The step of the merge that a phase runs. Those lie between the first phase and the last, in the same order.
pub fn merge_step(phase: Phase) -> Option<Step> {
    Phase::ALL[1..].iter().zip(Step::ALL).find_map(|(&other, step)| (other == phase).then_some(step))
}

impl Totals {
    /// The plan that the merge would make.
    fn plan(&self, layout: &Layout, settings: &Settings) -> merge::Plan {
        let (files, stored) = (layout.blocks.count(), self.fragment_bytes.max(1.0));
        let (filled, cutouts) = ((files as f64 * self.filled).ceil().max(1.0), layout.blocks.geometry.task_count());
        let mut sizes = vec![(stored / filled).ceil() as u64; filled as usize];
        sizes.resize(files as usize, 0);
        let (expansion, records_a_byte) = (self.unpacked_bytes / stored, self.records / stored);
        merge::Plan::new(&FragmentSizes { sizes, cutouts, expansion, records_a_byte }, settings)
    }

    /// Counts what each task of that plan reads and writes.
    fn workload(&self, layout: &Layout, settings: &Settings) -> Workload {
        let (geometry, plan) = (&layout.blocks.geometry, self.plan(layout, settings));
        let (stored, records, has_blocks) = (self.fragment_bytes.max(1.0), self.records, layout.blocks.cutouts() > 1);
        let count = |phase| match merge_step(phase) {
            Some(step) => plan.task_count(step).into(),
            None if phase == Phase::Forge => layout.blocks.count(),
            None => 1,
        };
        let [n, groups, merges, spatials] =
            [Phase::Forge, Phase::Regroup, Phase::Merge, Phase::Spatial].map(|phase| count(phase) as f64);
        let [parts, index_file] = [plan.has_index_parts, plan.has_index_file].map(f64::from);
        let (summaries, entries) = (records * SUMMARY_BYTES, parts * self.skeletons * ENTRY_BYTES);
        let index_bytes = index_file * records * INDEX_BYTES;
        let shards = f64::from(1 << plan.sharding.shard_bits);
        let files = if settings.unsharded { self.skeletons } else { shards };
        let cells = Cells::of(geometry).count() as f64;
        // The sizes come from each block's list, or from a listing and a few fragments.
        let sizing = if has_blocks { [n, 0.0] } else { [n.min(merge::PLAN_SAMPLES as f64), (n / KEYS_A_PAGE).ceil()] };
        // A section takes a second request unless it came with its file's table.
        let section = if summaries / merges > 32e3 { 2.0 } else { 1.0 };
        let slices = if groups > 0.0 { merges * (groups + section) } else { n };

        let phase = |phase: Phase| {
            // CPU seconds; GETs, PUTs and LISTs besides each task's own output; bytes read and written.
            let (seconds, [gets, puts, lists], [bytes_read, bytes_written]) = match phase {
                Phase::Forge => (self.forge_seconds, [0.0; 3], [0.0, stored]),
                Phase::Plan => (
                    layout.in_blocks(Blocks::single).chunks_read() * VERSION_SECONDS,
                    [n + sizing[0] + 1.0, 1.0, sizing[1]],
                    [0.0; 2],
                ),
                Phase::Regroup => (self.unpacked_bytes * REGROUP_SECONDS, [n, 0.0, 0.0], [stored; 2]),
                Phase::Collate => (0.0, [groups, 0.0, 0.0], [40.0 * groups * merges; 2]),
                Phase::Merge => (
                    self.merge_seconds,
                    [slices, files + shards * (1.0 + parts), 0.0],
                    [stored, self.skeleton_bytes + summaries + entries],
                ),
                Phase::Spatial => (
                    records * SPATIAL_SECONDS,
                    [spatials * merges * section, cells, 0.0],
                    [summaries / 2.0, records * SPATIAL_BYTES + index_file * summaries / 2.0],
                ),
                Phase::Publish => (0.0, [2.0 + merges * (1.0 + section), 2.0 + parts, 2.0], [0.0; 2]),
                Phase::Index => (
                    records * INDEX_SECONDS,
                    [(spatials + merges) * section, (index_bytes / 16e6).floor(), 0.0],
                    [summaries, index_bytes],
                ),
                Phase::Finish => {
                    (JOB_SECONDS, [2.0 + merges, 0.0, 3.0 + ((files + cells) / KEYS_A_PAGE).ceil()], [0.0; 2])
                }
            };
            let (tasks, is_forge) = (count(phase) as f64, phase == Phase::Forge);
            // Each task asks whether its output exists. A later one also asks whether the job is open, at its start
            // and while it runs, and reads the plan, as do the looks at its phase.
            let checks = if is_forge {
                tasks
            } else {
                5.0 * tasks + (2.0 * seconds / WATCH_INTERVAL.as_secs_f64()).floor() + 3.0
            };
            let input = Requests { gets: self.input_gets, bytes_read: self.input_bytes, ..Requests::default() };
            PhaseLoad {
                name: phase.to_string(),
                tasks: if is_forge { geometry.task_count() } else { count(phase) },
                blocks: (is_forge && has_blocks).then_some(count(phase)),
                spared_alone: if is_forge { 1.0 - layout.chunks() / layout.chunks_read() } else { 0.0 },
                cpu_seconds: seconds + tasks * TASK_SECONDS + puts * FILE_SECONDS,
                lengths: Vec::new(),
                downloads_ahead: is_forge,
                requests_at_once: if phase == Phase::Plan { merge::NOTES_IN_FLIGHT as u32 } else { 0 },
                input: match phase {
                    Phase::Forge => input,
                    Phase::Plan => layout.listing(),
                    _ => Requests::default(),
                },
                output: Requests { gets: gets + checks, puts: puts + tasks, lists, bytes_read, bytes_written },
            }
        };
        Workload {
            phases: Phase::ALL.into_iter().filter(|&phase| count(phase) > 0).map(phase).collect(),
            result_bytes: self.skeleton_bytes + records * SPATIAL_BYTES + index_bytes + entries,
            scratch_bytes: plan.scratch_bytes,
            ..Workload::default()
        }
    }
}

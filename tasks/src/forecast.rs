//! From what the forge will read and make, to the tasks and requests of every phase.

use std::array::from_fn;

use cost::{Layout, Requests, Sampled, Workload};
use merge::{Forged, Geometry, Settings, Step};

use crate::{Error, Grid, Phase, Request, Result};

/// CPU seconds that no sample measures: the queue, the markers and the files of one task...
const TASK_SECONDS: f64 = 0.002;
/// ...starting the program, and writing the report...
const JOB_SECONDS: f64 = 0.03;
/// ...unpacking, sorting and packing a byte of records...
const REGROUP_SECONDS: f64 = 12e-9;
/// ...a record's row in a `.spatial` file, and its rows in the index.
const SPATIAL_SECONDS: f64 = 1e-6;
const INDEX_SECONDS: f64 = 1.1e-6;
/// A record's bytes in a merge task's own file, in a `.spatial` file and in the index.
const SUMMARY_BYTES: f64 = 40.0;
const SPATIAL_BYTES: f64 = 60.0;
const INDEX_BYTES: f64 = 80.0;

/// A job, as far as its price depends on it.
#[derive(Clone, Debug)]
pub struct Forecast {
    /// What it has to do.
    pub workload: Workload,
    /// How its input is stored and cut.
    pub layout: Layout,
    /// What was measured, or `None` for a what-if.
    pub sample: Option<Sampled>,
}

/// Sums over all forge tasks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub forge_seconds: f64,
    pub input_gets: f64,
    pub input_bytes: f64,
    pub fragment_bytes: f64,
    pub unpacked_bytes: f64,
    pub records: f64,
    pub merge_seconds: f64,
    pub skeletons: f64,
    pub skeleton_bytes: f64,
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
}

impl WhatIf {
    /// A task reads its chunks of a sharded volume in up to 32 ranges, after two indexes of each of eight shards.
    const SHARDED_GETS: (f64, f64) = (32.0, 16.0);

    /// The job that `request` would be on this volume, were it as dense as mouse cortex at 32×32×40 nm.
    pub fn forecast(&self, request: &Request) -> Result<Forecast> {
        request.merge.validate()?;
        let (Self { size, chunk, sharded, task_seconds }, shape) = (*self, request.shape);
        for (flag, sides) in [("size", size), ("chunk-size", chunk), ("shape", shape)] {
            if !sides.iter().all(|side| (1..1 << 31).contains(side)) {
                return Err(Error::Flag { flag, problem: "must be from 1 to 2³¹ - 1 along each axis".into() });
            }
        }
        let (resolution, voxel_offset, corner) = (request.source.resolution.unwrap_or([1.0; 3]), [0; 3], [0.0; 3]);
        let geometry = Geometry {
            mip: 0,
            resolution,
            voxel_offset,
            size,
            corner,
            inclusive_min: [0; 3],
            exclusive_max: size,
            shape,
        };
        let tasks = Grid::new(&geometry).checked_count()? as f64;
        let layout = Layout { resolution: request.source.resolution, ..layout(&geometry, chunk, sharded) };
        let voxels = |sides: [u32; 3]| sides.into_iter().map(f64::from).product::<f64>();
        let (cubes, chunks) = (voxels(size) / voxels([512; 3]), layout.chunks_read());
        let (ranges, indexes) = Self::SHARDED_GETS;
        let forge_seconds = task_seconds * voxels(size) / voxels(shape);
        let totals = Totals {
            forge_seconds,
            input_gets: if sharded { chunks.min(tasks * ranges) + tasks * indexes } else { chunks },
            input_bytes: chunks * voxels(chunk) * 0.06,
            fragment_bytes: cubes * 2e6,
            unpacked_bytes: cubes * 2.8e6,
            records: cubes * 6500.0,
            merge_seconds: forge_seconds * 0.1,
            skeletons: cubes * 5000.0,
            skeleton_bytes: cubes * 10e6,
        };
        Ok(Forecast { workload: totals.workload(&geometry, &request.merge), layout, sample: None })
    }
}

pub(crate) fn layout(geometry: &Geometry, chunk: [u32; 3], sharded: bool) -> Layout {
    let &Geometry { inclusive_min: start, exclusive_max: end, shape, resolution, .. } = geometry;
    Layout { start, size: from_fn(|axis| end[axis] - start[axis]), shape, chunk, sharded, resolution: Some(resolution) }
}

impl Totals {
    /// Makes the plan that the merge would make, and counts what each of its tasks reads and writes.
    pub fn workload(&self, geometry: &Geometry, settings: &Settings) -> Workload {
        let (forges, stored, records) = (Grid::new(geometry).count(), self.fragment_bytes.max(1.0), self.records);
        let sizes = vec![(stored / forges as f64).ceil() as u64; forges as usize];
        let forged = Forged { sizes, expansion: self.unpacked_bytes / stored, records_a_byte: records / stored };
        let plan = merge::Plan::new(&forged, settings);
        let count = |phase| match phase {
            Phase::Forge => forges,
            Phase::Merge(step) => plan.task_count(step).into(),
            Phase::Finish => 1,
        };
        let [n, groups, merges, spatials] =
            [Phase::Forge, Phase::Merge(Step::Regroup), Phase::Merge(Step::Merge), Phase::Merge(Step::Spatial)]
                .map(|phase| count(phase) as f64);
        let (summaries, index_bytes) = (records * SUMMARY_BYTES, records * INDEX_BYTES);
        let files = if settings.unsharded { self.skeletons } else { f64::from(1 << plan.sharding.shard_bits) };
        // A section takes a second request unless it came with its file's table.
        let section = if summaries / merges > 32e3 { 2.0 } else { 1.0 };
        let (slices, notes) = if groups > 0.0 { (merges * (groups + section), groups * 2.0) } else { (n, n) };

        let phase = |phase: Phase| {
            // CPU seconds; GETs, PUTs and LISTs besides each task's own output; bytes read and written.
            let (seconds, [gets, puts, lists], [bytes_read, bytes_written]) = match phase {
                Phase::Forge => (self.forge_seconds, [0.0; 3], [0.0, stored]),
                Phase::Merge(Step::Plan) => (0.0, [n.min(32.0), 0.0, (n / 1000.0).ceil()], [0.0; 2]),
                Phase::Merge(Step::Regroup) => (self.unpacked_bytes * REGROUP_SECONDS, [n, 0.0, 0.0], [stored; 2]),
                Phase::Merge(Step::Collate) => (0.0, [groups, 0.0, 0.0], [40.0 * groups * merges; 2]),
                Phase::Merge(Step::Merge) => {
                    (self.merge_seconds, [slices, files, 0.0], [stored, self.skeleton_bytes + summaries])
                }
                Phase::Merge(Step::Spatial) => (
                    records * SPATIAL_SECONDS,
                    [spatials * merges * section, geometry.cell_count() as f64, 0.0],
                    [summaries / 2.0, records * SPATIAL_BYTES + summaries / 2.0],
                ),
                Phase::Merge(Step::Publish) => (0.0, [2.0 + merges * (1.0 + section), 1.0, 2.0], [0.0; 2]),
                Phase::Merge(Step::Index) => (
                    records * INDEX_SECONDS,
                    [(spatials + merges) * section, (index_bytes / 16e6).floor(), 0.0],
                    [summaries, index_bytes],
                ),
                Phase::Finish => (JOB_SECONDS, [notes + merges, 0.0, 1.0], [0.0; 2]),
            };
            let (tasks, is_forge) = (count(phase) as f64, phase == Phase::Forge);
            // Each task asks whether its output exists. A later one also asks whether the job is open, at its start
            // and every 2 s, and reads the plan, as do the looks at its phase.
            let checks = if is_forge { tasks } else { 5.0 * tasks + seconds.floor() + 3.0 };
            let input = Requests { gets: self.input_gets, bytes_read: self.input_bytes, ..Requests::default() };
            cost::Phase {
                name: phase.to_string(),
                tasks: count(phase),
                cpu_seconds: seconds + tasks * TASK_SECONDS,
                lengths: Vec::new(),
                downloads_ahead: is_forge,
                input: if is_forge { input } else { Requests::default() },
                output: Requests { gets: gets + checks, puts: puts + tasks, lists, bytes_read, bytes_written },
            }
        };
        Workload {
            phases: Phase::all().filter(|&phase| count(phase) > 0).map(phase).collect(),
            result_bytes: self.skeleton_bytes + records * SPATIAL_BYTES + index_bytes,
            scratch_bytes: plan.scratch_bytes,
            ..Workload::default()
        }
    }
}

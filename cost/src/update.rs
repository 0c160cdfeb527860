//! The tasks and requests of an update.

use merge::{Cells, FragmentSizes, Settings};
use tasks::Phase;

use crate::forecast::{ENTRY_BYTES, MERGE_SHARE, REGROUP_SECONDS, SPATIAL_BYTES, TASK_SECONDS, merge_step};
use crate::{Forecast, KEYS_A_PAGE, Layout, PhaseLoad, Requests, Workload};

/// CPU seconds to copy a byte of a shard or of the index, and to read or write a byte of JSON.
const COPY_SECONDS: f64 = 2e-9;
const JSON_SECONDS: f64 = 10e-9;
/// The bytes of one task in the catalog of fragments.
const CATALOG_BYTES: f64 = 300.0;

/// The job that is updated.
#[derive(Clone, Copy, Debug)]
pub struct Whole {
    /// The CPU time to trace one task.
    pub task_seconds: f64,
    /// The requests for its chunks.
    pub task_input: Requests,
    /// The size of its fragment.
    pub fragment_bytes: f64,
    /// The result's shards.
    pub shards: f64,
    /// The skeletons in them.
    pub skeletons: f64,
    /// Their bytes.
    pub skeleton_bytes: f64,
    /// Whether it has an index in parts.
    pub has_index_parts: bool,
    /// The size of `index.sqlite`, or 0 if it has none.
    pub index_bytes: f64,
}

/// How much of it has changed.
#[derive(Clone, Copy, Debug)]
pub struct Edited {
    /// The tasks that hold a changed label.
    pub tasks: f64,
    /// Those of them that are traced again.
    pub forged_tasks: f64,
    /// The labels that go or come.
    pub labels: f64,
    /// Their share of all vertices.
    pub share: f64,
}

/// How many of `bins` get any of `items` that fall at random.
pub(crate) fn hit(bins: f64, items: f64) -> f64 {
    bins * -(-items / bins).exp_m1()
}

impl Forecast {
    /// Counts what each phase of an update reads and writes.
    pub fn of_update(layout: Layout, settings: &Settings, whole: Whole, edited: Edited) -> Self {
        let (all, n) = (layout.blocks.geometry.task_count() as f64, edited.tasks.max(1.0));
        let sizes = FragmentSizes {
            sizes: vec![whole.fragment_bytes as u64; n as usize],
            cutouts: n as u64,
            expansion: 1.4,
            records_a_byte: 0.003,
        };
        let (plan, fragments) = (merge::Plan::new(&sizes, settings), n * whole.fragment_bytes);
        let shards = hit(whole.shards, edited.labels);
        let (parts, all_cells) = (f64::from(whole.has_index_parts), Cells::of(&layout.blocks.geometry).count() as f64);
        let shard_bytes = shards * (whole.skeleton_bytes + parts * whole.skeletons * ENTRY_BYTES) / whole.shards;
        let cells = if all_cells < all { hit(all_cells, n) } else { n };
        let cell_bytes = cells / all_cells * whole.skeletons * SPATIAL_BYTES;
        // A fragment in a block's file takes a request more.
        let reads = if layout.blocks.cutouts() > 1 { 3.0 } else { 2.0 };
        let phase = |phase: Phase| {
            let tasks = match merge_step(phase) {
                Some(merge::Step::Merge) => f64::from(plan.merge_tasks).min(shards.ceil().max(1.0)),
                Some(merge::Step::Index) => (whole.index_bytes > 0.0).into(),
                Some(step) => plan.task_count(step).into(),
                None if phase == Phase::Forge => n,
                None => 1.0,
            };
            let (groups, catalog) = (plan.group_ends.len() as f64, all * CATALOG_BYTES);
            // CPU seconds; GETs and PUTs besides each task's own output; bytes read and written.
            let (seconds, [gets, puts], [bytes_read, bytes_written]) = match phase {
                Phase::Forge => (
                    edited.forged_tasks * whole.task_seconds + 2.0 * fragments * REGROUP_SECONDS,
                    [reads * n, 0.0],
                    [fragments; 2],
                ),
                Phase::Plan => (2.0 * catalog * JSON_SECONDS, [2.0 * n + 4.0 * shards, 3.0], [catalog; 2]),
                Phase::Regroup => (fragments * REGROUP_SECONDS, [n, 0.0], [fragments, fragments * edited.share]),
                Phase::Collate => (0.0, [groups, 0.0], [0.0; 2]),
                Phase::Merge => (
                    edited.share * all * whole.task_seconds * MERGE_SHARE + shard_bytes * COPY_SECONDS,
                    [
                        2.0 * (2.0 + parts) * shards + if groups > 0.0 { tasks * groups } else { n },
                        (2.0 + parts) * shards,
                    ],
                    [2.0 * shard_bytes, shard_bytes],
                ),
                Phase::Spatial => (
                    2.0 * cell_bytes * JSON_SECONDS,
                    [cells + tasks * f64::from(plan.merge_tasks), cells],
                    [cell_bytes; 2],
                ),
                Phase::Publish | Phase::Finish => (0.0, [2.0 * f64::from(plan.merge_tasks), 1.0], [0.0; 2]),
                Phase::Index => (
                    whole.index_bytes * COPY_SECONDS + cell_bytes * JSON_SECONDS,
                    [f64::from(plan.merge_tasks + plan.spatial_tasks), whole.index_bytes / 16e6],
                    [whole.index_bytes; 2],
                ),
            };
            let lists =
                if matches!(phase, Phase::Plan | Phase::Finish) { (all + whole.shards) / KEYS_A_PAGE } else { 0.0 };
            PhaseLoad {
                name: phase.to_string(),
                tasks: tasks as u64,
                cpu_seconds: seconds + tasks * TASK_SECONDS,
                downloads_ahead: phase == Phase::Forge,
                requests_at_once: if phase == Phase::Plan { merge::NOTES_IN_FLIGHT as u32 } else { 0 },
                input: match phase {
                    Phase::Forge => whole.task_input * edited.forged_tasks,
                    Phase::Plan => layout.listing() * 2.0,
                    _ => Requests::default(),
                },
                output: Requests {
                    gets: gets + tasks * if phase == Phase::Forge { 1.0 } else { 7.0 },
                    puts: puts + tasks,
                    lists,
                    bytes_read,
                    bytes_written,
                },
                ..PhaseLoad::default()
            }
        };
        let workload = Workload {
            phases: Phase::ALL.into_iter().map(phase).filter(|phase| phase.tasks > 0).collect(),
            // One task stands for all.
            cpu_error: 0.5,
            result_bytes: whole.skeleton_bytes
                + whole.index_bytes
                + whole.skeletons * (SPATIAL_BYTES + parts * ENTRY_BYTES),
            scratch_bytes: whole.index_bytes as u64,
            ..Workload::default()
        };
        Self { workload, layout }
    }
}

//! Sizes the steps so that each task fits in 2 GB, with as few requests as that allows.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use shard::{Encoding, Format, Hash, Spec};
use skeleton::Label;

use crate::{Settings, Step};

/// Under a plan of version 1, the entries for the index have no body.
pub(crate) const VERSION: u32 = 2;

/// Up to these sizes, one merge task reads the fragments themselves.
const SMALL_JOB_BYTES: f64 = 128e6;
const SMALL_JOB_TASKS: u64 = 256;
/// A regroup task holds its records and the file that it makes of them.
pub(crate) const GROUP_BYTES: f64 = 1600e6;
/// A merge task holds its records, and leaves the rest of its memory to a shard and a giant label.
const SLICE_BYTES: f64 = 700e6;
/// What a merge task needs to keep track of one record, and of its rows for the index.
const BYTES_A_RECORD: f64 = 192.0;
/// The records that make one shard. With every voxel kept, its file is about three times as large.
const SHARD_BYTES: f64 = 32e6;
/// A reader fetches a whole minishard index, at 24 bytes a label before compression.
const LABELS_A_MINISHARD: f64 = 1024.0;
const MOST_MINISHARD_BITS: u32 = 16;
/// Tissue may fill a small part of the volume, so this leaves room for a task to get many times its share.
const RECORDS_A_SPATIAL_TASK: f64 = 4e6;
/// The index's rows, and the sorted runs that they come from.
const SCRATCH_BYTES_A_RECORD: f64 = 200.0;
/// Up to this many, one worker builds `index.sqlite` in about two minutes, on 6 GB of disk.
const MOST_INDEXED_RECORDS: f64 = 30e6;

/// What the forge found.
#[derive(Clone, Debug, PartialEq)]
pub struct FragmentSizes {
    /// The bytes of the fragments in each file.
    pub sizes: Vec<u64>,
    /// The fragments in all.
    pub cutouts: u64,
    /// The bytes of records for each byte of file.
    pub expansion: f64,
    /// The records for each byte of file. No label has fewer than one.
    pub records_a_byte: f64,
}

/// How the steps after the forge are split into tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) version: u32,
    /// For each regroup task, where its range of files ends.
    pub group_ends: Vec<u32>,
    /// Each takes an equal range of shards.
    pub merge_tasks: u32,
    /// Each takes an equal range of `.spatial` files.
    pub spatial_tasks: u32,
    /// The layout of the result. Unsharded output still shares out its labels by it.
    pub sharding: Spec,
    /// The local disk that the index may need.
    pub scratch_bytes: u64,
    /// Whether the merge tasks write the index in parts, as all but small jobs do.
    #[serde(default)]
    pub has_index_parts: bool,
    /// Whether `index.sqlite` is built, as it is in all but very large jobs.
    #[serde(default = "yes")]
    pub has_index_file: bool,
}

fn yes() -> bool {
    true
}

/// Whether a plan could have made this layout.
pub(crate) fn is_sound(sharding: Spec) -> bool {
    sharding.minishard_bits <= MOST_MINISHARD_BITS
        && sharding.shard_bits <= Settings::MOST_SHARDS.ilog2()
        && sharding.validate().is_ok()
}

impl Plan {
    /// The same input gives the same plan on any machine.
    pub fn new(forged: &FragmentSizes, settings: &Settings) -> Self {
        let stored = forged.sizes.iter().sum::<u64>() as f64;
        let (unpacked, records) = (stored * forged.expansion, stored * forged.records_a_byte);
        let weight = unpacked + records * BYTES_A_RECORD;
        let share = |total: f64, each: f64| ((total / each).ceil() as u64).max(1);
        let (mut group_ends, mut merge_tasks, mut spatial_tasks) = (Vec::new(), 1, 1);
        if weight > SMALL_JOB_BYTES || forged.cutouts > SMALL_JOB_TASKS {
            // Each merge task reads from each group. While memory allows, that is a quarter of a GET a cutout.
            let side = share((forged.cutouts as f64).sqrt(), 2.0);
            group_ends = split(&forged.sizes, side.max(share(stored + unpacked, GROUP_BYTES)));
            merge_tasks = side.max(share(weight, SLICE_BYTES)).min(Settings::MOST_SHARDS);
            spatial_tasks = side.div_ceil(8).max(share(records, RECORDS_A_SPATIAL_TASK));
        }
        let by_labels = settings.max_labels_per_shard.map_or(1, |most| share(records, most as f64));
        let asked = if settings.unsharded { 1 } else { by_labels.max(settings.min_shards) };
        let shards = share(weight, SHARD_BYTES).max(merge_tasks).max(asked).min(Settings::MOST_SHARDS);
        let bits = |count: u64| count.next_power_of_two().ilog2();
        let minishards = share(records / shards.next_power_of_two() as f64, LABELS_A_MINISHARD);
        let has_index_file = records <= MOST_INDEXED_RECORDS;
        Self {
            version: VERSION,
            has_index_parts: !group_ends.is_empty(),
            has_index_file,
            group_ends,
            merge_tasks: merge_tasks as u32,
            spatial_tasks: spatial_tasks as u32,
            sharding: Spec {
                format: Format::V1,
                preshift_bits: 0,
                hash: Hash::Murmur3,
                minishard_bits: bits(minishards).min(MOST_MINISHARD_BITS),
                shard_bits: bits(shards),
                minishard_index_encoding: Encoding::Gzip,
                data_encoding: Encoding::Gzip,
            },
            scratch_bytes: if has_index_file { (records * SCRATCH_BYTES_A_RECORD) as u64 } else { 0 },
        }
    }

    /// How many tasks a step has.
    pub fn task_count(&self, step: Step) -> u32 {
        match step {
            Step::Regroup => self.group_ends.len() as u32,
            Step::Collate => (!self.group_ends.is_empty()).into(),
            Step::Merge => self.merge_tasks,
            Step::Spatial => self.spatial_tasks,
            Step::Index => self.has_index_file.into(),
            Step::Plan | Step::Publish => 1,
        }
    }

    pub(crate) fn is_sound(&self, files: usize) -> bool {
        is_sound(self.sharding)
            && (1..=1 << self.sharding.shard_bits).contains(&self.merge_tasks)
            && self.spatial_tasks > 0
            && self.group_ends.is_sorted()
            && self.group_ends.last().map_or(self.merge_tasks == 1, |&end| end as usize == files)
    }

    /// The files of a group.
    pub(crate) fn group(&self, group: u32) -> Range<u32> {
        group.checked_sub(1).map_or(0, |previous| self.group_ends[previous as usize])..self.group_ends[group as usize]
    }

    pub(crate) fn shards(&self) -> Shares {
        Shares { items: 1 << self.sharding.shard_bits, tasks: self.merge_tasks.into() }
    }

    pub(crate) fn shard_of(&self, label: Label) -> u64 {
        self.sharding.place(label.0).shard
    }

    pub(crate) fn cells(&self, cell_count: u64) -> Shares {
        Shares { items: cell_count, tasks: self.spatial_tasks.into() }
    }
}

/// Numbered items, shared out in equal ranges.
#[derive(Clone, Copy)]
pub(crate) struct Shares {
    items: u64,
    tasks: u64,
}

impl Shares {
    pub fn of(self, task: u32) -> Range<u64> {
        let start = |task: u64| (task * self.items).div_ceil(self.tasks);
        start(task.into())..start(u64::from(task) + 1)
    }

    pub fn owner(self, item: u64) -> usize {
        (item * self.tasks / self.items) as usize
    }
}

/// The ends of at most `parts` ranges of about equal bytes.
fn split(sizes: &[u64], parts: u64) -> Vec<u32> {
    let each = sizes.iter().sum::<u64>().div_ceil(parts).max(1);
    let (mut ends, mut sum) = (Vec::new(), 0);
    for (task, size) in sizes.iter().enumerate() {
        if (sum + size) / each > sum / each || task + 1 == sizes.len() {
            ends.push(task as u32 + 1);
        }
        sum += size;
    }
    ends
}

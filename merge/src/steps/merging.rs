//! The second level of the shuffle: gathers some labels' records, and writes their skeletons.
//!
//! The task's own file has its report, its entries for the index, and a section of boxes for each spatial task.

use std::ops::Range;

use foldhash::HashMap;
use futures::{StreamExt, TryStreamExt};
use rayon::prelude::*;
use skeleton::Label;
use skeleton::packed::{self, Record};

use super::regrouping::FRAGMENTS_IN_FLIGHT;
use crate::files::{IN_FLIGHT, in_order};
use crate::label::{Encoded, Failure, Merged};
use crate::plan::Shares;
use crate::{Cells, Error, MOST_VERTICES_TRACED, Merger, Plan, Report, Result, Step};
use fragment::container::{self, Fault, MALFORMED, Section, SectionEntry};
use machine::IsCancelled;

const REPORT: u32 = 0;
pub(super) const ENTRIES: u32 = 1;
pub(super) const FIRST_BOXES: u32 = 2;

/// Small shards are made together up to this many bytes of records, so that threads and uploads have work to share.
const BATCH_BYTES: usize = 8 << 20;
const BATCH_SHARDS: u64 = 256;
/// The results of this many labels are held unpacked.
const LABELS_AT_ONCE: usize = 1 << 14;

/// Each label's count of vertices and its records, in the order of the forge tasks.
#[derive(Default)]
pub struct Gathered(pub HashMap<Label, (u64, Vec<u8>)>);

impl Gathered {
    /// Returns how many records there were.
    pub fn add(&mut self, section: &[u8]) -> Result<u64, Fault> {
        container::items::<Record>(section).try_fold(0, |count, record| {
            let (record, bytes) = record?;
            let (vertices, records) = self.0.entry(record.label).or_default();
            *vertices += u64::from(record.vertex_count);
            if *vertices > MOST_VERTICES_TRACED {
                *records = Vec::new();
            } else {
                records.extend_from_slice(bytes);
            }
            Ok(count + 1)
        })
    }
}

/// A label's shard, its count of vertices, and its records unless they were too many to keep.
type LabelRecords = (u64, Label, u64, Vec<u8>);

/// What later steps need of the labels so far.
struct Summary {
    report: Report,
    entries: Vec<u8>,
    entry_ranges: Vec<(i64, Range<usize>)>,
    cells: Shares,
    boxes: Vec<Section>,
}

impl Summary {
    /// Returns the skeleton's bytes, if there is one.
    fn add(&mut self, merged: Merged) -> Option<Vec<u8>> {
        self.report.add(merged.report);
        let Encoded { bytes, entry, boxes } = merged.skeleton?;
        for (file, bounds) in entry.files.iter().zip(boxes) {
            self.boxes[self.cells.owner(file - 1)].push(&(file - 1, entry.label, bounds));
        }
        let start = self.entries.len();
        packed::put(&entry, &mut self.entries);
        self.entry_ranges.push((index::stored(entry.label), start..self.entries.len()));
        Some(bytes)
    }

    fn encode(mut self, task: u32) -> Vec<u8> {
        self.entry_ranges.sort_unstable_by_key(|entry| entry.0);
        let mut sections = vec![Section::default(); FIRST_BOXES as usize];
        sections[REPORT as usize].push(&self.report);
        let entries = &mut sections[ENTRIES as usize];
        entries.items = self.entry_ranges.len() as u64;
        for (_, range) in self.entry_ranges {
            entries.bytes.extend_from_slice(&self.entries[range]);
        }
        sections.extend(self.boxes);
        container::encode(task, sections)
    }
}

impl Merger {
    pub(super) async fn merge(&self, plan: &Plan, task: u32) -> Result<Vec<u8>> {
        let mut gathered = self.gather(plan, task).await?.0;
        gathered.retain(|label, _| self.excluded.binary_search(&label.0).is_err());
        let is_own = |label: &Label| plan.shards().owner(plan.shard_of(*label)) == task as usize;
        let chosen = self.chosen.iter().filter(|label| self.excluded.binary_search(label).is_err()).copied().map(Label);
        let absent_labels = chosen.filter(|label| is_own(label) && !gathered.contains_key(label)).collect();
        let with_shard = |(label, (vertices, records))| (plan.shard_of(label), label, vertices, records);
        let mut work: Vec<LabelRecords> = gathered.into_iter().map(with_shard).collect();
        work.sort_unstable_by_key(|&(shard, label, ..)| (shard, label));
        let mut work = work.into_iter().peekable();
        let mut summary = Summary {
            report: Report { absent_labels, ..Report::default() },
            entries: Vec::new(),
            entry_ranges: Vec::new(),
            cells: plan.cells(Cells(&self.geometry).count()),
            boxes: vec![Section::default(); plan.spatial_tasks as usize],
        };
        let mut shards = plan.shards().of(task);
        while !shards.is_empty() {
            let (first, mut batch, mut bytes) = (shards.start, Vec::new(), 0);
            while !shards.is_empty() && bytes < BATCH_BYTES && shards.start - first < BATCH_SHARDS {
                while let Some(label) = work.next_if(|label| label.0 == shards.start) {
                    bytes += label.3.len();
                    batch.push(label);
                }
                shards.start += 1;
            }
            let (merger, spec, batch_shards) = (self.clone(), plan.sharding, first..shards.start);
            let made = self.threads.compute(move |is_cancelled| {
                let files = merger.make_files(&spec, batch_shards, batch, &mut summary, is_cancelled)?;
                Ok((files, summary))
            });
            let files;
            (files, summary) = made.await.map_err(|failure| match failure {
                Failure::Malformed => self.blame(Step::Merge, task, MALFORMED),
                Failure::TooLarge(label) => Error::TooLarge(label.0),
            })?;
            self.create_all(files).await?;
        }
        Ok(self.threads.compute(move |_| summary.encode(task)).await)
    }

    async fn gather(&self, plan: &Plan, task: u32) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        if plan.group_ends.is_empty() {
            let mut fragments = in_order(0..self.forge_tasks(), FRAGMENTS_IN_FLIGHT, |task| self.read_fragment(task));
            while let Some((task, (records, _))) = fragments.try_next().await? {
                gathered.add(&records).map_err(|fault| self.blame_fragment(task, fault))?;
            }
            return Ok(gathered);
        }
        let extents = self.read_section(Step::Collate, 0, task, plan.merge_tasks).await?;
        let extents = container::items(&extents).map(|item| Ok(item?.0)).collect::<Result<Vec<SectionEntry>, _>>();
        let extents = extents.map_err(|fault| self.blame(Step::Collate, 0, fault))?;
        let mut sections = in_order(0..extents.len() as u32, IN_FLIGHT, |group| {
            self.read_extent(Step::Regroup, group, extents[group as usize], None)
        });
        while let Some((group, records)) = sections.try_next().await? {
            gathered.add(&records).map_err(|fault| self.blame(Step::Regroup, group, fault))?;
        }
        Ok(gathered)
    }

    /// The files of some shards.
    fn make_files(
        &self,
        spec: &shard::Spec,
        shards: Range<u64>,
        mut work: Vec<LabelRecords>,
        summary: &mut Summary,
        is_cancelled: IsCancelled,
    ) -> Result<Vec<(String, Vec<u8>)>, Failure> {
        let mut skeletons = Vec::new();
        for work in work.chunks_mut(LABELS_AT_ONCE) {
            // One label a job, so that the labels behind a giant go to other threads.
            let merged =
                work.par_iter_mut().with_max_len(1).map(|(_, label, vertices, records)| match is_cancelled() {
                    // Nobody is left to read the error.
                    true => Err(Failure::Malformed),
                    false => self.merge_label(*label, *vertices, std::mem::take(records)),
                });
            for (merged, &(shard, label, ..)) in merged.collect::<Vec<_>>().into_iter().zip(work.iter()) {
                skeletons.extend(summary.add(merged?).map(|bytes| (shard, label.0, bytes)));
            }
        }
        let mut skeletons = skeletons.into_iter().peekable();
        if self.settings.unsharded {
            return Ok(skeletons.map(|(_, label, bytes)| (label.to_string(), bytes)).collect());
        }
        let file = |shard| {
            let values = std::iter::from_fn(|| skeletons.next_if(|skeleton| skeleton.0 == shard));
            (spec.file_name(shard), shard::encode(spec, values.map(|(_, label, bytes)| (label, bytes))))
        };
        Ok(shards.map(file).collect())
    }

    /// Writes files in the skeleton folder. One that exists must be the same, as it is after a task has run twice.
    pub(super) async fn create_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        let create = |(key, bytes): (String, Vec<u8>)| async move {
            let bytes = store::Bytes::from(bytes);
            let is_ours = self.out.create(&key, bytes.clone()).await? || self.out.get(&key).await? == Some(bytes);
            is_ours.then_some(()).ok_or_else(|| Error::Stale(self.out.location().join(&key).to_string()))
        };
        futures::stream::iter(files).map(create).buffer_unordered(IN_FLIGHT).try_collect().await
    }

    /// One section of a merge task's own file.
    pub(super) async fn read_summary(&self, plan: &Plan, task: u32, section: u32) -> Result<store::Bytes> {
        self.read_section(Step::Merge, task, section, FIRST_BOXES + plan.spatial_tasks).await
    }

    /// What the merge made. Needs the intermediates, after [`Step::Merge`].
    pub async fn report(&self) -> Result<Report> {
        self.repairing(|| async { self.sum_reports(&self.plan().await?).await }).await
    }

    pub(super) async fn sum_reports(&self, plan: &Plan) -> Result<Report> {
        let mut sections = in_order(0..plan.merge_tasks, IN_FLIGHT, |task| self.read_summary(plan, task, REPORT));
        let mut report = Report::default();
        while let Some((task, section)) = sections.try_next().await? {
            // Version 1 ends before the last four fields, and a zero byte is a count of 0 or an empty list.
            let section = [&section[..], &[0; 4]].concat();
            report.add(packed::take(&mut &section[..]).ok_or_else(|| self.blame(Step::Merge, task, MALFORMED))?);
        }
        for labels in [&mut report.uncleaned, &mut report.skipped, &mut report.giants, &mut report.absent_labels] {
            labels.sort_unstable();
        }
        Ok(report)
    }
}

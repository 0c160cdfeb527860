//! The second level of the shuffle: gathers some labels' records, and writes their skeletons.
//!
//! The task's own file has its report, its entries for the index, and a section of boxes for each spatial task.

use std::ops::Range;

use foldhash::HashMap;
use futures::TryStreamExt;
use rayon::prelude::*;
use skeleton::Label;
use skeleton::packed::{self, Record};

use super::storing::Values;
use crate::files::{IN_FLIGHT, in_order};
use crate::label::{Encoded, Failure, Merged};
use crate::plan::Shares;
use crate::{
    Cells, Error, INDEX_FOLDER, LabelFacts, MOST_VERTICES_TRACED, Merger, Plan, Report, Result, Step, by_label,
};
use fragment::Geometry;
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

/// What the fragments have of one label.
#[derive(Default)]
pub struct Records {
    pub vertices: u64,
    /// It is emptied once they are too many to keep.
    pub bytes: Vec<u8>,
    /// The tasks that hold the label, traced or not.
    pub tasks: Vec<u32>,
}

impl Records {
    /// Takes the bytes, in the order of their tasks. They come block by block, and no skeleton may depend on that.
    fn take_in_order(&mut self, geometry: &Geometry) -> Vec<u8> {
        let bytes = std::mem::take(&mut self.bytes);
        if self.tasks.is_sorted() {
            return bytes;
        }
        self.tasks.sort_unstable();
        let mut records: Vec<_> = container::items::<Record>(&bytes).flatten().collect();
        records.sort_by_cached_key(|record| geometry.task_of(record.0.voxel_of_task()));
        records.into_iter().map(|record| record.1).collect::<Vec<_>>().concat()
    }
}

/// Each label's records.
#[derive(Default)]
pub struct Gathered(pub HashMap<Label, Records>);

impl Gathered {
    /// Returns how many records there were.
    pub fn add(&mut self, merger: &Merger, section: &[u8]) -> Result<u64, Fault> {
        let mut count = 0;
        for record in container::items::<Record>(section) {
            let (record, bytes) = record?;
            count += 1;
            if !merger.takes(record.label) {
                continue;
            }
            let (all, task) =
                (self.0.entry(record.label).or_default(), merger.geometry.task_of(record.voxel_of_task()));
            all.tasks.extend((all.tasks.last() != Some(&task)).then_some(task));
            if !record.is_listing() && merger.excluded.binary_search(&record.label.0).is_err() {
                all.vertices += u64::from(record.vertex_count);
                all.bytes.extend_from_slice(bytes);
            }
            if all.vertices > MOST_VERTICES_TRACED {
                all.bytes = Vec::new();
            }
        }
        Ok(count)
    }
}

/// A label's shard and its records.
type LabelRecords = (u64, Label, Records);

/// What later steps need of the labels so far.
struct Summary {
    report: Report,
    entries: Vec<u8>,
    entry_ranges: Vec<(i64, Range<usize>)>,
    cells: Shares,
    boxes: Vec<Section>,
}

impl Summary {
    /// Returns the bytes of the skeleton and of its entry, if there is one.
    fn add(&mut self, merged: Merged) -> Option<(Vec<u8>, Vec<u8>)> {
        self.report.add(merged.report);
        let Encoded { bytes, entry, boxes } = merged.skeleton?;
        for (file, bounds) in entry.files.iter().zip(boxes) {
            self.boxes[self.cells.owner(file - 1)].push(&(file - 1, entry.label, bounds));
        }
        let start = self.entries.len();
        packed::put(&entry, &mut self.entries);
        self.entry_ranges.push((index::stored(entry.label), start..self.entries.len()));
        Some((bytes, self.entries[start..].to_vec()))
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
        // These may have no record, and are still to be reported or removed.
        let changed = self.update.iter().flat_map(|update| &update.labels).map(|label| label.0);
        let named = self.chosen.iter().copied().map(Label).filter(|&label| self.takes(label)).chain(changed);
        for label in named.filter(|&label| plan.shards().owner(plan.shard_of(label)) == task as usize) {
            gathered.entry(label).or_default();
        }
        let with_shard = |(label, records)| (plan.shard_of(label), label, records);
        let mut work: Vec<LabelRecords> = gathered.into_iter().map(with_shard).collect();
        work.sort_unstable_by_key(|&(shard, label, ..)| (shard, label));
        let mut work = work.into_iter().peekable();
        let mut summary = Summary {
            report: Report::default(),
            entries: Vec::new(),
            entry_ranges: Vec::new(),
            cells: plan.cells(Cells::of(&self.geometry).count()),
            boxes: vec![Section::default(); plan.spatial_tasks as usize],
        };
        let mut shards = plan.shards().of(task);
        while !shards.is_empty() {
            let (first, mut batch, mut bytes) = (shards.start, Vec::new(), 0);
            while !shards.is_empty() && bytes < BATCH_BYTES && shards.start - first < BATCH_SHARDS {
                while let Some(label) = work.next_if(|label| label.0 == shards.start) {
                    bytes += label.2.bytes.len();
                    batch.push(label);
                }
                shards.start += 1;
            }
            let merger = self.clone();
            let made = self
                .threads
                .compute(move |is_cancelled| Ok((merger.merge_all(batch, &mut summary, is_cancelled)?, summary)));
            let (skeletons, facts, entries);
            ([skeletons, facts, entries], summary) = made.await.map_err(|failure| match failure {
                Failure::Malformed => self.blame(Step::Merge, task, MALFORMED),
                Failure::TooLarge(label) => Error::TooLarge(label.0),
            })?;
            match self.settings.unsharded {
                true => self.store_unsharded(skeletons).await?,
                false => self.store_shards(&self.out, plan.sharding, first..shards.start, skeletons).await?,
            }
            self.store_shards(&self.labels, by_label::spec(plan.sharding), first..shards.start, facts).await?;
            if plan.has_index_parts {
                let folder = self.out.child(INDEX_FOLDER)?;
                self.store_shards(&folder, by_label::spec(plan.sharding), first..shards.start, entries).await?;
            }
        }
        Ok(self.threads.compute(move |_| summary.encode(task)).await)
    }

    async fn gather(&self, plan: &Plan, task: u32) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        if plan.group_ends.is_empty() {
            let mut fragments = self.records(0..self.files.len() as u32);
            while let Some((name, records)) = fragments.try_next().await? {
                gathered.add(self, &records).map_err(|fault| self.blame_fragment(name, fault))?;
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
            gathered.add(self, &records).map_err(|fault| self.blame(Step::Regroup, group, fault))?;
        }
        Ok(gathered)
    }

    /// The labels' skeletons, what the index of labels has of them, and their entries in the result's index.
    fn merge_all(
        &self,
        mut work: Vec<LabelRecords>,
        summary: &mut Summary,
        is_cancelled: IsCancelled,
    ) -> Result<[Values; 3], Failure> {
        let [mut skeletons, mut all_facts, mut entries] = <[Values; 3]>::default();
        for work in work.chunks_mut(LABELS_AT_ONCE) {
            // One label a job, so that the labels behind a giant go to other threads.
            let merged = work.par_iter_mut().with_max_len(1).map(|(_, label, records)| match is_cancelled() {
                // Nobody is left to read the error.
                true => Err(Failure::Malformed),
                false => self.merge_label(*label, records.vertices, records.take_in_order(&self.geometry)),
            });
            for (merged, (_, label, records)) in merged.collect::<Vec<_>>().into_iter().zip(work) {
                let merged = merged?;
                let cells = merged.skeleton.iter().flat_map(|it| &it.entry.files).map(|file| file - 1).collect();
                let facts =
                    LabelFacts { tasks: std::mem::take(&mut records.tasks), cells, report: merged.report.clone() };
                let mut bytes = Vec::new();
                packed::put(&facts, &mut bytes);
                all_facts.push((label.0, Some(bytes).filter(|_| facts != LabelFacts::default())));
                let (skeleton, entry) = summary.add(merged).unzip();
                skeletons.push((label.0, skeleton));
                entries.push((label.0, entry));
            }
        }
        Ok([skeletons, all_facts, entries])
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
            // Version 1 ends before the later fields, and zero bytes are a 0 or an empty list.
            let section = [&section[..], &[0; 32]].concat();
            report.add(packed::take(&mut &section[..]).ok_or_else(|| self.blame(Step::Merge, task, MALFORMED))?);
        }
        report.sort();
        Ok(report)
    }
}

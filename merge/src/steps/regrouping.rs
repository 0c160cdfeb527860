//! The first level of the shuffle. A group file has a section for each merge task, and last the forge's notes.

use futures::TryStreamExt;
use skeleton::packed::Record;

use crate::files::{IN_FLIGHT, in_order};
use crate::plan::GROUP_BYTES;
use crate::{Merger, Plan, Result, Step};
use fragment::container::{self, MISSING, Section};

/// Fewer than other requests, since a fragment is held whole.
pub(super) const FRAGMENTS_IN_FLIGHT: usize = 8;

impl Merger {
    pub(super) async fn regroup(&self, plan: &Plan, group: u32) -> Result<Vec<u8>> {
        // Thousands of sections that grow in step would leave holes in the heap. Room that is never written is free.
        let room = (GROUP_BYTES as usize / plan.merge_tasks as usize).min(4 << 20);
        let section = |_| Section { bytes: Vec::with_capacity(room), items: 0 };
        let mut sections: Vec<_> = (0..plan.merge_tasks).map(section).collect();
        let mut all_notes = Section::default();
        let mut fragments = in_order(plan.group(group), FRAGMENTS_IN_FLIGHT, |task| self.read_fragment(task));
        while let Some((task, (records, notes))) = fragments.try_next().await? {
            for record in container::items::<Record>(&records) {
                let (record, bytes) = record.map_err(|fault| self.blame_fragment(task, fault))?;
                let section = &mut sections[plan.shards().owner(plan.shard_of(record.label))];
                section.bytes.extend_from_slice(bytes);
                section.items += 1;
            }
            all_notes.push(&(task, notes));
        }
        sections.push(all_notes);
        Ok(self.threads.compute(move |_| container::encode(group, sections)).await)
    }

    /// Turns the groups' tables around: a section for each merge task, with its extent in each group.
    pub(super) async fn collate(&self, plan: &Plan) -> Result<Vec<u8>> {
        let mut sections = vec![Section::default(); plan.merge_tasks as usize];
        let mut tables = in_order(0..plan.task_count(Step::Regroup), IN_FLIGHT, |group| async move {
            let (store, key) = self.output(Step::Regroup, group);
            let table = container::fetch_table(store, &key, group, plan.merge_tasks as usize + 1).await;
            Ok(table.map_err(|fault| self.blame(Step::Regroup, group, fault))?.0)
        });
        while let Some((_, table)) = tables.try_next().await? {
            for (section, extent) in sections.iter_mut().zip(&table) {
                section.push(extent);
            }
        }
        Ok(self.threads.compute(move |_| container::encode(0, sections)).await)
    }

    /// Visits each forge task's notes in order. Needs the intermediates, after [`Step::Regroup`].
    pub async fn notes(&self, mut visit: impl FnMut(u32, &[u8]) + Send) -> Result<()> {
        let plan = &self.repairing(|| self.plan()).await?;
        if plan.group_ends.is_empty() {
            let mut trailers = in_order(0..self.forge_tasks(), IN_FLIGHT, |task| async move {
                Ok(self.fragments.get_tail(&fragment::key(task), fragment::TRAILER_SIZE as u64).await?)
            });
            while let Some((task, trailer)) = trailers.try_next().await? {
                let notes = trailer.as_ref().ok_or(MISSING).and_then(|trailer| fragment::notes(&trailer.bytes));
                visit(task, notes.map_err(|fault| self.blame_fragment(task, fault))?);
            }
        }
        let mut sections = in_order(0..plan.task_count(Step::Regroup), IN_FLIGHT, |group| {
            self.repairing(move || self.read_section(Step::Regroup, group, plan.merge_tasks, plan.merge_tasks + 1))
        });
        while let Some((group, section)) = sections.try_next().await? {
            for item in container::items(&section) {
                let ((task, notes), _) = item.map_err(|fault| self.blame(Step::Regroup, group, fault))?;
                visit(task, notes);
            }
        }
        Ok(())
    }
}

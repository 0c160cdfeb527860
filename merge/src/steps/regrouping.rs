//! The first level of the shuffle. A group file has a section for each merge task.

use futures::TryStreamExt;
use skeleton::packed::Record;

use crate::files::{IN_FLIGHT, in_order};
use crate::plan::GROUP_BYTES;
use crate::{Merger, Plan, Result, Step};
use fragment::container::{self, Section};

impl Merger {
    pub(super) async fn regroup(&self, plan: &Plan, group: u32) -> Result<Vec<u8>> {
        // Thousands of sections that grow in step would leave holes in the heap. Room that is never written is free.
        let room = (GROUP_BYTES as usize / plan.merge_tasks as usize).min(4 << 20);
        let section = |_| Section { bytes: Vec::with_capacity(room), items: 0 };
        let mut sections: Vec<_> = (0..plan.merge_tasks).map(section).collect();
        let mut fragments = self.records(plan.group(group));
        while let Some((name, records)) = fragments.try_next().await? {
            for record in container::items::<Record>(&records) {
                let (record, bytes) = record.map_err(|fault| self.blame_fragment(name, fault))?;
                if !self.takes(record.label) {
                    continue;
                }
                let section = &mut sections[plan.shards().owner(plan.shard_of(record.label))];
                section.bytes.extend_from_slice(bytes);
                section.items += 1;
            }
        }
        Ok(self.threads.compute(move |_| container::encode(group, sections)).await)
    }

    /// Turns the groups' tables around: a section for each merge task, with its extent in each group.
    pub(super) async fn collate(&self, plan: &Plan) -> Result<Vec<u8>> {
        let mut sections = vec![Section::default(); plan.merge_tasks as usize];
        let mut tables = in_order(0..plan.task_count(Step::Regroup), IN_FLIGHT, |group| async move {
            let (store, key) = self.output(Step::Regroup, group);
            let table = container::fetch_table(store, &key, group, plan.merge_tasks as usize).await;
            Ok(table.map_err(|fault| self.blame(Step::Regroup, group, fault))?.0)
        });
        while let Some((_, table)) = tables.try_next().await? {
            for (section, extent) in sections.iter_mut().zip(&table) {
                section.push(extent);
            }
        }
        Ok(self.threads.compute(move |_| container::encode(0, sections)).await)
    }
}

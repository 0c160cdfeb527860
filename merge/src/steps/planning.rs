//! Makes the plan from a listing of the fragments and the tables of a few.

use std::collections::BTreeSet;

use fragment::Name;
use futures::TryStreamExt;

use crate::files::{IN_FLIGHT, NOTES_IN_FLIGHT, in_order};
use crate::plan::VERSION;
use crate::{Error, FragmentSizes, Merger, Plan, Result, Step};
use fragment::container::{self, CUT_OFF, Fault, MALFORMED, MISSING};

/// How many fragments' tables the plan reads.
pub const PLAN_SAMPLES: u64 = 32;

impl Merger {
    /// The plan that [`Step::Plan`] wrote.
    pub async fn plan(&self) -> Result<Plan> {
        let (store, key) = self.output(Step::Plan, 0);
        let bytes = store.get(&key).await?.ok_or(Error::Unfinished(Step::Plan))?;
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let plan = match json["version"].as_u64().map(|version| version as u32) {
            Some(version) if !(1..=VERSION).contains(&version) => Err(Fault::Version(version)),
            _ => serde_json::from_value(json)
                .ok()
                .filter(|plan: &Plan| plan.is_sound(self.forge_tasks()))
                .ok_or(MALFORMED),
        };
        plan.map_err(|fault| self.blame(Step::Plan, 0, fault))
    }

    pub(super) async fn make_plan(&self) -> Result<Vec<u8>> {
        self.settings.validate()?;
        let sizes = self.fragment_sizes().await?;
        // Samples lie at equal steps through the bytes, so that empty tasks do not crowd out full ones.
        let (total, count) = (sizes.iter().sum::<u64>(), PLAN_SAMPLES.min(sizes.len() as u64));
        let mut samples: Vec<(u32, u64)> = Vec::new();
        let (mut end, mut taken) = (0, 0);
        for (task, &size) in sizes.iter().enumerate() {
            end += size;
            let steps = (end * count + total / 2) / total - taken;
            samples.extend((steps > 0).then_some((task as u32, steps)));
            taken += steps;
        }
        let mut tables = in_order(0..samples.len() as u32, IN_FLIGHT, |sample| {
            let name = self.names[samples[sample as usize].0 as usize];
            async move {
                let table = container::fetch_table(&self.fragments, &name.key(), name.task, 1).await;
                Ok(table.map_err(|fault| self.blame_fragment(name, fault))?.0[0])
            }
        });
        let (mut expansion, mut records_a_byte) = (0.0, 0.0);
        while let Some((sample, extent)) = tables.try_next().await? {
            let (task, steps) = samples[sample as usize];
            let weight = steps as f64 / count as f64 / sizes[task as usize] as f64;
            expansion += extent.unpacked_size as f64 * weight;
            records_a_byte += extent.items as f64 * weight;
        }
        let mut plan = Plan::new(&FragmentSizes { sizes, expansion, records_a_byte }, &self.settings);
        if let Some(update) = &self.update {
            plan.sharding = update.sharding;
            let shards: BTreeSet<_> = update.labels.iter().map(|label| plan.shard_of(label.0)).collect();
            plan.merge_tasks = plan.merge_tasks.min(shards.len().max(1) as u32);
        }
        Ok(serde_json::to_vec(&plan).expect("a plan is plain data"))
    }

    async fn fragment_sizes(&self) -> Result<Vec<u64>> {
        let mut sizes = vec![None; self.forge_tasks() as usize];
        if self.update.is_some() {
            // A listing would grow with the volume.
            let size = |at| async move { Ok(self.fragments.head(&self.names[at as usize].key()).await?) };
            sizes =
                in_order(0..self.forge_tasks(), NOTES_IN_FLIGHT, size).map_ok(|found| found.1).try_collect().await?;
        } else {
            let mut entries = self.fragments.list_stream("");
            while let Some(entry) = entries.try_next().await? {
                if let Some(Ok(at)) = Name::parse(&entry.key).map(|name| self.names.binary_search(&name)) {
                    sizes[at] = Some(entry.size);
                }
            }
        }
        let least = (container::table_size(1) + fragment::TRAILER_SIZE) as u64;
        let checked = |(size, &name): (Option<u64>, &Name)| match size {
            Some(size) if size >= least => Ok(size),
            Some(_) => Err(self.blame_fragment(name, CUT_OFF)),
            None => Err(self.blame_fragment(name, MISSING)),
        };
        sizes.into_iter().zip(&*self.names).map(checked).collect()
    }
}

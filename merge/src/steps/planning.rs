//! Makes the plan from a listing of the fragments and the tables of a few.

use futures::TryStreamExt;

use crate::files::{IN_FLIGHT, in_order};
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
            Some(version) if version != VERSION => Err(Fault::Version(version)),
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
            let task = samples[sample as usize].0;
            async move {
                let table = container::fetch_table(&self.fragments, &fragment::key(task), task, 1).await;
                Ok(table.map_err(|fault| self.blame_fragment(task, fault))?.0[0])
            }
        });
        let (mut expansion, mut records_a_byte) = (0.0, 0.0);
        while let Some((sample, extent)) = tables.try_next().await? {
            let (task, steps) = samples[sample as usize];
            let weight = steps as f64 / count as f64 / sizes[task as usize] as f64;
            expansion += extent.unpacked_size as f64 * weight;
            records_a_byte += extent.items as f64 * weight;
        }
        let plan = Plan::new(&FragmentSizes { sizes, expansion, records_a_byte }, &self.settings);
        Ok(serde_json::to_vec(&plan).expect("a plan is plain data"))
    }

    async fn fragment_sizes(&self) -> Result<Vec<u64>> {
        let mut sizes = vec![None; self.forge_tasks() as usize];
        let mut entries = self.fragments.list_stream("");
        while let Some(entry) = entries.try_next().await? {
            if let Some(size) = fragment::task_of(&entry.key).and_then(|task| sizes.get_mut(task as usize)) {
                *size = Some(entry.size);
            }
        }
        let least = (container::table_size(1) + fragment::TRAILER_SIZE) as u64;
        let checked = |(size, task): (Option<u64>, u32)| match size {
            Some(size) if size >= least => Ok(size),
            Some(_) => Err(self.blame_fragment(task, CUT_OFF)),
            None => Err(self.blame_fragment(task, MISSING)),
        };
        sizes.into_iter().zip(0..).map(checked).collect()
    }
}

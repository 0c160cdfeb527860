//! Makes the plan from a listing of the fragments and the tables of a few.

use std::collections::{BTreeSet, HashMap};

use fragment::{Listed, Name};
use futures::TryStreamExt;

use crate::files::{IN_FLIGHT, NOTES_IN_FLIGHT, in_order};
use crate::plan::VERSION;
use crate::{Error, FragmentSizes, IndexParts, Merger, Plan, Result, Step};
use fragment::container::{self, CUT_OFF, Fault, MALFORMED, MISSING, SectionEntry};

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
            _ => {
                serde_json::from_value(json).ok().filter(|plan: &Plan| plan.is_sound(self.files.len())).ok_or(MALFORMED)
            }
        };
        plan.map_err(|fault| self.blame(Step::Plan, 0, fault))
    }

    pub(super) async fn make_plan(&self) -> Result<Vec<u8>> {
        self.settings.validate()?;
        let mut fragments = self.fragment_sizes().await?;
        let sizes =
            fragments.chunk_by(|a, b| a.file == b.file).map(|file| file.iter().map(|it| it.size).sum()).collect();
        // Samples lie at equal steps through the bytes, so that empty tasks do not crowd out full ones.
        fragments.sort_unstable_by_key(|fragment| fragment.name);
        let (total, cutouts) = (fragments.iter().map(|fragment| fragment.size).sum::<u64>(), fragments.len() as u64);
        let (count, mut samples, mut end, mut taken) = (PLAN_SAMPLES.min(cutouts), Vec::new(), 0, 0);
        for fragment in &fragments {
            end += fragment.size;
            let steps = (end * count + total / 2) / total - taken;
            samples.extend((steps > 0).then_some((fragment, steps)));
            taken += steps;
        }
        let mut tables = in_order(0..samples.len() as u32, IN_FLIGHT, |sample| {
            let &Measured { name, records, .. } = samples[sample as usize].0;
            async move {
                if let Some(records) = records {
                    return Ok(records);
                }
                let table = container::fetch_table(&self.fragments, &name.key(), name.task, 1).await;
                Ok(table.map_err(|fault| self.blame_fragment(name, fault))?.0[0])
            }
        });
        let (mut expansion, mut records_a_byte) = (0.0, 0.0);
        while let Some((sample, extent)) = tables.try_next().await? {
            let (fragment, steps) = samples[sample as usize];
            let weight = steps as f64 / count as f64 / fragment.size as f64;
            expansion += extent.unpacked_size as f64 * weight;
            records_a_byte += extent.items as f64 * weight;
        }
        let mut plan = Plan::new(&FragmentSizes { sizes, cutouts, expansion, records_a_byte }, &self.settings);
        if let Some(update) = &self.update {
            plan.sharding = update.sharding;
            let shards: BTreeSet<_> = update.labels.iter().map(|label| plan.shard_of(label.0)).collect();
            plan.merge_tasks = plan.merge_tasks.min(shards.len().max(1) as u32);
            plan.has_index_parts = IndexParts::open(&self.out).await?.is_some();
            plan.has_index_file = !plan.has_index_parts || self.out.head(index::FILE_NAME).await?.is_some();
        }
        Ok(serde_json::to_vec(&plan).expect("a plan is plain data"))
    }

    /// Every fragment, file by file.
    async fn fragment_sizes(&self) -> Result<Vec<Measured>> {
        let mut listed = HashMap::new();
        // In an update, a listing would grow with the volume.
        if self.update.is_none() && self.files.iter().any(|file| file.block.is_none()) {
            listed = self.fragments.list_stream("").map_ok(|entry| (entry.key, entry.size)).try_collect().await?;
        }
        let (listed, least) = (&listed, (container::table_size(1) + fragment::TRAILER_SIZE) as u64);
        let measure = |at: u32| async move {
            let file = &self.files[at as usize];
            let (name, blame) = (file.names[0], |fault| self.blame_fragment(file.names[0], fault));
            if let Some(list) = file.list(&self.fragments).await.map_err(blame)? {
                let each =
                    |(&name, it): (_, Listed)| Measured { file: at, name, size: it.size, records: Some(it.records) };
                return Ok(file.names.iter().zip(list).map(each).collect());
            }
            let size = match self.update {
                Some(_) => self.fragments.head(&name.key()).await?,
                None => listed.get(&name.key()).copied(),
            };
            match size {
                Some(size) if size >= least => Ok(vec![Measured { file: at, name, size, records: None }]),
                Some(_) => Err(blame(CUT_OFF)),
                None => Err(blame(MISSING)),
            }
        };
        in_order(0..self.files.len() as u32, NOTES_IN_FLIGHT, measure).map_ok(|file| file.1).try_concat().await
    }
}

/// What is known of a fragment before it is read.
struct Measured {
    file: u32,
    name: Name,
    size: u64,
    records: Option<SectionEntry>,
}

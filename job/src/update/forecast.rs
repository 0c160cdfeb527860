//! Forecasts an update from what its job took, and from a look at a few of its tasks.

use cost::{Edited, Forecast, Requests, Trial, Whole};
use forge::{Forge, Input};

use super::Edits;
use crate::{Job, Report, Result, Spec, sampling};

/// How many tasks are looked at, to learn which share must be traced again.
const MOST_EXAMINED: usize = 32;

impl Edits {
    /// It traces one task to learn how long that takes, and writes nothing.
    pub async fn forecast(&self, job: &Job, (spec, input): (&Spec, &Input), report: &Report) -> Result<Forecast> {
        let (stale, unsure): (Vec<_>, Vec<_>) = self.tasks.iter().partition(|edit| edit.is_stale);
        let examined: Vec<_> = unsure.iter().step_by(unsure.len().div_ceil(MOST_EXAMINED).max(1)).collect();
        let (forge, mut forged) = (Forge::new(sampling::one_thread()?), stale.len() as f64);
        for edit in &examined {
            let (_, renaming) = self.examine(edit, job, &spec.forge, input, &forge.machine.threads).await?;
            forged += if renaming.is_none() { unsure.len() as f64 / examined.len() as f64 } else { 0.0 };
        }
        let task = stale.first().or(unsure.get(unsure.len() / 2)).map_or(0, |edit| edit.earlier.task);
        let (Trial { cpu_seconds, requests, fragment_bytes }, _) =
            sampling::try_task(&forge, &Spec { block: [1; 3], ..spec.clone() }, input, task, report.waivers).await?;

        let (index, result) = (job.label_index().await?, &report.result);
        let vertices: u64 = index
            .get(&[&self.labels[..], &self.rooted_anew].concat())
            .await?
            .iter()
            .map(|facts| facts.report.vertices)
            .sum();
        let tasks = report.forge_tasks as f64;
        // Rewritten chunks may change every label in them.
        let stale_share = self.tasks.iter().filter(|edit| edit.is_stale || edit.is_merged_again).count() as f64 / tasks;
        let whole = Whole {
            task_seconds: cpu_seconds,
            task_input: Requests {
                gets: requests.gets as f64,
                bytes_read: requests.bytes_read as f64,
                ..Requests::default()
            },
            fragment_bytes: fragment_bytes as f64,
            shards: f64::from(index.sharding.shard_bits).exp2(),
            skeletons: result.skeletons as f64,
            skeleton_bytes: result.bytes as f64,
            has_index_parts: merge::IndexParts::open(&job.folder.out).await?.is_some(),
            index_bytes: job.folder.out.head(index::FILE_NAME).await?.unwrap_or(0) as f64,
        };
        let edited = Edited {
            tasks: self.tasks.len() as f64,
            forged_tasks: forged,
            labels: (2 * self.labels.len() + self.rooted_anew.len()) as f64 + stale_share * whole.skeletons,
            share: (vertices as f64 / result.vertices.max(1) as f64 + stale_share).min(1.0),
        };
        Ok(Forecast::of_update(sampling::layout(spec.blocks(), input), &spec.merge, whole, edited))
    }
}

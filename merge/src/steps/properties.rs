//! Neuroglancer's segment properties, by which its list of segments can be sorted and searched.
//!
//! See <https://github.com/google/neuroglancer/blob/master/src/datasource/precomputed/segment_properties.md>.

use futures::TryStreamExt;
use index::Entry;
use serde::{Deserialize, Serialize};
use skeleton::{Label, Measures};

use super::merging::ENTRIES;
use crate::files::{IN_FLIGHT, in_order};
use crate::{Merger, Plan, Result, Step, update};
use fragment::container;

/// The folder within a result.
pub const PROPERTIES_FOLDER: &str = "segment_properties";
/// The viewer loads the whole list, which has about 30 bytes a label.
const MOST_LISTED: u64 = 1_000_000;

#[derive(Serialize, Deserialize)]
struct Info {
    #[serde(rename = "@type")]
    format: String,
    inline: Inline,
}

#[derive(Serialize, Deserialize)]
struct Inline {
    ids: Vec<String>,
    properties: (Property<f32>, Property<u32>, Property<u32>, Property<u32>),
}

#[derive(Serialize, Deserialize)]
struct Property<T> {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    data_type: String,
    values: Vec<T>,
}

impl Merger {
    /// Writes the properties, unless there are none or too many. Returns whether it did.
    pub(super) async fn write_properties(&self, plan: &Plan) -> Result<bool> {
        let key = format!("{PROPERTIES_FOLDER}/info");
        let (mut rows, mut is_listed) = (Vec::new(), true);
        if let Some(update) = &self.update {
            let before = self.out.get(&key).await?;
            is_listed = before.is_some() || update.skeletons == 0;
            let before = self.threads.compute(move |_| before.map(|json| decode(&json)).transpose()).await;
            rows = before.map_err(|cause| update::unusable(&self.out, &key, cause))?.unwrap_or_default();
            rows.retain(|row| !update.has(Label(row.0)));
        }
        if !is_listed || !(1..=MOST_LISTED).contains(&(rows.len() as u64 + self.sum_reports(plan).await?.skeletons)) {
            self.out.delete(self.update.is_some().then_some(&key)).await?;
            return Ok(false);
        }
        let mut sections = in_order(0..plan.merge_tasks, IN_FLIGHT, |task| self.read_summary(plan, task, ENTRIES));
        while let Some((task, section)) = sections.try_next().await? {
            for entry in container::items::<Entry>(&section) {
                let (entry, _) = entry.map_err(|fault| self.blame(Step::Merge, task, fault))?;
                rows.push((entry.label.0, entry.measures));
            }
        }
        let json = self.threads.compute(move |_| encode(rows)).await;
        self.store_files(vec![(key, json)]).await?;
        Ok(true)
    }
}

fn decode(json: &[u8]) -> Result<Vec<(u64, Measures)>, Box<dyn std::error::Error + Send + Sync>> {
    let Inline { ids, properties: (lengths, tips, forks, trees) } = serde_json::from_slice::<Info>(json)?.inline;
    let counts = tips.values.into_iter().zip(forks.values).zip(trees.values);
    let row = |((id, length), ((tips, branch_points), trees)): ((String, f32), _)| {
        Ok((id.parse()?, Measures { cable_length: length.into(), vertices: 0, tips, branch_points, trees }))
    };
    ids.into_iter().zip(lengths.values).zip(counts).map(row).collect()
}

fn encode(mut rows: Vec<(u64, Measures)>) -> Vec<u8> {
    rows.sort_unstable_by_key(|row| row.0);
    let count = |id: &str, of: fn(&Measures) -> u32| {
        let values = rows.iter().map(|row| of(&row.1)).collect();
        Property { id: id.into(), kind: "number".into(), data_type: "uint32".into(), values }
    };
    let values = rows.iter().map(|row| row.1.cable_length.round() as f32).collect();
    let properties = (
        Property { id: "cable_length".into(), kind: "number".into(), data_type: "float32".into(), values },
        count("tips", |measures| measures.tips),
        count("branch_points", |measures| measures.branch_points),
        count("trees", |measures| measures.trees),
    );
    let inline = Inline { ids: rows.iter().map(|row| row.0.to_string()).collect(), properties };
    serde_json::to_vec(&Info { format: "neuroglancer_segment_properties".into(), inline })
        .expect("properties are plain data")
}

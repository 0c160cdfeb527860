//! Neuroglancer's segment properties, by which its list of segments can be sorted and searched.
//!
//! See <https://github.com/google/neuroglancer/blob/master/src/datasource/precomputed/segment_properties.md>.

use futures::TryStreamExt;
use index::Entry;
use serde::Serialize;
use skeleton::Measures;

use super::merging::ENTRIES;
use crate::files::{IN_FLIGHT, in_order};
use crate::{Merger, Plan, Result, Step};
use fragment::container;

/// The folder within a result.
pub const PROPERTIES_FOLDER: &str = "segment_properties";
/// The viewer loads the whole list, which has about 30 bytes a label.
const MOST_LISTED: u64 = 1_000_000;

#[derive(Serialize)]
struct Info {
    #[serde(rename = "@type")]
    format: &'static str,
    inline: Inline,
}

#[derive(Serialize)]
struct Inline {
    ids: Vec<String>,
    properties: (Property<f32>, Property<u32>, Property<u32>, Property<u32>),
}

#[derive(Serialize)]
struct Property<T> {
    id: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    data_type: &'static str,
    values: Vec<T>,
}

impl Merger {
    /// Writes the properties, unless there are none or too many. Returns whether it did.
    pub(super) async fn write_properties(&self, plan: &Plan) -> Result<bool> {
        if !(1..=MOST_LISTED).contains(&self.sum_reports(plan).await?.skeletons) {
            return Ok(false);
        }
        let mut rows = Vec::new();
        let mut sections = in_order(0..plan.merge_tasks, IN_FLIGHT, |task| self.read_summary(plan, task, ENTRIES));
        while let Some((task, section)) = sections.try_next().await? {
            for entry in container::items::<Entry>(&section) {
                let (entry, _) = entry.map_err(|fault| self.blame(Step::Merge, task, fault))?;
                rows.push((entry.label.0, entry.measures));
            }
        }
        let json = self.threads.compute(move |_| encode(rows)).await;
        self.out.create(&format!("{PROPERTIES_FOLDER}/info"), json).await?;
        Ok(true)
    }
}

fn encode(mut rows: Vec<(u64, Measures)>) -> Vec<u8> {
    rows.sort_unstable_by_key(|row| row.0);
    let count = |id, of: fn(&Measures) -> u32| {
        let values = rows.iter().map(|row| of(&row.1)).collect();
        Property { id, kind: "number", data_type: "uint32", values }
    };
    let values = rows.iter().map(|row| row.1.cable_length.round() as f32).collect();
    let properties = (
        Property { id: "cable_length", kind: "number", data_type: "float32", values },
        count("tips", |measures| measures.tips),
        count("branch_points", |measures| measures.branch_points),
        count("trees", |measures| measures.trees),
    );
    let inline = Inline { ids: rows.iter().map(|row| row.0.to_string()).collect(), properties };
    serde_json::to_vec(&Info { format: "neuroglancer_segment_properties", inline }).expect("properties are plain data")
}

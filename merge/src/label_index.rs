//! Which tasks hold each label, and what the result has of it. An update starts from this, and so does a job of some labels.
//!
//! It is a folder of shards that are laid out as the result's are, with an `info` that says how.

use serde::{Deserialize, Serialize};
use shard::Spec;
use store::Store;

use crate::{Report, Result, by_label};

const VERSION: u32 = 1;
const INFO: &str = "info";

/// What the index has of one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelFacts {
    /// The forge tasks that hold any voxel of it, sorted.
    pub tasks: Vec<u32>,
    /// The `.spatial` files that list it.
    pub(crate) cells: Vec<u64>,
    /// Its share of the totals.
    pub report: Report,
}

#[derive(Serialize, Deserialize)]
struct Info {
    version: u32,
    /// That of the result.
    sharding: Spec,
}

/// An open index of labels.
pub struct LabelIndex {
    folder: Store,
    /// The layout of the result.
    pub sharding: Spec,
}

impl LabelIndex {
    pub(crate) async fn write_info(folder: &Store, sharding: Spec) -> Result<()> {
        Ok(folder
            .put(INFO, serde_json::to_vec(&Info { version: VERSION, sharding }).expect("it is plain data"))
            .await?)
    }

    /// `None` if the job has none, or one of another version.
    pub async fn open(folder: &Store) -> Result<Option<Self>> {
        let info = folder.get(INFO).await?.and_then(|bytes| serde_json::from_slice::<Info>(&bytes).ok());
        let info = info.filter(|info| info.version == VERSION && info.sharding.validate().is_ok());
        Ok(info.map(|info| Self { folder: folder.clone(), sharding: info.sharding }))
    }

    /// What it has of each label, which is nothing for one that no task holds.
    pub async fn get(&self, labels: &[u64]) -> Result<Vec<LabelFacts>> {
        Ok(by_label::look_up(&self.folder, self.sharding, labels)
            .await?
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect())
    }
}

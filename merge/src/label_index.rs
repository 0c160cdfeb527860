//! Which tasks hold each label, and what the result has of it. An update starts from this, and so does a job of some labels.
//!
//! It is a folder of shards that are laid out as the result's are, with an `info` that says how.

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use shard::{Encoding, Spec};
use skeleton::packed;
use store::Store;

use crate::files::IN_FLIGHT;
use crate::{Error, Report, Result};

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
    pub(crate) fn spec(result: Spec) -> Spec {
        Spec { data_encoding: Encoding::Raw, ..result }
    }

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
        let damaged = |cause: &dyn ToString| Error::Unusable {
            file: self.folder.location().to_string(),
            cause: cause.to_string(),
        };
        let (reader, spec) = (shard::Reader::new(Self::spec(self.sharding)), self.sharding);
        // The reader takes a file that is gone for an empty one.
        let shards: std::collections::BTreeSet<_> =
            labels.iter().map(|&label| spec.file_name(spec.place(label).shard)).collect();
        let sizes: Vec<_> = shards.iter().map(|name| self.folder.head(name)).collect();
        if stream::iter(sizes).buffer_unordered(IN_FLIGHT).try_collect::<Vec<_>>().await?.contains(&None) {
            return Err(damaged(&"one of its files is gone"));
        }
        let extents = reader.locate(&self.folder, labels).await.map_err(|error| match error {
            shard::ReadError::Store(error) => error.into(),
            error => damaged(&error),
        })?;
        let extents = extents.into_iter().enumerate().filter_map(|(number, extent)| Some((number, extent?))).collect();
        let requests: Vec<_> =
            self.folder.join_extents(extents).into_iter().map(|it| self.folder.get_joined(it)).collect();
        let (mut answers, mut all) =
            (stream::iter(requests).buffer_unordered(IN_FLIGHT), vec![LabelFacts::default(); labels.len()]);
        while let Some(answer) = answers.try_next().await? {
            for (number, bytes) in answer {
                all[number] = packed::take(&mut &bytes[..]).ok_or_else(|| damaged(&"an entry is malformed"))?;
            }
        }
        Ok(all)
    }
}

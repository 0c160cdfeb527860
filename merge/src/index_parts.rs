//! The index of a large result, in parts. The merge's own tasks write them, and a query or an update touches only a few.
//!
//! `index/` has each label's [`Entry`] in shards that are laid out as the result's are. The boxes are in the `.spatial` files.

use std::fs::File;

use fragment::Geometry;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use index::{BoxQuery, Entry, SortedRuns, SpatialFile};
use serde::{Deserialize, Serialize};
use shard::Spec;
use skeleton::Label;
use store::Store;

use crate::{Cells, Error, Result, by_label, cells, update};

/// The folder within a result.
pub const INDEX_FOLDER: &str = "index";
const INFO: &str = "info";
const VERSION: u32 = 1;
/// A `.spatial` file or a shard may have megabytes.
const FILES_IN_FLIGHT: usize = 16;
/// Entries are sorted in memory up to this many bytes.
const RUN_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Info {
    version: u32,
    /// That of the result.
    sharding: Spec,
    geometry: Geometry,
    /// Whether a cell with no skeleton has no `.spatial` file.
    omits_empty_cells: bool,
}

/// An open index in parts.
pub struct IndexParts {
    out: Store,
    folder: Store,
    info: Info,
}

impl IndexParts {
    pub(crate) async fn write_info(
        out: &Store,
        sharding: Spec,
        geometry: Geometry,
        omits_empty_cells: bool,
    ) -> Result<()> {
        let info = serde_json::to_vec(&Info { version: VERSION, sharding, geometry, omits_empty_cells });
        Ok(out.child(INDEX_FOLDER)?.put(INFO, info.expect("it is plain data")).await?)
    }

    /// `None` if the result has none.
    pub async fn open(out: &Store) -> Result<Option<Self>> {
        let folder = out.child(INDEX_FOLDER)?;
        let Some(bytes) = folder.get(INFO).await? else { return Ok(None) };
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(version) = json["version"].as_u64().filter(|&version| version > VERSION.into()) {
            return Err(Error::Version { file: folder.location().join(INFO).to_string(), version: version as u32 });
        }
        let is_sound = |info: &Info| crate::plan::is_sound(info.sharding) && info.geometry.check_shape().is_ok();
        let info = serde_json::from_value(json).ok().filter(is_sound);
        Ok(Some(Self {
            out: out.clone(),
            info: info.ok_or_else(|| update::unusable(&folder, INFO, "it is malformed"))?,
            folder,
        }))
    }

    /// What is known of each label, or `None` for one with no skeleton.
    pub async fn entries(&self, labels: &[u64]) -> Result<Vec<Option<Entry>>> {
        by_label::look_up(&self.folder, self.info.sharding, labels).await
    }

    /// See [`index::Index::labels_in`].
    pub async fn labels_in(&self, min: [f64; 3], max: [f64; 3]) -> Result<Vec<(Label, bool)>> {
        let (mut query, near) = (BoxQuery::new(min, max), Cells::of(&self.info.geometry).near(min, max));
        let mut files = self.spatial_files(near);
        while let Some(file) = files.try_next().await? {
            file.boxes.into_iter().for_each(|(label, bounds)| query.offer(label, bounds));
        }
        Ok(query.labels())
    }

    /// Every `.spatial` file, in order.
    pub fn all_spatial_files(&self) -> impl Stream<Item = Result<SpatialFile>> + Unpin {
        self.spatial_files((0..Cells::of(&self.info.geometry).count()).collect())
    }

    fn spatial_files(&self, cells: Vec<u64>) -> impl Stream<Item = Result<SpatialFile>> + Unpin {
        let read = move |cell| async move {
            let name = Cells::of(&self.info.geometry).file_name(cell);
            let json = match self.info.omits_empty_cells {
                true => self.out.get(&name).await?,
                false => Some(update::read(&self.out, &name).await?),
            };
            let boxes = json.map(|json| cells::parse_boxes(&json)).transpose();
            let boxes = boxes.map_err(|cause| update::unusable(&self.out, &name, cause))?;
            Ok(boxes.map(|boxes| SpatialFile { id: cell + 1, name, boxes }))
        };
        stream::iter(cells).map(read).buffered(FILES_IN_FLIGHT).try_filter_map(|file| std::future::ready(Ok(file)))
    }

    /// Every entry, in the order of `key`. They pass through `scratch`, which must be an empty file.
    pub async fn all_entries<K: Ord>(
        &self,
        scratch: File,
        key: fn(Label) -> K,
    ) -> Result<impl Iterator<Item = index::Result<Entry>> + use<K>> {
        let (mut runs, mut run, mut bytes) = (SortedRuns::new(scratch), Vec::new(), 0);
        let no_room = |cause: index::Error| Error::Scratch { folder: std::env::temp_dir(), cause: cause.into() };
        let count = 1_u64 << self.info.sharding.shard_bits;
        let read = |shard| by_label::read_shard(&self.folder, self.info.sharding, shard);
        let mut shards = stream::iter(0..count).map(read).buffered(FILES_IN_FLIGHT).enumerate();
        while let Some((number, values)) = shards.next().await {
            let values = values?;
            bytes += values.iter().map(|value| value.1.len()).sum::<usize>();
            run.extend(values);
            if bytes > RUN_BYTES || number as u64 + 1 == count {
                run.sort_unstable_by_key(|value| key(Label(value.0)));
                runs.add(&run.drain(..).map(|value| value.1).collect::<Vec<_>>().concat()).map_err(no_room)?;
                bytes = 0;
            }
        }
        runs.merged(key).map_err(no_room)
    }
}

//! Writes merged labels: as new files, or in an update into those that exist.

use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};
use shard::{Change, Spec};
use store::{Bytes, Store};

use crate::files::IN_FLIGHT;
use crate::{Error, Merger, Result, update};

/// An update holds each shard three times while it changes it.
const SHARDS_CHANGED_AT_ONCE: usize = 2;

/// Labels in the order of their shards, each with its bytes unless it has none.
pub(super) type Values = Vec<(u64, Option<Vec<u8>>)>;

impl Merger {
    /// Writes these shards of a folder. An update leaves those alone that have none of the values.
    pub(super) async fn store_shards(
        &self,
        folder: &Store,
        spec: Spec,
        shards: Range<u64>,
        values: Values,
    ) -> Result<()> {
        let mut values = values.into_iter().peekable();
        let of_shard =
            |shard| std::iter::from_fn(|| values.next_if(|value| spec.place(value.0).shard == shard)).collect();
        let files: Vec<(String, Values)> =
            shards.clone().map(|shard| spec.file_name(shard)).zip(shards.map(of_shard)).collect();
        let Some(update) = &self.update else {
            let encode = move |(name, values): (_, Values)| {
                (name, shard::encode(&spec, values.into_iter().filter_map(|(label, bytes)| Some((label, bytes?)))))
            };
            return create_all(folder, self.threads.compute(move |_| files.into_iter().map(encode).collect()).await)
                .await;
        };
        let change = Change { number: update.number.into(), time: update.time };
        let patch = |(name, values): (String, Values)| async move {
            let before = update::read(folder, &name).await?;
            let file = before.clone();
            let after = self.threads.compute(move |_| shard::patch(&spec, &file, &values, change)).await;
            if let Some(after) = after.map_err(|cause| update::unusable(folder, &name, cause))? {
                folder.replace(&name, &before, after).await?;
            }
            Ok(())
        };
        let changed: Vec<_> = files.into_iter().filter(|file| !file.1.is_empty()).map(patch).collect();
        stream::iter(changed).buffer_unordered(SHARDS_CHANGED_AT_ONCE).try_collect().await
    }

    /// Writes one file a label, and in an update deletes those of labels that have no skeleton.
    pub(super) async fn store_unsharded(&self, values: Values) -> Result<()> {
        let gone: Vec<_> = values.iter().filter(|value| value.1.is_none()).map(|value| value.0.to_string()).collect();
        self.store_files(values.into_iter().filter_map(|(label, bytes)| Some((label.to_string(), bytes?))).collect())
            .await?;
        if self.update.is_some() {
            self.out.delete(gone).await?;
        }
        Ok(())
    }

    /// Writes files in the skeleton folder. Only an update replaces any.
    pub(super) async fn store_files(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        if self.update.is_none() {
            return create_all(&self.out, files).await;
        }
        let put = |(key, bytes): (String, Vec<u8>)| async move { self.out.put(&key, bytes).await };
        Ok(stream::iter(files).map(put).buffer_unordered(IN_FLIGHT).try_collect().await?)
    }
}

/// A file that exists must be the same, as it is after a task has run twice.
async fn create_all(folder: &Store, files: Vec<(String, Vec<u8>)>) -> Result<()> {
    let create = |(key, bytes): (String, Vec<u8>)| async move {
        let bytes = Bytes::from(bytes);
        let is_ours = folder.create(&key, bytes.clone()).await? || folder.get(&key).await? == Some(bytes);
        is_ours.then_some(()).ok_or_else(|| Error::Stale(folder.location().join(&key).to_string()))
    };
    stream::iter(files).map(create).buffer_unordered(IN_FLIGHT).try_collect().await
}

//! Reads a folder with one packed value for each label, in shards that are laid out as a result's are.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use shard::{Encoding, Place, ReadError, Reader, Spec};
use skeleton::packed;
use store::{Bytes, Extent, Store};

use crate::files::IN_FLIGHT;
use crate::{Error, Result, update::unusable};

/// The folder's layout, from that of the result.
pub(crate) fn spec(result: Spec) -> Spec {
    Spec { data_encoding: Encoding::Raw, ..result }
}

fn unreadable(folder: &Store) -> impl Fn(ReadError) -> Error {
    |error| match error {
        ReadError::Store(error) => error.into(),
        error => unusable(folder, "", error),
    }
}

/// A reader takes a file that is gone for an empty one.
async fn refuse_absent(folder: &Store, key: String) -> Result<()> {
    folder.head(&key).await?.map(drop).ok_or_else(|| unusable(folder, &key, "it does not exist"))
}

/// Each label's value, if it has one.
pub(crate) async fn look_up<T: DeserializeOwned>(
    folder: &Store,
    result: Spec,
    labels: &[u64],
) -> Result<Vec<Option<T>>> {
    let extents = Reader::new(spec(result)).locate(folder, labels).await.map_err(unreadable(folder))?;
    let lacking = labels.iter().zip(&extents).filter(|label| label.1.is_none());
    let shards: BTreeSet<_> = lacking.map(|(&label, _)| result.file_name(result.place(label).shard)).collect();
    let checks: Vec<_> = shards.into_iter().map(|key| refuse_absent(folder, key)).collect();
    stream::iter(checks).buffer_unordered(IN_FLIGHT).try_collect::<()>().await?;

    let extents = extents.into_iter().enumerate().filter_map(|(number, extent)| Some((number, extent?))).collect();
    let mut all: Vec<_> = labels.iter().map(|_| None).collect();
    for (number, bytes) in folder.get_extents(extents, |number, bytes| (number, bytes)).await? {
        all[number] = Some(packed::take(&mut &bytes[..]).ok_or_else(|| unusable(folder, "", "an entry is malformed"))?);
    }
    Ok(all)
}

/// The labels of one shard, each with its value still packed.
pub(crate) async fn read_shard(folder: &Store, result: Spec, shard: u64) -> Result<Vec<(u64, Bytes)>> {
    let (key, places) =
        (result.file_name(shard), (0..1 << result.minishard_bits).map(|minishard| Place { shard, minishard }));
    let minishards =
        Reader::new(spec(result)).minishards(folder, places.collect()).await.map_err(unreadable(folder))?;
    let values: Vec<_> = minishards.values().flat_map(|minishard| minishard.iter()).collect();
    if values.is_empty() {
        refuse_absent(folder, key.clone()).await?;
    }
    let extents = values.iter().map(|value| Extent { key: key.clone(), range: value.1.clone() });
    Ok(folder.get_extents(extents.enumerate().collect(), |number, bytes| (values[number].0, bytes)).await?)
}

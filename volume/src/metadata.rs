//! What the metadata of all formats has in common.

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use store::Store;

use crate::{Error, Result};

/// The most bytes in a metadata file.
const LARGEST: usize = 64 << 20;
/// One page of a listing.
const SAMPLE: usize = 1000;

/// A JSON file, if it exists.
pub(crate) async fn json(store: &Store, key: &str) -> Result<Option<Value>> {
    let Some(object) = store.get_object(key).await? else { return Ok(None) };
    let bytes = object.compression.decompress(&object.bytes, LARGEST).map_err(|cause| cause.to_string());
    bytes.and_then(|bytes| parse(&bytes)).map(Some).map_err(|cause| Error::invalid(&store.location().join(key), cause))
}

/// The first keys in a folder of chunks, or none if it cannot be listed. A folder without any chunk is an error.
pub(crate) async fn sample_chunks(store: &Store) -> Result<Vec<String>> {
    let Ok(sample) = store.list_stream("").take(SAMPLE).try_collect::<Vec<_>>().await else { return Ok(Vec::new()) };
    let is_chunk = |key: &String| !key.starts_with('.') && !key.ends_with(".json");
    let keys: Vec<String> = sample.into_iter().map(|entry| entry.key).filter(is_chunk).collect();
    if keys.is_empty() { Err(Error::NoChunks { location: store.location().clone() }) } else { Ok(keys) }
}

/// The end of a message, which names some of the folders that the user may have meant.
pub(crate) async fn folders_in(store: &Store) -> String {
    let folders = store.list_folder("").await.map(|listing| listing.folders).unwrap_or_default();
    if folders.is_empty() {
        String::new()
    } else {
        format!("; it holds {}", folders[..folders.len().min(10)].join(", "))
    }
}

/// Parses JSON. Some writers print whole numbers as `64.0`, so those become integers.
fn parse(bytes: &[u8]) -> Result<Value, String> {
    fn make_whole(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(make_whole),
            Value::Object(members) => members.values_mut().for_each(make_whole),
            _ if value.is_f64() => {
                if let Some(number) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15) {
                    *value = (number as i64).into();
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::from_slice(bytes).map_err(|cause| format!("it is not JSON: {cause}"))?;
    make_whole(&mut value);
    Ok(value)
}

/// Some servers refuse what they do not have, and a user may be allowed into an array but not its parent.
pub(crate) fn optional<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    result.or_else(|error| if error.is_denied() { Ok(None) } else { Err(error) })
}

/// The same for a folder that may be no part of the volume, and so may hold anything.
pub(crate) fn if_readable<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    optional(result).or_else(|error| if matches!(error, Error::Invalid { .. }) { Ok(None) } else { Err(error) })
}

/// A list's items, or none if it is no list.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn not_one_channel(channels: u64) -> String {
    format!("it has {channels} channels, but a segmentation has one")
}

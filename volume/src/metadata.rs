//! What the metadata of all formats has in common.

use cutout::Element;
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

/// The little-endian type with a name such as `uint32`.
pub(crate) fn element(name: &str) -> Result<Element, String> {
    let lowercase = name.to_ascii_lowercase();
    let bytes = match lowercase.strip_prefix('u').unwrap_or(&lowercase) {
        "bool" | "int8" => 1,
        "int16" => 2,
        "int32" => 4,
        "int64" => 8,
        _ => return Err(not_labels(name)),
    };
    Ok(Element { signed: lowercase.starts_with('i'), ..Element::unsigned(bytes) })
}

/// The type that NumPy writes as `<u4`, for example.
pub(crate) fn numpy_element(code: &str) -> Result<Element, String> {
    let (kind, bytes) = code.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1).unwrap_or_default();
    let name = match (kind, bytes.parse::<u8>().map(|bytes| u32::from(bytes) * 8)) {
        ("b", Ok(8)) => "bool".into(),
        ("u", Ok(bits)) => format!("uint{bits}"),
        ("i", Ok(bits)) => format!("int{bits}"),
        ("f", Ok(bits)) => format!("float{bits}"),
        _ => code.into(),
    };
    Ok(Element { big_endian: code.starts_with('>'), ..element(&name)? })
}

pub(crate) fn not_labels(data_type: &str) -> String {
    format!("its voxels are {data_type}, but labels must be integers or booleans")
}

pub(crate) fn not_one_channel(channels: u64) -> String {
    format!("it has {channels} channels, but a segmentation has one")
}

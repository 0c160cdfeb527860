//! What the metadata of all formats has in common.

use cutout::Element;
use serde_json::Value;
use store::{Bytes, Store};

use crate::{Error, Result};

/// The most bytes in a metadata file.
const LARGEST: usize = 64 << 20;

/// A metadata file's bytes, without their `Content-Encoding`.
pub(crate) async fn read(store: &Store, key: &str) -> Result<Option<Bytes>> {
    let Some(object) = store.get_object(key).await? else { return Ok(None) };
    let bytes = object.compression.decompress(&object.bytes, LARGEST);
    bytes.map(Some).map_err(|cause| Error::invalid(&store.location().join(key), cause))
}

/// Parses JSON. Some writers print whole numbers as `64.0`, so those become integers.
pub(crate) fn parse(bytes: &[u8]) -> Result<Value, String> {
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
    let mut value = serde_json::from_slice(bytes).map_err(|cause| format!("is not JSON: {cause}"))?;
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

pub(crate) fn not_labels(data_type: &str) -> String {
    format!("its voxels are {data_type}, but labels must be integers or booleans")
}

pub(crate) fn not_one_channel(channels: u64) -> String {
    format!("it has {channels} channels, but a segmentation has one")
}

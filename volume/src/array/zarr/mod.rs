//! Zarr versions 2 and 3, and OME-Zarr. zarrs interprets the metadata.
//!
//! See <https://zarr-specs.readthedocs.io/en/latest/v3/core/index.html>.

mod chunks;

use std::sync::Arc;

use chunks::Chunks;
use serde::Deserialize;
use serde_json::Value;
use store::Store;
use zarrs::metadata::{ArrayMetadata, v3::ArrayMetadataV3};

use super::{attributes, ome};
use crate::axes::{Axes, Dimension, Unnamed};
use crate::{Error, Format, Info, Result, Source, Volume, metadata};

/// An array or a group.
struct Node {
    /// An array's metadata, in the terms of version 3.
    array: Option<ArrayMetadataV3>,
    attributes: Value,
}

/// Opens the array or the pyramid in `store`, if there is one.
pub(crate) async fn open(store: &Store, source: &Source) -> Result<Option<Volume>> {
    let Some(node) = Node::read(store).await? else { return Ok(None) };
    let invalid = |cause: String| Error::invalid(&source.location, cause);
    if let Some(array) = node.array {
        let mut own = node.attributes;
        if let (Some(names), Some(own)) = (&array.dimension_names, own.as_object_mut()) {
            own.insert("dimension_names".into(), names.clone().into());
        }
        let dimensions =
            level_in_parent(store).await?.unwrap_or_else(|| attributes::dimensions(&own, array.shape.len()));
        let axes = Axes::find(&array.shape, &dimensions, Unnamed::Zyx).map_err(invalid)?;
        source.choose(&[axes.resolution(&dimensions)])?;
        return open_array(store.clone(), source, array, &dimensions, 0).await.map(Some);
    }

    let levels = ome::levels(&node.attributes).map_err(invalid)?;
    if levels.is_empty() {
        return Err(invalid(format!("it is a Zarr group, not an array{}", metadata::folders_in(store).await)));
    }
    if let Some(labels) = optional(Node::read(&store.child("labels")?).await)?
        && let Some(name) = ome::member(&labels.attributes, "labels")[0].as_str()
    {
        return Err(invalid(format!(
            "it is an image; its labels are at {}",
            source.location.join("labels").join(name)
        )));
    }
    let resolution = |level: &ome::Level| {
        Axes::find(&vec![1; level.dimensions.len()], &level.dimensions, Unnamed::Zyx)
            .ok()?
            .resolution(&level.dimensions)
    };
    let mip = source.choose(&levels.iter().map(resolution).collect::<Vec<_>>())?;
    let store = store.child(&levels[mip].path)?;
    let array = Node::read(&store).await?.and_then(|node| node.array);
    let array =
        array.ok_or_else(|| invalid(format!("its multiscales name {:?}, which is no array", levels[mip].path)))?;
    open_array(store, source, array, &levels[mip].dimensions, mip as u32).await.map(Some)
}

async fn open_array(
    store: Store,
    source: &Source,
    array: ArrayMetadataV3,
    dimensions: &[Dimension],
    mip: u32,
) -> Result<Volume> {
    let invalid = |cause: String| Error::invalid(store.location(), cause);
    let shape = array.shape.clone();
    let axes = Axes::find(&shape, dimensions, Unnamed::Zyx).map_err(invalid)?;
    let chunks = Chunks::new(array, axes).map_err(invalid)?;
    let info = Info {
        mip,
        sharded: chunks.is_sharded(),
        ..axes.info(source, Format::Zarr, &shape, chunks.shape(), dimensions)?
    };
    if chunks.fill == 0 {
        metadata::sample_chunks(&store).await?;
    }
    Ok(Volume { info, location: source.location.clone(), store, reader: Arc::new(chunks) })
}

/// What the pyramid that an array belongs to says of it.
async fn level_in_parent(store: &Store) -> Result<Option<Vec<Dimension>>> {
    let Some(parent) = optional(Node::read(&store.child("..")?).await)? else { return Ok(None) };
    let levels =
        ome::levels(&parent.attributes).map_err(|cause| Error::invalid(&store.location().join(".."), cause))?;
    Ok(levels.into_iter().find(|level| level.path == store.location().name()).map(|level| level.dimensions))
}

/// Some servers refuse what they do not have, and a user may be allowed into an array but not its parent.
pub(super) fn optional<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    result.or_else(|error| if error.is_denied() { Ok(None) } else { Err(error) })
}

impl Node {
    async fn read(store: &Store) -> Result<Option<Self>> {
        let (version_3, version_2) = (metadata::json(store, "zarr.json").await, metadata::json(store, ".zarray"));
        let (json, attributes) = match version_3 {
            Ok(Some(json)) => {
                (Some(json.clone()).filter(|json| json["node_type"] != "group"), json["attributes"].clone())
            }
            Err(error) if !error.is_denied() => return Err(error),
            _ => match (optional(version_2.await)?, optional(metadata::json(store, ".zattrs").await)?) {
                (None, None) if optional(metadata::json(store, ".zgroup").await)?.is_none() => {
                    return version_3.map(|_| None);
                }
                (json, attributes) => (json, attributes.unwrap_or_default()),
            },
        };
        let array = json.map(to_version_3).transpose().map_err(|cause| Error::invalid(store.location(), cause))?;
        let attributes = if attributes.is_object() { attributes } else { Value::Object(Default::default()) };
        Ok(Some(Self { array, attributes }))
    }
}

fn to_version_3(json: Value) -> Result<ArrayMetadataV3, String> {
    let unreadable = |cause: &dyn std::fmt::Display| format!("its Zarr metadata cannot be read: {cause}");
    // The type is judged first, since zarrs has its own words for those that it does not know.
    match json["zarr_format"].as_u64() {
        Some(2) => metadata::numpy_element(json["dtype"].as_str().unwrap_or("records"))?,
        _ => metadata::element(json["data_type"].as_str().unwrap_or("of an extension's type"))?,
    };
    if json["shape"].as_array().is_some_and(|shape| shape.len() > 32) {
        return Err(unreadable(&"it has more than 32 dimensions"));
    }
    let metadata = match json["zarr_format"].as_u64() {
        Some(2) => Deserialize::deserialize(json).map(ArrayMetadata::V2),
        _ => Deserialize::deserialize(json).map(ArrayMetadata::V3),
    };
    match metadata.map_err(|cause| unreadable(&cause))? {
        ArrayMetadata::V3(metadata) => Ok(metadata),
        ArrayMetadata::V2(metadata) => {
            zarrs::convert::array_metadata_v2_to_v3(&metadata).map_err(|cause| unreadable(&cause))
        }
    }
}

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

use super::{MOST_DIMENSIONS, attributes, ome, webknossos};
use crate::axes::{Axes, Dimension, Unnamed};
use crate::data_type::DataType;
use crate::metadata::optional;
use crate::{Error, Format, Info, Result, Source, Volume, metadata};

/// How many folders below its pyramid a level is looked for.
const DEEPEST_LEVEL: usize = 4;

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
        let pyramid = pyramid_above(store).await?;
        let level = pyramid.as_ref().and_then(|(attributes, path)| ome::level_at(attributes, path));
        return open_array(store.clone(), source, (array, node.attributes), level, None).await.map(Some);
    }

    let levels = ome::pyramids(&node.attributes).next().unwrap_or_default();
    if levels.is_empty() {
        return Err(invalid(format!("it is a Zarr group, not an array{}", metadata::folders_in(store).await)));
    }
    if let Some(labels) = optional(Node::read(&store.child("labels")?).await)?
        && let Some(name) = ome::member(&labels.attributes, "labels")[0].as_str()
    {
        source.refuse_image(format!(
            "it is an image; give its labels, at {}",
            source.location.join("labels").join(name)
        ))?;
    }
    let order = source.axes.as_deref();
    let resolution = |level: &ome::Level| {
        let dimensions = level.dimensions(order.is_some())?;
        let axes = Axes::find(&vec![1; dimensions.len()], &dimensions, Unnamed::Zyx, order);
        Ok(axes.ok().and_then(|axes| axes.resolution(&dimensions)))
    };
    let mip = source.choose(&levels.iter().map(resolution).collect::<Result<Vec<_>, String>>().map_err(invalid)?)?;
    let store = store.child(levels[mip].path())?;
    let array = Node::read(&store).await?.and_then(|node| Some((node.array?, node.attributes)));
    let array =
        array.ok_or_else(|| invalid(format!("its multiscales name {:?}, which is no array", levels[mip].path())))?;
    open_array(store, source, array, Some(levels[mip]), Some(mip as u32)).await.map(Some)
}

/// `mip` is the array's number if the user named its pyramid.
async fn open_array(
    store: Store,
    source: &Source,
    (array, attributes): (ArrayMetadataV3, Value),
    level: Option<ome::Level<'_>>,
    mip: Option<u32>,
) -> Result<Volume> {
    let invalid = |cause: String| Error::invalid(store.location(), cause);
    let (shape, order) = (array.shape.clone(), source.axes.as_deref());
    let (dimensions, bounds) = match webknossos::placement(&store, source, shape.len()).await? {
        Some(placement) => (placement.dimensions, placement.bounds),
        None => (dimensions(&array, attributes.clone(), level, order).map_err(invalid)?, None),
    };
    let axes = Axes::find(&shape, &dimensions, Unnamed::Zyx, order).map_err(invalid)?;
    if mip.is_none() {
        source.choose(&[axes.resolution(&dimensions)])?;
    }
    let mut chunks = Chunks::new(array, axes, &attributes).map_err(invalid)?;
    let mut info = Info {
        mip: mip.unwrap_or(0),
        sharded: chunks.is_sharded(),
        ..axes.info(source, Format::Zarr, &shape, chunks.shape(), &dimensions)?
    };
    if let Some(bounds) = bounds {
        info.bounds = chunks.crop(bounds);
        (0..3).for_each(|axis| info.origin_nm[axis] += info.bounds.inclusive_min[axis] as f64 * info.resolution[axis]);
    }
    let info = info.checked(source)?;
    if chunks.fill == 0 {
        chunks.follow_nesting(&metadata::sample_chunks(&store).await?);
    }
    Ok(Volume::new(info, source, store, Arc::new(chunks)))
}

/// A pyramid's word counts first. What it leaves out comes from the array's own attributes.
fn dimensions(
    array: &ArrayMetadataV3,
    mut own: Value,
    level: Option<ome::Level>,
    order: Option<&str>,
) -> Result<Vec<Dimension>, String> {
    let own_names = array.dimension_names.clone().unwrap_or_default();
    if own_names.iter().any(Option::is_some) {
        own["dimension_names"] = own_names.clone().into();
    }
    if let Some(level) = level {
        let stated = level.dimensions(order.is_some())?;
        if !stated.is_empty() && stated.len() != array.shape.len() {
            return Err(format!("its multiscales have {} axes, but its shape is {:?}", stated.len(), array.shape));
        }
        if stated.iter().any(|dimension| dimension.scale.is_some()) {
            return Ok(stated);
        }
        if !stated.is_empty() {
            own["dimension_names"] = stated.into_iter().map(|dimension| dimension.name).collect();
        }
        if own["transform"].is_null() {
            own["transform"] = level.dataset["transform"].clone();
        }
    }
    attributes::dimensions(&own, &array.shape, Unnamed::Zyx, order)
}

/// The attributes of the nearest group whose pyramid has this array as a level, and the array's path within it.
async fn pyramid_above(store: &Store) -> Result<Option<(Value, String)>> {
    let (mut folder, mut path) = (store.clone(), store.location().name().to_owned());
    for height in 0..DEEPEST_LEVEL {
        if folder.location().parent().is_none() {
            break;
        }
        folder = folder.child("..")?;
        let group = Node::read(&folder).await;
        let group = if height == 0 { optional(group)? } else { metadata::if_readable(group)? };
        if let Some(group) = group.filter(|group| ome::level_at(&group.attributes, &path).is_some()) {
            return Ok(Some((group.attributes, path)));
        }
        if folder.location().name().ends_with(".zarr") {
            break;
        }
        path = format!("{}/{path}", folder.location().name());
    }
    Ok(None)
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
        Some(2) => DataType::from_numpy(json["dtype"].as_str().unwrap_or("records"))?,
        _ => DataType::named(json["data_type"].as_str().unwrap_or("of an extension's type"))?,
    };
    if json["shape"].as_array().is_some_and(|shape| shape.len() > MOST_DIMENSIONS) {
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

//! A dataset's attributes, in the terms that Zarr's have. ilastik and CREMI have terms of their own.
//!
//! See <https://cremi.org/data/> and <https://ukoethe.github.io/vigra/doc-release/vigranumpy/index.html>.

use hdf5_reader::{Attribute, Datatype, H5Type};
use serde_json::{Map, Value};

use super::{Found, damaged};
use crate::axes::widened;
use crate::metadata::items;

/// CREMI keeps the three largest values for voxels that are transparent, invalid or outside.
const LAST_CREMI_LABEL: u64 = u64::MAX - 3;
/// What decides a voxel's value or place, and so must not be passed over if it cannot be decoded.
const NEEDED: [&str; 9] = [
    "resolution",
    "voxel_size",
    "offset",
    "element_size_um",
    "axistags",
    "axes",
    "DIMENSION_LABELS",
    "scale_factor",
    "add_offset",
];

pub(super) struct Attributes {
    pub json: Value,
    pub last_label: u64,
}

pub(super) fn read(found: &Found, has_order: bool) -> Result<Attributes, String> {
    let all: Map<_, _> = found.dataset.attributes().iter().map(|it| (it.name.clone(), to_json(it))).collect();
    if let Some(name) = NEEDED.iter().find(|&&name| all.get(name).is_some_and(Value::is_null)) {
        return Err(format!("its attribute {name} is neither numbers nor text"));
    }
    let (has_scales, mut json) = (all.contains_key("DIMENSION_LIST"), Value::from(all));
    let is_named = items(&json["DIMENSION_LABELS"]).iter().any(|label| label != "");
    if has_scales && !is_named && !has_order {
        return Err("its DIMENSION_LIST, which names its axes, is not read; give their order with --axes".into());
    }
    if !json["axistags"].is_null() {
        add_axistags(&mut json).or(has_order.then_some(())).ok_or("its axistags are not ilastik's; give --axes")?;
    }
    let is_cremi = found.path.starts_with("volumes/labels/")
        || found.file.root_group().map_err(damaged)?.attribute("file_format").is_ok();
    if is_cremi && json["units"].is_null() && json["unit"].is_null() && !json["resolution"].is_null() {
        json["units"] = "nm".into();
    }
    Ok(Attributes { json, last_label: if is_cremi { LAST_CREMI_LABEL } else { u64::MAX } })
}

/// A list of one is its item, since many writers have no scalars.
fn to_json(attribute: &Attribute) -> Value {
    fn numbers<T: H5Type + Into<Value>>(attribute: &Attribute) -> Option<Vec<Value>> {
        Some(attribute.read_1d::<T>().ok()?.into_iter().map(Into::into).collect())
    }
    let list = match attribute.datatype {
        Datatype::FloatingPoint { size: 4, .. } => {
            attribute.read_1d().ok().map(|numbers| numbers.into_iter().map(|number| widened(number).into()).collect())
        }
        Datatype::FloatingPoint { .. } => numbers::<f64>(attribute),
        Datatype::FixedPoint { size, signed, .. } => match (size, signed) {
            (1, false) => numbers::<u8>(attribute),
            (2, false) => numbers::<u16>(attribute),
            (4, false) => numbers::<u32>(attribute),
            (_, false) => numbers::<u64>(attribute),
            (1, true) => numbers::<i8>(attribute),
            (2, true) => numbers::<i16>(attribute),
            (4, true) => numbers::<i32>(attribute),
            (_, true) => numbers::<i64>(attribute),
        },
        _ => attribute.read_strings().ok().map(|texts| texts.into_iter().map(Into::into).collect()),
    };
    list.map_or(Value::Null, |mut list| if list.len() == 1 { list.remove(0) } else { list.into() })
}

/// ilastik's `axistags` and `axis_units` are JSON in a text. A resolution of 0 is unknown.
fn add_axistags(json: &mut Value) -> Option<()> {
    let parsed = |name: &str| serde_json::from_str::<Value>(json[name].as_str()?).ok();
    let (tags, units) = (parsed("axistags")?, parsed("axis_units").unwrap_or_default());
    let axes = tags["axes"].as_array()?;
    json["dimension_names"] = axes.iter().map(|axis| axis["key"].clone()).collect();
    let sizes: Vec<_> = axes.iter().map(|axis| axis["resolution"].as_f64().filter(|&size| size > 0.0)).collect();
    let is_measured = ["resolution", "voxel_size", "element_size_um"].iter().any(|&name| !json[name].is_null());
    if !is_measured && sizes.iter().any(Option::is_some) {
        json["resolution"] = sizes.into();
        json["units"] = axes.iter().map(|axis| units[axis["key"].as_str().unwrap_or_default()].clone()).collect();
    }
    Some(())
}

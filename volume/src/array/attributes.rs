//! The conventions by which an array's attributes place it in space and change its values, OME's aside.

use serde_json::Value;

use super::cosem;
use crate::axes::{Axes, Dimension, Unnamed, cannot_place, nanometres};
use crate::data_type::DataType;
use crate::metadata::{self, items};

const NAMES: [&str; 5] = ["/dimension_names", "/_ARRAY_DIMENSIONS", "/axis_names", "/axes", "/DIMENSION_LABELS"];
const SCALES: [&str; 4] = ["/voxel_size", "/resolution", "/pixelResolution/dimensions", "/pixelResolution"];
const UNITS: [&str; 4] = ["/units", "/pixelResolution/unit", "/unit", "/pixelUnit"];
/// What Fiji's N5 plugin copies from ImageJ's calibration, along x, y and z.
const IMAGEJ: [[&str; 2]; 3] = [["pixelWidth", "xOrigin"], ["pixelHeight", "yOrigin"], ["pixelDepth", "zOrigin"]];

/// Reads what xarray, TensorStore, funlib, Paintera, N5 Viewer, Fiji and COSEM write. Lists are in the array's order.
///
/// `order` is the user's, which also says to pass over what cannot be followed.
pub(crate) fn dimensions(
    attributes: &Value,
    shape: &[u64],
    unnamed: Unnamed,
    order: Option<&str>,
) -> Result<Vec<Dimension>, String> {
    let first = |keys: &[&'static str]| {
        let found = keys.iter().filter_map(|key| Some((&key[1..], attributes.pointer(key)?)));
        found.into_iter().find(|(_, value)| !value.is_object() && !value.is_null()).unwrap_or(("", &Value::Null))
    };
    let mut dimensions = names(first(&NAMES), shape.len(), order)?;
    if let Some(channels) = attributes["numChannels"].as_u64().filter(|&channels| channels > 1) {
        return Err(metadata::not_one_channel(channels));
    }
    let moved = ["affineTransform", "affine"].into_iter().find(|&key| !is_identity(&attributes[key]));
    if let Some(key) = moved.filter(|_| order.is_none()) {
        return Err(cannot_place(key));
    }
    if let Some(dimensions) = cosem::dimensions(&attributes["transform"], &dimensions, unnamed, order)? {
        return Ok(dimensions);
    }

    // The sizes belong to the dimensions as the file names them, whatever the user calls those.
    let axes =
        Axes::find(shape, &dimensions, unnamed, None).or_else(|_| Axes::find(shape, &dimensions, unnamed, order))?;
    let spatial = axes.spatial();
    // A list has an item for each dimension, or leaves out the channels, or is one value for all.
    let spread = |(key, list): (&str, &Value)| -> Result<Vec<Value>, String> {
        let item = |index: usize| match list.as_array() {
            None => Some(list.clone()),
            Some(list) if list.len() == shape.len() => Some(list[index].clone()),
            Some(list) if list.len() == spatial.len() => {
                Some(spatial.binary_search(&index).map_or(Value::Null, |place| list[place].clone()))
            }
            // funlib leaves out only the leading ones.
            Some(list) if (spatial.len()..shape.len()).contains(&list.len()) => {
                Some((index + list.len()).checked_sub(shape.len()).map_or(Value::Null, |place| list[place].clone()))
            }
            Some(_) => None,
        };
        let list = (0..shape.len()).map(item).collect::<Option<_>>();
        list.ok_or_else(|| format!("its {key} does not have an item for each dimension of its shape, {shape:?}"))
    };
    let (scales, units) = (spread(first(&SCALES))?, spread(first(&UNITS))?);
    let (offsets, quantities) = (spread(first(&["/offset"]))?, spread(first(&["/dimension_units"]))?);
    for (index, dimension) in dimensions.iter_mut().enumerate() {
        (dimension.scale, dimension.unit) = match quantities[index].as_str().map(str::trim) {
            Some(quantity) => match quantity.split_at(quantity.trim_end_matches(char::is_alphabetic).len()) {
                ("", unit) => (Some(1.0), nanometres(unit)),
                (scale, unit) => (scale.trim().parse().ok(), nanometres(unit)),
            },
            None => (scales[index].as_f64(), units[index].as_str().and_then(nanometres)),
        };
        dimension.corner = offsets[index].as_f64().unwrap_or(0.0);
    }

    let indexes = axes.pick(&(0..shape.len()).map(Some).collect::<Vec<_>>(), None);
    for (axis, index) in indexes.into_iter().enumerate() {
        let Some(dimension) = index.map(|index| &mut dimensions[index]).filter(|it| it.scale.is_none()) else {
            continue;
        };
        let [size, origin] = IMAGEJ[axis].map(|key| attributes[key].as_f64());
        if let Some(size) = size {
            (dimension.scale, dimension.corner) = (Some(size), dimension.corner - origin.unwrap_or(0.0) * size);
        } else if let Some(size) = items(&attributes["element_size_um"]).iter().rev().nth(axis) {
            (dimension.scale, dimension.unit) = (size.as_f64(), nanometres("um"));
        }
    }
    Ok(dimensions)
}

/// Takes a list of names or of objects with names, or a word such as `zyx`.
fn names((key, names): (&str, &Value), rank: usize, order: Option<&str>) -> Result<Vec<Dimension>, String> {
    let of_item = |item: &Value| item.as_str().or(item["name"].as_str()).map(Dimension::named).unwrap_or_default();
    let names: Vec<Dimension> = match names.as_str() {
        Some(word) => word.matches(char::is_alphabetic).map(Dimension::named).collect(),
        None => items(names).iter().map(of_item).collect(),
    };
    if names.len() == rank {
        Ok(names)
    } else if order.is_some() || names.iter().all(|name| name.axis().is_none()) {
        Ok(vec![Dimension::default(); rank])
    } else {
        Err(format!("its {key} names {} dimensions, but it has {rank}; give their order with --axes", names.len()))
    }
}

/// Whether a matrix, by rows or in one list of rows of four, moves nothing. One that is absent does not.
fn is_identity(matrix: &Value) -> bool {
    let rows: Vec<&[Value]> = match items(matrix) {
        rows if rows.iter().all(Value::is_array) => rows.iter().map(items).collect(),
        numbers => numbers.chunks(4).collect(),
    };
    let is_unit = |(row, numbers): (usize, &&[Value])| {
        numbers.iter().enumerate().all(|(column, number)| number.as_f64() == Some(f64::from(row == column)))
    };
    rows.iter().enumerate().all(is_unit)
}

/// Applies the packing that xarray and netCDF describe.
pub(crate) fn unpacked(data_type: DataType, attributes: &Value) -> DataType {
    let [slope, intercept] = ["scale_factor", "add_offset"].map(|key| attributes[key].as_f64());
    data_type.rescaled(slope.unwrap_or(1.0), intercept.unwrap_or(0.0), "scale_factor and add_offset")
}

//! The conventions by which an array's attributes place it in space, OME's aside.

use serde::Deserialize;
use serde_json::Value;

use crate::axes::{Dimension, nanometres};

/// Reads what xarray, TensorStore, funlib, Paintera and N5 Viewer write. Lists are in the array's own order.
pub(super) fn dimensions(attributes: &Value, rank: usize) -> Vec<Dimension> {
    let first = |keys: &[&str]| {
        keys.iter().filter_map(|key| attributes.pointer(key)).find(|value| !value.is_object()).unwrap_or(&Value::Null)
    };
    let names = first(&["/dimension_names", "/_ARRAY_DIMENSIONS", "/axis_names", "/axes"]);
    let scales = first(&["/voxel_size", "/resolution", "/pixelResolution/dimensions", "/pixelResolution"]);
    let units = first(&["/units", "/pixelResolution/unit", "/unit"]);
    let dimension = |index: usize| {
        // funlib leaves its leading channels out of the lists that measure.
        let measure = |list: &Value| {
            let list = list.as_array()?;
            list.get((index + list.len()).checked_sub(rank)?).cloned()
        };
        let number = |list| measure(list)?.as_f64();
        let (scale, unit) = match attributes["dimension_units"][index].as_str().map(str::trim) {
            Some(quantity) => match quantity.split_at(quantity.trim_end_matches(char::is_alphabetic).len()) {
                ("", unit) => (Some(1.0), nanometres(unit)),
                (scale, unit) => (scale.trim().parse().ok(), nanometres(unit)),
            },
            None => (number(scales), measure(units).as_ref().unwrap_or(units).as_str().and_then(nanometres)),
        };
        Dimension {
            name: names[index].as_str().map(Into::into),
            scale,
            corner: number(&attributes["offset"]).unwrap_or(0.0),
            unit,
        }
    };
    (0..rank).map(dimension).collect()
}

/// Reads the `transform` of Janelia's N5 volumes, whose lists run from z to x and which places voxels' centres.
pub(super) fn cosem(attributes: &Value) -> Option<Vec<Dimension>> {
    #[derive(Deserialize)]
    struct Transform {
        axes: Vec<String>,
        scale: Vec<f64>,
        translate: Vec<f64>,
        units: Vec<String>,
    }
    let Transform { axes, scale, translate, units } = Transform::deserialize(attributes.get("transform")?).ok()?;
    let dimensions = axes.into_iter().zip(scale).zip(translate).zip(units).map(|(((name, scale), centre), unit)| {
        Dimension { name: Some(name), scale: Some(scale), corner: centre - scale / 2.0, unit: nanometres(&unit) }
    });
    Some(dimensions.rev().collect())
}

//! OME-Zarr's `multiscales`, versions 0.1 to 0.5.
//!
//! See <https://ngff.openmicroscopy.org/0.5/#multiscale-md>.

use serde_json::Value;

use crate::axes::{Dimension, nanometres};

/// One array of a pyramid.
pub(super) struct Level {
    pub path: String,
    pub dimensions: Vec<Dimension>,
}

/// Version 0.5 moved everything under `ome`.
pub(super) fn member<'a>(attributes: &'a Value, key: &str) -> &'a Value {
    &attributes.get("ome").unwrap_or(attributes)[key]
}

/// The levels of a group's first pyramid, finest first. None if it is no pyramid.
pub(super) fn levels(attributes: &Value) -> Result<Vec<Level>, String> {
    let pyramid = &member(attributes, "multiscales")[0];
    let level = |dataset: &Value| {
        let path = dataset["path"].as_str().ok_or("a dataset in its multiscales has no path")?;
        let mut dimensions: Vec<Dimension> = items(&pyramid["axes"])
            .map(|axis| Dimension {
                name: axis.as_str().or(axis["name"].as_str()).map(Into::into),
                unit: axis["unit"].as_str().and_then(nanometres),
                ..Default::default()
            })
            .collect();
        for transform in [dataset, pyramid].into_iter().flat_map(|owner| items(&owner["coordinateTransformations"])) {
            let kind = transform["type"].as_str().unwrap_or_default();
            let values: Vec<f64> = items(&transform[kind]).filter_map(Value::as_f64).collect();
            if kind != "identity" && (!["scale", "translation"].contains(&kind) || values.len() != dimensions.len()) {
                return Err(format!(
                    "its coordinate transformation {kind:?} is not a scale or translation of each axis"
                ));
            }
            for (dimension, value) in dimensions.iter_mut().zip(values) {
                // OME places the centre of the first voxel, and so does Neuroglancer when it shows OME-Zarr.
                let (scale, corner) = dimension.scale.map_or((1.0, -0.5), |scale| (scale, dimension.corner));
                let (scale, corner) =
                    if kind == "scale" { (scale * value, corner * value) } else { (scale, corner + value) };
                (dimension.scale, dimension.corner) = (Some(scale), corner);
            }
        }
        Ok(Level { path: path.into(), dimensions })
    };
    items(&pyramid["datasets"]).map(level).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

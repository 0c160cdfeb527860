//! Where an N5 dataset lies, by its own attributes and those of the groups above it.
//!
//! See <https://github.com/saalfeldlab/n5-viewer#container-structure>.

use serde_json::{Map, Value};

use crate::array::{attributes, ome};
use crate::axes::{Dimension, Unnamed};
use crate::metadata::items;

/// The attributes around a dataset. Each is null if there are none.
#[derive(Default)]
pub(super) struct Pyramid {
    /// Of the group above the pyramid: N5 Viewer's root, or BigDataViewer's setup.
    pub root: Value,
    pub group: Value,
    /// Of the dataset `s0`.
    pub finest: Value,
}

/// The number of a dataset that is named as a level, such as `s2`.
pub(super) fn level_of(name: &str) -> Option<usize> {
    name.strip_prefix('s')?.parse().ok()
}

impl Pyramid {
    pub fn dimensions(
        &self,
        dataset: &Value,
        name: &str,
        shape: &[u64],
        order: Option<&str>,
    ) -> Result<Vec<Dimension>, String> {
        let read = |owners: &[&Value]| attributes::dimensions(&merged(owners), shape, Unnamed::Xyz, order);
        let listed = ome::level_at(&self.group, name);
        // COSEM's transform and OME's scale are the level's own, with no factor left to apply.
        let transform =
            [dataset].into_iter().chain(listed.map(|level| level.dataset)).find(|it| !it["transform"].is_null());
        if let Some(owner) = transform {
            return read(&[&self.group, owner, dataset]);
        }
        let mut stated = listed.map(|level| level.dimensions(order.is_some())).transpose()?.unwrap_or_default();
        if stated.len() == shape.len() && stated.iter().any(|dimension| dimension.scale.is_some()) {
            if stated.iter().find_map(Dimension::axis) != Some(0) {
                stated.reverse();
            }
            return Ok(stated);
        }

        let (all, level) = (merged(&[&self.root, &self.group, dataset]), level_of(name));
        let of_level = |key: &str| level.map_or(&Value::Null, |level| &all[key][level]);
        let lists = [&all["downsamplingFactors"], of_level("downsamplingFactors"), of_level("scales")];
        let factors = lists.into_iter().find(|list| list[0].is_number()).map(items);
        let (own, finest) =
            (read(&[dataset]).unwrap_or_default(), read(&[&self.root, &self.group, &self.finest]).unwrap_or_default());
        let scales = |dimensions: &[Dimension]| dimensions.iter().map(|dimension| dimension.scale).collect::<Vec<_>>();
        let is_measured = |dimensions: &[Dimension]| dimensions.iter().any(|dimension| dimension.scale.is_some());
        // N5 Viewer repeats the finest level's size beside a level's factors. Other writers have multiplied the two.
        let is_multiplied = is_measured(&own) && is_measured(&finest) && scales(&own) != scales(&finest);
        let mut dimensions = read(&[&self.root, &self.group, dataset])?;
        if !is_measured(&dimensions) && is_measured(&finest) {
            dimensions = finest;
        }
        for (index, dimension) in dimensions.iter_mut().enumerate() {
            let factor = match factors.filter(|_| !is_multiplied) {
                Some(factors) => Some(factors.get(index).and_then(Value::as_f64).unwrap_or(1.0)),
                None => (level.unwrap_or(0) == 0 || is_measured(&own)).then_some(1.0),
            };
            match (dimension.scale, factor) {
                (Some(scale), Some(factor)) => dimension.scale = Some(scale * factor),
                (None, Some(factor)) if dimension.unit.is_none() => dimension.corner /= factor,
                // A coarse level with neither factors nor a size of its own has an unknown resolution.
                _ => dimension.scale = None,
            }
        }
        Ok(dimensions)
    }
}

/// Later owners win. Lists that Python wrote are turned to N5's order, since zarr-python shows it the array transposed.
fn merged(owners: &[&Value]) -> Value {
    let members = owners.iter().filter_map(|owner| owner.as_object()).flatten();
    let mut all: Map<_, _> = members.map(|(key, value)| (key.clone(), value.clone())).collect();
    let is_from_funlib = all.get("axis_names").and_then(|names| items(names).last()).is_some_and(|last| last == "x");
    let keys = ["_ARRAY_DIMENSIONS", "axis_names", "voxel_size", "offset", "units"];
    for key in &keys[..if is_from_funlib { keys.len() } else { 1 }] {
        all.get_mut(*key).and_then(Value::as_array_mut).into_iter().for_each(|list| list.reverse());
    }
    all.into()
}

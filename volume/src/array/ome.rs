//! OME-Zarr's `multiscales`, versions 0.1 to 0.6.
//!
//! See <https://ngff.openmicroscopy.org/0.5/#multiscale-md>, and <https://github.com/ome/ngff-spec> for 0.6.

use serde::Deserialize;
use serde_json::Value;

use crate::axes::{Dimension, cannot_place, nanometres};
use crate::metadata::items;

const MOST_TRANSFORMATIONS: usize = 256;
const SEVERAL_SYSTEMS: &str =
    "its coordinateTransformations lead to several coordinate systems; pass --axes to stay in the array's own";

/// One array of a pyramid.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pyramid: &'a Value,
    pub dataset: &'a Value,
}

/// One axis of a coordinate system, as a function of one of the array's dimensions.
#[derive(Clone, Copy)]
struct Mapping {
    dimension: usize,
    scale: f64,
    /// OME places the centre of the first voxel, and so does Neuroglancer when it shows OME-Zarr.
    centre: f64,
}

/// Version 0.5 moved everything under `ome`.
pub(super) fn member<'a>(attributes: &'a Value, key: &str) -> &'a Value {
    &attributes.get("ome").unwrap_or(attributes)[key]
}

/// The levels of each of a group's pyramids, finest first.
pub(super) fn pyramids(attributes: &Value) -> impl Iterator<Item = Vec<Level<'_>>> {
    items(member(attributes, "multiscales"))
        .iter()
        .map(|pyramid| items(&pyramid["datasets"]).iter().map(|dataset| Level { pyramid, dataset }).collect())
}

/// The level at this path below a group.
pub(super) fn level_at<'a>(attributes: &'a Value, path: &str) -> Option<Level<'a>> {
    pyramids(attributes).flatten().find(|level| level.path() == path)
}

impl<'a> Level<'a> {
    pub fn path(self) -> &'a str {
        self.dataset["path"].as_str().unwrap_or_default().trim_start_matches("./").trim_matches('/')
    }

    /// Before version 0.4 they have only names, and before 0.3 there are none.
    ///
    /// With `is_as_stored`, a transformation of the whole pyramid that cannot be followed is passed over.
    pub fn dimensions(self, is_as_stored: bool) -> Result<Vec<Dimension>, String> {
        let (own, shared) =
            (items(&self.dataset["coordinateTransformations"]), items(&self.pyramid["coordinateTransformations"]));
        if self.dataset["path"].as_str().is_none() {
            return Err("a dataset in its multiscales has no path".into());
        }
        let mut system = own.last().and_then(|transform| name_of(&transform["output"]));
        let unmoved = |dimension| Mapping { dimension, scale: 1.0, centre: 0.0 };
        let unmoved: Vec<_> = (0..self.axes(system).len()).map(unmoved).collect();
        if unmoved.len() > super::MOST_DIMENSIONS || shared.len() > MOST_TRANSFORMATIONS {
            return Err("its multiscales have more axes or coordinateTransformations than any volume has".into());
        }
        let mut mappings = own.iter().try_fold(unmoved, |mappings, transform| apply(transform, &mappings))?;

        // Up to 0.5 all of the pyramid's transformations apply in turn. From 0.6 on, each leads from one named system
        // to another, and only those that start where the array now lies apply.
        let mut rest: Vec<&Value> =
            shared.iter().filter(|transform| transform["output"]["path"].as_str().is_none_or(str::is_empty)).collect();
        loop {
            let applies = |transform: &&Value| {
                system.is_none() || name_of(&transform["input"]).is_none_or(|input| Some(input) == system)
            };
            let Some(place) = rest.iter().position(applies) else { break };
            let transform = rest.remove(place);
            let output = name_of(&transform["output"]);
            let step = match output.is_some() && rest.iter().any(|other| other["input"] == transform["input"]) {
                true => Err(SEVERAL_SYSTEMS.into()),
                false => apply(transform, &mappings),
            };
            match step {
                Ok(moved) => (mappings, system) = (moved, output.or(system)),
                Err(_) if is_as_stored => break,
                Err(cause) => return Err(cause),
            }
        }

        let (axes, is_measured) = (self.axes(system), !own.is_empty() || !shared.is_empty());
        if axes.len() != mappings.len() {
            return Err("its coordinateSystems differ in their number of axes".into());
        }
        let mut dimensions = vec![Dimension::default(); axes.len()];
        for (axis, Mapping { dimension, scale, centre }) in axes.iter().zip(mappings) {
            let name = axis["type"].as_str().filter(|kind| ["channel", "time"].contains(kind));
            dimensions[dimension] = Dimension {
                name: name.or(axis.as_str()).or(axis["name"].as_str()).map(Into::into),
                unit: axis["unit"].as_str().and_then(nanometres),
                scale: is_measured.then_some(scale),
                corner: if is_measured { centre - scale / 2.0 } else { 0.0 },
                is_reversed: false,
            };
        }
        Ok(dimensions)
    }

    fn axes(self, system: Option<&str>) -> &'a [Value] {
        let systems = items(&self.pyramid["coordinateSystems"]);
        let found = systems.iter().find(|found| found["name"].as_str() == system).or(systems.first());
        items(&found.unwrap_or(self.pyramid)["axes"])
    }
}

/// Drafts of 0.6 refer to a coordinate system by its name alone.
fn name_of(system: &Value) -> Option<&str> {
    system.as_str().or(system["name"].as_str())
}

fn apply(transform: &Value, before: &[Mapping]) -> Result<Vec<Mapping>, String> {
    let (kind, rank) = (transform["type"].as_str().unwrap_or_default(), before.len());
    let each = |change: fn(Mapping, f64) -> Mapping| {
        let values = Vec::<f64>::deserialize(&transform[kind]).ok().filter(|values| values.len() == rank)?;
        Some(before.iter().zip(values).map(|(&mapping, value)| change(mapping, value)).collect())
    };
    // A row of a matrix must take one axis and no other. After the axes, it may have a shift.
    let row = |row: &Value| {
        let row = Vec::<f64>::deserialize(row).ok().filter(|row| (rank..=rank + 1).contains(&row.len()))?;
        let [(input, factor)] = before.iter().zip(&row).filter(|(_, factor)| **factor != 0.0).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Mapping {
            scale: input.scale * factor,
            centre: input.centre * factor + row.get(rank).unwrap_or(&0.0),
            ..*input
        })
    };
    let after: Option<Vec<Mapping>> = match kind {
        "identity" => Some(before.into()),
        "scale" => each(|it, factor| Mapping { scale: it.scale * factor, centre: it.centre * factor, ..it }),
        "translation" => each(|it, shift| Mapping { centre: it.centre + shift, ..it }),
        "affine" | "rotation" => items(&transform[kind]).iter().take(rank).map(row).collect(),
        "mapAxis" => {
            items(&transform[kind]).iter().map(|input| before.get(input.as_u64()? as usize).copied()).collect()
        }
        "sequence" => {
            return items(&transform["transformations"]).iter().try_fold(before.to_vec(), |it, step| apply(step, &it));
        }
        _ => None,
    };
    let keeps_each = |after: &Vec<Mapping>| {
        after.len() == rank
            && (0..rank).all(|dimension| after.iter().any(|it| it.dimension == dimension && it.scale >= 0.0))
    };
    after.filter(keeps_each).ok_or_else(|| cannot_place(&format!("{kind:?} in coordinateTransformations")))
}

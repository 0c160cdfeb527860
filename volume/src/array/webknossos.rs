//! The `datasource-properties.json` of a webKnossos dataset, which places the arrays at `LAYER/MAG` beside it.
//!
//! See <https://docs.webknossos.org/webknossos/data/concepts.html>.

use serde::Deserialize;
use serde_json::Value;
use store::Store;

use crate::axes::{Dimension, cannot_place, nanometres};
use crate::metadata::{self, if_readable, items};
use crate::{Error, GlobalBox, Result, Source};

pub(crate) const PROPERTIES: &str = "datasource-properties.json";

/// What a dataset says of one of its arrays.
pub(super) struct Placement {
    pub dimensions: Vec<Dimension>,
    /// The voxels that are the layer's. The array starts at 0 and may be padded to whole shards.
    pub bounds: Option<GlobalBox>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BoundingBox {
    top_left: [i32; 3],
    width: u32,
    height: u32,
    depth: u32,
}

/// `None` unless the array in `store` is a mag of such a dataset.
pub(super) async fn placement(store: &Store, source: &Source, rank: usize) -> Result<Option<Placement>> {
    let (name, layer_folder) = (store.location().name(), store.location().join(".."));
    if name.is_empty()
        || !name.chars().all(|letter| letter.is_ascii_digit() || letter == '-')
        || layer_folder.name().is_empty()
    {
        return Ok(None);
    }
    let root = store.child("../..")?;
    let Some(dataset) = if_readable(metadata::json(&root, PROPERTIES).await)? else { return Ok(None) };
    let is_this = |layer: &Value, mag: &Value| match mag["path"].as_str() {
        Some(path) => path.trim_end_matches('/').rsplit('/').take(2).eq([name, layer_folder.name()]),
        None => {
            let named = name.split('-').map(|factor| factor.parse().ok()).cycle().take(3).collect::<Option<Vec<u32>>>();
            layer["name"] == layer_folder.name() && named == factors(mag).map(Vec::from)
        }
    };
    let mut mags = items(&dataset["dataLayers"])
        .iter()
        .flat_map(|layer| items(&layer["mags"]).iter().map(move |mag| (layer, mag)));
    let Some((layer, mag)) = mags.find(|(layer, mag)| is_this(layer, mag)) else { return Ok(None) };
    if layer["category"] == "color" {
        source
            .refuse_image(format!("its category in {PROPERTIES} is \"color\"; give the layer that holds the labels"))?;
    }
    let placed = place(&dataset["scale"], layer, mag, rank, source.axes.is_some());
    placed.map(Some).map_err(|cause| Error::invalid(&root.location().join(PROPERTIES), cause))
}

/// A mag is three factors, or one for all axes.
fn factors(mag: &Value) -> Option<[u32; 3]> {
    let factors = Deserialize::deserialize(&mag["mag"]).or_else(|_| u32::deserialize(&mag["mag"]).map(|all| [all; 3]));
    factors.ok().filter(|factors: &[u32; 3]| !factors.contains(&0))
}

fn place(scale: &Value, layer: &Value, mag: &Value, rank: usize, is_as_stored: bool) -> Result<Placement, String> {
    let factors = factors(mag).ok_or("its mag is not three whole factors")?;
    let sizes =
        <[f64; 3]>::deserialize(scale.get("factor").unwrap_or(scale)).map_err(|_| "its scale is not three sizes")?;
    let unit = nanometres(scale["unit"].as_str().unwrap_or("nm"));
    let shift = items(&layer["coordinateTransformations"]).iter().try_fold([0.0; 3], |sum, transform| {
        let rows = <[[f64; 4]; 4]>::deserialize(&transform["matrix"]).ok()?;
        let only_shifts = (0..3).all(|row| (0..3).all(|column| rows[row][column] == f64::from(row == column)));
        only_shifts.then(|| std::array::from_fn(|axis| sum[axis] + rows[axis][3]))
    });
    let shift = shift.or(is_as_stored.then_some([0.0; 3])).ok_or_else(|| cannot_place("coordinateTransformations"))?;

    let mut dimensions = vec![Dimension::named("c"); rank];
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let index = match &mag["axisOrder"] {
            Value::Null => (rank + axis).checked_sub(3),
            order if order[name].is_null() && axis == 2 => continue,
            order => order[name].as_u64().map(|index| index as usize),
        };
        let scale = Some(sizes[axis] * f64::from(factors[axis]));
        *index.and_then(|index| dimensions.get_mut(index)).ok_or("its axisOrder does not fit the array")? =
            Dimension { scale, unit, corner: shift[axis] * sizes[axis], ..Dimension::named(name) };
    }
    let bounds = BoundingBox::deserialize(&layer["boundingBox"]).ok().filter(|_| !is_as_stored).map(|stated| {
        let (first, shape) =
            (stated.top_left.map(i64::from), [stated.width, stated.height, stated.depth].map(i64::from));
        let coarse = |axis: usize, at: i64| at.div_euclid(factors[axis].into());
        GlobalBox {
            inclusive_min: std::array::from_fn(|axis| coarse(axis, first[axis])),
            exclusive_max: std::array::from_fn(|axis| coarse(axis, first[axis] + shape[axis] - 1) + 1),
        }
    });
    Ok(Placement { dimensions, bounds })
}

//! The `transform` of Janelia's COSEM and OpenOrganelle volumes, which places the centre of the first voxel.

use serde::Deserialize;
use serde_json::Value;

use crate::axes::{Dimension, Unnamed, cannot_place, nanometres};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Transform {
    /// `C` if the lists run from the slowest dimension to the fastest, as they do by default, or else `F`.
    #[serde(alias = "ordering")]
    order: Option<String>,
    axes: Vec<String>,
    scale: Vec<f64>,
    translate: Option<Vec<f64>>,
    #[serde(default)]
    units: Vec<String>,
}

/// `named` has the names that other attributes give. N5, which is [`Unnamed::Xyz`], lists its fastest dimension first.
pub(super) fn dimensions(
    transform: &Value,
    named: &[Dimension],
    unnamed: Unnamed,
    users_order: Option<&str>,
) -> Result<Option<Vec<Dimension>>, String> {
    let rank = named.len();
    let fits = |transform: &Transform| {
        let lengths =
            [transform.axes.len(), transform.scale.len(), transform.translate.as_ref().map_or(rank, Vec::len)];
        lengths == [rank; 3] && transform.order.as_deref().is_none_or(|order| ["C", "F"].contains(&order))
    };
    let Some(Transform { order, axes, scale, translate, units }) = Transform::deserialize(transform).ok().filter(fits)
    else {
        return if transform.is_null() || users_order.is_some() { Ok(None) } else { Err(cannot_place("transform")) };
    };
    let dimension = |index: usize| Dimension {
        scale: Some(scale[index]),
        corner: translate.as_ref().map_or(0.0, |centre| centre[index]) - scale[index] / 2.0,
        unit: units.get(index).and_then(|unit| nanometres(unit)),
        ..Dimension::named(&axes[index])
    };
    let mut dimensions: Vec<_> = (0..rank).map(dimension).collect();
    let by_name = |names: &[Dimension]| {
        let same = |name: &Dimension| dimensions.iter().find(|it| name.name.is_some() && it.axis() == name.axis());
        names.iter().map(|name| same(name).cloned()).collect::<Option<Vec<_>>>().filter(|all| all.len() == rank)
    };
    if let Some(dimensions) = by_name(named).filter(|_| named.iter().any(|name| name.axis().is_some())) {
        return Ok(Some(dimensions));
    }
    // Some writers list x first in N5 without saying so. By the default, those volumes would have x and z swapped.
    if order.is_none() && unnamed == Unnamed::Xyz && dimensions.iter().find_map(Dimension::axis) == Some(0) {
        let names: Vec<_> =
            users_order.unwrap_or_default().matches(char::is_alphabetic).map(Dimension::named).collect();
        let doubt = "its transform lists x first but has no order, so x and z may be swapped; pass --axes xyz if x is \
                     the first of its dimensions, or else --axes zyx";
        return by_name(&names).map(Some).ok_or(doubt.into());
    }
    if (order.as_deref() == Some("F")) != (unnamed == Unnamed::Xyz) {
        dimensions.reverse();
    }
    Ok(Some(dimensions))
}

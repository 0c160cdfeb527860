//! Where an array's dimensions lie in space.

use std::array::from_fn;

use crate::{Error, Format, GlobalBox, Info, Result, Source};

/// What is known of one dimension besides its length.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dimension {
    pub name: Option<String>,
    /// The size of a voxel, in some unit.
    pub scale: Option<f64>,
    /// Where the first voxel begins, in the same unit.
    pub corner: f64,
    /// That unit in nm.
    pub unit: Option<f64>,
}

/// How an array's dimensions map to x, y and z. An image has no z.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axes([Option<usize>; 3]);

/// What the dimensions of an array are when they have no names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unnamed {
    Xyz,
    Zyx,
}

impl Axes {
    /// Names win. Every dimension but x, y and z must have length 1.
    pub fn find(shape: &[u64], dimensions: &[Dimension], unnamed: Unnamed) -> Result<Self, String> {
        let is_named =
            |dimension: &Dimension, axis| dimension.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(axis));
        let named = ["x", "y", "z"].map(|axis| dimensions.iter().position(|dimension| is_named(dimension, axis)));
        let is_channel_or_time = |index: usize| {
            dimensions.get(index).is_some_and(|dimension| {
                ["c", "c^", "channel", "t", "time"].iter().any(|name| is_named(dimension, name))
            })
        };
        let axes = if named == [None; 3] {
            let mut spatial: Vec<usize> = (0..shape.len()).filter(|&index| !is_channel_or_time(index)).collect();
            // Channels and time stand before z,y,x but after x,y,z. The other end is tried next.
            if unnamed == Unnamed::Zyx {
                spatial.reverse();
            }
            while spatial.len() > 3 && shape[spatial[spatial.len() - 1]] == 1 {
                spatial.pop();
            }
            let surplus =
                spatial.iter().take(spatial.len().saturating_sub(3)).take_while(|&&index| shape[index] == 1).count();
            from_fn(|axis| spatial.get(surplus + axis).copied())
        } else {
            named
        };
        if axes[..2].contains(&None) || dimensions.len() > shape.len() {
            return Err(format!("it has the shape {shape:?}, and no two dimensions that are x and y"));
        }
        match (0..shape.len()).find(|&index| shape[index] != 1 && !axes.contains(&Some(index))) {
            Some(_) => {
                Err(format!("its shape, {shape:?}, has several channels or time points, but a segmentation has one"))
            }
            None => Ok(Self(axes)),
        }
    }

    /// Picks the values for x, y and z from those for each dimension.
    pub fn pick<T: Copy>(self, values: &[T], otherwise: T) -> [T; 3] {
        self.0.map(|index| index.and_then(|index| values.get(index).copied()).unwrap_or(otherwise))
    }

    /// Puts values for x, y and z in the places of their dimensions, and zero in the others.
    pub fn spread(self, values: [u64; 3], rank: usize) -> Vec<u64> {
        (0..rank)
            .map(|index| self.0.iter().position(|&axis| axis == Some(index)).map_or(0, |axis| values[axis]))
            .collect()
    }

    /// The size of a voxel in nm, if all three sides are known.
    pub fn resolution(self, dimensions: &[Dimension]) -> Option<[f64; 3]> {
        let sizes: Vec<_> =
            dimensions.iter().map(|dimension| Some(rounded(dimension.scale? * dimension.unit?))).collect();
        let [x, y, z] = self.pick(&sizes, None);
        Some([x?, y?, z?])
    }

    /// Describes an array whose voxels are numbered from 0.
    pub fn info(
        self,
        source: &Source,
        format: Format,
        shape: &[u64],
        chunk: &[u64],
        dimensions: &[Dimension],
    ) -> Result<Info> {
        let resolution = source.resolution.or(self.resolution(dimensions));
        let resolution = resolution.ok_or_else(|| Error::NoResolution { location: source.location.clone() })?;
        let corners: Vec<f64> =
            dimensions.iter().map(|dimension| dimension.scale.map_or(0.0, |scale| dimension.corner / scale)).collect();
        let corner = self.pick(&corners, 0.0);
        let info = Info {
            format,
            mip: 0,
            bounds: GlobalBox::new([0; 3], self.pick(shape, 1).map(|side| side as usize)),
            resolution,
            origin_nm: from_fn(|axis| rounded(corner[axis] * resolution[axis])),
            chunk_shape: self.pick(chunk, 1).map(|side| side as usize),
            sharded: false,
        };
        info.checked(source)
    }
}

/// A unit of length in nm.
pub(crate) fn nanometres(unit: &str) -> Option<f64> {
    let unit = unit.trim().to_lowercase();
    Some(match unit.trim_end_matches('s').replace("metre", "meter").as_str() {
        "pm" | "picometer" => 1e-3,
        "å" | "angstrom" => 0.1,
        "nm" | "nanometer" => 1.0,
        "um" | "µm" | "μm" | "\\u00b5m" | "micron" | "micrometer" => 1e3,
        "mm" | "millimeter" => 1e6,
        "cm" | "centimeter" => 1e7,
        "m" | "meter" => 1e9,
        _ => return None,
    })
}

/// Drops the error of a change of units, so that 0.016 µm is exactly 16 nm.
fn rounded(nm: f64) -> f64 {
    (nm * 1e6).round() / 1e6 + 0.0
}

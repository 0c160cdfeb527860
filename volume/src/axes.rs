//! Where an array's dimensions lie in space.

use std::array::from_fn;

use crate::{Error, Format, GlobalBox, Info, Result, Source};

/// A direction whose other components are below this share of its length lies along an axis. Headers round to 7 digits.
const ASKEW: f64 = 1e-5;

/// What is known of one dimension besides its length.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dimension {
    pub name: Option<String>,
    /// The size of a voxel, in some unit.
    pub scale: Option<f64>,
    /// Where the array's low end lies, in the same unit. With neither a scale nor a unit, it counts voxels.
    pub corner: f64,
    /// That unit in nm.
    pub unit: Option<f64>,
    /// Whether its first voxel lies at the high end.
    pub is_reversed: bool,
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

impl Dimension {
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::default() }
    }

    /// Which of x, y and z it is named as.
    pub fn axis(&self) -> Option<usize> {
        ["x", "y", "z"].iter().position(|axis| self.is_named(axis))
    }

    pub fn is_channel_or_time(&self) -> bool {
        ["c", "c^", "c'", "channel", "channels", "t", "time"].iter().any(|name| self.is_named(name))
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// A dimension of `length` voxels, each one `step` further in space than the last. `centre` is the first voxel's.
    ///
    /// `None` if the step is along none of x, y and z.
    pub fn stepping(step: [f64; 3], length: u64, centre: Option<[f64; 3]>, units: [Option<f64>; 3]) -> Option<Self> {
        let axis = (0..3).max_by(|&a, &b| step[a].abs().total_cmp(&step[b].abs()))?;
        let (scale, is_reversed) = (step[axis].abs(), step[axis] < 0.0);
        let before_first = if is_reversed { length as f64 - 0.5 } else { 0.5 };
        (0..3).all(|other| other == axis || step[other].abs() < ASKEW * scale).then(|| Self {
            scale: Some(scale),
            corner: centre.map_or(0.0, |centre| centre[axis] - before_first * scale),
            unit: units[axis],
            is_reversed,
            ..Self::named(["x", "y", "z"][axis])
        })
    }
}

impl Axes {
    /// The user's `order` wins, and then names. Every dimension but x, y and z must have length 1.
    pub fn find(
        shape: &[u64],
        dimensions: &[Dimension],
        unnamed: Unnamed,
        order: Option<&str>,
    ) -> Result<Self, String> {
        let named = [0, 1, 2].map(|axis| dimensions.iter().position(|dimension| dimension.axis() == Some(axis)));
        let in_order = |order: &str, indexes: Vec<usize>| {
            let misfit =
                || format!("--axes {order} does not fit its shape, {shape:?}: give a letter for each dimension");
            let axes = ['x', 'y', 'z'].map(|axis| indexes.get(order.find(axis)?).copied());
            (order.len() == indexes.len()).then_some(axes).ok_or_else(misfit)
        };
        let axes = match order {
            Some(order) if order.len() == shape.len() => in_order(order, (0..shape.len()).collect())?,
            Some(order) if !named.contains(&None) => in_order(order, Self(named).spatial())?,
            Some(order) => in_order(order, Self::unnamed(shape, dimensions, unnamed).spatial())?,
            None if named == [None; 3] => Self::unnamed(shape, dimensions, unnamed).0,
            None => named,
        };
        if axes[..2].contains(&None) || dimensions.len() > shape.len() {
            return Err(format!("it has the shape {shape:?}, and no two dimensions that are x and y"));
        }
        if (0..shape.len()).any(|index| shape[index] != 1 && !axes.contains(&Some(index))) {
            let hint =
                if shape.len() == 3 { "; if all three dimensions are in space, name them with --axes" } else { "" };
            let cause = "has several channels or time points, but a segmentation has one";
            return Err(format!("its shape, {shape:?}, {cause}{hint}"));
        }
        Ok(Self(axes))
    }

    fn unnamed(shape: &[u64], dimensions: &[Dimension], unnamed: Unnamed) -> Self {
        let is_spatial = |index: &usize| !dimensions.get(*index).is_some_and(Dimension::is_channel_or_time);
        let mut spatial: Vec<usize> = (0..shape.len()).filter(is_spatial).collect();
        // Channels and time stand before z,y,x but after x,y,z. The other end is tried next.
        if unnamed == Unnamed::Zyx {
            spatial.reverse();
        }
        while spatial.len() > 3 && shape[spatial[spatial.len() - 1]] == 1 {
            spatial.pop();
        }
        let surplus =
            spatial.iter().take(spatial.len().saturating_sub(3)).take_while(|&&index| shape[index] == 1).count();
        Self(from_fn(|axis| spatial.get(surplus + axis).copied()))
    }

    /// The dimensions that are x, y or z, in the array's order.
    pub fn spatial(self) -> Vec<usize> {
        let mut indexes: Vec<usize> = self.0.into_iter().flatten().collect();
        indexes.sort_unstable();
        indexes
    }

    /// Picks the values for x, y and z from those for each dimension.
    pub fn pick<T: Copy>(self, values: &[T], otherwise: T) -> [T; 3] {
        self.0.map(|index| index.and_then(|index| values.get(index).copied()).unwrap_or(otherwise))
    }

    /// Picks something of the dimensions that are x, y and z.
    pub fn map<T: Copy + Default>(self, dimensions: &[Dimension], value: impl Fn(&Dimension) -> T) -> [T; 3] {
        self.pick(&dimensions.iter().map(value).collect::<Vec<_>>(), T::default())
    }

    /// Puts values for x, y and z in the places of their dimensions, and zero in the others.
    pub fn spread(self, values: [u64; 3], rank: usize) -> Vec<u64> {
        (0..rank).map(|index| self.axis_of(index).map_or(0, |axis| values[axis])).collect()
    }

    fn axis_of(self, index: usize) -> Option<usize> {
        self.0.iter().position(|&axis| axis == Some(index))
    }

    /// The size of a voxel in nm, if all three sides are known.
    pub fn resolution(self, dimensions: &[Dimension]) -> Option<[f64; 3]> {
        let [x, y, z] = self.map(dimensions, |dimension| Some(rounded(dimension.scale? * dimension.unit?)));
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
        let resolution = resolution
            .ok_or_else(|| Error::NoResolution { location: source.location.clone(), stated: self.quote(dimensions) })?;
        // A position is kept in voxels, so that it follows a resolution that the user has corrected.
        let corner = self.map(dimensions, |dimension| match (dimension.scale, dimension.unit) {
            _ if dimension.corner == 0.0 => (0.0, 0.0),
            (None, Some(unit)) => (0.0, dimension.corner * unit),
            (scale, _) => (dimension.corner / scale.unwrap_or(1.0), 0.0),
        });
        let is_reversed = self.map(dimensions, |dimension| dimension.is_reversed);
        let name = |axis: usize| [["x", "y", "z"], ["-x", "-y", "-z"]][usize::from(is_reversed[axis])][axis];
        let info = Info {
            format,
            mip: 0,
            bounds: GlobalBox::new([0; 3], self.pick(shape, 1).map(|side| side as usize)),
            resolution,
            origin_nm: from_fn(|axis| rounded(corner[axis].0 * resolution[axis] + corner[axis].1)),
            chunk_shape: self.pick(chunk, 1).map(|side| side as usize),
            sharded: false,
            axes: (0..shape.len()).filter_map(|index| self.axis_of(index)).map(name).collect::<Vec<_>>().join(","),
            downsampled: None,
        };
        info.checked(source)
    }

    /// What the metadata does say of a voxel's size, in x,y,z order.
    fn quote(self, dimensions: &[Dimension]) -> Option<String> {
        let sizes = self.map(dimensions, |dimension| Some((dimension.scale?, dimension.unit)));
        let has_units = sizes.iter().flatten().any(|size| size.1.is_some());
        let quoted = sizes.map(|size| match size {
            Some((size, Some(unit))) => format!("{} nm", rounded(size * unit)),
            Some((size, None)) => size.to_string(),
            None => "?".into(),
        });
        let unit = if has_units { "" } else { ", in no unit of length" };
        (sizes != [None; 3]).then(|| format!("{} along x,y,z{unit}", quoted.join(",")))
    }
}

/// The error for a field that puts the array where no box of voxels along x, y and z can lie.
pub(crate) fn cannot_place(field: &str) -> String {
    format!(
        "its {field} cannot be followed, since it is no plain scale and shift along x, y and z; resample the volume, \
         or pass --axes to take the array as it is stored"
    )
}

/// A unit of length in nm.
pub(crate) fn nanometres(unit: &str) -> Option<f64> {
    let unit = unit.trim().to_lowercase();
    Some(match unit.trim_end_matches('s').replace("metre", "meter").as_str() {
        "pm" | "picometer" => 1e-3,
        "å" | "\\u00c5" | "\\u212b" | "angstrom" => 0.1,
        "nm" | "nanometer" => 1.0,
        "um" | "µm" | "μm" | "\\u00b5m" | "\\u03bcm" | "micron" | "micrometer" => 1e3,
        "mm" | "millimeter" => 1e6,
        "cm" | "centimeter" => 1e7,
        "m" | "meter" => 1e9,
        _ => return None,
    })
}

/// The number that was meant by a 32-bit float: 0.016, and not 0.01600000076.
pub(crate) fn widened(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(f64::NAN)
}

/// Drops the error of a change of units, so that 0.016 µm is exactly 16 nm.
pub(crate) fn rounded(nm: f64) -> f64 {
    (nm * 1e6).round() / 1e6 + 0.0
}

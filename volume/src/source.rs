//! What a user asks to read.

use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use store::Location;

use crate::{Error, Result};

/// The sizes in nm that a voxel's side may have.
pub(crate) const VOXEL_SIZES: RangeInclusive<f64> = 1e-3..=1e9;
/// What a side may be downsampled by.
pub(crate) const FACTORS: RangeInclusive<u32> = 1..=64;

/// A volume and the mip to read it at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The folder or file.
    pub location: Location,
    /// The format, if the URL named one.
    pub format: Option<Format>,
    /// Which scale to read.
    pub mip: Mip,
    /// The size of that scale's voxels in nm, in place of what the metadata says.
    pub resolution: Option<[f64; 3]>,
    /// The array within an HDF5 or `.npz` file. It may also be left at the end of `location`.
    #[serde(default)]
    pub dataset: Option<String>,
    /// A letter for each of the array's dimensions, such as `zyx`, in place of what the metadata says.
    #[serde(default)]
    pub axes: Option<String>,
    /// How many stored voxels make one, which gets their most common label.
    #[serde(default = "no_downsampling")]
    pub downsample: [u32; 3],
    /// Takes the values of a layer that calls itself an image for labels.
    #[serde(default)]
    pub allow_image: bool,
}

fn no_downsampling() -> [u32; 3] {
    [1; 3]
}

/// How a volume is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Neuroglancer's own format.
    Precomputed,
    /// Zarr version 2 or 3, and OME-Zarr.
    Zarr,
    /// N5.
    N5,
    /// One file, such as HDF5, NumPy or TIFF, or a folder of slices.
    File,
}

/// One of a volume's scales.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(untagged)]
pub enum Mip {
    /// By its number. 0 is the finest.
    Level(u32),
    /// By its voxel size in nm.
    #[display("{},{},{}", _0[0], _0[1], _0[2])]
    Resolution([f64; 3]),
}

impl Source {
    /// Mip 0 of whatever is at `location`.
    pub fn new(location: Location) -> Self {
        Self {
            location,
            format: None,
            mip: Mip::Level(0),
            resolution: None,
            dataset: None,
            axes: None,
            downsample: no_downsampling(),
            allow_image: false,
        }
    }

    /// Reads a path or a URL, also as Neuroglancer writes them: `precomputed://gs://…` or `gs://…|zarr3:`.
    pub fn parse(text: &str) -> Result<Self> {
        let named = |name: &str| match name.to_ascii_lowercase().as_str() {
            "precomputed" | "neuroglancer-precomputed" => Some(Format::Precomputed),
            "zarr" | "zarr2" | "zarr3" => Some(Format::Zarr),
            "n5" => Some(Format::N5),
            _ => None,
        };
        let prefixed = text.split_once("://").and_then(|(name, url)| Some((named(name)?, url, "")));
        let piped = text.rsplit_once('|').and_then(|(url, driver)| {
            let (name, within) = driver.split_once(':').unwrap_or((driver, ""));
            Some((named(name)?, url, within))
        });
        Ok(match prefixed.or(piped) {
            Some((format, url, within)) => {
                Self { format: Some(format), ..Self::new(Location::parse(url)?.join(within)) }
            }
            None => Self::new(Location::parse(text)?),
        })
    }

    /// Reads a voxel size in nm, such as `16,16,40` or `16x16x40`.
    pub fn parse_resolution(text: &str) -> Result<[f64; 3], String> {
        let sizes = text.split([',', 'x', '×', '_']).map(|size| size.trim().parse().ok());
        let sizes: Option<Vec<f64>> = sizes.map(|size| size.filter(|size| VOXEL_SIZES.contains(size))).collect();
        let sizes = sizes.and_then(|sizes| sizes.try_into().ok());
        sizes.ok_or_else(|| "expected three sizes in nm, each from 0.001 to 1e9, such as 16,16,40".into())
    }

    /// Reads an order of axes, such as `zyx`, `z,y,x` or `czyx`.
    pub fn parse_axes(text: &str) -> Result<String, String> {
        let order = text.to_lowercase().replace([',', ' '], "");
        let counts = ['x', 'y', 'z', 'c', 't'].map(|axis| order.matches(axis).count());
        match counts {
            [1, 1, 0..=1, 0..=1, 0..=1] if counts.iter().sum::<usize>() == order.len() => Ok(order),
            _ => Err("expected x, y and z in the order of the array's dimensions, such as zyx or czyx".into()),
        }
    }

    /// Reads whole factors along x, y and z, such as `2,2,1`.
    pub fn parse_downsample(text: &str) -> Result<[u32; 3], String> {
        let factors = text.split([',', 'x', '×']).map(|factor| factor.trim().parse().ok());
        let factors: Option<Vec<u32>> = factors.map(|factor| factor.filter(|it| FACTORS.contains(it))).collect();
        let factors = factors.and_then(|factors| factors.try_into().ok());
        factors.ok_or_else(|| format!("expected three whole factors from 1 to {}, such as 2,2,1", FACTORS.end()))
    }

    /// Refuses a layer that is an image for this reason, unless the user knows better.
    pub(crate) fn refuse_image(&self, reason: impl std::fmt::Display) -> Result<()> {
        let cause = format!("{reason}, or pass --allow-image if its values are a mask or labels");
        if self.allow_image { Ok(()) } else { Err(Error::invalid(&self.location, cause)) }
    }

    /// The number of the scale that was asked for. A scale whose resolution is unknown has `None`.
    pub(crate) fn choose(&self, resolutions: &[Option<[f64; 3]>]) -> Result<usize> {
        let found = match self.mip {
            Mip::Level(level) => Some(level as usize).filter(|&level| level < resolutions.len()),
            Mip::Resolution(wanted) => {
                let is_close = |sizes: [f64; 3]| (0..3).all(|axis| (sizes[axis] / wanted[axis] - 1.0).abs() < 1e-3);
                resolutions.iter().position(|sizes| sizes.is_some_and(is_close))
            }
        };
        found.ok_or_else(|| {
            let describe = |(level, sizes): (usize, &Option<[f64; 3]>)| match sizes {
                Some(sizes) => format!("{level} ({} nm)", Mip::Resolution(*sizes)),
                None => level.to_string(),
            };
            let choices = resolutions.iter().enumerate().map(describe).collect::<Vec<_>>().join(" or ");
            Error::NoSuchMip { location: self.location.clone(), wanted: self.mip, choices }
        })
    }
}

impl FromStr for Mip {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let level = text.trim().parse().map(Self::Level);
        let mip = level.or_else(|_| Source::parse_resolution(text).map(Self::Resolution));
        mip.map_err(|_| "expected a level, such as 2, or a resolution in nm, such as 16,16,40".into())
    }
}

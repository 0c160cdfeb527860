//! Which voxels and labels are read.

use std::ops::Range;

use clap::Args;
use tasks::Request;
use volume::{Mip, Source};

use super::LabelFlags;
use crate::Result;

/// Which voxels and labels are read.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// The segmentation: a path or URL of a precomputed, Zarr or N5 volume, or of a .npy, .tif or .ckl file
    #[arg(value_name = "VOLUME", help_heading = None::<&str>)]
    volume: String,
    /// The level of detail to read, by number or by resolution in nm
    #[arg(long, default_value = "0")]
    mip: Mip,
    /// The size of a voxel at that mip in nm, where the volume has none or a wrong one
    #[arg(long, value_name = "X,Y,Z", value_parser = Source::parse_resolution)]
    resolution: Option<[f64; 3]>,
    /// Only these voxels along x, at that mip: from MIN up to but not including MAX
    #[arg(long, value_name = "MIN,MAX", value_parser = range, allow_hyphen_values = true)]
    xrange: Option<Range<i64>>,
    /// The same along y
    #[arg(long, value_name = "MIN,MAX", value_parser = range, allow_hyphen_values = true)]
    yrange: Option<Range<i64>>,
    /// The same along z
    #[arg(long, value_name = "MIN,MAX", value_parser = range, allow_hyphen_values = true)]
    zrange: Option<Range<i64>>,
    #[command(flatten)]
    labels: LabelFlags,
    /// Take an absent chunk for background even where it cuts an object
    #[arg(long)]
    fill_missing: bool,
}

impl InputFlags {
    /// A request for this input, with defaults for all else.
    pub fn request(&self) -> Result<Request> {
        let source = Source { mip: self.mip, resolution: self.resolution, ..Source::parse(&self.volume)? };
        let ranges = [&self.xrange, &self.yrange, &self.zrange].map(Clone::clone);
        Ok(Request { ranges, labels: self.labels.ids()?, fill_missing: self.fill_missing, ..Request::new(source) })
    }
}

fn range(text: &str) -> Result<Range<i64>, &'static str> {
    let ends =
        text.split_once([',', ':']).and_then(|(min, max)| Some(min.trim().parse().ok()?..max.trim().parse().ok()?));
    ends.filter(|range: &Range<i64>| !range.is_empty())
        .ok_or("expected two whole numbers, the smaller first, such as 0,512")
}

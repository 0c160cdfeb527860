//! Which voxels and labels are read.

use std::ops::Range;

use clap::Args;
use job::{Request, tables::parse_range};
use volume::{Mip, Source};

use crate::Result;

/// Which voxels and labels are read.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// The segmentation: a path or URL of a precomputed, Zarr or N5 volume, of a folder of slices, or of a file such as
    /// .h5, .npy, .tif, .nii or .nrrd. An array within an HDF5 or .npz file is FILE/PATH
    #[arg(value_name = "VOLUME", help_heading = None::<&str>)]
    volume: String,
    /// The level of detail to read, by number or by resolution in nm
    #[arg(long, default_value = "0")]
    mip: Mip,
    /// The size of a voxel at that mip in nm, where the volume has none or a wrong one
    #[arg(long, value_name = "X,Y,Z", value_parser = Source::parse_resolution)]
    resolution: Option<[f64; 3]>,
    /// The order of the array's dimensions, such as zyx, where the volume names none or wrong ones
    #[arg(long, value_name = "ORDER", value_parser = Source::parse_axes)]
    axes: Option<String>,
    /// Read a coarser volume than is stored, by these whole factors. Each voxel gets the most common label
    #[arg(long, value_name = "X,Y,Z", default_value = "1,1,1", value_parser = Source::parse_downsample)]
    downsample: [u32; 3],
    /// Take the values of a layer that calls itself an image for labels, as in a mask
    #[arg(long)]
    allow_image: bool,
    /// Only these voxels along x, at that mip and after any downsampling: from MIN up to but not including MAX
    #[arg(long, value_name = "MIN,MAX", value_parser = parse_range, allow_hyphen_values = true)]
    xrange: Option<Range<i64>>,
    /// The same along y
    #[arg(long, value_name = "MIN,MAX", value_parser = parse_range, allow_hyphen_values = true)]
    yrange: Option<Range<i64>>,
    /// The same along z
    #[arg(long, value_name = "MIN,MAX", value_parser = parse_range, allow_hyphen_values = true)]
    zrange: Option<Range<i64>>,
    #[command(flatten)]
    pub(super) labels: LabelFlags,
    #[command(flatten)]
    objects: super::ObjectFlags,
    /// On graphene://, keep a path from crossing where a cell only touches itself
    #[arg(long, help_heading = "Proofreading")]
    fix_autapses: bool,
}

impl InputFlags {
    /// A request for this input, with defaults for all else.
    pub fn request(&self) -> Result<Request> {
        let request = Request::parse(&self.volume)?;
        let source = Source {
            mip: self.mip,
            resolution: self.resolution,
            axes: self.axes.clone(),
            downsample: self.downsample,
            allow_image: self.allow_image,
            ..request.source
        };
        let ranges = [&self.xrange, &self.yrange, &self.zrange].map(Clone::clone);
        Ok(Request {
            source,
            ranges,
            labels: self.labels.ids()?,
            objects: self.objects.objects()?,
            fix_autapses: self.fix_autapses,
            ..request
        })
    }
}

/// Which labels to take.
#[derive(Clone, Debug, Args)]
pub struct LabelFlags {
    /// Only these labels: a list such as 7,12, or a file with one id a line or a column of ids
    #[arg(long, value_name = "IDS|FILE")]
    labels: Option<String>,
    /// The column of that file, by name or by number from 1, where several could hold the ids
    #[arg(long, value_name = "COLUMN")]
    pub(super) labels_column: Option<String>,
}

impl LabelFlags {
    /// The chosen ids, or `None` for all.
    pub fn ids(&self) -> job::Result<Option<Vec<u64>>> {
        self.labels
            .as_ref()
            .map(|labels| job::tables::parse_labels("labels", labels, self.labels_column.as_deref()))
            .transpose()
    }
}

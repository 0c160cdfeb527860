//! Which voxels and labels are read.

use clap::Args;
use tasks::Request;
use volume::{Mip, Source};

use crate::Result;

/// Which voxels and labels are read.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// The segmentation: a path or a URL
    #[arg(value_name = "VOLUME", help_heading = None::<&str>)]
    volume: String,
    /// The level of detail to read, by number or by resolution in nm
    #[arg(long, default_value = "0")]
    mip: Mip,
    /// Take an absent chunk for background even where it cuts an object
    #[arg(long)]
    fill_missing: bool,
}

impl InputFlags {
    /// A request for this input, with defaults for all else.
    pub fn request(&self) -> Result<Request> {
        let source = Source { mip: self.mip, ..Source::parse(&self.volume)? };
        Ok(Request { fill_missing: self.fill_missing, ..Request::new(source) })
    }
}

//! Reads a box of labels from any supported format.
//!
//! [`Volume::fetch`] downloads a box and [`Fetched::decode`] turns it into a [`cutout::Cutout`], so that a worker can
//! download its next task while it computes this one.

mod absent;
mod array;
mod axes;
pub mod codec;
mod cuts;
mod error;
mod fetched;
mod file;
mod grid;
mod metadata;
mod part;
mod precomputed;
mod source;
mod versions;

use std::sync::Arc;

pub use absent::{AbsentChunks, Contact};
pub use cutout::GlobalBox;
pub use cuts::{Scope, find_cut};
pub use error::{Error, Result};
pub use fetched::Fetched;
use grid::Grid;
use part::Part;
pub use precomputed::write_raw;
use serde::{Deserialize, Serialize};
pub use source::{Format, Mip, Source};
use store::{Location, Store};

/// What a volume's metadata says about the chosen mip. Every triple is x, y, z.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Info {
    /// The format that was found.
    pub format: Format,
    /// The number of the chosen mip.
    pub mip: u32,
    /// The voxels that exist. Its first is the voxel offset.
    pub bounds: GlobalBox,
    /// The size of a voxel in nm.
    pub resolution: [f64; 3],
    /// Where the low corner of the first voxel lies, in nm. In a precomputed volume that is the offset at
    /// mip 0 times the resolution at mip 0.
    pub origin_nm: [f64; 3],
    /// The voxels in one chunk. Chunks start at the first voxel.
    pub chunk_shape: [usize; 3],
    /// Whether many chunks share a file.
    pub sharded: bool,
}

/// One format's way to get at its chunks.
#[async_trait::async_trait]
trait Reader: Send + Sync {
    /// The keys of the objects that hold `region`, each once.
    fn objects(&self, region: GlobalBox) -> Vec<String>;

    /// What may follow such a key.
    fn suffixes(&self) -> Vec<&'static str> {
        vec![""]
    }

    /// Downloads parts that tile `region` as a grid does, in any order.
    async fn fetch(&self, store: &Store, region: GlobalBox) -> Result<Vec<Part>>;
}

/// An open segmentation, at one mip. Clones share their connections and caches.
#[derive(Clone, derive_more::Debug)]
#[debug("{location}: {info:?}")]
pub struct Volume {
    info: Info,
    location: Location,
    store: Store,
    reader: Arc<dyn Reader>,
}

impl Volume {
    /// Reads and checks the metadata.
    pub async fn open(source: &Source) -> Result<Self> {
        let store = Store::open(&source.location).await?.noting_versions();
        let formats = match source.format {
            Some(format) => vec![format],
            None if file::is_likely(source) => vec![Format::File],
            None => vec![Format::Precomputed, Format::Zarr, Format::N5],
        };
        let mut refusal = None;
        for format in formats {
            let found = match format {
                Format::Precomputed => precomputed::open(&store, source).await,
                Format::Zarr => array::zarr::open(&store, source).await,
                Format::N5 => array::n5::open(&store, source).await,
                Format::File => file::open(&store, source).await,
            };
            match found {
                Ok(Some(volume)) => return Ok(volume),
                Ok(None) => {}
                // Some servers refuse what they do not have.
                Err(error) if error.is_denied() => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        Err(refusal.unwrap_or_else(|| Error::NotFound { location: source.location.clone() }))
    }

    /// What the metadata says.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// The folder or file that holds the volume.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The requests that this volume and its clones have made.
    pub fn counts(&self) -> store::Counts {
        self.store.counts()
    }

    /// How many chunks `region` touches. Unless they are sharded, each takes one GET.
    pub fn chunks_in(&self, region: GlobalBox) -> u64 {
        Grid::of(&self.info).count(region.intersection(self.info.bounds))
    }

    /// Downloads a box that lies within the bounds. What it holds stays compressed, or is smaller still as runs.
    pub async fn fetch(&self, region: GlobalBox) -> Result<Fetched> {
        if region.is_empty() || !self.info.bounds.encloses(region) {
            return Err(Error::OutOfBounds { region, bounds: self.info.bounds });
        }
        cutout::check_shape(region.shape())?;
        if self.chunks_in(region) > grid::MOST_CHUNKS {
            let cause = format!("a cutout would touch more than {} chunks; use a smaller --shape", grid::MOST_CHUNKS);
            return Err(Error::invalid(&self.location, cause));
        }
        // The index of a shard and the copy of a file are kept, so their version is the one that was first seen.
        let is_kept = self.info.sharded || self.info.format == Format::File;
        let store = if is_kept { self.store.counted_apart() } else { self.store.counted_apart().noting_versions() };
        let parts = self.reader.fetch(&store, region).await?;
        Ok(Fetched { region, parts, version: self.version_seen(&store, region), counts: store.counts() })
    }
}

impl Info {
    /// Refuses what no real volume has.
    fn checked(self, source: &Source) -> Result<Self> {
        let Self { bounds, resolution, origin_nm, chunk_shape, .. } = &self;
        let product = |sides: [usize; 3]| sides.iter().map(|&side| side as f64).product::<f64>();
        let is_far = |at: &i64| i32::try_from(*at).is_err();
        let cause = if bounds.is_empty() {
            format!("it has no voxels: its bounds are {bounds}")
        } else if bounds.inclusive_min.iter().chain(&bounds.exclusive_max).any(is_far)
            || bounds.shape().iter().any(|&side| is_far(&(side as i64)))
            || product(bounds.shape()) > 2f64.powi(62)
        {
            format!("its bounds, {bounds}, are past the limit of ±2³¹ along an axis and 2⁶² voxels in all")
        } else if chunk_shape.contains(&0) || product(*chunk_shape) > codec::MOST_VOXELS as f64 {
            format!("its chunks are {chunk_shape:?}, but a chunk must have from 1 to 2³⁰ voxels")
        } else if !resolution.iter().all(|size| source::VOXEL_SIZES.contains(size)) {
            format!("its resolution is {resolution:?}, but a voxel must measure from 0.001 to 10⁹ nm")
        } else if !origin_nm.iter().all(|at| at.is_finite()) {
            "its origin is not a finite number".into()
        } else {
            return Ok(self);
        };
        Err(Error::invalid(&source.location, cause))
    }
}

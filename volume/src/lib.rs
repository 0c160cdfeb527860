//! Reads a box of labels from any supported format.
//!
//! [`Volume::fetch`] downloads a box and [`Fetched::decode`] turns it into a [`cutout::Cutout`], so that a worker can
//! download its next task while it computes this one.

mod absent;
mod array;
mod axes;
pub mod codec;
mod cuts;
mod data_type;
mod downsample;
mod error;
mod fetched;
mod file;
mod grid;
mod info;
mod metadata;
mod part;
mod precomputed;
mod selection;
mod source;
mod versions;

use std::sync::Arc;

pub use absent::{AbsentChunks, Contact};
pub use cutout::GlobalBox;
pub use cuts::{Scope, find_cut};
pub use error::{Error, Result};
pub use fetched::Fetched;
pub use file::{read_hdf5_ids, read_npz_pairs, read_zarr_ids};
use grid::Grid;
pub use info::{Downsampled, Info};
use part::Part;
pub use precomputed::write_raw;
pub use source::{Format, Mip, Source};
use store::{Location, SharedReads, Store};

/// One format's way to get at its chunks.
#[async_trait::async_trait]
trait Reader: Send + Sync {
    /// The keys of the objects that hold `region`, each once.
    fn objects(&self, region: GlobalBox) -> Vec<String>;

    /// What may follow such a key.
    fn suffixes(&self) -> Vec<&'static str> {
        vec![""]
    }

    /// Reads and keeps the indexes that say where the chunks of `region` lie, if there are any.
    async fn read_indexes(&self, _: &Store, _region: GlobalBox) -> Result<()> {
        Ok(())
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
    dataset: Option<String>,
    metadata: Arc<[Location]>,
    store: Store,
    reader: Arc<dyn Reader>,
}

impl Volume {
    /// Reads and checks the metadata.
    pub async fn open(source: &Source) -> Result<Self> {
        let source = &file::split_off_dataset(source).await?;
        let store = Store::open(&source.location).await?.noting_versions();
        let formats = match source.format {
            Some(format) => vec![format],
            None if file::is_likely(source) => vec![Format::File, Format::Precomputed, Format::Zarr, Format::N5],
            None => vec![Format::Precomputed, Format::Zarr, Format::N5, Format::File],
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
                Ok(Some(volume)) => {
                    return Self { metadata: store.objects_found().into(), ..volume }.downsampled(source);
                }
                Ok(None) => {}
                // Some servers refuse what they do not have.
                Err(error) if error.is_denied() => refusal = refusal.or(Some(error)),
                Err(error) => return Err(error),
            }
        }
        Err(refusal.unwrap_or_else(|| Error::NotFound { location: source.location.clone() }))
    }

    fn new(info: Info, source: &Source, store: Store, reader: Arc<dyn Reader>) -> Self {
        let (location, dataset) = (source.location.clone(), source.dataset.clone());
        Self { info, location, dataset, metadata: Arc::default(), store, reader }
    }

    /// What the metadata says.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// The folder or file that holds the volume.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The path within that file, if one was given.
    pub fn dataset(&self) -> Option<&str> {
        self.dataset.as_deref()
    }

    /// The files that were read to open it. Some may lie outside its folder, such as those of the pyramid that it is in.
    pub fn metadata_files(&self) -> &[Location] {
        &self.metadata
    }

    /// The requests that this volume and its clones have made.
    pub fn counts(&self) -> store::Counts {
        self.store.counts()
    }

    /// The same volume, whose downloads of chunks go through `reads`. They must serve no other volume.
    pub fn sharing(&self, reads: &Arc<SharedReads>) -> Self {
        if self.info.format == Format::File {
            self.clone()
        } else {
            Self { store: self.store.sharing(reads), ..self.clone() }
        }
    }

    /// How many chunks `region` touches. Unless they are sharded, each takes one GET.
    pub fn chunks_in(&self, region: GlobalBox) -> u64 {
        Grid::of(&self.info).count(self.info.stored(region.intersection(self.info.bounds)))
    }

    /// Reads the indexes of a box's shards at once. Fetches within it then claim their chunks in the order of their start.
    pub async fn read_indexes(&self, region: GlobalBox) -> Result<()> {
        if self.info.sharded && self.chunks_in(region) <= grid::MOST_CHUNKS {
            self.reader.read_indexes(&self.store, self.info.stored(region)).await?;
        }
        Ok(())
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
        let (parts, absent) = match self.info.downsampled {
            Some(_) => downsample::fetch(self, &store, region).await?,
            None => {
                let parts = self.reader.fetch(&store, region).await?;
                let absent = AbsentChunks::among(&parts, region);
                (parts, absent)
            }
        };
        Ok(Fetched { region, parts, absent, version: self.version_seen(&store, region), counts: store.counts() })
    }
}

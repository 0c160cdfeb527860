//! Files and object stores behind one URL.
//!
//! A [`Store`] is a folder at a [`Location`]. Keys are relative to it, with `/` between their parts.

mod absences;
pub mod aws;
mod backend;
mod cache;
pub mod compression;
mod counts;
mod edit;
mod error;
mod location;
mod ranges;
mod read;
mod sharing;
mod signed;
mod throttle;
mod transport;
mod versions;
mod write;

use std::sync::Arc;

pub use bytes::Bytes;
pub use cache::{Cache, cache};
pub use compression::Compression;
pub use counts::Counts;
pub use error::{Error, ErrorKind, Result};
pub use location::Location;
pub use object_store;
use object_store::{ObjectStore, path::Path};
pub use ranges::{ENOUGH_REQUESTS, Extent, Joined};
pub use read::{Entry, Listing, Object, Slice};
pub use sharing::SharedReads;
pub use throttle::is_throttled;
pub use transport::install_tls;
pub use versions::{Version, stable_hash};

/// A folder on disk or in a bucket. Clones and children share its connections and its [`Counts`].
#[derive(Clone, Debug)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    prefix: Path,
    location: Location,
    counter: Arc<counts::Counter>,
    seen: Option<versions::Seen>,
    shared: Option<Arc<SharedReads>>,
}

impl Store {
    /// Opens a folder, which need not exist yet. Nothing is written.
    pub async fn open(location: &Location) -> Result<Self> {
        Self::connect(location, true).await
    }

    /// Opens a folder in Google Cloud as someone with no credentials would. Any other is opened as usual.
    pub async fn open_as_stranger(location: &Location) -> Result<Self> {
        Self::connect(location, false).await
    }

    async fn connect(location: &Location, may_sign_in: bool) -> Result<Self> {
        let (objects, prefix) = backend::connect(location, may_sign_in).await?;
        Ok(Self { objects, prefix, location: location.clone(), counter: Arc::default(), seen: None, shared: None })
    }

    /// Wraps any object store. For the rest of this process, [`Self::open`] finds it again by its [`Self::location`].
    pub fn mount(objects: Arc<dyn ObjectStore>) -> Self {
        let location = backend::mount(objects.clone());
        Self { objects, prefix: Path::default(), location, counter: Arc::default(), seen: None, shared: None }
    }

    /// A new, empty store in memory.
    pub fn in_memory() -> Self {
        Self::mount(Arc::new(object_store::memory::InMemory::new()))
    }

    /// Where this folder is.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The folder `name` within this one. As in a URL, `..` goes up.
    pub fn child(&self, name: &str) -> Result<Self> {
        Ok(Self { prefix: self.path(name)?, location: self.location.join(name), shared: None, ..self.clone() })
    }

    /// The requests made so far through this store, its clones and its children.
    pub fn counts(&self) -> Counts {
        self.counter.get()
    }

    /// The same folder and connections, with counts that start from zero. They still add to this store's counts.
    pub fn counted_apart(&self) -> Self {
        Self { counter: Arc::new(counts::Counter::within(self.counter.clone())), ..self.clone() }
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(location::resolve(self.prefix.as_ref(), key)).map_err(|error| self.error("use", key, error.into()))
    }

    /// The path for an action that web servers do not offer.
    fn path_to(&self, action: &'static str, key: &str) -> Result<Path> {
        if self.location.is_read_only() {
            return Err(Error::new(
                ErrorKind::Denied,
                action,
                self.location.join(key),
                "a web server can only be read",
            ));
        }
        self.path(key)
    }

    fn error(&self, action: &'static str, key: &str, cause: object_store::Error) -> Error {
        Error::from_store(action, self.location.join(key), &cause)
    }
}

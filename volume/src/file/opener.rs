//! Lets the readers of headers, which block, get at files in any store.

use std::fs::File;
use std::sync::Arc;

use parking_lot::Mutex;
use store::{Bytes, Store};
use tokio::runtime::Handle;

use super::disk;
use crate::{Error, Result, Source};

#[derive(Clone)]
pub(super) struct Opener {
    pub store: Store,
    pub source: Arc<Source>,
    runtime: Handle,
    /// Readers pass on only text, but the store's own error says whether to try again.
    failure: Arc<Mutex<Option<Error>>>,
}

impl Opener {
    /// Runs `open` on a thread where it may block. Its error says what is wrong with the file at `store`.
    pub async fn run<T: Send + 'static>(
        store: &Store,
        source: &Source,
        open: impl FnOnce(&Self) -> Result<T, String> + Send + 'static,
    ) -> Result<T> {
        let failure = Arc::<Mutex<_>>::default();
        let opener = Self {
            store: store.clone(),
            source: source.clone().into(),
            runtime: Handle::current(),
            failure: failure.clone(),
        };
        let opened = tokio::task::spawn_blocking(move || open(&opener)).await;
        // A reader may have gone on without what it could not get.
        failure.lock().take().map_or(Ok(()), Err)?;
        opened.unwrap_or_else(|cause| Err(cause.to_string())).map_err(|cause| Error::invalid(store.location(), cause))
    }

    pub fn wait<T>(&self, request: impl Future<Output = store::Result<T>>) -> Result<T, String> {
        self.runtime.block_on(request).map_err(|error| self.failure.lock().insert(error.into()).to_string())
    }

    /// The first bytes of the file, if it exists.
    pub fn peek(&self, length: usize) -> Result<Option<Bytes>, String> {
        Ok(self.wait(self.store.get_slice("", 0..length as u64))?.map(|slice| slice.bytes))
    }

    /// The file itself if `key` is empty, or else one such as `../voxels.raw`. The store notes its version.
    pub fn file(&self, key: &str) -> Result<Option<File>, String> {
        let file = match self.store.location().join(key).local_path() {
            Some(path) => self.wait(self.store.head(key))?.map(|_| File::open(path)),
            None => {
                let folder = tempfile::tempdir().map_err(disk::no_room)?;
                let copy = folder.path().join("volume");
                self.wait(self.store.download(key, &copy))?.then(|| File::open(copy))
            }
        };
        file.transpose().map_err(|cause| cause.to_string())
    }
}

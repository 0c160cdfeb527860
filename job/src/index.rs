//! Looks up labels and boxes in a result's index.

use std::{env, path::PathBuf};

use index::Entry;
use skeleton::Label;
use store::{Location, Store};

use crate::{Error, Job, Result};

/// The index of a finished job.
pub struct Index {
    index: index::Index,
    path: PathBuf,
}

fn unreadable(path: &std::path::Path, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot read {}: {cause}", path.display()))
}

impl Index {
    /// Opens it. One in a bucket is copied once to the user's cache, under its job's id.
    pub async fn open(out: &Location) -> Result<Self> {
        let file = out.join(index::FILE_NAME);
        let cache = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let cache =
            cache.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_else(env::temp_dir).join("skelfleet");
        let path = match file.local_path() {
            Some(path) => path,
            None => cache.join(format!("{}.sqlite", Job::open(out).await?.id())),
        };
        if !path.is_file() && file.local_path().is_none() {
            tracing::warn!("copying {file} to {}", path.display());
            std::fs::create_dir_all(&cache).map_err(|cause| unreadable(&cache, cause))?;
            Store::open(out).await?.download(index::FILE_NAME, &path).await?;
        }
        if !path.is_file() {
            return Err(Error::Refused(format!(
                "{file} does not exist; `skelfleet status` shows whether the job is done"
            )));
        }
        Ok(Self { index: index::Index::open(&path).map_err(|cause| unreadable(&path, cause))?, path })
    }

    /// A label's measures and bounds, or `None` if it has no skeleton.
    pub fn entry(&self, label: u64) -> Result<Option<Entry>> {
        self.index.entry(Label(label)).map_err(|cause| unreadable(&self.path, cause))
    }

    /// The labels whose box in some cell meets this one, in nm.
    pub fn labels_in(&self, min: [f64; 3], max: [f64; 3]) -> Result<Vec<Label>> {
        self.index.labels_in(min, max).map_err(|cause| unreadable(&self.path, cause))
    }
}

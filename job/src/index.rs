//! Looks up labels and boxes in a result's index.

use std::{env, path::PathBuf};

use futures::TryStreamExt;
use index::Entry;
use skeleton::Label;
use store::{Location, Store, Version};

use crate::{Error, Job, Result, Skeletons};

/// The index of a finished job.
pub struct Index {
    index: index::Index,
    path: PathBuf,
    out: Location,
}

fn unreadable(path: &std::path::Path, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot read {}: {cause}", path.display()))
}

async fn copy_to_cache(out: &Location) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_else(env::temp_dir).join("skelfleet");
    let (job, folder) = (Job::open(out).await?, Store::open(out).await?.noting_versions());
    folder.head(index::FILE_NAME).await?;
    let version = match folder.version_seen(index::FILE_NAME) {
        Some(Version::Known(version)) => version,
        _ => crate::report::read(&job).await?.and_then(|it| it.spec.update).map_or(0, |update| update.id.into()),
    };
    let (id, path) = (job.id().to_string(), cache.join(format!("{}-{version:x}.sqlite", job.id())));
    if !path.is_file() {
        tracing::warn!("copying {} to {}", out.join(index::FILE_NAME), path.display());
        std::fs::create_dir_all(&cache).map_err(|cause| unreadable(&cache, cause))?;
        let copies = std::fs::read_dir(&cache).into_iter().flatten().flatten();
        copies
            .filter(|copy| copy.file_name().to_string_lossy().starts_with(&id))
            .for_each(|copy| _ = std::fs::remove_file(copy.path()));
        folder.download(index::FILE_NAME, &path).await?;
    }
    Ok(path)
}

impl Index {
    /// Opens it. One in a bucket is copied to the user's cache, once for each version that it has.
    pub async fn open(out: &Location) -> Result<Self> {
        let file = out.join(index::FILE_NAME);
        let path = match file.local_path() {
            Some(path) => path,
            None => copy_to_cache(out).await?,
        };
        if !path.is_file() {
            return Err(Error::Refused(format!(
                "{file} does not exist; `skelfleet status` shows whether the job is done"
            )));
        }
        Ok(Self { index: index::Index::open(&path).map_err(|cause| unreadable(&path, cause))?, path, out: out.clone() })
    }

    /// A label's measures and bounds, or `None` if it has no skeleton.
    pub fn entry(&self, label: u64) -> Result<Option<Entry>> {
        self.index.entry(Label(label)).map_err(|cause| unreadable(&self.path, cause))
    }

    /// Visits every skeleton's measures and bounds, in the order of their labels.
    pub fn each_entry(&self, visit: impl FnMut(Entry) -> Result) -> Result {
        self.index.each_entry(visit).map_err(|cause| unreadable(&self.path, cause))?
    }

    /// The labels whose skeletons come into this box, in nm, sorted. It reads those that only may.
    pub async fn labels_in(self, min: [f64; 3], max: [f64; 3]) -> Result<Vec<u64>> {
        let found = self.index.labels_in(min, max).map_err(|cause| unreadable(&self.path, cause))?;
        let with = |is_sure: bool| found.iter().filter(move |found| found.1 == is_sure).map(|found| found.0.0);
        let (mut labels, unsure): (Vec<_>, Vec<_>) = (with(true).collect(), with(false).collect());
        if !unsure.is_empty() {
            let skeletons = Skeletons::open(&self.out.to_string()).await?;
            let mut read = std::pin::pin!(skeletons.read(&unsure));
            while let Some((label, skeleton)) = read.try_next().await? {
                let lost = || {
                    Error::damaged(
                        self.out.clone(),
                        format!("its index lists label {label}, which it lacks, unless an update is under way"),
                    )
                };
                labels.extend(skeleton.ok_or_else(lost)?.comes_into(min, max).then_some(label));
            }
        }
        labels.sort_unstable();
        Ok(labels)
    }
}

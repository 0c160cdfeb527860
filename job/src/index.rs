//! Looks up labels and boxes in a result's index.

use std::env;
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use index::{Builder, Entry};
use merge::IndexParts;
use parking_lot::Mutex;
use skeleton::Label;
use store::{Location, Store, Version};

use crate::{Error, Job, Result, Skeletons};

/// The index of a finished job.
pub struct Index {
    form: Form,
    out: Location,
}

enum Form {
    File(Mutex<index::Index>, PathBuf),
    Parts(Box<IndexParts>),
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot read {}: {cause}", path.display()))
}

fn unsortable(cause: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot sort the index in the temporary folder, which TMPDIR names: {cause}"))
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
    /// Opens `index.sqlite` if it is on this machine, or else the index in parts. A small result in a bucket has no
    /// parts, so its file is copied to the user's cache, once for each version that it has.
    pub async fn open(out: &Location) -> Result<Self> {
        let file = out.join(index::FILE_NAME);
        let path = match file.local_path() {
            Some(path) if path.is_file() => path,
            _ if let Some(parts) = IndexParts::open(&Store::open(out).await?).await? => {
                return Ok(Self { form: Form::Parts(parts.into()), out: out.clone() });
            }
            Some(path) => path,
            None => copy_to_cache(out).await?,
        };
        if !path.is_file() {
            return Err(Error::Refused(format!(
                "{file} does not exist; `skelfleet status` shows whether the job is done"
            )));
        }
        let index = index::Index::open(&path).map_err(|cause| unreadable(&path, cause))?;
        Ok(Self { form: Form::File(index.into(), path), out: out.clone() })
    }

    /// Each label's measures and bounds, or `None` if it has no skeleton.
    pub async fn entries(&self, labels: &[u64]) -> Result<Vec<Option<Entry>>> {
        match &self.form {
            Form::File(index, path) => labels
                .iter()
                .map(|&label| index.lock().entry(Label(label)).map_err(|it| unreadable(path, it)))
                .collect(),
            Form::Parts(parts) => Ok(parts.entries(labels).await?),
        }
    }

    /// Visits every skeleton's measures and bounds, in the order of their labels.
    pub async fn each_entry(&self, mut visit: impl FnMut(Entry) -> Result) -> Result {
        match &self.form {
            Form::File(index, path) => index.lock().each_entry(visit).map_err(|cause| unreadable(path, cause))?,
            Form::Parts(parts) => {
                let mut entries = parts.all_entries(tempfile::tempfile().map_err(unsortable)?, |label| label).await?;
                entries.try_for_each(|entry| visit(entry.map_err(unsortable)?))
            }
        }
    }

    /// Writes the whole index into an empty file, as `index.sqlite` is or would be. Returns how many skeletons it has.
    pub(crate) async fn save(&self, path: &Path) -> Result<u64> {
        let (mut count, failed) = (0, |cause: index::Error| Error::Refused(format!("cannot write the index: {cause}")));
        let parts = match &self.form {
            Form::Parts(parts) => parts,
            Form::File(_, stored) => {
                std::fs::copy(stored, path).map_err(|cause| failed(cause.into()))?;
                let add = |_| {
                    count += 1;
                    Ok(())
                };
                return self.each_entry(add).await.map(|()| count);
            }
        };
        let (mut builder, mut files) = (Builder::open(path).map_err(failed)?, parts.all_spatial_files());
        while let Some(file) = files.try_next().await? {
            builder.add_file(&file).map_err(failed)?;
        }
        for entry in parts.all_entries(tempfile::tempfile().map_err(unsortable)?, index::stored).await? {
            builder.add_entry(&entry.map_err(unsortable)?).map_err(failed)?;
            count += 1;
        }
        builder.finish().map(|()| count).map_err(failed)
    }

    /// The labels whose skeletons come into this box, in nm, sorted. It reads those that only may.
    pub async fn labels_in(&self, min: [f64; 3], max: [f64; 3]) -> Result<Vec<u64>> {
        let found = match &self.form {
            Form::File(index, path) => index.lock().labels_in(min, max).map_err(|cause| unreadable(path, cause))?,
            Form::Parts(parts) => parts.labels_in(min, max).await?,
        };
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

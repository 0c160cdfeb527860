//! Changes a small object that other programs may be changing and reading too.

use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;
use object_store::{Attribute, GetOptions, PutMode, PutOptions, UpdateVersion};

use crate::{Error, ErrorKind, Result, Store};

impl Store {
    /// Replaces an object that still holds `before`, and keeps its headers, or on disk its permissions.
    ///
    /// The error is transient if the object has changed. In a bucket, see [`Self::access_list`] first.
    pub async fn replace(&self, key: &str, before: &[u8], after: impl Into<Bytes>) -> Result<()> {
        let (place, after) = (self.location.join(key), after.into());
        let changed = || Error::new(ErrorKind::Transient, "change", &place, "another program changed it meanwhile");
        self.counter.add(|counts| counts.puts += 1);
        if let Some(path) = place.local_path() {
            let replaced =
                replace_file(&path, before, &after).map_err(|cause| Error::from_io("change", &place, &cause));
            return replaced?.then_some(()).ok_or_else(changed);
        }
        let found = self.request(key, GetOptions::default()).await?.ok_or_else(changed)?;
        let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
        let attributes = found.attributes.clone();
        if attributes.get(&Attribute::ContentEncoding).is_some_and(|it| !matches!(it.as_ref(), "" | "identity")) {
            return Err(Error::new(ErrorKind::Permanent, "change", &place, "it is stored with a Content-Encoding"));
        }
        if self.body(key, found).await? != before {
            return Err(changed());
        }
        let options = PutOptions { mode: PutMode::Update(version), attributes, ..Default::default() };
        match self.objects.put_opts(&self.path_to("change", key)?, after.into(), options).await {
            Err(object_store::Error::Precondition { .. }) => Err(changed()),
            written => written.map(drop).map_err(|cause| self.error("change", key, cause)),
        }
    }
}

/// False if the file no longer holds `before`.
fn replace_file(path: &Path, before: &[u8], after: &[u8]) -> io::Result<bool> {
    use std::os::unix::fs::{MetadataExt, fchown};

    let path = path.canonicalize()?;
    // Opening it for writing fails for a file that its owner has made read-only.
    let old = std::fs::File::options().write(true).open(&path)?;
    old.lock().ok();
    // Named as every other unfinished write is, so that no listing shows it and a job's end removes it after a kill.
    let name = format!("{}#{}", path.file_name().unwrap_or_default().display(), fastrand::u64(..));
    let new = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(path.parent().unwrap_or(&path));
    let (metadata, mut new) = (old.metadata()?, new?);
    new.write_all(after)?;
    // Only root may give a file away, but its group decides who else reads it.
    fchown(&new, Some(metadata.uid()), None).ok();
    if new.as_file().metadata()?.gid() != metadata.gid() {
        fchown(&new, None, Some(metadata.gid()))?;
    }
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().sync_all()?;
    let is_unchanged = std::fs::read(&path)? == before;
    if is_unchanged {
        new.persist(&path)?;
    }
    Ok(is_unchanged)
}

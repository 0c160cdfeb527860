//! Downloads and listings.

use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use object_store::{Attribute, GetOptions, GetRange, GetResult, ObjectMeta};
use tokio::io::AsyncWriteExt;

use crate::transport::{AcceptsCompressed, LARGEST_BODY};
use crate::versions::PAGE;
use crate::{Compression, Error, ErrorKind, Result, Store, Version};

/// An object as it is stored.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its bytes, still compressed.
    pub bytes: Bytes,
    /// What its `Content-Encoding` says.
    pub compression: Compression,
}

/// Part of an object.
#[derive(Clone, Debug)]
pub struct Slice {
    /// The bytes that were asked for, or fewer if the object ends first.
    pub bytes: Bytes,
    /// The size of the whole object.
    pub object_size: u64,
}

/// An object in a listing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// Relative to the store that was listed.
    pub key: String,
    /// In bytes.
    pub size: u64,
}

/// What lies directly in a folder, sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The objects.
    pub files: Vec<Entry>,
    /// The names of the folders. On disk, some may be empty.
    pub folders: Vec<String>,
}

impl Store {
    /// An object's bytes, with any `Content-Encoding` undone, or `None` if it does not exist.
    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(Object { bytes, compression }) = self.get_object(key).await? else { return Ok(None) };
        let bytes = compression.decompress(&bytes, LARGEST_BODY.max(bytes.len()));
        bytes.map(Some).map_err(|cause| Error::new(ErrorKind::Permanent, "read", self.location.join(key), cause))
    }

    /// Like [`Self::get`], but on disk it also finds the file with a suffix for its compression, of up to `largest` bytes.
    pub async fn get_plain(&self, key: &str, largest: usize) -> Result<Option<Bytes>> {
        let tries = if self.location.local_path().is_some() { Compression::SUFFIXES.len() } else { 1 };
        for (suffix, compression) in Compression::SUFFIXES.into_iter().take(tries) {
            let key = format!("{key}{suffix}");
            if let Some(bytes) = self.get(&key).await? {
                let damaged = |cause| Error::new(ErrorKind::Permanent, "read", self.location.join(&key), cause);
                return compression.decompress(&bytes, largest).map(Some).map_err(damaged);
            }
        }
        Ok(None)
    }

    pub(crate) async fn download_object(&self, key: &str) -> Result<(Option<Object>, Version)> {
        let mut options = GetOptions::default();
        options.extensions.insert(AcceptsCompressed);
        let Some(response) = self.request(key, options).await? else { return Ok((None, Version::Absent)) };
        let version = self.version_of(&response.meta);
        let encoding = response.attributes.get(&Attribute::ContentEncoding).map_or("", |value| value.as_ref());
        let compression = Compression::from_content_encoding(encoding).ok_or_else(|| {
            let cause = format!("its Content-Encoding is {encoding:?}, not gzip, br or zstd");
            Error::new(ErrorKind::Permanent, "read", self.location.join(key), cause)
        })?;
        Ok((Some(Object { bytes: self.body(key, response).await?, compression }), version))
    }

    /// Exactly these bytes of an object, or `None` if it does not exist. An object that ends sooner is an error.
    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        if range.is_empty() {
            return Ok(Some(Bytes::new()));
        }
        let Some(slice) = self.get_slice(key, range.clone()).await? else { return Ok(None) };
        if slice.object_size < range.end {
            let cause = format!("it is cut off: it has {} bytes, and needs {}", slice.object_size, range.end);
            return Err(Error::new(ErrorKind::Permanent, "read", self.location.join(key), cause));
        }
        Ok(Some(slice.bytes))
    }

    /// As much of this range as the object has. The range must start within it.
    pub async fn get_slice(&self, key: &str, range: Range<u64>) -> Result<Option<Slice>> {
        self.slice(key, GetRange::Bounded(range)).await
    }

    /// The last `length` bytes of an object, or all of a shorter one.
    pub async fn get_tail(&self, key: &str, length: u64) -> Result<Option<Slice>> {
        // Azure takes no range that counts from the end.
        if self.location.scheme() == "az" {
            let Some(size) = self.head(key).await? else { return Ok(None) };
            return self.get_slice(key, size.saturating_sub(length)..size).await;
        }
        self.slice(key, GetRange::Suffix(length)).await
    }

    /// An object's size, or `None` if it does not exist.
    pub async fn head(&self, key: &str) -> Result<Option<u64>> {
        Ok(self.request(key, GetOptions { head: true, ..Default::default() }).await?.map(|found| found.meta.size))
    }

    /// The path of an object on disk that has exactly `size` bytes, for a caller that reads it itself. It counts as read.
    pub async fn local_file(&self, key: &str, size: u64) -> Option<PathBuf> {
        let path = self.location.join(key).local_path()?;
        self.head(key).await.ok()?.filter(|&found| found == size)?;
        self.counter.add(|counts| counts.bytes_read += size);
        Some(path)
    }

    /// Copies an object of any size to `file`, which appears only once it is whole. False if there is no such object.
    pub async fn download(&self, key: &str, file: &Path) -> Result<bool> {
        let Some(response) = self.request(key, GetOptions::default()).await? else { return Ok(false) };
        let failed = |cause| Error::from_io("write", file.display(), &cause);
        let folder = file.parent().unwrap_or(file);
        let (partial, partial_path) = tempfile::NamedTempFile::new_in(folder).map_err(failed)?.into_parts();
        let mut partial = tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(partial));
        let mut pieces = response.into_stream();
        while let Some(piece) = pieces.try_next().await.map_err(|cause| self.error("read", key, cause))? {
            self.counter.add(|counts| counts.bytes_read += piece.len() as u64);
            partial.write_all(&piece).await.map_err(failed)?;
        }
        partial.flush().await.map_err(failed)?;
        partial_path.persist(file).map_err(|cause| failed(cause.error))?;
        Ok(true)
    }

    /// Every object in `folder` and below it, sorted by key. `""` lists the whole store.
    pub async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = self.list_stream(folder).try_collect().await?;
        entries.sort_unstable();
        Ok(entries)
    }

    /// Like [`Self::list`], in any order, and asking for no more pages than are read.
    pub fn list_stream(&self, folder: &str) -> BoxStream<'static, Result<Entry>> {
        let path = match self.path_to("list", folder) {
            Ok(path) => path,
            Err(error) => return futures::stream::iter([Err(error)]).boxed(),
        };
        self.counter.add(|counts| counts.lists += 1);
        let (store, folder) = (self.clone(), folder.to_owned());
        let entry = move |(number, found): (usize, object_store::Result<ObjectMeta>)| {
            if number > 0 && number % PAGE == 0 {
                store.counter.add(|counts| counts.lists += 1);
            }
            found.map(|found| store.entry(&found)).map_err(|cause| store.error("list", &folder, cause))
        };
        self.objects.list(Some(&path)).enumerate().map(entry).boxed()
    }

    /// The files and folders directly in `folder`. Their keys are relative to this store.
    pub async fn list_folder(&self, folder: &str) -> Result<Listing> {
        let found = self.objects.list_with_delimiter(Some(&self.path_to("list", folder)?)).await;
        let found = found.map_err(|cause| self.error("list", folder, cause))?;
        let pages = (found.objects.len() + found.common_prefixes.len()).div_ceil(PAGE).max(1);
        self.counter.add(|counts| counts.lists += pages as u64);
        let mut listing = Listing {
            files: found.objects.iter().map(|found| self.entry(found)).collect(),
            folders: found.common_prefixes.iter().map(|path| self.key_of(path)).collect(),
        };
        listing.files.sort_unstable();
        listing.folders.sort_unstable();
        Ok(listing)
    }

    fn entry(&self, found: &ObjectMeta) -> Entry {
        Entry { key: self.key_of(&found.location), size: found.size }
    }

    pub(crate) fn key_of(&self, path: &object_store::path::Path) -> String {
        let path = path.as_ref();
        path.strip_prefix(self.prefix.as_ref()).unwrap_or(path).trim_start_matches('/').into()
    }

    async fn slice(&self, key: &str, range: GetRange) -> Result<Option<Slice>> {
        let options = GetOptions { range: Some(range), ..Default::default() };
        let Some(response) = self.request(key, options).await? else { return Ok(None) };
        if response
            .attributes
            .get(&Attribute::ContentEncoding)
            .is_some_and(|value| Compression::from_content_encoding(value) != Some(Compression::None))
        {
            let cause = "it is stored with a Content-Encoding, so parts of it cannot be read; upload it without one";
            return Err(Error::new(ErrorKind::Permanent, "read", self.location.join(key), cause));
        }
        Ok(Some(Slice { object_size: response.meta.size, bytes: self.body(key, response).await? }))
    }

    pub(crate) async fn request(&self, key: &str, options: GetOptions) -> Result<Option<GetResult>> {
        self.counter.add(|counts| counts.gets += 1);
        let path = self.path(key)?;
        let response = match self.objects.get_opts(&path, options).await {
            Ok(response) => Some(response),
            Err(object_store::Error::NotFound { .. }) => None,
            Err(cause) => return Err(self.error("read", key, cause)),
        };
        if response.is_none() && self.location.scheme() == "file" && Path::new(&format!("/{path}")).is_symlink() {
            let cause = "it is a symbolic link to a file that does not exist";
            return Err(Error::new(ErrorKind::Permanent, "read", self.location.join(key), cause));
        }
        self.shared.iter().filter(|_| response.is_none()).for_each(|reads| reads.absences.note_absent());
        self.note_version(path, response.as_ref().map_or(Version::Absent, |response| self.version_of(&response.meta)));
        Ok(response)
    }

    pub(crate) async fn body(&self, key: &str, response: GetResult) -> Result<Bytes> {
        let bytes = response.bytes().await.map_err(|cause| self.error("read", key, cause))?;
        self.counter.add(|counts| counts.bytes_read += bytes.len() as u64);
        Ok(bytes)
    }
}

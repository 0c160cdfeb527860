//! Uploads and deletions. A reader sees the whole of an object or none of it.

use std::path::Path;

use bytes::Bytes;
use futures::StreamExt;
use object_store::{Attribute, Attributes, PutMode, PutOptions, WriteMultipart};
use tokio::io::AsyncReadExt;

use crate::location::Scheme;
use crate::{Error, Result, Store};

/// The keys that one DELETE request takes.
const DELETE_BATCH: usize = 1000;
/// A large file goes up in parts of at least this size, and in at most this many: S3 takes 10,000.
const SMALLEST_PART: u64 = 16 << 20;
const MOST_PARTS: u64 = 9000;
const PARTS_IN_FLIGHT: usize = 4;

impl Store {
    /// Writes an object unless it exists. True if this call wrote it.
    ///
    /// A request that was retried after its answer was lost may find its own object, and so say false.
    pub async fn create(&self, key: &str, bytes: impl Into<Bytes>) -> Result<bool> {
        match self.write(key, bytes.into(), PutMode::Create).await? {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            result => result.map(|()| true).map_err(|cause| self.error("write", key, cause)),
        }
    }

    /// Writes an object, replacing any that is there.
    pub async fn put(&self, key: &str, bytes: impl Into<Bytes>) -> Result<()> {
        self.write(key, bytes.into(), PutMode::Overwrite).await?.map_err(|cause| self.error("write", key, cause))
    }

    /// Copies a local file of any size to an object, replacing any that is there.
    pub async fn upload(&self, key: &str, file: &Path) -> Result<()> {
        let unreadable = |cause| Error::from_io("read", file.display(), &cause);
        let unwritable = |cause| self.error("write", key, cause);
        let size = tokio::fs::metadata(file).await.map_err(unreadable)?.len();
        if size <= SMALLEST_PART {
            return self.put(key, tokio::fs::read(file).await.map_err(unreadable)?).await;
        }
        let part_size = SMALLEST_PART.max(size.div_ceil(MOST_PARTS));
        let mut source = tokio::fs::File::open(file).await.map_err(unreadable)?;
        let (path, headers) = (self.path_to("write", key)?, self.headers_of(key));
        let upload = self.objects.put_multipart_opts(&path, headers.into()).await.map_err(unwritable)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_size as usize);
        let copied = async {
            loop {
                let mut part = Vec::with_capacity(part_size as usize);
                if (&mut source).take(part_size).read_to_end(&mut part).await.map_err(unreadable)? == 0 {
                    return Ok(());
                }
                upload.wait_for_capacity(PARTS_IN_FLIGHT).await.map_err(unwritable)?;
                upload.put(part.into());
            }
        };
        if let Err(error) = copied.await {
            // Parts that are left behind are billed, but the first error is the one to report.
            upload.abort().await.ok();
            return Err(error);
        }
        upload.finish().await.map_err(unwritable)?;
        self.counter.add(|counts| {
            counts.puts += size.div_ceil(part_size) + 2;
            counts.bytes_written += size;
        });
        Ok(())
    }

    /// Deletes these objects. One that does not exist is no error.
    pub async fn delete(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let paths = keys.into_iter().map(|key| self.path_to("delete", key.as_ref())).collect::<Result<Vec<_>>>()?;
        self.counter.add(|counts| counts.deletes += paths.len().div_ceil(DELETE_BATCH) as u64);
        let mut results = self.objects.delete_stream(futures::stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(cause) => return Err(self.error("delete from", "", cause)),
            }
        }
        Ok(())
    }

    async fn write(&self, key: &str, bytes: Bytes, mode: PutMode) -> Result<object_store::Result<()>> {
        self.counter.add(|counts| {
            counts.puts += 1;
            counts.bytes_written += bytes.len() as u64;
        });
        let options = PutOptions { mode, attributes: self.headers_of(key), ..Default::default() };
        Ok(self.objects.put_opts(&self.path_to("write", key)?, bytes.into(), options).await.map(drop))
    }

    fn headers_of(&self, key: &str) -> Attributes {
        let mut attributes = Attributes::new();
        let is_json = key.rsplit('/').next() == Some("info") || key.ends_with(".json");
        if is_json && self.location.local_path().is_none() {
            attributes.insert(Attribute::ContentType, "application/json".into());
        }
        // Unless told so, Google serves a public object from its cache for an hour after it has changed.
        if self.location.scheme == Scheme::Google {
            attributes.insert(Attribute::CacheControl, "no-cache".into());
        }
        attributes
    }
}

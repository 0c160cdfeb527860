//! Changes a small object that other programs may be changing and reading too.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::{Attribute, GetOptions, PutMode, PutOptions, UpdateVersion, aws::AwsAuthorizer, signer::Signer};

use crate::location::Scheme;
use crate::{Error, ErrorKind, Result, Store, aws, backend};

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

    /// Who may use an object, as its store words it, or `None` where objects have no such list of their own.
    ///
    /// A write resets it, so an object keeps its access only if it has the list that a new object gets.
    pub async fn access_list(&self, key: &str) -> Result<Option<Bytes>> {
        let refuse =
            |kind, cause: &dyn std::fmt::Display| Error::new(kind, "read the ACL of", self.location.join(key), cause);
        let Some(request) = self.access_request(key).await? else { return Ok(None) };
        let client = aws::client().map_err(|cause| self.error("read", key, cause))?;
        let response = client.execute(request).await.map_err(|cause| refuse(ErrorKind::Transient, &cause))?;
        self.counter.add(|counts| counts.gets += 1);
        match response.status().as_u16() {
            200 => response.into_body().bytes().await.map(Some).map_err(|cause| refuse(ErrorKind::Transient, &cause)),
            // The bucket has uniform access, or the server has no such lists.
            400 | 405 | 501 => Ok(None),
            429 | 500.. => Err(refuse(ErrorKind::Transient, &response.status())),
            _ => Err(refuse(ErrorKind::Permanent, &response.status())),
        }
    }

    async fn access_request(&self, key: &str) -> Result<Option<HttpRequest>> {
        let (path, failed) = (self.path(key)?, |cause| self.error("read", key, cause));
        let get = |mut url: url::Url| {
            url.set_query(Some("acl"));
            http::Request::get(url.as_str())
        };
        let built = |request: http::request::Builder| {
            request
                .body(HttpRequestBody::empty())
                .map_err(|cause| Error::new(ErrorKind::Permanent, "use", &path, cause))
        };
        if self.location.scheme == Scheme::S3
            && let (bucket, Some(region)) = aws::bucket(&self.location).await?
        {
            let url = bucket.signed_url(http::Method::GET, &path, Duration::from_secs(60)).await.map_err(failed)?;
            let (credential, mut request) =
                (bucket.credentials().get_credential().await.map_err(failed)?, built(get(url))?);
            AwsAuthorizer::new(&credential, "s3", &region).try_authorize(&mut request, None).map_err(failed)?;
            return Ok(Some(request));
        }
        if self.location.scheme == Scheme::Google
            && let (builder, true) = backend::google(&self.location)
        {
            let token = builder.build().map_err(failed)?.credentials().get_credential().await.map_err(failed)?;
            let mut url: url::Url = "https://storage.googleapis.com".parse().expect("it is a URL");
            url.path_segments_mut().expect("it has a path").push(&self.location.host).extend(path.as_ref().split('/'));
            return built(get(url).header("authorization", format!("Bearer {}", token.bearer))).map(Some);
        }
        Ok(None)
    }
}

/// False if the file no longer holds `before`.
fn replace_file(path: &Path, before: &[u8], after: &[u8]) -> io::Result<bool> {
    use std::os::unix::fs::{MetadataExt, fchown};

    let path = path.canonicalize()?;
    // Opening it for writing fails for a file that its owner has made read-only.
    let old = std::fs::File::options().write(true).open(&path)?;
    old.lock().ok();
    let (metadata, mut new) = (old.metadata()?, tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?);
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

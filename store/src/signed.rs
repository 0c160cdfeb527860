//! Requests that `object_store` does not offer. S3 and Google Cloud word them alike.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::{aws::AwsAuthorizer, path::Path, signer::Signer};

use crate::location::Scheme;
use crate::{Error, ErrorKind, Result, Store, aws, backend};

/// A request's method, its object within the bucket, and its query.
type Call<'a> = (Method, &'a Path, &'a [(&'a str, &'a str)]);

impl Store {
    /// Who may use an object, as its store words it, or `None` where objects have no such list of their own.
    ///
    /// A write resets it, so an object keeps its access only if it has the list that a new object gets.
    pub async fn access_list(&self, key: &str) -> Result<Option<Bytes>> {
        let list = self.call("read the ACL of", key, (Method::GET, &self.path(key)?, &[("acl", "")])).await?;
        self.counter.add(|counts| counts.gets += u64::from(list.is_some()));
        Ok(list)
    }

    /// Deletes the parts that unfinished uploads have left under keys that start so. They are billed, but never listed.
    pub async fn abort_uploads(&self, start: &str) -> Result<()> {
        let (action, prefix) = ("abort the uploads of", self.path(start)?);
        let query = [("prefix", prefix.as_ref()), ("uploads", "")];
        let Some(list) = self.call(action, start, (Method::GET, &Path::default(), &query)).await? else {
            return Ok(());
        };
        self.counter.add(|counts| counts.lists += 1);
        let malformed = |cause| Error::new(ErrorKind::Permanent, action, self.location.join(start), cause);
        let uploads: Vec<_> = (roxmltree::Document::parse(&String::from_utf8_lossy(&list)).map_err(malformed)?)
            .descendants()
            .filter_map(|upload| {
                let field = |name| upload.children().find(|field| field.has_tag_name(name))?.text();
                let key = field("Key").filter(|key| key.starts_with(prefix.as_ref()))?;
                Some((Path::parse(key).ok()?, field("UploadId")?.to_owned()))
            })
            .collect();
        for (path, id) in uploads {
            self.call(action, start, (Method::DELETE, &path, &[("uploadId", &id)])).await?;
        }
        Ok(())
    }

    /// The reply, or `None` if this store has no such request. An error names `action` and `key`.
    async fn call(&self, action: &'static str, key: &str, call: Call<'_>) -> Result<Option<Bytes>> {
        let refuse = |kind, cause: &dyn std::fmt::Display| Error::new(kind, action, self.location.join(key), cause);
        let Some(request) = self.sign(key, call).await? else { return Ok(None) };
        let client = aws::client().map_err(|cause| self.error(action, key, cause))?;
        let response = client.execute(request).await.map_err(|cause| refuse(ErrorKind::Transient, &cause))?;
        match response.status().as_u16() {
            200..300 => response.into_body().bytes().await.map(Some).map_err(|it| refuse(ErrorKind::Transient, &it)),
            // Such as an ACL in a bucket with uniform access.
            400 | 405 | 501 => Ok(None),
            429 | 500.. => Err(refuse(ErrorKind::Transient, &response.status())),
            _ => Err(refuse(ErrorKind::Permanent, &response.status())),
        }
    }

    async fn sign(&self, key: &str, (method, path, query): Call<'_>) -> Result<Option<HttpRequest>> {
        let failed = |cause| self.error("read", key, cause);
        let request = |mut url: url::Url, token: Option<&str>| {
            url.set_query(None);
            for &(name, value) in query {
                let mut pairs = url.query_pairs_mut();
                _ = if value.is_empty() { pairs.append_key_only(name) } else { pairs.append_pair(name, value) };
            }
            let mut request = http::Request::builder().method(method.clone()).uri(url.as_str());
            if let Some(token) = token {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            request.body(HttpRequestBody::empty()).map_err(|cause| Error::new(ErrorKind::Permanent, "use", path, cause))
        };
        if self.location.scheme == Scheme::S3
            && let (bucket, Some(region)) = aws::bucket(&self.location).await?
        {
            let url = bucket.signed_url(Method::GET, path, Duration::from_secs(60)).await.map_err(failed)?;
            let (credential, mut request) =
                (bucket.credentials().get_credential().await.map_err(failed)?, request(url, None)?);
            AwsAuthorizer::new(&credential, "s3", &region).try_authorize(&mut request, None).map_err(failed)?;
            return Ok(Some(request));
        }
        if self.location.scheme == Scheme::Google
            && let (builder, true) = backend::google(&self.location)
        {
            let token = builder.build().map_err(failed)?.credentials().get_credential().await.map_err(failed)?;
            let mut url: url::Url = "https://storage.googleapis.com".parse().expect("it is a URL");
            url.path_segments_mut().expect("it has a path").push(&self.location.host).extend(path.as_ref().split('/'));
            return request(url, Some(&token.bearer)).map(Some);
        }
        Ok(None)
    }
}

//! Sends requests to a Graphene server, and says what its refusals mean.

use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, DATE};
use serde::de::DeserializeOwned;
use store::{Bytes, Compression, ErrorKind};

use super::{GraphUrl, NamedBy, Pace, token};
use crate::{Error, Result};

const LONGEST_REQUEST: Duration = Duration::from_secs(300);
const LARGEST_REPLY: usize = 1 << 30;
const TRIES: u32 = 4;

#[derive(derive_more::Debug)]
#[debug("{url}")]
pub(super) struct Connection {
    url: GraphUrl,
    client: reqwest::Client,
    token: Result<String, String>,
    pace: Pace,
}

pub(super) enum Body {
    None,
    Ids(Bytes),
    Json(serde_json::Value),
}

pub(super) struct Reply {
    pub bytes: Bytes,
    /// The server's clock, in whole seconds.
    pub date: Option<jiff::Timestamp>,
}

impl Connection {
    pub fn new(url: &GraphUrl, named_by: NamedBy, pace: Pace) -> Result<Self> {
        store::install_tls();
        // A redirect leads to a login page, or could take the token elsewhere. So could a proxy, without TLS.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(LONGEST_REQUEST);
        let client = if url.is_loopback() { builder.no_proxy() } else { builder }.build();
        let client = client.map_err(|cause| Error::Server {
            host: url.host().into(),
            cause: cause.to_string(),
            kind: ErrorKind::Denied,
        })?;
        Ok(Self { url: url.clone(), client, token: token::find(url, named_by), pace })
    }

    fn error_of_kind(&self, kind: ErrorKind, cause: impl ToString) -> Error {
        // A server may quote the request's headers.
        let cause = self.token.iter().fold(cause.to_string(), |cause, token| cause.replace(token, "TOKEN"));
        Error::Server { host: self.url.host().into(), cause: cause.chars().take(600).collect(), kind }
    }

    pub fn error(&self, cause: impl ToString) -> Error {
        self.error_of_kind(ErrorKind::Permanent, cause)
    }

    pub async fn json<T: DeserializeOwned>(&self, path: &str, body: Body) -> Result<T> {
        self.parse(path, &self.request(path, body).await?)
    }

    pub fn parse<T: DeserializeOwned>(&self, path: &str, reply: &Reply) -> Result<T> {
        serde_json::from_slice(&reply.bytes)
            .map_err(|cause| self.error(format!("its answer to {path} makes no sense: {cause}")))
    }

    pub async fn request(&self, path: &str, body: Body) -> Result<Reply> {
        for tried in 1.. {
            self.pace.wait().await?;
            match self.request_once(path, &body).await {
                Err(error) if error.kind() == ErrorKind::Transient && tried < TRIES => {
                    tokio::time::sleep(Duration::from_millis(100 << tried).mul_f32(0.5 + fastrand::f32())).await;
                }
                result => return result,
            }
        }
        unreachable!("the last try returns")
    }

    async fn request_once(&self, path: &str, body: &Body) -> Result<Reply> {
        let url = self.url.endpoint(path);
        let request = match body {
            Body::None => self.client.get(url),
            Body::Ids(ids) => self.client.post(url).body(ids.clone()),
            Body::Json(json) => self.client.post(url).header(CONTENT_TYPE, "application/json").body(json.to_string()),
        };
        let request = self.token.iter().fold(request, |request, token| request.bearer_auth(token));
        let failed = |error: reqwest::Error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let kind = if error.is_builder() { ErrorKind::Denied } else { ErrorKind::Transient };
            self.error_of_kind(kind, causes.last().unwrap_or(&error))
        };
        let mut response = request.header(ACCEPT_ENCODING, "gzip").send().await.map_err(failed)?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header(DATE)).ok();
        let compression = Compression::from_content_encoding(header(CONTENT_ENCODING)).unwrap_or(Compression::None);
        let mut bytes = Vec::new();
        while let Some(piece) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&piece);
            if bytes.len() > LARGEST_REPLY {
                return Err(self.error("its answer has over 1 GiB"));
            }
        }
        let bytes = compression.decompress(&bytes.into(), LARGEST_REPLY).map_err(|cause| self.error(cause))?;
        if response.status().is_success() {
            Ok(Reply { bytes, date })
        } else {
            Err(self.refusal(response.status(), &bytes))
        }
    }

    fn refusal(&self, status: reqwest::StatusCode, page: &[u8]) -> Error {
        let json: serde_json::Value = serde_json::from_slice(page).unwrap_or_default();
        let (kind, advice) = match (status.as_u16(), &self.token) {
            (300..=399 | 401 | 403, Err(cause)) => (ErrorKind::Denied, cause.as_str()),
            (300..=399 | 401, _) => (ErrorKind::Denied, "it does not accept the token"),
            (403, _) if json["error"] == "missing_tos" => {
                (ErrorKind::Denied, "accept the dataset's terms of use in a browser first")
            }
            (403, _) => (ErrorKind::Denied, "the token's owner may not view this table"),
            (408 | 429 | 502..=504, _) => (ErrorKind::Transient, "it may be overloaded"),
            (404, _) => (ErrorKind::Permanent, "check the table's name"),
            _ => (ErrorKind::Permanent, json["message"].as_str().unwrap_or("it gives no reason")),
        };
        self.error_of_kind(kind, format!("it answers {status}: {advice}"))
    }
}

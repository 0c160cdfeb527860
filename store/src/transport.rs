//! The HTTP client under every remote store. It evens out how servers differ, so `object_store` meets just one kind.

use std::collections::VecDeque;
use std::time::Duration;

use futures::TryStreamExt;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderValue, Method, StatusCode};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{ClientOptions, RetryConfig};

use crate::ErrorKind;
use crate::error::Refusal;

/// The most bytes to take into memory when their number is not known beforehand.
pub(crate) const LARGEST_BODY: usize = 1 << 31;
/// How long a download may take to start, and how long any transfer may then stall.
const FIRST_BYTE: Duration = Duration::from_secs(60);
const STALL: Duration = Duration::from_secs(300);

/// Marks a request whose sender undoes `Content-Encoding`. Unless told so, Google unzips objects on their way out.
#[derive(Clone)]
pub(crate) struct AcceptsCompressed;

#[derive(Debug)]
pub(crate) struct Transport;

#[derive(Debug)]
struct Client(HttpClient);

/// A few seconds' worth. Longer trouble is reported as transient, and the task is tried again.
pub(crate) fn retries() -> RetryConfig {
    RetryConfig { max_retries: 6, ..Default::default() }
}

/// Chooses the cryptography of every HTTP client in this process. Call it before making one.
pub fn install_tls() {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring builds in seconds, needs no CMake, and is what the AWS client uses too")]
    rustls::crypto::ring::default_provider().install_default().ok();
}

pub(crate) fn prepared(options: &ClientOptions) -> ClientOptions {
    install_tls();
    // Plain HTTP is used only where a URL or an endpoint asks for it.
    options.clone().with_allow_http(true).with_timeout_disabled().with_read_timeout(STALL)
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Client(ReqwestConnector::default().connect(&prepared(options))?)))
    }
}

#[async_trait::async_trait]
impl HttpService for Client {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return unless_refused(self.0.execute(request).await?).await;
        }
        if request.extensions().get::<AcceptsCompressed>().is_some() {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip, br, zstd"));
        }
        let response = tokio::time::timeout(FIRST_BYTE, self.0.execute(request.clone())).await;
        let response =
            unless_refused(response.map_err(|cause| HttpError::new(HttpErrorKind::Timeout, cause))??).await?;
        let range = request.headers().get(RANGE).and_then(|range| range.to_str().ok()?.strip_prefix("bytes="));
        let range = range.filter(|_| response.status() == StatusCode::OK);
        if !response.status().is_success() || (range.is_none() && response.headers().contains_key(CONTENT_LENGTH)) {
            return Ok(response);
        }
        if request.method() == Method::HEAD {
            *request.method_mut() = Method::GET;
            return self.call(request).await;
        }
        cut(response, range).await
    }
}

/// Gives a body its length, and cuts it down to a `range` that the server ignored.
async fn cut(response: HttpResponse, range: Option<&str>) -> Result<HttpResponse, HttpError> {
    let (mut head, body) = response.into_parts();
    let stated_size = head.headers.get(CONTENT_LENGTH).and_then(|size| size.to_str().ok()?.parse::<u64>().ok());
    let (first, last) = range.and_then(|range| range.split_once('-')).unwrap_or(("0", ""));
    let (start, end, tail) = match (first.parse::<u64>(), last.parse::<u64>()) {
        (Ok(first), last) => (first, last.map_or(u64::MAX, |last| last.saturating_add(1)), usize::MAX),
        (Err(_), length) => (0, u64::MAX, length.unwrap_or(0) as usize),
    };
    let (mut kept, mut seen, mut pieces) = (VecDeque::new(), 0, body.bytes_stream());
    while (seen < end || stated_size.is_none())
        && let Some(piece) = pieces.try_next().await?
    {
        let within = |at: u64| at.saturating_sub(seen).min(piece.len() as u64) as usize;
        kept.extend(&piece[within(start)..within(end)]);
        kept.drain(..kept.len().saturating_sub(tail));
        seen += piece.len() as u64;
        if kept.len() > LARGEST_BODY {
            return Err(refuse(ErrorKind::Permanent, "the server sends over 2 GiB without saying how much".into()));
        }
    }
    if range.is_some() {
        if kept.is_empty() {
            return Err(refuse(ErrorKind::Permanent, format!("it is cut off: it has only {seen} bytes")));
        }
        let (end, size) = (end.min(seen), stated_size.unwrap_or(seen));
        let range = format!("bytes {}-{}/{size}", end - kept.len() as u64, end - 1);
        head.headers.insert(CONTENT_RANGE, range.parse().expect("digits make a valid header"));
        head.status = StatusCode::PARTIAL_CONTENT;
    }
    head.headers.insert(CONTENT_LENGTH, kept.len().into());
    Ok(HttpResponse::from_parts(head, Vec::from(kept).into()))
}

/// Words the answers that no retry will change. It keeps only their code and message: the rest may echo credentials.
async fn unless_refused(response: HttpResponse) -> Result<HttpResponse, HttpError> {
    let status = response.status();
    if !(status.is_client_error() || status == StatusCode::NOT_IMPLEMENTED)
        || [408, 409, 412, 429].contains(&status.as_u16())
    {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let (mut page, mut pieces) = (Vec::new(), body.bytes_stream());
    while page.len() < 1 << 16
        && let Some(piece) = pieces.try_next().await?
    {
        page.extend_from_slice(&piece);
    }
    let xml = String::from_utf8_lossy(&page);
    let field = |name: &str| Some(xml.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?.trim());
    let (kind, advice) = match (status.as_u16(), field("Code")) {
        (404, Some("NoSuchBucket" | "ContainerNotFound")) => (ErrorKind::NotFound, ""),
        (404, _) => return Ok(HttpResponse::from_parts(head, page.into())),
        (_, Some("RequestTimeout" | "ExpiredToken" | "IncompleteBody")) => (ErrorKind::Transient, ""),
        (401 | 403, _) => (
            ErrorKind::Denied,
            "; check the credentials (a bucket that may not be listed says this of absent objects too)",
        ),
        (416, _) => (ErrorKind::Permanent, "; the object is cut off"),
        _ => (ErrorKind::Permanent, ""),
    };
    let detail = field("Message").or(field("Code")).map(|detail| format!(" ({detail})")).unwrap_or_default();
    Err(refuse(kind, format!("the server answers {status}{detail}{advice}")))
}

fn refuse(kind: ErrorKind, text: String) -> HttpError {
    HttpError::new(HttpErrorKind::Decode, Refusal { kind, text })
}

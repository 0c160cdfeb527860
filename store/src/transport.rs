//! The HTTP client under every remote store. It evens out how servers differ, so `object_store` meets just one kind.

use std::collections::VecDeque;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, RANGE, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{ClientOptions, RetryConfig};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};

use crate::ErrorKind;
use crate::error::Refusal;
use crate::throttle::LIMIT;

/// The most bytes to take into memory when their number is not known beforehand.
pub(crate) const LARGEST_BODY: usize = 1 << 31;
/// How long a download may go without a byte, before it is taken up again on a new connection.
const STALL: Duration = Duration::from_secs(30);
/// An upload shows no progress, so it gets the time that it would take at this many bytes a second. A connection that
/// has died is noticed far sooner, by TCP.
const SLOWEST_UPLOAD: f64 = 16e3;
/// A request that is turned down as one too many is sent again for this long while others are served, and for this
/// long once none is.
const PATIENCE: [Duration; 2] = [Duration::from_secs(600), Duration::from_secs(15)];
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Marks a request whose sender undoes `Content-Encoding`. Unless told so, Google unzips objects on their way out.
#[derive(Clone)]
pub(crate) struct AcceptsCompressed;

#[derive(Debug)]
pub(crate) struct Transport;

#[derive(Debug)]
struct Client {
    reader: HttpClient,
    /// It has no limit on waiting for a reply, since that would limit the whole upload. It is made when it is needed.
    writer: OnceCell<HttpClient>,
    options: ClientOptions,
}

/// For faults other than too many requests: a few seconds' worth. Longer trouble is reported as transient, and the task is tried again.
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
    options.clone().with_allow_http(true).with_timeout_disabled()
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let options = prepared(options);
        let reader = ReqwestConnector::default().connect(&options.clone().with_read_timeout(STALL))?;
        Ok(HttpClient::new(Client { reader, writer: OnceCell::new(), options }))
    }
}

fn is_read(request: &HttpRequest) -> bool {
    [Method::GET, Method::HEAD].contains(request.method())
}

impl Client {
    async fn send_once(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if is_read(&request) {
            return self.reader.execute(request).await;
        }
        let writer = self.writer.get_or_try_init(async || ReqwestConnector::default().connect(&self.options)).await;
        let writer = writer.map_err(|cause| HttpError::new(HttpErrorKind::Unknown, cause))?;
        let time = 2 * STALL + Duration::from_secs_f64(request.body().content_length() as f64 / SLOWEST_UPLOAD);
        timeout(time, writer.execute(request)).await.map_err(|cause| HttpError::new(HttpErrorKind::Timeout, cause))?
    }

    /// Sends a request within the process's limit, and again for as long as the server says that there are too many.
    async fn send(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(40));
        loop {
            LIMIT.wait_for_turn().await;
            let response = self.send_once(request.clone()).await.inspect_err(|error| {
                if error.kind() == HttpErrorKind::Timeout {
                    tracing::warn!("{} does not answer", request.uri().host().unwrap_or_default());
                }
            })?;
            let status = response.status();
            let is_refused = [StatusCode::SERVICE_UNAVAILABLE, StatusCode::TOO_MANY_REQUESTS].contains(&status);
            LIMIT.note(is_refused);
            if !is_refused {
                return unless_refused(response).await;
            } else if started.elapsed() > PATIENCE[usize::from(!LIMIT.has_served_within(PATIENCE[1]))] {
                return Err(refuse(ErrorKind::Transient, format!("the server keeps answering {status}")));
            }
            let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            // Reading the reply frees its connection for the next request.
            response.into_body().bytes_stream().take(16).count().await;
            sleep(asked.map_or(pause.mul_f64(0.5 + fastrand::f64()), Duration::from_secs).min(STALL)).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}

#[async_trait::async_trait]
impl HttpService for Client {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if !is_read(&request) {
            return self.send(&request).await;
        }
        if request.extensions().get::<AcceptsCompressed>().is_some() {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip, br, zstd"));
        }
        let response = self.send(&request).await?;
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
        || [408, 409, 412].contains(&status.as_u16())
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

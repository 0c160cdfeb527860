//! Serves two folders read-only on loopback. Any web page may ask, so the path holds a secret.

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use store::{Bytes, Store};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::{Error, Result, published::get_plain};

const LONGEST_HEAD: u64 = 16 << 10;
const IDLE: Duration = Duration::from_secs(60);
const COMMON_HEADERS: &str = "Access-Control-Allow-Origin: *\r\n\
    Access-Control-Allow-Headers: Range\r\n\
    Access-Control-Allow-Private-Network: true\r\n\
    Access-Control-Expose-Headers: Content-Range\r\n\
    Accept-Ranges: bytes\r\n\
    Content-Type: application/octet-stream\r\n\
    X-Content-Type-Options: nosniff\r\n";

pub(crate) struct Server {
    listener: TcpListener,
    url: String,
    site: Arc<Site>,
}

struct Site {
    secret: String,
    skeletons: Store,
    volume: Option<Store>,
}

#[derive(Default)]
struct Reply {
    status: &'static str,
    content_range: Option<String>,
    body: Bytes,
}

impl Reply {
    fn bare(status: &'static str) -> Self {
        Self { status, ..Self::default() }
    }
}

impl Server {
    /// The folders appear as `skeletons` and `volume` under [`Self::url`].
    pub async fn bind(port: u16, skeletons: Store, volume: Option<Store>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.map_err(|cause| Error::Refused(format!("cannot listen on --port {port}: {cause}")))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|cause| io::Error::other(cause.to_string()))?;
        let secret = format!("{:032x}", u128::from_le_bytes(secret));
        let url = format!("http://{}/{secret}", listener.local_addr()?);
        Ok(Self { listener, url, site: Arc::new(Site { secret, skeletons, volume }) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until the process ends.
    pub async fn run(self) -> Result {
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(self.site.clone().converse(stream))),
                // Out of file descriptors, until idle connections end.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

impl Site {
    async fn converse(self: Arc<Self>, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        loop {
            let (mut head, mut limited) = (Vec::new(), (&mut stream).take(LONGEST_HEAD));
            while tokio::time::timeout(IDLE, limited.read_until(b'\n', &mut head)).await?? > 2 {}
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut request = httparse::Request::new(&mut headers);
            if !request.parse(&head).is_ok_and(|parsed| parsed.is_complete()) {
                return Ok(());
            }
            let range = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("range"));
            let range = range.and_then(|header| str::from_utf8(header.value).ok());
            let (method, path) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
            let is_allowed = matches!(method, "GET" | "HEAD" | "OPTIONS");
            let Reply { status, content_range, body } = match self.find(path) {
                _ if !is_allowed => Reply::bare("405 Method Not Allowed"),
                None => Reply::bare("404 Not Found"),
                Some(_) if method == "OPTIONS" => Reply::bare("200 OK"),
                Some((folder, key)) => answer(folder, &key, range, method == "HEAD").await.unwrap_or_else(|error| {
                    tracing::warn!("{error}");
                    Reply::bare("502 Bad Gateway")
                }),
            };
            let range = content_range.map(|range| format!("Content-Range: bytes {range}\r\n")).unwrap_or_default();
            let head = format!("HTTP/1.1 {status}\r\n{COMMON_HEADERS}{range}Content-Length: {}\r\n\r\n", body.len());
            stream.write_all(head.as_bytes()).await?;
            if method != "HEAD" {
                stream.write_all(&body).await?;
            }
            // A refused request may have a body, which would be taken for the next request.
            if !is_allowed {
                return Ok(());
            }
        }
    }

    /// The folder and key of a path, unless it leads anywhere else.
    fn find(&self, path: &str) -> Option<(&Store, String)> {
        let path = percent_encoding::percent_decode_str(path.split('?').next()?).decode_utf8().ok()?;
        let (secret, path) = path.strip_prefix('/')?.split_once('/')?;
        // In a time that does not depend on how much of it is right.
        let difference = secret.bytes().zip(self.secret.bytes()).fold(0, |bits, (a, b)| bits | (a ^ b));
        let (folder, key) =
            match path.split_once('/').filter(|_| difference == 0 && secret.len() == self.secret.len())? {
                ("skeletons", key) => (&self.skeletons, key),
                ("volume", key) => (self.volume.as_ref()?, key),
                _ => return None,
            };
        let is_name = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['\\', '\0', '%']);
        (key.split('/').all(is_name) && !leaves_by_link(folder, key)).then(|| (folder, key.into()))
    }
}

/// Whether a symbolic link leads the file, under any name that is tried for it, out of the folder.
fn leaves_by_link(folder: &Store, key: &str) -> bool {
    let Some(root) = folder.location().local_path().and_then(|root| root.canonicalize().ok()) else { return false };
    let suffixes = crate::published::SUFFIXES.map(|(suffix, _)| suffix).into_iter().chain([""]);
    suffixes
        .filter_map(|suffix| root.join(format!("{key}{suffix}")).canonicalize().ok())
        .any(|it| !it.starts_with(&root))
}

async fn answer(folder: &Store, key: &str, range: Option<&str>, is_head: bool) -> Result<Reply> {
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse::<u64>().ok().map(Some) };
    let ends = range.and_then(|range| range.trim().strip_prefix("bytes=")?.split_once('-'));
    // A range in any other form is ignored, as HTTP allows.
    let ends = ends.and_then(|(first, last)| Some((bound(first)?, bound(last)?))).filter(|_| !is_head);
    let size = if ends.is_some() { folder.head(key).await? } else { None };
    let (Some(ends), Some(size)) = (ends, size) else {
        let whole = get_plain(folder, key).await?;
        return Ok(whole.map_or(Reply::bare("404 Not Found"), |body| Reply { body, ..Reply::bare("200 OK") }));
    };
    let range = match ends {
        (Some(first), last) => first..last.map_or(size, |last| size.min(last.saturating_add(1))),
        (None, length) => size.saturating_sub(length.unwrap_or(0))..size,
    };
    if range.is_empty() {
        return Ok(Reply { content_range: Some(format!("*/{size}")), ..Reply::bare("416 Range Not Satisfiable") });
    }
    let content_range = Some(format!("{}-{}/{size}", range.start, range.end - 1));
    let part = folder.get_range(key, range).await?;
    Ok(part.map_or(Reply::bare("404 Not Found"), |body| Reply { status: "206 Partial Content", content_range, body }))
}

//! Serves a folder on loopback, in the manners of different servers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use store::{Compression, Location};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    pub ignores_ranges: bool,
    pub omits_length: bool,
    /// Holds `KEY.gz`, `KEY.br` or `KEY.zstd` as `KEY` with a `Content-Encoding`, as CloudVolume writes to a bucket.
    pub is_bucket: bool,
    /// Unzips such an object unless the request accepts gzip, with no length and no range, as Google does.
    pub unzips: bool,
    /// Zips every whole answer for a client that accepts it.
    pub zips: bool,
    /// Answers 403 for what it does not have.
    pub hides_absence: bool,
    /// Answers 503 this many times for each key.
    pub outages: usize,
}

pub struct Server {
    pub location: Location,
    /// The head of each request.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub async fn start(root: &Path, manner: Manner) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let location = Location::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let (root, requests) = (root.to_owned(), Arc::<Mutex<Vec<String>>>::default());
        let log = requests.clone();
        tokio::spawn(async move {
            let mut tries = HashMap::<String, usize>::new();
            loop {
                let (mut socket, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
                while socket.read_line(&mut head).await.unwrap_or(0) > 2 {}
                let Some(target) = head.split(' ').nth(1) else { continue };
                let tried = tries.entry(target.into()).or_default();
                *tried += 1;
                let file = root
                    .join(target[1..].replace("%2F", "/").replace("%2D", "-").replace("%5F", "_").replace("%2E", "."));
                let (status, headers, body) =
                    if *tried <= manner.outages { (503, String::new(), vec![]) } else { answer(file, &head, manner) };
                let length =
                    if manner.omits_length { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
                let fixed = "Connection: close\r\nETag: \"1\"\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT";
                let start = format!("HTTP/1.1 {status} -\r\n{headers}{length}{fixed}\r\n\r\n");
                log.lock().unwrap().push(head.to_lowercase());
                // A client that has what it wanted hangs up.
                socket.write_all(&[start.as_bytes(), &body].concat()).await.ok();
            }
        });
        Self { location, requests }
    }
}

fn answer(file: PathBuf, head: &str, manner: Manner) -> (u16, String, Vec<u8>) {
    let header = |name| head.lines().find_map(|line| line.strip_prefix(name));
    let accepts_gzip = header("accept-encoding: ").is_some_and(|names| names.contains("gzip"));
    let encoded = |(suffix, name)| Some((std::fs::read(file.with_added_extension(suffix)).ok()?, name));
    let stored =
        [("gz", "gzip"), ("br", "br"), ("zstd", "zstd")].into_iter().filter(|_| manner.is_bucket).find_map(encoded);
    let (body, encoding) = match stored.or_else(|| Some((std::fs::read(&file).ok()?, "identity"))) {
        _ if head.contains("list-type") || head.contains("comp=list") => return (403, String::new(), vec![]),
        None => return (if manner.hides_absence { 403 } else { 404 }, String::new(), vec![]),
        Some((body, "gzip")) if manner.unzips && !accepts_gzip => {
            return (200, String::new(), Compression::Gzip.decompress(&body.into(), 1 << 24).unwrap().into());
        }
        Some((body, _)) if manner.zips && accepts_gzip => (store::compression::gzip(&body, 1), "gzip"),
        Some(stored) => stored,
    };
    let (headers, size) = (format!("Content-Encoding: {encoding}\r\n"), body.len());
    let Some(range) = header("range: bytes=").filter(|_| !manner.ignores_ranges) else { return (200, headers, body) };
    let (first, last) = match range.split_once('-').unwrap() {
        ("", length) => (size.saturating_sub(length.parse().unwrap()), size - 1),
        (first, last) => (first.parse().unwrap(), last.parse::<usize>().unwrap().min(size - 1)),
    };
    (206, format!("{headers}Content-Range: bytes {first}-{last}/{size}\r\n"), body[first..=last].to_vec())
}

//! Serves two folders read-only on loopback. Any web page may ask, so the path holds a secret.

use std::{net::Ipv4Addr, ops::Bound, sync::Arc};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use headers::{HeaderMapExt, Range};
use store::{Compression, Store};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::Result;

/// The most bytes that a compressed file may unpack to.
const LARGEST_FILE: usize = 1 << 30;
const COMMON_HEADERS: [(&str, &str); 7] = [
    ("access-control-allow-origin", "*"),
    ("access-control-allow-headers", "Range"),
    ("access-control-allow-private-network", "true"),
    ("access-control-expose-headers", "Content-Range"),
    ("accept-ranges", "bytes"),
    ("content-type", "application/octet-stream"),
    ("x-content-type-options", "nosniff"),
];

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

impl Server {
    /// The folders appear as `skeletons` and `volume` under [`Self::url`].
    pub async fn bind(port: u16, skeletons: Store, volume: Option<Store>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.map_err(|cause| anyhow::anyhow!("cannot listen on --port {port}: {cause}"))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|cause| anyhow::anyhow!("{cause}"))?;
        let secret = format!("{:032x}", u128::from_le_bytes(secret));
        let url = format!("http://{}/{secret}", listener.local_addr()?);
        Ok(Self { listener, url, site: Arc::new(Site { secret, skeletons, volume }) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until the process ends.
    pub async fn run(self) -> Result {
        let router = axum::Router::new().route("/{secret}/{folder}/{*key}", get(respond).options(respond));
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(axum::serve(listener, router.with_state(self.site)).await?)
    }
}

impl Site {
    /// The folder of a path, unless the path leads anywhere else.
    fn find(&self, [secret, folder, key]: &[String; 3]) -> Option<&Store> {
        let folder = match folder.as_str() {
            _ if !bool::from(secret.as_bytes().ct_eq(self.secret.as_bytes())) => return None,
            "skeletons" => &self.skeletons,
            "volume" => self.volume.as_ref()?,
            _ => return None,
        };
        let is_name = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['\\', '\0', '%']);
        (key.split('/').all(is_name) && !leaves_by_link(folder, key)).then_some(folder)
    }
}

async fn respond(
    State(site): State<Arc<Site>>,
    Path(path): Path<[String; 3]>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    let response = match site.find(&path) {
        None => Ok(None),
        Some(_) if method == Method::OPTIONS => Ok(Some(().into_response())),
        Some(folder) => read(folder, &path[2], headers.typed_get().filter(|_| method == Method::GET)).await,
    };
    let response = response.inspect_err(|error| tracing::warn!("{error}")).or(Err(StatusCode::BAD_GATEWAY));
    (COMMON_HEADERS, response.and_then(|found| found.ok_or(StatusCode::NOT_FOUND))).into_response()
}

/// Whether a symbolic link leads the file, under any name that is tried for it, out of the folder.
fn leaves_by_link(folder: &Store, key: &str) -> bool {
    let Some(root) = folder.location().local_path().and_then(|root| root.canonicalize().ok()) else { return false };
    let suffixes = Compression::SUFFIXES.map(|(suffix, _)| suffix).into_iter();
    suffixes
        .filter_map(|suffix| root.join(format!("{key}{suffix}")).canonicalize().ok())
        .any(|it| !it.starts_with(&root))
}

/// A file, or the first of the ranges that are asked for. `None` if it does not exist.
async fn read(folder: &Store, key: &str, range: Option<Range>) -> Result<Option<Response>> {
    let size = if range.is_some() { folder.head(key).await? } else { None };
    let Some((range, size)) = range.zip(size) else {
        return Ok(folder.get_plain(key, LARGEST_FILE).await?.map(IntoResponse::into_response));
    };
    let (first, end) = match range.satisfiable_ranges(size).next() {
        Some((Bound::Included(first), Bound::Included(last))) => (first, size.min(last.saturating_add(1))),
        Some((Bound::Included(first), _)) => (first, size),
        _ => (0, size),
    };
    if first >= end {
        let header = [("content-range", format!("bytes */{size}"))];
        return Ok(Some((StatusCode::RANGE_NOT_SATISFIABLE, header).into_response()));
    }
    let header = [("content-range", format!("bytes {first}-{}/{size}", end - 1))];
    Ok(folder.get_range(key, first..end).await?.map(|part| (StatusCode::PARTIAL_CONTENT, header, part).into_response()))
}

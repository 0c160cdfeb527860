//! Paths and URLs.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use url::Url;

use crate::{Error, ErrorKind, Result};

/// What may not stand for itself in the path of a web address.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'#').add(b'?').add(b'|').add(b'\\');

/// An absolute path or URL. It never holds a secret, so it is safe to print and to store.
#[derive(Clone, Debug, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Location {
    pub(crate) scheme: Scheme,
    /// The bucket, or the host and port. Empty on disk.
    pub(crate) host: String,
    /// Unescaped, with no slash at either end.
    pub(crate) path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scheme {
    File,
    Memory,
    S3,
    Google,
    Azure,
    Http,
    Https,
}

const SCHEMES: [(&str, Scheme); 7] = [
    ("file", Scheme::File),
    ("memory", Scheme::Memory),
    ("s3", Scheme::S3),
    ("gs", Scheme::Google),
    ("az", Scheme::Azure),
    ("http", Scheme::Http),
    ("https", Scheme::Https),
];

impl Location {
    /// Reads a path, which may be relative, or a `file`, `s3`, `gs`, `az`, `http` or `https` URL.
    pub fn parse(text: &str) -> Result<Self> {
        let Some((name, rest)) = text.split_once("://") else { return Self::from_path(text) };
        let Some(&(_, scheme)) = SCHEMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            return Err(invalid(format!("{name}://"), "give a path, or a file, s3, gs, az, http or https URL"));
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        let is_web = matches!(scheme, Scheme::Http | Scheme::Https);
        if scheme == Scheme::File {
            // CloudVolume's `file://` takes a plain path, also a relative one. A browser's is escaped.
            let unescaped = percent_decode_str(rest).decode_utf8_lossy();
            return Self::from_path(if Path::new(rest).exists() { rest } else { &unescaped });
        }
        if host.contains(['@', '?']) || (path.contains('?') && (is_web || path.contains('='))) {
            let cause = "it holds a password or a query, which would be stored with the job for all to read; \
                         use an s3, gs or az URL, with the credentials in the environment";
            return Err(invalid(format!("this {name} URL"), cause));
        }
        if !is_web {
            if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                return Err(invalid(format!("this {name} URL"), "it does not start with the name of a bucket"));
            }
            return Ok(Self { scheme, host: host.into(), path: resolve("", path) });
        }
        let url = Url::parse(text).map_err(|cause| invalid(format!("this {name} URL"), cause))?;
        let path = percent_decode_str(url.path()).decode_utf8().map_err(|cause| invalid(text, cause))?;
        let host = url[url::Position::BeforeHost..url::Position::AfterPort].into();
        Ok(Self { scheme, host, path: resolve("", &path) })
    }

    /// A path on disk, made absolute. It need not exist.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        let failed = |cause| Error::from_io("use", format!("the path {given:?}"), &cause);
        let mut path = PathBuf::new();
        for part in std::path::absolute(given).map_err(failed)?.components() {
            if part == Component::ParentDir {
                // The parent of a link is the parent of its target.
                path = path.canonicalize().unwrap_or(path);
                path.pop();
            } else {
                path.push(part);
            }
        }
        let path = path.to_str().ok_or_else(|| invalid(given.display(), "the path is not UTF-8"))?;
        Ok(Self { scheme: Scheme::File, host: String::new(), path: resolve("", path) })
    }

    /// The path, if this is on disk.
    pub fn local_path(&self) -> Option<PathBuf> {
        (self.scheme == Scheme::File).then(|| Path::new("/").join(&self.path))
    }

    /// Whether nothing can ever be written here, as on a web server.
    pub fn is_read_only(&self) -> bool {
        matches!(self.scheme, Scheme::Http | Scheme::Https)
    }

    /// The URL's scheme: `file` on disk, or `s3`, `gs`, `az`, `http`, `https` or `memory`.
    pub fn scheme(&self) -> &'static str {
        SCHEMES.iter().find(|(_, scheme)| *scheme == self.scheme).map_or("", |(name, _)| name)
    }

    /// The bucket, or the host and port. Empty on disk.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The key within the bucket or host, unescaped and with no slash at either end.
    pub fn key(&self) -> &str {
        &self.path
    }

    /// The file or folder `key` within this one. As in a URL, `..` goes up.
    pub fn join(&self, key: &str) -> Self {
        Self { path: resolve(&self.path, key), ..self.clone() }
    }

    /// The folder that holds this one, unless it is the root.
    pub fn parent(&self) -> Option<Self> {
        (!self.path.is_empty()).then(|| self.join(".."))
    }

    /// The last part of the path. Empty for a root.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The key that leads from `folder` to this, if this is within it.
    pub fn relative_to(&self, folder: &Self) -> Option<&str> {
        let rest = self.path.strip_prefix(&folder.path)?;
        let rest = if folder.path.is_empty() || rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        (self.scheme == folder.scheme && self.host == folder.host).then_some(rest)
    }
}

/// Follows `key` from the folder `base`.
pub(crate) fn resolve(base: &str, key: &str) -> String {
    let mut parts = Vec::new();
    for part in base.split('/').chain(key.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

fn invalid(target: impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Permanent, "use", target, cause)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (scheme, host, path) = (self.scheme(), &self.host, &self.path);
        match self.scheme {
            Scheme::File => write!(f, "/{path}"),
            _ if path.is_empty() => write!(f, "{scheme}://{host}"),
            Scheme::Http | Scheme::Https => write!(f, "{scheme}://{host}/{}", utf8_percent_encode(path, ESCAPED)),
            _ => write!(f, "{scheme}://{host}/{path}"),
        }
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

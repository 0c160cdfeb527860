//! What can go wrong in a store, sorted by what the caller should do about it.

use std::fmt::Display;
use std::io;

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action} {target}: {cause}")]
pub struct Error {
    kind: ErrorKind,
    action: &'static str,
    target: String,
    cause: String,
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The network or the service failed, and may work later.
    Transient,
    /// The credentials are missing, or do not allow it.
    Denied,
    /// The disk is full.
    Full,
    /// Something that had to exist does not.
    NotFound,
    /// Trying again will not help.
    Permanent,
}

/// An answer that the client should not retry. It travels through `object_store` as the source of its error.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub(crate) struct Refusal {
    pub kind: ErrorKind,
    pub text: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, action: &'static str, target: impl Display, cause: impl Display) -> Self {
        Self { kind, action, target: target.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn from_store(action: &'static str, target: impl Display, error: &object_store::Error) -> Self {
        use object_store::Error::*;
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let root = chain.last().unwrap_or(error);
        if let Some(Refusal { kind, text }) = root.downcast_ref() {
            return Self::new(*kind, action, target, text);
        }
        if let (Generic { store: "LocalFileSystem", .. }, Some(error)) = (error, root.downcast_ref()) {
            return Self::from_io(action, target, error);
        }
        let kind = match error {
            NotFound { .. } => ErrorKind::NotFound,
            PermissionDenied { .. } | Unauthenticated { .. } => ErrorKind::Denied,
            Generic { store: "LocalFileSystem" | "InMemory", .. } => ErrorKind::Permanent,
            Generic { .. } | JoinError { .. } => ErrorKind::Transient,
            _ => ErrorKind::Permanent,
        };
        // An error page may be long.
        let cause: String = root.to_string().lines().next().unwrap_or_default().chars().take(300).collect();
        Self::new(kind, action, target, cause)
    }

    pub(crate) fn from_io(action: &'static str, target: impl Display, error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let kind = match error.kind() {
            NotFound => ErrorKind::NotFound,
            PermissionDenied | ReadOnlyFilesystem => ErrorKind::Denied,
            StorageFull | QuotaExceeded => ErrorKind::Full,
            NotADirectory | IsADirectory | AlreadyExists | InvalidFilename | InvalidInput | InvalidData
            | FileTooLarge | Unsupported => ErrorKind::Permanent,
            _ => ErrorKind::Transient,
        };
        Self::new(kind, action, target, error)
    }

    pub(crate) fn misconfigured(target: impl Display) -> impl Fn(object_store::Error) -> Self {
        move |cause| Self::new(ErrorKind::Permanent, "open", &target, cause)
    }

    /// Why the request failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same request may work later.
    pub fn is_transient(&self) -> bool {
        self.kind == ErrorKind::Transient
    }
}

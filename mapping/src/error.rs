//! Why ids cannot be mapped.

use store::{ErrorKind, Location};

/// The result of mapping ids.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why ids cannot be mapped.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("cannot sort the table in the temporary folder, which TMPDIR names: {0}")]
    Scratch(#[from] std::io::Error),
    #[error("it maps the id {id} both to {} and to {}", objects[0], objects[1])]
    TwoWays { id: u64, objects: [u64; 2] },
    #[error("the job's copy of its table, {0}, is absent or damaged; the job's own command stores it again")]
    Damaged(Location),
    #[error(
        "the table lacks the stored id {0}, and also has an object {0}, so two cells could merge unseen; pass \
         `--unmapped keep` if such an id belongs to the object of its number, or `--unmapped drop` to take ids that the \
         table lacks for background"
    )]
    AlsoAnObject(u64),
    #[error(
        "the graph does not know the stored id {0}; pass `--unmapped drop` to take such ids for background, or \
         `--unmapped keep` to trace each alone"
    )]
    NotInGraph(u64),
    #[error("cannot use the Graphene server {host}: {cause}")]
    Server { host: String, cause: String, kind: ErrorKind },
}

impl Error {
    /// What a caller should do about it.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(error) => error.kind(),
            Self::Server { kind, .. } => *kind,
            _ => ErrorKind::Permanent,
        }
    }
}

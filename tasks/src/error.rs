//! What can go wrong in scheduling a job.

use store::{ErrorKind, Location};

use crate::{Outcome, Phase};

/// The result of anything done to a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is, which decides what follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// Nobody's: the same call may work later.
    Transient,
    /// This worker's, which lacks the rights, the disk or the version. It stops, and others go on.
    Worker,
    /// The task's, which is set aside.
    Task,
}

impl From<ErrorKind> for Blame {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Transient => Self::Transient,
            ErrorKind::Denied | ErrorKind::Full => Self::Worker,
            ErrorKind::NotFound | ErrorKind::Permanent => Self::Task,
        }
    }
}

/// Why a job or a task did not do as asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages name the fields")]
pub enum Error {
    /// A request to a store failed.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A request to the queue failed.
    #[error(transparent)]
    Queue(#[from] queue::Error),
    /// The work itself failed.
    #[error("{cause}")]
    Work { cause: String, blame: Blame },
    /// The folder holds no job.
    #[error("{0} holds no job; name the skeleton folder, which has a job.json")]
    NoJob(Location),
    /// The folder holds files that no job wrote.
    #[error("{out} already holds other files, such as {example}; name an empty or new folder with -o")]
    Occupied { out: Location, example: String },
    /// The job ended short, and has not been reopened.
    #[error("the job in {0} {1}; `skelfleet status {0}` tells more, and `skelfleet retry {0}` goes on with it")]
    Ended(Location, Outcome),
    /// Another command restarted the job, or it was published while this one was about to.
    #[error("the job in {0} has moved on meanwhile; give the command again")]
    Restarted(Location),
    /// A phase was asked for before this earlier one is whole.
    #[error("the {0} phase has {1} tasks left, and each phase needs those before it; run all of its parts first")]
    NotWhole(Phase, u32),
    /// A job is from a later release.
    #[error("{0} has format version {1}, which this release cannot read; upgrade skelfleet")]
    Version(Location, u64),
    /// A file of the job cannot be understood.
    #[error("{0} is damaged: {1}")]
    Damaged(Location, String),
    /// The task's worker died each time that it tried.
    #[error("its worker died {0} times, probably out of memory; give the workers more, or use a smaller --shape")]
    KillsWorkers(usize),
    /// A bug stopped it.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    /// Whose fault it is.
    pub fn blame(&self) -> Blame {
        match self {
            Self::Store(error) => error.kind().into(),
            Self::Queue(error) if error.is_transient() => Blame::Transient,
            Self::Queue(_) | Self::Version(..) => Blame::Worker,
            Self::Work { blame, .. } => *blame,
            _ => Blame::Task,
        }
    }

    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        self.blame() == Blame::Transient
    }
}

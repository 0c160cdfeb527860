//! What can go wrong with a job.

use store::Location;

use crate::{Outcome, Phase};

/// The result of anything done to a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job or a task did not do as asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request to a store failed.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A request to the queue failed.
    #[error(transparent)]
    Queue(#[from] queue::Error),
    /// The segmentation cannot be read.
    #[error(transparent)]
    Volume(#[from] volume::Error),
    /// The skeletonizer refused.
    #[error(transparent)]
    Teasar(#[from] teasar::Error),
    /// A step after the forge failed.
    #[error(transparent)]
    Merge(#[from] merge::Error),
    /// A flag's value has no meaning for this job.
    #[error("--{flag} {problem}")]
    Flag {
        /// The flag, without dashes in front.
        flag: &'static str,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// The folder holds no job.
    #[error("{0} holds no job; name the skeleton folder, which has a job.json")]
    NoJob(Location),
    /// The folder holds files that no job wrote.
    #[error("{out} already holds other files, such as {example}; name an empty or new folder with -o")]
    Occupied {
        /// The folder.
        out: Location,
        /// One of its files.
        example: String,
    },
    /// The folder holds a job with other parameters.
    #[error(
        "{out} holds another job ({differences}); name a new folder with -o, or remove that one with `skelfleet clean --results {out}`"
    )]
    OtherJob {
        /// The folder.
        out: Location,
        /// How the two differ.
        differences: String,
    },
    /// The job ended short, and has not been reopened.
    #[error("the job in {0} {1}; `skelfleet status {0}` tells more, and `skelfleet retry {0}` goes on with it")]
    Ended(Location, Outcome),
    /// A phase was asked for before this earlier one is whole.
    #[error("the {0} phase has {1} tasks left, and each phase needs those before it; run all of its parts first")]
    NotWhole(Phase, u32),
    /// A job is from a later release.
    #[error("{0} has format version {1}, which this release cannot read; upgrade skelfleet")]
    Version(Location, u64),
    /// A file of the job cannot be understood.
    #[error("{0} is damaged: {1}")]
    Damaged(Location, String),
    /// The segmentation is no longer what the job was planned for.
    #[error("the volume's size or resolution has changed since the job was planned; clean the job and start again")]
    VolumeChanged,
    /// No chunk of the segmentation exists.
    #[error("none of the volume's chunks exist at this mip; check the path and --mip")]
    NoChunks,
    /// The task's worker died each time that it tried.
    #[error("its worker died {0} times, probably out of memory; give the workers more, or use a smaller --shape")]
    Deadly(usize),
    /// A thread did not start, or a bug stopped it.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Store(error) => error.is_transient(),
            Self::Queue(error) => error.is_transient(),
            Self::Volume(error) => error.is_transient(),
            Self::Merge(error) => error.is_transient(),
            _ => false,
        }
    }
}

//! What can go wrong, sorted by what the caller should do about it.

use std::path::PathBuf;

use crate::Step;

/// The result of a step.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a step failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages name the fields")]
pub enum Error {
    /// A request failed. It may be transient.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// Delete this fragment, forge it again, and repeat the step.
    #[error("the fragment of task {task} is damaged: {cause}")]
    DamagedFragment { task: u32, cause: &'static str },
    /// A file that an earlier step wrote cannot be used, and making it again did not help.
    #[error("{file} is damaged: {cause}")]
    Damaged { step: Step, task: u32, file: String, cause: &'static str },
    /// A file is from a later release.
    #[error("{file} has format version {version}, which this release cannot read; upgrade skelfleet")]
    Version { file: String, version: u32 },
    /// A label cannot be made to fit in memory.
    #[error(
        "label {0} is too large to merge: the limit is 200 million traced voxels, which must simplify to 5 million; add \
         `--exclude-labels {0}` to go on without it, and trace it apart with --labels at a coarser --mip"
    )]
    TooLarge(u64),
    /// A file of the result exists, and is not what this job makes.
    #[error("{0} exists with other content, perhaps from a late worker of an earlier job; delete it, and retry")]
    Stale(String),
    /// A file that an update needs is gone or damaged.
    #[error("cannot use {file}: {cause}; a full run is needed")]
    Unusable { file: String, cause: String },
    /// A step was run too soon.
    #[error("the {0:?} step has not finished")]
    Unfinished(Step),
    /// The plan has no such task.
    #[error("the {0:?} step has no task {1}")]
    NoSuchTask(Step, u32),
    /// The local disk failed.
    #[error("cannot build the index in {}: {cause}", folder.display())]
    Scratch { folder: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    /// A setting has no meaning.
    #[error("--{name} is {value}, but must be {rule}")]
    Setting { name: &'static str, value: f64, rule: &'static str },
}

impl Error {
    /// Whether the same step may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_transient())
    }
}

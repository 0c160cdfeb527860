//! What can go wrong, sorted by what the caller should do about it.

/// The result of a step.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a step failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed. It may be transient.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// Delete this fragment, forge it again, and repeat the step.
    #[error("the fragment of task {task} is damaged: {cause}")]
    DamagedFragment {
        /// The forge task that made it.
        task: u32,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// A file that an earlier step wrote cannot be used.
    #[error("{file} is damaged: {cause}")]
    Damaged {
        /// Where it is.
        file: String,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// A file is from a later release.
    #[error("{file} has format version {version}, which this release cannot read; upgrade skelfleet")]
    Version {
        /// Where it is.
        file: String,
        /// The version that it states.
        version: u32,
    },
    /// A setting has no meaning.
    #[error("--{name} is {value}, but must be {rule}")]
    Setting {
        /// The setting's flag, without dashes in front.
        name: &'static str,
        /// What it was.
        value: f64,
        /// What it may be.
        rule: &'static str,
    },
}

impl Error {
    /// Whether the same step may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_transient())
    }
}

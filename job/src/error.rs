//! What can go wrong with a job.

/// The result of anything done to a job.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a job or a task did not do as asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the types and messages say it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Queue(#[from] queue::Error),
    #[error(transparent)]
    Volume(#[from] volume::Error),
    #[error(transparent)]
    Teasar(#[from] teasar::Error),
    #[error(transparent)]
    Merge(#[from] merge::Error),
    #[error(transparent)]
    Fleet(#[from] fleet::Error),
    #[error(transparent)]
    Cost(#[from] cost::Error),
    #[error(transparent)]
    Scheduler(tasks::Error),
    #[error("cannot start the threads: {0}")]
    Threads(#[from] machine::Error),
    /// A setting, named by its flag, has no meaning for this job.
    #[error("--{0} {1}")]
    Flag(&'static str, String),
    /// What was asked for cannot be done, or the job ended short. The text says why, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("interrupted; the same command resumes the job")]
    Interrupted,
    #[error("the volume's size or resolution has changed since the job was planned; clean the job and start again")]
    VolumeChanged,
    #[error("none of the volume's chunks exist at this mip; check the path and --mip")]
    NoChunks,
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

    pub(crate) fn damaged(file: store::Location, cause: impl ToString) -> Self {
        tasks::Error::Damaged(file, cause.to_string()).into()
    }
}

impl From<tasks::Error> for Error {
    fn from(error: tasks::Error) -> Self {
        match error {
            tasks::Error::Store(error) => error.into(),
            tasks::Error::Queue(error) => error.into(),
            error => Self::Scheduler(error),
        }
    }
}

impl From<Error> for tasks::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error.into(),
            Error::Scheduler(error) => error,
            error => Self::Work { cause: error.to_string(), is_transient: error.is_transient() },
        }
    }
}

impl From<forge::Error> for Error {
    fn from(error: forge::Error) -> Self {
        match error {
            forge::Error::Volume(error) => error.into(),
            forge::Error::Teasar(error) => error.into(),
        }
    }
}

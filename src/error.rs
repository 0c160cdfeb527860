//! Why a command did not succeed.

/// The result of a command.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The job could not be planned, read or changed.
    #[error(transparent)]
    Job(Box<tasks::Error>),
    /// The workers behind a queue cannot be found or cannot run the job.
    #[error(transparent)]
    Fleet(#[from] fleet::Error),
    /// The job could not be priced.
    #[error(transparent)]
    Cost(#[from] cost::Error),
    /// The job ran and ended short. The text names the causes.
    #[error("{0}")]
    Ended(String),
    /// What the command needs is not there. The text says what to do.
    #[error("{0}")]
    Refused(String),
    /// A signal of this number stopped a local run.
    #[error("interrupted; the same command resumes the job")]
    Interrupted(u8),
    /// The operating system refused something.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// 1, or as a shell reports a signal.
    pub fn exit_code(&self) -> u8 {
        if let Self::Interrupted(signal) = self { 128 + signal } else { 1 }
    }
}

impl From<shard::ReadError> for Error {
    fn from(error: shard::ReadError) -> Self {
        Self::Refused(error.to_string())
    }
}

macro_rules! from_job_error {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Job(Box::new(error.into()))
            }
        }
    )*};
}
from_job_error!(tasks::Error, merge::Error, queue::Error, store::Error, volume::Error);

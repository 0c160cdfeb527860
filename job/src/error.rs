//! What can go wrong with a job.

use store::Location;
use tasks::Blame;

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
    #[error(transparent)]
    Mapping(#[from] mapping::Error),
    #[error("the table maps none of the volume's ids; check that it is this volume's, and --agglomeration-columns")]
    NoIdMapped,
    #[error("an earlier update had to go first; once it is done, give this command again")]
    UpdateUnderWay,
    #[error(transparent)]
    Noise(forge::Error),
    #[error(
        "the volume changed while the job ran; once it is complete, the same command redoes {0} of the forge's tasks"
    )]
    ChangedMeanwhile(usize),
    #[error(
        "the volume has changed since the skeletons in {0} were made from it; for a current result, run `skelfleet update \
         {0}` if its fragments were kept, or else name a new folder with -o"
    )]
    Outdated(Location),
    #[error(
        "the job in {0} belongs to an earlier build of skelfleet, whose skeletons differ; `skelfleet retry` takes it over"
    )]
    EarlierBuild(Location),
    #[error("the job in {0} belongs to a later build of skelfleet, whose skeletons differ; upgrade this one")]
    LaterBuild(Location),
}

impl Error {
    pub(crate) const CANNOT_TELL: &str = "there is no telling whether the volume has changed since it was read, since its store \
        gave no versions or the job recorded none; if it has, name a new folder with -o";

    fn blame(&self) -> Blame {
        match self {
            Self::Store(error)
            | Self::Volume(volume::Error::Store(error))
            | Self::Merge(merge::Error::Store(error)) => error.kind().into(),
            Self::Mapping(error) => error.kind().into(),
            Self::Queue(error) if error.is_transient() => Blame::Transient,
            Self::Scheduler(error) => error.blame(),
            Self::Merge(merge::Error::Scratch { .. } | merge::Error::Version { .. })
            | Self::EarlierBuild(_)
            | Self::LaterBuild(_) => Blame::Worker,
            _ => Blame::Task,
        }
    }

    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        self.blame() == Blame::Transient
    }

    pub(crate) fn damaged(file: Location, cause: impl ToString) -> Self {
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
            error => Self::Work { cause: error.to_string(), blame: error.blame() },
        }
    }
}

impl From<forge::Error> for Error {
    fn from(error: forge::Error) -> Self {
        match error {
            forge::Error::Volume(error) => error.into(),
            forge::Error::Mapping(error) => error.into(),
            forge::Error::Teasar(error) => error.into(),
            forge::Error::Noise(_) => Self::Noise(error),
        }
    }
}

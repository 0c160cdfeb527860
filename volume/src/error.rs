//! Why a volume cannot be read.

use store::Location;

use crate::GlobalBox;

/// The result of reading a volume.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a volume cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    TooLarge(#[from] cutout::TooLarge),
    #[error(
        "there is no volume at {location}: give the folder that holds a precomputed `info`, a Zarr or N5 array, \
         or TIFF or PNG slices, or give an HDF5, NumPy, TIFF, NIfTI, NRRD or crackle file"
    )]
    NotFound { location: Location },
    #[error("cannot read {location}: {cause}")]
    Invalid { location: Location, cause: String },
    #[error("{location} has no mip {wanted}; --mip can be {choices}")]
    NoSuchMip { location: Location, wanted: crate::Mip, choices: String },
    #[error(
        "{location} does not say how large its voxels are{}; give --resolution X,Y,Z in nm",
        stated.as_ref().map(|stated| format!(": it states only {stated}")).unwrap_or_default()
    )]
    NoResolution { location: Location, stated: Option<String> },
    #[error("{location} holds no chunk at all; check the path and --mip")]
    NoChunks { location: Location },
    #[error("the box {region} is empty or not within the volume, which spans {bounds}")]
    OutOfBounds { region: GlobalBox, bounds: GlobalBox },
    #[error("cannot decode {chunk}: {cause}")]
    Corrupt { chunk: String, cause: crate::codec::Error },
    #[error(
        "the chunk {chunk} is absent, but {evidence}, so data is probably lost or still being uploaded; restore it{}, \
         or pass --fill-missing to take every absent chunk for background",
        if *is_hole { "" } else { ", pass --masked-edges if the segmentation is meant to end there" }
    )]
    Cut { chunk: GlobalBox, evidence: String, is_hole: bool },
}

impl Error {
    pub(crate) fn invalid(location: &Location, cause: impl std::fmt::Display) -> Self {
        Self::Invalid { location: location.clone(), cause: cause.to_string() }
    }

    pub(crate) fn is_denied(&self) -> bool {
        matches!(self, Self::Store(error) if error.kind() == store::ErrorKind::Denied)
    }

    /// Whether the same read may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_transient())
    }
}

impl From<shard::ReadError> for Error {
    fn from(error: shard::ReadError) -> Self {
        match error {
            shard::ReadError::Store(error) => error.into(),
            shard::ReadError::Damaged { file, cause } => {
                Self::invalid(&file, format!("it is damaged or cut off: {cause}"))
            }
        }
    }
}

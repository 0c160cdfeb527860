//! The SQLite index of a skeleton folder: which labels lie in a box, and what each skeleton measures.

mod boxes;
mod build;
mod query;
mod runs;

pub use build::Builder;
pub use query::{BoxQuery, Index};
pub use runs::SortedRuns;
use serde::{Deserialize, Serialize};
use skeleton::{Label, Measures};

/// The index's name in a skeleton folder.
pub const FILE_NAME: &str = "index.sqlite";

/// "skfl", which marks the file as ours.
const APPLICATION_ID: i32 = 0x736b_666c;
/// Version 2 adds the columns of [`Body`].
const VERSION: i32 = 2;

/// The result of using an index.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an index cannot be built or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// SQLite failed.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The file is some other database, or its build never ended.
    #[error("it is not a finished skelfleet index")]
    Foreign,
    /// The file is from a later release.
    #[error("it has format version {0}, which this release cannot read; upgrade skelfleet")]
    Version(i32),
    /// The packed boxes of a `.spatial` file are malformed.
    #[error("the boxes of file {0} are damaged")]
    Damaged(u64),
    /// Packed entries make no sense.
    #[error("some of its entries are malformed")]
    MalformedEntries,
    /// A temporary file failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// A box in nanometres.
pub type NanometreBox = cutout::Bounds<i64>;

/// What the index knows of one skeleton.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its label.
    pub label: Label,
    /// Its totals.
    pub measures: Measures,
    /// The box around its vertices' voxels.
    pub bounds: NanometreBox,
    /// The ids of the `.spatial` files that list it, in order.
    pub files: Vec<u64>,
    /// What version 1 did not have.
    pub body: Option<Body>,
}

/// What the index knows of a cell's shape, in nanometres.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// Of all its objects that are not dust.
    pub volume: f64,
    /// Of its widest vertex.
    pub max_radius: f32,
    /// Its root, if that is a soma.
    pub soma: Option<skeleton::Point>,
}

/// One `.spatial` file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpatialFile {
    /// Its number, from 1.
    pub id: u64,
    /// Its name.
    pub name: String,
    /// The box of each skeleton's vertices within it, sorted by label.
    pub boxes: Vec<(Label, NanometreBox)>,
}

/// A label as SQLite holds it. Its integers are signed, so labels from 2⁶³ up are negative, and sort first.
pub fn stored(label: Label) -> i64 {
    label.0.cast_signed()
}

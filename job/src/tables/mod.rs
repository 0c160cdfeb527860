//! Reads what people type and save: lists of labels, tables of labels, points or objects, and triples of numbers.

mod labels;
mod numbers;
mod pairs;
mod points;
mod reader;
mod rows;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ops::Range, path::Path};

use forge::Points;
pub(crate) use pairs::SortedCopy;
pub use pairs::{Agglomeration, Pairs};
pub(crate) use points::PointTable;
pub use points::{PointColumns, parse_unit};
pub(crate) use writer::{Writer, is_parquet};

use crate::{Error, Result};

/// What comes of reading or writing a table.
pub(crate) type Reading<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A table: in a file, or as text that is already in memory.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Table<'a> {
    File(&'a Path),
    Text(&'a str),
}

impl Table<'_> {
    /// Names the flag and the file in any error.
    pub(crate) fn reading<T>(self, flag: &'static str, read: impl FnOnce() -> Reading<T>) -> Result<T> {
        // Arrow's readers trust some of a file's offsets.
        let read = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("it is damaged".into()));
        read.map_err(|problem| match self {
            Self::File(path) => Error::Flag(flag, format!("{}: {problem}", path.display())),
            Self::Text(_) => Error::Flag(flag, format!("cannot be read: {problem}")),
        })
    }

    /// The ids in the column of this name or number, or else in the one column that can hold them.
    pub fn labels(self, flag: &'static str, column: Option<&str>) -> Result<Vec<u64>> {
        self.reading(flag, || Ok(labels::from_text(&reader::Reader::open(self)?.into_text()?, column)?))
    }

    /// The points in these columns.
    pub fn points(self, flag: &'static str, columns: &PointColumns) -> Result<Points> {
        self.reading(flag, || PointTable::open(self, flag, columns)?.into_points())
    }
}

/// Reads a list such as `7,12`, or else the table at that path.
pub fn parse_labels(flag: &'static str, text: &str, column: Option<&str>) -> Result<Vec<u64>> {
    match labels::list(text) {
        Some(ids) => Ok(ids),
        None if Path::new(text).exists() => Table::File(text.as_ref()).labels(flag, column),
        None => Err(Error::Flag(flag, format!("{text} is neither a list of ids, such as 7,12, nor a file"))),
    }
}

/// Reads `512,512,512` or `512x512x512`.
pub fn parse_shape(text: &str) -> Result<[u32; 3], &'static str> {
    let sides: Option<Vec<u32>> = text.split([',', 'x']).map(|side| side.trim().parse().ok()).collect();
    sides.and_then(|sides| sides.try_into().ok()).ok_or("expected three whole numbers, such as 512,512,512")
}

/// Reads `0,512` or `0:512`.
pub fn parse_range(text: &str) -> Result<Range<i64>, &'static str> {
    let ends =
        text.split_once([',', ':']).and_then(|(min, max)| Some(min.trim().parse().ok()?..max.trim().parse().ok()?));
    ends.filter(|range: &Range<i64>| !range.is_empty())
        .ok_or("expected two whole numbers, the smaller first, such as 0,512")
}

/// Reads `20` or `$0.50`.
pub fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$').parse().or(Err("expected an amount in dollars, such as 20 or 0.50"))
}

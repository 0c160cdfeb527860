//! Reads what people type and save: lists of labels, tables of labels, points or objects, and triples of numbers.

mod labels;
mod pairs;
mod points;
mod rows;

use std::{ops::Range, path::Path};

use forge::{Points, Unit};
pub(crate) use pairs::SortedCopy;
pub use pairs::{Agglomeration, Pairs};
pub use points::parse_unit;

use crate::{Error, Result};

/// A table: in a file, or as text that is already in memory.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Table<'a> {
    File(&'a Path),
    Text(&'a str),
}

impl Table<'_> {
    fn read<T>(self, flag: &'static str, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
        let read = match self {
            Self::File(path) => std::fs::read(path)
                .map_err(|cause| cause.to_string())
                .and_then(|bytes| parse(&encoding_rs::UTF_8.decode(&bytes).0))
                .map_err(|problem| format!("{}: {problem}", path.display())),
            Self::Text(text) => parse(text).map_err(|problem| format!("cannot be read: {problem}")),
        };
        read.map_err(|problem| Error::Flag(flag, problem))
    }

    /// The ids in the column of this name or number, or else in the one column that can hold them.
    pub fn labels(self, flag: &'static str, column: Option<&str>) -> Result<Vec<u64>> {
        self.read(flag, |text| labels::from_text(text, column))
    }

    /// The points of these names, or else each row's only one. `unit` is needed unless the header gives it.
    /// Their labels are in `label_column`, which may be `none`, or else in a column with a usual name.
    pub fn points(self, names: &[String], label_column: Option<&str>, unit: Option<Unit>) -> Result<Points> {
        self.read("targets", |text| points::read(text, names, label_column, unit))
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

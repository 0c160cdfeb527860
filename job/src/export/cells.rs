//! The table with one row a cell.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, UInt64Array};
use index::Entry;

use super::file::{NewFile, unwritable};
use super::{Export, Length};
use crate::tables::{Writer, is_parquet};
use crate::{Index, Result};

const ROWS_AT_ONCE: usize = 1 << 16;

type Column = (&'static str, i32, fn(&Entry) -> Option<f64>);

fn soma(entry: &Entry, axis: usize) -> Option<f64> {
    Some(entry.body?.soma?[axis].into())
}

/// The columns after `label`: each one's name, the power of a length that it is, and its value in nanometres.
pub const CELL_COLUMNS: [Column; 16] = [
    ("cable_length", 1, |entry| Some(entry.measures.cable_length)),
    ("vertices", 0, |entry| Some(entry.measures.vertices.into())),
    ("tips", 0, |entry| Some(entry.measures.tips.into())),
    ("branch_points", 0, |entry| Some(entry.measures.branch_points.into())),
    ("trees", 0, |entry| Some(entry.measures.trees.into())),
    ("volume", 3, |entry| Some(entry.body?.volume)),
    ("max_radius", 1, |entry| Some(entry.body?.max_radius.into())),
    ("soma_x", 1, |entry| soma(entry, 0)),
    ("soma_y", 1, |entry| soma(entry, 1)),
    ("soma_z", 1, |entry| soma(entry, 2)),
    ("min_x", 1, |entry| Some(entry.bounds.inclusive_min[0] as f64)),
    ("min_y", 1, |entry| Some(entry.bounds.inclusive_min[1] as f64)),
    ("min_z", 1, |entry| Some(entry.bounds.inclusive_min[2] as f64)),
    ("max_x", 1, |entry| Some(entry.bounds.exclusive_max[0] as f64)),
    ("max_y", 1, |entry| Some(entry.bounds.exclusive_max[1] as f64)),
    ("max_z", 1, |entry| Some(entry.bounds.exclusive_max[2] as f64)),
];

fn columns(entries: &[Entry], unit: Length) -> Vec<ArrayRef> {
    let column = |(_, power, value): Column| -> ArrayRef {
        let values = entries.iter().map(|entry| Some(value(entry)? / f64::from(unit.unit().1).powi(power)));
        match power {
            0 => Arc::new(arrow_array::Int64Array::from_iter(values.map(|count| Some(count? as i64)))),
            _ => Arc::new(Float64Array::from_iter(values)),
        }
    };
    let labels: ArrayRef = Arc::new(UInt64Array::from_iter_values(entries.iter().map(|entry| entry.label.0)));
    [labels].into_iter().chain(CELL_COLUMNS.map(column)).collect()
}

impl Export {
    /// Returns how many rows it wrote, and the chosen labels that have none.
    pub(super) async fn write_cells(&self, index: &Index, path: &Path) -> Result<(u64, Vec<u64>)> {
        let ((new, file), names) = (NewFile::create("table", path, self.force)?, CELL_COLUMNS.map(|column| column.0));
        let names = ["label"].into_iter().chain(names).map(String::from).collect();
        let mut table = Writer::new(file, is_parquet(path), names).map_err(|cause| unwritable(path, cause))?;
        let (mut entries, mut count, mut absent) = (Vec::new(), 0, Vec::new());
        let mut write =
            |entries: Vec<Entry>| table.write(columns(&entries, self.unit)).map_err(|cause| unwritable(path, cause));
        let mut add = |entry| {
            entries.push(entry);
            count += 1;
            if entries.len() == ROWS_AT_ONCE { write(std::mem::take(&mut entries)) } else { Ok(()) }
        };
        match self.chosen() {
            None => index.each_entry(add).await?,
            Some(labels) => {
                for labels in labels.chunks(ROWS_AT_ONCE) {
                    for (&label, entry) in labels.iter().zip(index.entries(labels).await?) {
                        entry.map(&mut add).transpose()?.is_none().then(|| absent.push(label));
                    }
                }
            }
        }
        write(entries)?;
        table.finish(Vec::new()).map_err(|cause| unwritable(path, cause))?;
        new.finish().map(|()| (count, absent))
    }
}

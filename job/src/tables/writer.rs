//! Writes a table some rows at a time: Parquet if its name ends so, and otherwise CSV.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::{metadata::KeyValue, properties::WriterProperties};

use super::Reading;
use super::reader::{printable, text_of};
use super::rows::is_number;

/// Rows wait in memory until there are this many.
const ROW_GROUP: usize = 1 << 19;

/// A table that is being written.
pub struct Writer {
    names: Vec<String>,
    form: Form,
}

enum Form {
    Csv(Box<csv::Writer<BufWriter<File>>>),
    /// It starts with the first rows, which tell its types.
    Parquet(File, Option<Box<ArrowWriter<File>>>),
}

pub fn is_parquet(path: &Path) -> bool {
    path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("parquet") || suffix.eq_ignore_ascii_case("pq"))
}

impl Writer {
    pub fn new(file: File, is_parquet: bool, names: Vec<String>) -> Reading<Self> {
        if is_parquet {
            return Ok(Self { names, form: Form::Parquet(file, None) });
        }
        let mut csv = csv::Writer::from_writer(BufWriter::with_capacity(1 << 20, file));
        csv.write_record(names.iter().map(|name| if is_formula(name) { format!("'{name}") } else { name.clone() }))?;
        Ok(Self { names, form: Form::Csv(csv.into()) })
    }

    /// Call it at least once, even if there is no row.
    pub fn write(&mut self, columns: Vec<ArrayRef>) -> Reading {
        match &mut self.form {
            Form::Csv(csv) => write_rows(csv, &columns, true),
            Form::Parquet(file, writer) => {
                let batch = RecordBatch::try_from_iter_with_nullable(
                    self.names.iter().zip(columns).map(|(name, it)| (name, it, true)),
                )?;
                let mut properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_max_row_group_row_count(Some(ROW_GROUP));
                // Measured values seldom repeat, so a dictionary of them only takes time.
                for field in batch.schema_ref().fields().iter().filter(|field| field.data_type().is_floating()) {
                    properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
                }
                // With Arrow's own schema in the file, pyarrow would not show the metadata that is added at the end.
                let options =
                    ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
                let writer = match writer {
                    Some(writer) => writer,
                    None => writer
                        .insert(ArrowWriter::try_new_with_options(file.try_clone()?, batch.schema(), options)?.into()),
                };
                Ok(writer.write(&batch)?)
            }
        }
    }

    /// Only Parquet has room for `metadata`.
    pub fn finish(self, metadata: Vec<(String, String)>) -> Reading {
        match self.form {
            Form::Csv(mut csv) => csv.flush()?,
            Form::Parquet(_, writer) => {
                let mut writer = writer.ok_or("it has no columns")?;
                metadata
                    .into_iter()
                    .for_each(|(key, value)| writer.append_key_value_metadata(KeyValue::new(key, value)));
                writer.close()?;
            }
        }
        Ok(())
    }
}

/// Whether a spreadsheet would compute a cell, and not show it.
fn is_formula(cell: &str) -> bool {
    let is_signed_number = || is_number(cell) && !cell[1..].replace("e-", "").replace("e+", "").contains(['-', '+']);
    cell.starts_with(['=', '@', '\t', '\r']) || cell.starts_with(['+', '-']) && cell.len() > 1 && !is_signed_number()
}

/// With `is_guarded`, text that looks like a formula gets an apostrophe before it.
pub fn write_rows(csv: &mut csv::Writer<impl Write>, columns: &[ArrayRef], is_guarded: bool) -> Reading {
    let columns = columns.iter().map(printable).collect::<Reading<Vec<_>>>()?;
    let texts = columns.iter().map(|column| Ok((text_of(column)?, is_guarded && !column.data_type().is_numeric())));
    let (texts, mut cell) = (texts.collect::<Reading<Vec<_>>>()?, String::new());
    for row in 0..columns.first().map_or(0, |column| column.len()) {
        for (text, is_guarded) in &texts {
            cell.clear();
            text.value(row).write(&mut cell)?;
            if *is_guarded && is_formula(&cell) {
                cell.insert(0, '\'');
            }
            csv.write_field(&cell)?;
        }
        csv.write_record(None::<&[u8]>)?;
    }
    Ok(())
}

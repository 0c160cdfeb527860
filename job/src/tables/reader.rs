//! Reads any table some rows at a time, so that it may be larger than memory: text as people save it, Parquet or Feather.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, downcast_integer_array};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use parquet::arrow::{ProjectionMask, arrow_reader::ParquetRecordBatchReaderBuilder};

use super::labels::{id, refuse_rounded};
use super::rows::{self, Row};
use super::{Reading, Table};

/// The separator and the header of text are found in this many bytes.
const SAMPLE_BYTES: u64 = 1 << 16;
const ROWS_AT_ONCE: usize = 1 << 14;

/// An open table.
pub struct Reader<'a> {
    /// Its first rows, with any titles and header.
    pub sample: Vec<Row>,
    /// What parts its cells, if it is text.
    pub separator: Option<u8>,
    source: Source<'a>,
}

enum Source<'a> {
    Text(Box<dyn Read + Send + 'a>),
    Parquet(File),
    Feather(File),
}

/// Some rows.
pub struct Batch {
    /// Those of a text have only text.
    pub columns: Vec<ArrayRef>,
    /// Each row's line of text, or else its number from 1.
    pub lines: Vec<u64>,
}

type Batches<'a> = Box<dyn Iterator<Item = Reading<Batch>> + Send + 'a>;

/// The text of a file, whichever Unicode encoding its first bytes name.
pub fn decoded(bytes: impl Read) -> impl Read {
    LineFeeds { text: encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes), last: 0 }
}

/// Ends each line with one line feed, since the CSV reader miscounts lines that end otherwise.
struct LineFeeds<R> {
    text: R,
    last: u8,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let (length, mut kept) = (self.text.read(buffer)?, 0);
            if self.last != b'\r' && !buffer[..length].contains(&b'\r') {
                return Ok(length);
            }
            for at in 0..length {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from([std::mem::replace(&mut self.last, byte), byte] != *b"\r\n");
            }
            if kept > 0 || length == 0 {
                return Ok(kept);
            }
        }
    }
}

impl<'a> Reader<'a> {
    pub fn open(table: Table<'a>) -> Reading<Self> {
        let mut file = match table {
            Table::Text(text) => return Self::of_text(text.as_bytes()),
            Table::File(path) => File::open(path)?,
        };
        let mut start = Vec::new();
        file.by_ref().take(8).read_to_end(&mut start)?;
        let source: fn(File) -> Source<'a> = match start[..] {
            [b'P', b'A', b'R', b'1', ..] => Source::Parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Source::Feather,
            [b'F', b'E', b'A', b'1', ..] => return Err("it is Feather of version 1; save it as Parquet".into()),
            [0x1f, 0x8b, ..] => return Err("it is gzipped; unpack it first".into()),
            [b'P', b'K', 3, 4, ..] => return Err("it is a workbook or another ZIP archive; save it as CSV".into()),
            _ => return Self::of_text(Cursor::new(start).chain(file)),
        };
        let mut batches = arrow_batches(source(file.try_clone()?), None)?;
        let mut sample =
            vec![Row { line: 0, cells: batches.schema().fields().iter().map(|it| it.name().clone()).collect() }];
        for batch in batches.next().transpose()?.into_iter().filter(|batch| batch.num_rows() > 0) {
            let first = |column: &ArrayRef| Ok(text_of(&printable(&column.slice(0, 1))?)?.value(0).try_to_string()?);
            sample.push(Row { line: 1, cells: batch.columns().iter().map(first).collect::<Reading<_>>()? });
        }
        file.rewind()?;
        Ok(Self { sample, separator: None, source: source(file) })
    }

    fn of_text(bytes: impl Read + Send + 'a) -> Reading<Self> {
        let (mut text, mut start) = (decoded(bytes), Vec::new());
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start)?;
        let (sample, separator) = rows::cut(String::from_utf8_lossy(&start).trim_end());
        Ok(Self { sample, separator: Some(separator), source: Source::Text(Box::new(Cursor::new(start).chain(text))) })
    }

    /// All of it as text.
    pub fn into_text(self) -> Reading<String> {
        let mut bytes = Vec::new();
        if let Source::Text(mut text) = self.source {
            text.read_to_end(&mut bytes)?;
        } else {
            let (names, mut csv) = (self.sample[0].cells.clone(), csv::Writer::from_writer(&mut bytes));
            csv.write_record(&names)?;
            for batch in self.batches(1, names.len(), (0..names.len()).collect())? {
                super::writer::write_rows(&mut csv, &batch?.columns, false)?;
            }
            csv.flush()?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// These of its `width` columns, in this order, from a line on. Empty rows, comments and a total at the end are left out.
    pub fn batches(self, first_line: u64, width: usize, wanted: Vec<usize>) -> Reading<Batches<'a>> {
        let Source::Text(text) = self.source else {
            let mut read = wanted.clone();
            read.sort_unstable();
            read.dedup();
            let (batches, mut numbers) = (arrow_batches(self.source, Some(&read))?, 1..);
            let mut convert = move |batch: RecordBatch| Batch {
                columns: wanted
                    .iter()
                    .map(|column| batch.column(read.partition_point(|it| it < column)).clone())
                    .collect(),
                lines: numbers.by_ref().take(batch.num_rows()).collect(),
            };
            return Ok(Box::new(batches.map(move |batch| Ok(convert(batch?)))));
        };
        let separator = self.separator.unwrap_or(b',');
        let mut text = TextRows { csv: rows::reader(separator).from_reader(text), separator, first_line, ahead: None };
        Ok(Box::new(std::iter::from_fn(move || text.batch(width, &wanted).transpose())))
    }
}

fn arrow_batches(source: Source, columns: Option<&[usize]>) -> Reading<Box<dyn RecordBatchReader + Send>> {
    Ok(match source {
        Source::Parquet(file) => {
            let reader = ParquetRecordBatchReaderBuilder::try_new(file)?;
            let mask = columns.map(|columns| ProjectionMask::roots(reader.parquet_schema(), columns.iter().copied()));
            let rows = if columns.is_some() { ROWS_AT_ONCE } else { 1 };
            Box::new(reader.with_projection(mask.unwrap_or_else(ProjectionMask::all)).with_batch_size(rows).build()?)
        }
        Source::Feather(file) => {
            Box::new(arrow_ipc::reader::FileReader::try_new_buffered(file, columns.map(Vec::from))?)
        }
        Source::Text(_) => return Err("it is text".into()),
    })
}

struct TextRows<'a> {
    csv: csv::Reader<Box<dyn Read + Send + 'a>>,
    separator: u8,
    first_line: u64,
    /// The row after one that looked like a total.
    ahead: Option<csv::ByteRecord>,
}

impl TextRows<'_> {
    fn next_row(&mut self, row: &mut csv::ByteRecord) -> Reading<bool> {
        if let Some(ahead) = self.ahead.take() {
            *row = ahead;
            return Ok(true);
        }
        while self.csv.read_byte_record(row)? {
            if self.separator == b' ' {
                let position = row.position().cloned();
                *row = row.iter().filter(|cell| !cell.is_empty()).collect();
                row.set_position(position);
            }
            let first = row.get(0).unwrap_or_default().trim_ascii();
            let is_comment = first.starts_with(b"#") && rows::is_comment(&String::from_utf8_lossy(first));
            if line_of(row) >= self.first_line && !is_comment && !row.as_slice().trim_ascii().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn batch(&mut self, width: usize, wanted: &[usize]) -> Reading<Option<Batch>> {
        let mut columns: Vec<_> = wanted.iter().map(|_| StringBuilder::new()).collect();
        let (mut row, mut lines) = (csv::ByteRecord::new(), Vec::new());
        while lines.len() < ROWS_AT_ONCE && self.next_row(&mut row)? {
            if !row[0].first().is_some_and(u8::is_ascii_digit) && rows::is_total(&String::from_utf8_lossy(&row[0])) {
                let mut next = csv::ByteRecord::new();
                if !self.next_row(&mut next)? {
                    break;
                }
                self.ahead = Some(next);
            }
            // A separator within a value shifts the cells after it.
            if row.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
                return Err(format!("line {} has more than {width} cells; quote its values", line_of(&row)).into());
            }
            for (column, &at) in columns.iter_mut().zip(wanted) {
                let cell = row.get(at).unwrap_or_default();
                match str::from_utf8(cell) {
                    Ok(text) => column.append_value(text),
                    Err(_) => column.append_value(String::from_utf8_lossy(cell)),
                }
            }
            lines.push(line_of(&row));
        }
        let columns = columns.iter_mut().map(|column| Arc::new(column.finish()) as _).collect();
        Ok((!lines.is_empty()).then_some(Batch { columns, lines }))
    }
}

fn line_of(row: &csv::ByteRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

/// The column with its times in UTC, since there is no list of time zones here.
pub fn printable(column: &ArrayRef) -> Reading<ArrayRef> {
    match column.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            Ok(arrow_cast::cast(column, &DataType::Timestamp(*unit, Some("+00:00".into())))?)
        }
        _ => Ok(column.clone()),
    }
}

pub fn text_of(column: &ArrayRef) -> Reading<ArrayFormatter<'_>> {
    Ok(ArrayFormatter::try_new(column, &FormatOptions::new())?)
}

impl Batch {
    /// The ids in a column, where an empty cell is `None`.
    pub fn ids(&self, column: usize) -> Result<Vec<Option<u64>>, String> {
        fn whole(number: impl TryInto<u64>) -> Option<u64> {
            number.try_into().ok()
        }
        let exact = |number: f64, bits| {
            (number.fract() == 0.0 && (0.0..2f64.powi(bits)).contains(&number)).then_some(number as u64)
        };
        let (cells, array): (_, &dyn Array) = (&self.columns[column], &self.columns[column]);
        // The outer `None` is an empty cell, and the inner one a cell that is no id.
        let parsed: Vec<Option<Option<u64>>> = downcast_integer_array! {
            array => array.iter().map(|number| number.map(whole)).collect(),
            DataType::Float32 => array.as_primitive::<Float32Type>().iter().map(|it| it.map(|it| exact(it.into(), 24))).collect(),
            DataType::Float64 => array.as_primitive::<Float64Type>().iter().map(|it| it.map(|it| exact(it, 53))).collect(),
            _ => {
                let texts = arrow_cast::cast(array, &DataType::Utf8).map_err(|cause| cause.to_string())?;
                let parse = |text: &str| text.parse().ok().map(Some).or_else(|| (!text.trim().is_empty()).then(|| id(text.trim())));
                texts.as_string::<i32>().iter().map(|text| text.and_then(parse)).collect()
            }
        };
        if let Some(row) = parsed.iter().position(|id| *id == Some(None)) {
            let cell = text_of(cells).map(|text| text.value(row).to_string()).unwrap_or_default();
            return Err(format!("line {} has {cell:?}, which is not an id with all its digits", self.lines[row]));
        }
        let ids: Vec<_> = parsed.into_iter().map(Option::flatten).collect();
        if array.data_type() == &DataType::Utf8 {
            refuse_rounded(&Vec::from_iter(
                ids.iter().flatten().copied().take(100).collect::<std::collections::BTreeSet<_>>(),
            ))?;
        }
        Ok(ids)
    }
}

//! Agglomerations in Parquet and Feather.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, RecordBatch, RecordBatchReader, downcast_integer_array};
use parquet::arrow::{ProjectionMask, arrow_reader::ParquetRecordBatchReaderBuilder};

use super::{Reading, Visit, choose_columns};
use crate::tables::labels::id;

const ROWS_AT_ONCE: usize = 1 << 16;

pub fn read_parquet(file: File, columns: Option<&[String; 2]>, visit: Visit) -> Reading {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let names: Vec<_> = reader.schema().fields().iter().map(|field| field.name().clone()).collect();
    let [stored, object] = choose_columns(&names, columns)?;
    let only_those = ProjectionMask::roots(reader.parquet_schema(), [stored, object]);
    let batches = reader.with_projection(only_those).with_batch_size(ROWS_AT_ONCE).build()?;
    // The two come in the file's order.
    batches
        .into_iter()
        .try_for_each(|batch| read_batch(&batch?, [usize::from(stored > object), usize::from(object > stored)], visit))
}

pub fn read_feather(file: File, columns: Option<&[String; 2]>, visit: Visit) -> Reading {
    let batches = arrow_ipc::reader::FileReader::try_new_buffered(file, None)?;
    let names: Vec<_> = RecordBatchReader::schema(&batches).fields().iter().map(|field| field.name().clone()).collect();
    let columns = choose_columns(&names, columns)?;
    batches.into_iter().try_for_each(|batch| read_batch(&batch?, columns, visit))
}

fn read_batch(batch: &RecordBatch, columns: [usize; 2], visit: Visit) -> Reading {
    let [stored, objects] = columns.map(|column| {
        let name = batch.schema_ref().field(column).name();
        ids(batch.column(column)).ok_or_else(|| {
            format!("its column {name} has an empty cell, or a value that is not an id with all its digits")
        })
    });
    stored?.into_iter().zip(objects?).try_for_each(|(id, object)| visit(id, object))
}

fn ids(column: &dyn Array) -> Option<Vec<u64>> {
    fn whole(number: impl TryInto<u64>) -> Option<u64> {
        number.try_into().ok()
    }
    let exact =
        |number: f64| (number.fract() == 0.0 && (0.0..2f64.powi(53)).contains(&number)).then_some(number as u64);
    downcast_integer_array! {
        column => column.iter().map(|number| whole(number?)).collect(),
        _ => match (column.as_primitive_opt::<Float64Type>(), column.as_string_opt::<i32>(), column.as_string_opt::<i64>()) {
            (Some(numbers), ..) => numbers.iter().map(|number| exact(number?)).collect(),
            (_, Some(texts), _) => texts.iter().map(|text| id(text?)).collect(),
            (.., texts) => texts?.iter().map(|text| id(text?)).collect(),
        }
    }
}

//! Agglomerations in two columns of a table, and Neuroglancer's equivalences.

use std::io::Read;

use mapping::Unmapped;
use serde_json::Value;

use super::{Visit, choose_columns};
use crate::tables::reader::Reader;
use crate::tables::rows::is_number;
use crate::tables::{Reading, Table};

/// JSON is held in memory, at several times its size.
const LARGEST_JSON: u64 = 128 << 20;

pub fn read(table: Table, columns: Option<&[String; 2]>, visit: Visit) -> Reading<Option<Unmapped>> {
    let reader = Reader::open(table)?;
    let (rows, is_spaced) = (&reader.sample, reader.separator == Some(b' '));
    if reader.separator.is_some() && rows.first().is_some_and(|row| row.cells[0].starts_with(['[', '{'])) {
        match table {
            Table::File(path) => read_equivalences(crate::tables::reader::decoded(std::fs::File::open(path)?), visit)?,
            Table::Text(text) => read_equivalences(text.as_bytes(), visit)?,
        }
        return Ok(None);
    }
    let has_two_ids =
        |at: &usize| rows[*at].line > 0 && rows[*at].cells.iter().filter(|cell| is_number(cell)).count() >= 2;
    let first = (0..rows.len()).find(has_two_ids).ok_or("it needs two columns: each stored id, and its object")?;
    let (width, first_line) = (rows[first].cells.len(), rows[first].line);
    let header =
        rows[..first].last().filter(|header| header.cells.len() > 1 && (!is_spaced || header.cells.len() == width));
    let names = header.map_or_else(|| vec![String::new(); width], |header| header.cells.clone());
    // This is how DVID writes its mappings, where an id that is left out is a body of its own.
    let unmapped = (is_spaced && header.is_none()).then_some(Unmapped::Keep);
    for batch in reader.batches(first_line, names.len(), choose_columns(&names, columns)?.into())? {
        let batch = batch?;
        for ((id, object), line) in batch.ids(0)?.into_iter().zip(batch.ids(1)?).zip(&batch.lines) {
            let (id, object) = id.zip(object).ok_or_else(|| format!("line {line} has an empty cell"))?;
            visit(id, object)?;
        }
    }
    Ok(unmapped)
}

/// Reads the list itself, a layer that has it, or a viewer's state with one such layer.
fn read_equivalences(text: impl Read, visit: Visit) -> Reading {
    let mut bytes = Vec::new();
    if text.take(LARGEST_JSON + 1).read_to_end(&mut bytes)? as u64 > LARGEST_JSON {
        return Err("it is JSON of over 128 MiB; save so large a table as two columns".into());
    }
    let json: Value = serde_json::from_slice(&bytes)?;
    let layers = json["layers"].as_array().into_iter().flatten().chain([&json]);
    let lists: Vec<_> = layers.map(|layer| &layer["equivalences"]).chain([&json]).filter_map(Value::as_array).collect();
    let [groups] = lists[..] else { return Err("it does not hold just one list of equivalences".into()) };
    for group in groups {
        let parse = |value: &Value| {
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).ok_or_else(|| format!("{value:.40} is not an id"))
        };
        let ids = group
            .as_array()
            .ok_or("its equivalences are not lists of ids")?
            .iter()
            .map(parse)
            .collect::<Result<Vec<_>, _>>()?;
        let name = ids.iter().copied().filter(|&id| id != 0).min().unwrap_or(0);
        ids.into_iter().try_for_each(|id| visit(id, name))?;
    }
    Ok(())
}

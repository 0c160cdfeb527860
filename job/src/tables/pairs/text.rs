//! Agglomerations as text: a table, DVID's lines, or Neuroglancer's equivalences.

use std::io::Read;

use mapping::Unmapped;
use serde_json::Value;

use super::{Reading, Visit, choose_columns};
use crate::tables::labels::{id, refuse_rounded};
use crate::tables::rows::{self, is_number};

/// The separator and the header are found in this many bytes.
const SAMPLE_BYTES: u64 = 1 << 16;
/// JSON is held in memory, at several times its size.
const LARGEST_JSON: u64 = 128 << 20;

pub fn read(bytes: impl Read, columns: Option<&[String; 2]>, visit: Visit) -> Reading<Option<Unmapped>> {
    let (mut text, mut start) =
        (encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes), Vec::new());
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start)?;
    let (sample, text) = (String::from_utf8_lossy(&start), start.chain(text));
    if sample.trim_start().starts_with(['[', '{']) {
        return read_equivalences(text, visit).map(|()| None);
    }
    let (rows, separator) = rows::cut(&sample);
    let first = rows.iter().position(|row| row.cells.iter().filter(|cell| is_number(cell)).count() >= 2);
    let first = first.ok_or("it needs two columns: each stored id, and its object")?;
    let header = rows[..first].last().filter(|header| {
        header.cells.len() > 1 && (separator != b' ' || header.cells.len() == rows[first].cells.len())
    });
    let names = header.map_or_else(|| vec![String::new(); rows[first].cells.len()], |header| header.cells.clone());
    let [stored, object] = choose_columns(&names, columns)?;

    let (mut reader, mut record, mut first_ids) =
        (rows::reader(separator).from_reader(text), csv::ByteRecord::new(), [Vec::new(), Vec::new()]);
    while reader.read_byte_record(&mut record)? {
        let line = record.position().map_or(0, csv::Position::line);
        let cells = || record.iter().map(<[u8]>::trim_ascii).filter(|cell| separator != b' ' || !cell.is_empty());
        let text = |column| String::from_utf8_lossy(cells().nth(column).unwrap_or_default());
        let is_row =
            || cells().any(|cell| !cell.is_empty()) && !rows::is_comment(&text(0)) && !rows::is_total(&text(0));
        let is_too_wide = cells().skip(names.len()).any(|cell| !cell.is_empty());
        let digits = |column| str::from_utf8(cells().nth(column)?).ok().filter(|cell| !cell.is_empty()).and_then(id);
        match [digits(stored), digits(object)] {
            _ if line < rows[first].line => {}
            [Some(stored), Some(object)] if !is_too_wide && !record[0].starts_with(b"#") => {
                visit(stored, object)?;
                if first_ids[0].len() < 1000 {
                    first_ids.iter_mut().zip([stored, object]).for_each(|(ids, id)| ids.push(id));
                }
            }
            _ if !is_row() => {}
            _ if is_too_wide => {
                return Err(format!("line {line} has more cells than the first; quote its values").into());
            }
            [first, _] => {
                let cell = text(if first.is_none() { stored } else { object });
                return Err(format!("line {line} has {cell:?}, which is not an id with all its digits").into());
            }
        }
    }
    for mut ids in first_ids {
        ids.sort_unstable();
        ids.dedup();
        refuse_rounded(&ids)?;
    }
    // This is how DVID writes its mappings, where an id that is left out is a body of its own.
    Ok((separator == b' ' && header.is_none()).then_some(Unmapped::Keep))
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

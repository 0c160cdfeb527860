//! Reads coordinates from columns of numbers, of lists, or of text with any decimal mark.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, types::Float64Type};
use arrow_schema::DataType;

use super::Reading;
use super::rows::{is_number, unwrapped};

/// How a table writes its numbers, as far as that is known.
pub struct Numbers {
    pub mark: Option<char>,
    pub has_semicolons: bool,
}

impl Numbers {
    /// The points in three columns, or in one of triples.
    pub fn points(&mut self, columns: &[ArrayRef], lines: &[u64]) -> Reading<Vec<[f64; 3]>> {
        let no_point = |row: usize| format!("line {} has no point of three numbers", lines[row]);
        let cast = |kind| columns.iter().map(|column| arrow_cast::cast(column, kind)).collect::<Result<Vec<_>, _>>();
        if columns.iter().all(|column| column.data_type().is_numeric() || column.data_type().is_nested()) {
            let (kind, list) = (DataType::Float64, DataType::new_fixed_size_list(DataType::Float64, 3, true));
            let columns = cast(if columns.len() == 1 { &list } else { &kind })?;
            let list = columns[0].as_fixed_size_list_opt();
            let axes = [0, 1, 2]
                .map(|axis| list.map_or_else(|| &columns[axis], |list| list.values()).as_primitive::<Float64Type>());
            let point = |row: usize| {
                let at = |axis: usize| if list.is_some() { 3 * row + axis } else { row };
                let is_whole = columns[0].is_valid(row)
                    && (0..3).all(|a| axes[a].is_valid(at(a)) && axes[a].value(at(a)).is_finite());
                is_whole.then(|| [0, 1, 2].map(|a| axes[a].value(at(a)))).ok_or_else(|| no_point(row))
            };
            return Ok((0..lines.len()).map(point).collect::<Result<_, _>>()?);
        }
        let columns = cast(&DataType::Utf8)?;
        let texts: Vec<_> = columns.iter().map(|column| column.as_string::<i32>()).collect();
        let cells = |row: usize| {
            let cell = |column: usize| if texts[column].is_valid(row) { texts[column].value(row) } else { "" };
            if texts.len() == 1 { triple(unwrapped(cell(0).trim())) } else { Some([0, 1, 2].map(cell)) }
                .ok_or_else(|| no_point(row))
        };
        let cells = (0..lines.len()).map(cells).collect::<Result<Vec<_>, _>>()?;
        self.mark =
            self.mark.or_else(|| cells.as_flattened().iter().find_map(|cell| decimal_mark(unwrapped(cell.trim()))));
        let point = |(cells, line): ([&str; 3], &u64)| {
            let [x, y, z] =
                cells.map(|cell| self.parse(cell).map_err(|problem| format!("line {line} has {cell:?}, {problem}")));
            Ok([x?, y?, z?])
        };
        cells.into_iter().zip(lines).map(point).collect()
    }

    fn parse(&self, cell: &str) -> Result<f64, &'static str> {
        let is_plain = self.mark == Some('.') || !cell.contains('.');
        if let Some(number) = cell.parse().ok().filter(|number: &f64| is_plain && number.is_finite()) {
            return Ok(number);
        }
        match self.mark {
            None if cell.contains(',') || self.has_semicolons && cell.contains('.') => {
                Err("whose mark may be decimal or for thousands; save it without")
            }
            mark => number(unwrapped(cell.trim()), mark.unwrap_or('.')).ok_or("not a number"),
        }
    }
}

/// Reads `[1 2 3]` or `(1, 2, 3)`.
pub fn triple(cell: &str) -> Option<[&str; 3]> {
    let words = cell.strip_prefix(['[', '('])?.strip_suffix([']', ')'])?.split([' ', ',']);
    let words: [&str; 3] = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().try_into().ok()?;
    words.iter().all(|word| is_number(word)).then_some(words)
}

/// The decimal mark, if this number shows which it is. `1,234` does not.
fn decimal_mark(cell: &str) -> Option<char> {
    let at = cell.rfind(['.', ','])?;
    let (whole, (mark, rest)) = (cell[..at].trim_start_matches(['-', '+']), cell[at..].split_at(1));
    let (same, other) = if mark == "." { ('.', ',') } else { (',', '.') };
    let may_be_thousands = rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    if whole.contains(same) { Some(other) } else { (!may_be_thousands).then_some(same) }
}

fn number(cell: &str, mark: char) -> Option<f64> {
    let (whole, fraction) = cell.split_once(mark).map_or((cell, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut groups = whole.split(|c: char| c.is_whitespace() || ".,'’_".contains(c));
    let mut digits = groups.next()?.to_owned();
    for group in groups {
        digits += Some(group).filter(|group| group.len() == 3)?;
    }
    digits.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    digits.parse().ok().filter(|number: &f64| number.is_finite())
}

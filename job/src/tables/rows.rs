//! Cuts a table, as people save it, into rows and cells.

/// Among those that split equally many rows, the last wins.
const SEPARATORS: [u8; 5] = [b' ', b'|', b',', b';', b'\t'];

/// How many rows may stand above a header.
pub const MOST_TITLES: usize = 10;

/// What a last row that sums up the others starts with.
const SUMMARIES: [&str; 6] = ["total", "totals", "grandtotal", "sum", "mean", "average"];

pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
}

/// A reader of rows of any width.
pub fn reader(separator: u8) -> csv::ReaderBuilder {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator);
    reader
}

/// The rows that are not empty, comments or a total, cut at the separator that cuts the most of them.
pub fn table(text: &str) -> Vec<Row> {
    cut(text).0
}

/// The same, and that separator.
pub fn cut(text: &str) -> (Vec<Row>, u8) {
    let rows = |separator: u8| {
        let row = |record: csv::StringRecord| Row {
            line: record.position().map_or(0, csv::Position::line),
            cells: record.iter().filter(|cell| separator != b' ' || !cell.is_empty()).map(Into::into).collect(),
        };
        let rows =
            reader(separator).trim(csv::Trim::All).from_reader(text.as_bytes()).into_records().flatten().map(row);
        rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()) && !is_comment(&row.cells[0]))
            .collect::<Vec<_>>()
    };
    let cut_rows = |rows: &Vec<Row>| rows.iter().filter(|row| row.cells.len() > 1).count();
    // Spaces cut titles and names too, so they count only where nothing else does.
    let tables = SEPARATORS.map(rows).into_iter().zip(SEPARATORS).filter(|(rows, _)| 2 * cut_rows(rows) > rows.len());
    let best = tables.max_by_key(|(rows, separator)| (*separator != b' ', cut_rows(rows)));
    let (mut rows, separator) = best.unwrap_or_else(|| (rows(b'\t'), b'\t'));
    rows.pop_if(|last| is_total(&last.cells[0]));
    (rows, separator)
}

pub fn is_total(cell: &str) -> bool {
    SUMMARIES.contains(&plain(cell).as_str())
}

/// A spreadsheet's errors, such as `#REF!`, start like comments but stand for lost values.
pub fn is_comment(cell: &str) -> bool {
    let is_error =
        cell == "#N/A" || cell.ends_with(['!', '?']) && !cell.contains(|c: char| c.is_lowercase() || c == ' ');
    cell.starts_with('#') && !is_error
}

pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a cell was meant as a number, even if it is no id.
pub fn is_number(cell: &str) -> bool {
    let cell = unwrapped(cell);
    cell.contains(|c: char| c.is_ascii_digit())
        && cell.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "+-.,'’_eE".contains(c))
}

/// Without what makes a spreadsheet keep a number as text: `'7` or `="7"`.
pub fn unwrapped(cell: &str) -> &str {
    cell.trim_start_matches('=').trim_matches(['\'', '"']).trim()
}

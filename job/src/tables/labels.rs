//! Reads label ids from a list, or from a file as people save it: one id a line, or a column of a table.

use super::rows::{MOST_TITLES, Row, is_number, plain, table, unwrapped};

/// What a column of labels is called, in lower case and without separators.
pub const NAMES: [&str; 12] = [
    "label",
    "labels",
    "labelid",
    "segid",
    "segids",
    "segment",
    "segmentid",
    "rootid",
    "ptrootid",
    "bodyid",
    "neuronid",
    "objectid",
];
/// Spreadsheets keep this many digits of a number, and turn the rest into zeros.
const SPREADSHEET_DIGITS: usize = 15;

/// Reads `7,12`, `7 12` or `["7", "12"]`.
pub fn list(text: &str) -> Option<Vec<u64>> {
    let words = text.split(|c: char| c.is_whitespace() || ",;[]\"'".contains(c)).filter(|word| !word.is_empty());
    // `25,024,949` is one id, not three.
    let ids = words.map(|word| word.parse().ok().filter(|_| word == "0" || !word.starts_with('0')));
    ids.collect::<Option<Vec<_>>>().filter(|ids| !ids.is_empty())
}

pub fn from_text(text: &str, column: Option<&str>) -> Result<Vec<u64>, String> {
    let text = text.trim_end();
    let is_list = column.is_none() && (text.trim_start().starts_with('[') || !text.trim_start().contains(['\n', '\r']));
    if let Some(ids) = list(text).filter(|_| is_list) {
        return Ok(ids);
    }
    let rows = table(text);
    let (header, rows) = split_header(&rows, column);
    let column = choose_column(header, rows, column)?;
    let mut ids = Vec::new();
    for Row { line, cells } in rows {
        // A row that is wider than the header has a separator within a value, which may have shifted the id.
        if header.is_some_and(|header| cells.iter().skip(header.len()).any(|cell| !cell.is_empty())) {
            return Err(format!(
                "line {line} has more cells than the header; quote its values, or remove their separators"
            ));
        }
        if let Some(cell) = cells.get(column).filter(|cell| !cell.is_empty()) {
            ids.push(
                id(cell).ok_or_else(|| format!("line {line} has {cell:?}, which is not an id with all its digits"))?,
            );
        }
    }
    refuse_rounded(&ids)?;
    if ids.is_empty() { Err("it holds no id".into()) } else { Ok(ids) }
}

pub fn refuse_rounded(ids: &[u64]) -> Result<(), String> {
    let long = || ids.iter().map(u64::to_string).filter(|id| id.len() > SPREADSHEET_DIGITS + 1);
    if long().count() > 1 && long().all(|id| id[SPREADSHEET_DIGITS..].bytes().all(|digit| digit == b'0')) {
        return Err(
            "its ids end in zeros after 15 digits, so a spreadsheet has rounded them; export them as text".into()
        );
    }
    Ok(())
}

/// The header is the first row that names a column of ids, or else the last before any number. Titles come before it.
fn split_header<'a>(rows: &'a [Row], column: Option<&str>) -> (Option<&'a [String]>, &'a [Row]) {
    let names_ids = |cell: &String| match column.filter(|column| column.parse::<usize>().is_err()) {
        Some(column) => plain(cell) == plain(column),
        None => is_known_name(cell),
    };
    let has_number = |row: &Row| row.cells.iter().any(|cell| is_number(cell));
    let before_ids = rows
        .iter()
        .take_while(|row| row.cells.iter().find(|cell| !cell.is_empty()).is_some_and(|cell| !is_number(cell)));
    let named = before_ids.take(MOST_TITLES + 1).position(|row| row.cells.iter().any(names_ids) && !has_number(row));
    match named.or_else(|| rows.iter().position(has_number).unwrap_or(rows.len()).checked_sub(1)) {
        Some(index) => (Some(&rows[index].cells), &rows[index + 1..]),
        None => (None, rows),
    }
}

fn choose_column(header: Option<&[String]>, rows: &[Row], wanted: Option<&str>) -> Result<usize, String> {
    let name = |column: usize| header.and_then(|header| header.get(column)).map_or("", String::as_str);
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let has_numbers =
        |column: &usize| rows.iter().any(|row| row.cells.get(*column).is_some_and(|cell| is_number(cell)));
    let numeric: Vec<usize> = (0..width).filter(has_numbers).collect();
    let those = |is_chosen: &dyn Fn(&str) -> bool| {
        numeric.iter().copied().filter(|&column| is_chosen(name(column))).collect::<Vec<_>>()
    };
    let describe =
        |&column: &usize| if name(column).is_empty() { (column + 1).to_string() } else { name(column).into() };
    let choices = numeric.iter().map(describe).collect::<Vec<_>>().join(" or ");

    let found = match wanted {
        Some(wanted) => match wanted.parse::<usize>() {
            Ok(number) => numeric.iter().copied().filter(|column| column + 1 == number).collect(),
            Err(_) => those(&|name| plain(name) == plain(wanted)),
        },
        None => {
            // pandas saves its row numbers as a column without a name.
            let rules: [&dyn Fn(&str) -> bool; 3] = [&is_known_name, &|name| !name.is_empty(), &|_| true];
            rules.into_iter().map(those).find(|columns| !columns.is_empty()).unwrap_or_default()
        }
    };
    match (&found[..], wanted) {
        ([column], _) => Ok(*column),
        _ if numeric.is_empty() => Err("it holds no id".into()),
        ([], Some(wanted)) => Err(format!("it has no column {wanted:?} of numbers; --labels-column can be {choices}")),
        _ => Err(format!("several columns could hold the ids; choose with --labels-column {choices}")),
    }
}

/// A bare `id` counts too, so that a table with both `id` and `pt_root_id` is asked about.
fn is_known_name(name: &str) -> bool {
    let name = plain(name);
    NAMES.contains(&name.as_str()) || name == "id" || name == "ids"
}

/// Reads `25024949`, `25,024,949`, `25024949.0` or `2.5024949e7`, but not `2.5e7`, which has lost digits.
pub fn id(cell: &str) -> Option<u64> {
    let cell = unwrapped(cell);
    if let Ok(id) = cell.parse() {
        return Some(id);
    }
    let groups: Vec<&str> = cell.split(|c: char| c.is_whitespace() || ".,'’_".contains(c)).collect();
    let is_digits = |group: &&str| group.bytes().all(|digit| digit.is_ascii_digit());
    if (1..=3).contains(&groups[0].len())
        && groups[1..].iter().all(|group| group.len() == 3)
        && groups.iter().all(is_digits)
    {
        // 7.000 could be seven or seven thousand.
        return groups.concat().parse().ok().filter(|_| groups[1..] != ["000"]);
    }
    let value: f64 = cell.replace(',', ".").parse().ok()?;
    let written = cell.split(['e', 'E']).next()?.bytes().filter(u8::is_ascii_digit).count();
    let is_exact = value.fract() == 0.0 && (0.0..2f64.powi(53)).contains(&value);
    Some(value as u64).filter(|id| is_exact && written >= id.to_string().len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: [u64; 2] = [25_024_949, 7];

    #[test]
    fn files_are_read_as_people_save_them() {
        for text in [
            "25024949\n7",
            "25024949, 7\n",
            "[\n  \"25024949\",\n  \"7\"\n]",
            "# from the proofreaders\r\n\r\n 25024949 \r\n\r\n7\r\n",
            "Neurons of layer 5\nlabel\n25024949\n7",
            "25024949,\n7,\n",
            "2.502494900000000000e+07\n7.000000000000000000e+00",
            "Export,2026\nsize,Body ID,type\n3,\"25,024,949\",\"a, b\"\n,,\n4,7.0,c\n5,,d",
            "name;Segment_ID;size\na b c;25.024.949;1,5\nb;7;2,5",
            ",neuron\n0,25024949\n1,7",
            "id\tsize\n'25024949\t3\n=\"7\"\t4",
            "label   size\n25024949 3\n7       4",
            "25024949,pyramidal cell\n7,glia",
        ] {
            assert_eq!(from_text(text, None).as_deref(), Ok(&IDS[..]), "{text}");
        }
        assert_eq!(from_text("id,pt_root_id\n1,25024949\n2,7", Some("PT root id")).unwrap(), IDS);
        assert_eq!(from_text("1,25024949\n2,7", Some("2")).unwrap(), IDS);
        assert_eq!(list("18446744073709551615, 3").unwrap(), [u64::MAX, 3]);
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for (text, words) in [
            ("id,pt_root_id\n1,5\n2,6", "--labels-column id or pt_root_id"),
            ("1,5\n2,6", "--labels-column 1 or 2"),
            ("label,size\n8.64691E+17,3", "line 2 has \"8.64691E+17\""),
            ("864691135000123000\n864691136000456000", "a spreadsheet has rounded them"),
            ("label\n25,024,949\n28,336,523", "line 2 has more cells"),
            ("label\n5\n-6", "line 3"),
            ("5\n6\nlabel\n7", "line 3"),
            ("7.000\n5", "line 1"),
            ("5\n18446744073709551616", "line 2"),
            ("label\n", "no id"),
            ("", "no id"),
        ] {
            let problem = from_text(text, None).expect_err(text);
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }
}

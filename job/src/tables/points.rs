//! Reads points from a table as people save it: three columns, or one that holds `[x y z]`.

use forge::{Points, Targets, Unit};
use volume::Source;

use super::labels::NAMES;
use super::numbers::{Numbers, triple};
use super::reader::{Batch, Reader};
use super::rows::{MOST_TITLES, Row, is_number, plain};
use super::{Reading, Table};

/// How a column's name may end, without separators, and the nanometres in that unit.
const UNITS: [(&str, Option<f64>); 4] = [("", None), ("nm", Some(1.0)), ("um", Some(1e3)), ("µm", Some(1e3))];

/// Reads `nm`, `um`, `voxels`, or a voxel's size such as `4,4,40`.
pub fn parse_unit(text: &str) -> Result<Unit, &'static str> {
    let name = plain(text);
    match UNITS.iter().find(|unit| unit.0 == name).and_then(|unit| unit.1) {
        Some(length) => Ok(Unit::Nanometres(length)),
        None if name == "voxels" || name == "voxel" => Ok(Unit::Voxels),
        None => Source::parse_resolution(text).map(Unit::VoxelsOf).or(Err("expected nm, um, voxels or such as 4,4,40")),
    }
}

/// Which columns of a table hold its points. The default finds them by their names.
#[derive(Clone, Debug, Default)]
pub struct PointColumns {
    /// The points, where a row has several.
    pub points: Vec<String>,
    /// Their labels, or `none`.
    pub label: Option<String>,
    /// What their coordinates count, unless the header says.
    pub unit: Option<Unit>,
}

/// Where a row holds one point.
#[derive(Clone)]
struct Place {
    name: String,
    /// Three, or one.
    columns: Vec<usize>,
    unit: Option<f64>,
}

/// An open table of points.
pub(crate) struct PointTable<'a> {
    reader: Reader<'a>,
    flag: &'static str,
    pub names: Vec<String>,
    first_line: u64,
    chosen: Vec<Place>,
    /// For each of those.
    pub label_columns: Vec<Option<usize>>,
    pub unit: Unit,
}

impl<'a> PointTable<'a> {
    /// `flag` is the one that named the table, and starts the names of those that say how to read it.
    pub fn open(table: Table<'a>, flag: &'static str, wanted: &PointColumns) -> Reading<Self> {
        let reader = Reader::open(table)?;
        let (places, header, rows) = layout(&reader.sample)?;
        let names = places.iter().map(|place| place.name.as_str()).collect::<Vec<_>>().join(" or ");
        let find = |name: &String| {
            let place = places.iter().find(|place| plain(&place.name) == plain(name)).cloned();
            place.ok_or_else(|| format!("it has no points called {name:?}; --{flag}-column can be {names}"))
        };
        // CAVE's tables of nuclei also have the corners of each one's box.
        let points: Vec<_> =
            places.iter().filter(|place| places.len() == 1 || !plain(&place.name).starts_with("bb")).collect();
        let chosen = match (&wanted.points[..], &points[..]) {
            ([], &[only]) => vec![only.clone()],
            ([], _) => return Err(format!("its rows have several points; choose with --{flag}-column {names}").into()),
            (wanted, _) => wanted.iter().map(find).collect::<Result<_, _>>()?,
        };
        let stated = chosen[0].unit.filter(|&unit| chosen.iter().all(|place| place.unit == Some(unit)));
        let no_unit =
            || format!("it does not say what its coordinates count; add --{flag}-unit nm, voxels or such as 4,4,40");
        let unit = wanted.unit.or(stated.map(Unit::Nanometres)).ok_or_else(no_unit)?;
        let label_columns = chosen.iter().map(|place| column_of_labels(header, place, flag, wanted.label.as_deref()));
        let label_columns = label_columns.collect::<Result<_, _>>()?;
        let names = if header.is_empty() { ["x", "y", "z"].map(Into::into).into() } else { header.to_vec() };
        let first_line = rows.first().ok_or("it holds no point")?.line;
        Ok(Self { reader, flag, names, first_line, chosen, label_columns, unit })
    }

    pub fn is_text(&self) -> bool {
        self.reader.separator.is_some()
    }

    pub fn all_columns(self) -> Reading<impl Iterator<Item = Reading<Batch>>> {
        self.reader.batches(self.first_line, self.names.len(), (0..self.names.len()).collect())
    }

    /// Visits each point in order, with its label or 0.
    pub fn each_point(self, mut visit: impl FnMut([f64; 3], u64) -> Reading) -> Reading {
        let columns =
            self.chosen.iter().zip(&self.label_columns).flat_map(|(place, label)| place.columns.iter().chain(label));
        // Semicolons part the cells where commas are decimal marks, and there 1.234 may be a thousand.
        let mut numbers = Numbers { mark: None, has_semicolons: self.reader.separator == Some(b';') };
        for batch in self.reader.batches(self.first_line, self.names.len(), columns.copied().collect())? {
            let (batch, mut first, mut all) = (batch?, 0, Vec::new());
            for (place, label) in self.chosen.iter().zip(&self.label_columns) {
                let points = numbers.points(&batch.columns[first..first + place.columns.len()], &batch.lines)?;
                first += place.columns.len() + usize::from(label.is_some());
                let labels = label.map_or(Ok(Vec::new()), |_| batch.ids(first - 1));
                all.push((
                    points,
                    labels.map_err(|cause| format!("{cause}; --{}-label names another column, or none", self.flag))?,
                ));
            }
            for row in 0..batch.lines.len() {
                all.iter().try_for_each(|(points, labels)| {
                    visit(points[row], labels.get(row).copied().flatten().unwrap_or(0))
                })?;
            }
        }
        Ok(())
    }

    pub fn into_points(self) -> Reading<Points> {
        let mut points = Points { coordinates: Vec::new(), labels: Vec::new(), unit: self.unit };
        self.each_point(|point, label| {
            points.coordinates.push(point);
            points.labels.push(label);
            let is_too_many = points.labels.len() > Targets::MOST;
            if is_too_many {
                Err(format!("it has more points than the limit of {}", Targets::MOST).into())
            } else {
                Ok(())
            }
        })?;
        if points.labels.iter().all(|&label| label == 0) {
            points.labels.clear();
        }
        Ok(points)
    }
}

/// The column that names the labels of these points. For `pre_pt_position` that is such as `pre_pt_root_id` or
/// `pre_root_id`, or else such as `root_id`. A plain `id` is the row's own.
fn column_of_labels(
    header: &[String],
    points: &Place,
    flag: &str,
    wanted: Option<&str>,
) -> Result<Option<usize>, String> {
    let (names, own): (Vec<_>, _) = (header.iter().map(|name| plain(name)).collect(), plain(&points.name));
    match wanted.map(plain) {
        Some(wanted) if wanted == "none" => return Ok(None),
        Some(wanted) => {
            let found = names.iter().position(|name| *name == wanted).map(Some);
            return found
                .ok_or_else(|| format!("it has no such column as --{flag}-label names, only {}", header.join(", ")));
        }
        None => {}
    }
    let prefix_length = |name: &str| {
        let prefixes = NAMES.iter().filter_map(|known| name.strip_suffix(known));
        prefixes.filter(|prefix| own.starts_with(prefix)).map(str::len).max()
    };
    let best = names.iter().filter_map(|name| prefix_length(name)).max();
    let found: Vec<_> =
        (0..names.len()).filter(|&column| best.is_some() && prefix_length(&names[column]) == best).collect();
    let choices = || found.iter().map(|&column| header[column].as_str()).collect::<Vec<_>>().join(" or ");
    match found[..] {
        [] | [_] => Ok(found.first().copied()),
        _ => Err(format!(
            "several columns could name the points' labels; choose with --{flag}-label {}, or none",
            choices()
        )),
    }
}

/// Where the points are, the table's header, and its rows below any titles and header.
type Layout<'a> = (Vec<Place>, &'a [String], &'a [Row]);

fn layout(rows: &[Row]) -> Result<Layout<'_>, String> {
    let is_point = |row: &Row| row.cells.len() >= 3 && row.cells[..3].iter().all(|cell| is_number(cell));
    for (index, row) in rows.iter().enumerate().take(MOST_TITLES + 1) {
        let places = places(&row.cells, rows.get(index + 1));
        if !places.is_empty() {
            return Ok((places, &row.cells, &rows[index + 1..]));
        }
        // Three columns under other names may be in another order.
        let has_header = index > 0 && rows[index - 1].cells.iter().filter(|cell| !cell.is_empty()).count() >= 3;
        if is_point(row) && !has_header && row.cells[3..].iter().all(String::is_empty) {
            return Ok((vec![Place { name: "xyz".into(), columns: vec![0, 1, 2], unit: None }], &[], &rows[index..]));
        }
        if row.cells.iter().filter(|cell| is_number(cell)).count() >= 3 {
            break;
        }
    }
    Err("it has no columns named x, y and z, no column of [x y z], and is not just three columns of numbers".into())
}

fn places(header: &[String], next: Option<&Row>) -> Vec<Place> {
    let names: Vec<_> = header.iter().map(|name| plain(name)).collect();
    let mut places = Vec::new();
    for (column, name) in names.iter().enumerate() {
        let unit = UNITS.iter().rev().find(|unit| name.ends_with(unit.0)).and_then(|unit| unit.1);
        for (at, _) in name.match_indices('x') {
            let (before, after) = (&name[..at], &name[at + 1..]);
            let sibling = |axis| names.iter().position(|other| *other == format!("{before}{axis}{after}"));
            if let (Some(y), Some(z)) = (sibling('y'), sibling('z')) {
                // As the user spelled it, where the axis comes last.
                let spelled = header[column].trim_end_matches(['x', 'X']).trim_end_matches(['_', ' ', '.']);
                let names = [if after.is_empty() { spelled } else { before }, after, "xyz"];
                let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
                places.push(Place { name: name.into(), columns: vec![column, y, z], unit });
            }
        }
        let holds_triple = next.and_then(|row| triple(row.cells.get(column)?)).is_some();
        if holds_triple && triple(&header[column]).is_none() {
            places.push(Place { name: header[column].clone(), columns: vec![column], unit });
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, points: &[String], label: Option<&str>, unit: Option<Unit>) -> Result<Points, String> {
        let columns = PointColumns { points: points.into(), label: label.map(Into::into), unit };
        Table::Text(text).points("targets", &columns).map_err(|error| error.to_string())
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        for text in [
            "1234.5,20,3\n4,5,6",
            "id,x,y,z\n1,1234.5,20,3\n2,4,5,6\nTotal,1238.5,25,9",
            "1234.5 20 3\n4  5 6\n",
            "Synapses of layer 5\r\n\r\nid,Z,Y,X\r\n1,3,20,1234.5\r\n,,,\r\n2,6,5,4\r\n",
            "size;pos_x;pos_y;pos_z\n1,5;1.234,5;20;3\n2;4;5,0;6",
            "x\ty\tz\n1,234.5\t2e1\t'3\n4\t5\t6",
            ",id,pt_position\n0,7,[1234.5   20 3]\n1,8,\"(4, 5, 6)\"",
        ] {
            let points = read(text, &[], None, Some(Unit::Voxels)).map(|points| points.coordinates);
            assert_eq!(points, Ok(vec![[1234.5, 20.0, 3.0], [4.0, 5.0, 6.0]]), "{text}");
        }
        let both = ["pre".into(), "Post".into()];
        let points = read("pre_x_um,pre_y_um,pre_z_um,post_x_um,post_y_um,post_z_um\n1,2,3,4,5,6", &both, None, None);
        let coordinates = vec![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
        assert_eq!(points, Ok(Points { coordinates, labels: Vec::new(), unit: Unit::Nanometres(1e3) }));
    }

    #[test]
    fn a_row_names_the_label_of_each_of_its_points() {
        let labels = |text, points: &str, column| {
            let points: Vec<_> = points.split_whitespace().map(Into::into).collect();
            read(text, &points, column, Some(Unit::Voxels)).map(|points| points.labels)
        };
        let synapses = "id,post_pt_root_id,pre_pt_root_id,pre_pt_position,post_pt_position,ctr_pt_position\n1,8,7,[1 2 3],[4 5 6],[7 8 9]";
        assert_eq!(labels(synapses, "pre_pt_position post_pt_position", None), Ok(vec![7, 8]));
        assert_eq!(labels(synapses, "ctr_pt_position", None), Ok(vec![]));
        assert_eq!(labels(synapses, "ctr_pt_position", Some("post_pt_root_id")), Ok(vec![8]));
        assert_eq!(labels(synapses, "pre_pt_position", Some("none")), Ok(vec![]));
        assert_eq!(labels("id,x,y,z,Root ID\n1,1,2,3,7\n2,1,2,3,", "", None), Ok(vec![7, 0]));
        assert!(labels("label,root_id,x,y,z\n1,2,3,4,5", "", None).unwrap_err().contains("label or root_id"));
        assert!(labels("root_id,x,y,z\n8.6E+17,3,4,5", "", None).unwrap_err().contains("line 2"));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        assert!(read("x,y,z\n1,2,3", &[], None, None).unwrap_err().contains("--targets-unit"));
        for (text, words) in [
            ("pre_pt_position,b\n[1 2 3],[4 5 6]", "--targets-column pre_pt_position or b"),
            ("x;y;z\n1.234;5;6", "line 2 has \"1.234\""),
            ("x,y,z\n1,234,5,6", "line 2 has more than 3"),
            ("x,y,z\n1,2,3\n4,,6", "line 3"),
            ("x,y,z\n#REF!,2,3\n4,5,6", "line 2"),
            ("x,y,z\n1,2,nan", "line 2"),
            ("7,1,2,3\n8,4,5,6", "no columns named"),
            ("slice,row,column\n1,2,3", "no columns named"),
            ("x,y,z\n", "no point"),
        ] {
            let problem = read(text, &[], None, Some(Unit::Voxels)).expect_err(text);
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }
}

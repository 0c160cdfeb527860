//! Reads an agglomeration table in any of its forms, row by row, since it may be larger than memory.

mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use mapping::Unmapped;
use mapping::table::{Builder, TableName};
use store::{Location, Store};
use tempfile::TempDir;

use super::labels::NAMES;
use super::rows::plain;
use super::{Reading, Table};
use crate::{Error, Result};

/// Takes a stored id and its object.
type Visit<'a> = &'a mut dyn FnMut(u64, u64) -> Reading;

const LIST: &str = "segment_to_agglomerate";
/// How the names of columns start, without separators: those of stored ids, those that may be either, and those of objects.
const STARTS: [&[&str]; 3] = [
    &["supervoxel", "ptsupervoxel", "sv", "frag", "base", "old", "stored", "from", "source", "orig", "watershed"],
    &["id", "label", "seg"],
    &["agglo", "body", "cell", "new", "target", "merged", "root", "neuron", "object"],
];

/// A table that says which object each stored id belongs to.
#[derive(Clone, Debug)]
pub struct Agglomeration {
    /// Its content.
    pub pairs: Pairs,
    /// The columns of the stored ids and of their objects, by name or by number from 1, where that is not clear.
    pub columns: Option<[String; 2]>,
}

/// Where a table is.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Pairs {
    File(Location),
    Csv(String),
}

/// A table's sorted copy on this machine.
#[derive(Debug)]
pub(crate) struct SortedCopy {
    pub name: TableName,
    /// What its form says of ids that it lacks.
    pub unmapped: Option<Unmapped>,
    pub folder: TempDir,
}

impl Agglomeration {
    /// Reads `supervoxel_id,root_id`.
    pub fn parse_columns(text: &str) -> Result<[String; 2], &'static str> {
        let names = text.split_once(',').map(|(id, object)| [id, object].map(|name| name.trim().to_owned()));
        names.ok_or("expected the column of stored ids and that of their objects, such as supervoxel_id,root_id")
    }

    pub(crate) async fn sort(&self) -> Result<SortedCopy> {
        let name = if let Pairs::File(file) = &self.pairs { file.to_string() } else { "cannot be used".into() };
        let refuse = |cause: &dyn std::fmt::Display| Error::Flag("agglomeration", format!("{name}: {cause}"));
        let (folder, mut table) = (TempDir::new().map_err(mapping::Error::from)?, self.clone());
        if let Pairs::File(file) = &mut table.pairs
            && file.local_path().is_none()
        {
            let copy = folder.path().join("download");
            if !Store::open(file).await?.download("", &copy).await? {
                return Err(refuse(&"there is no such file; a Zarr group must be copied to this machine first"));
            }
            *file = Location::from_path(copy)?;
        }
        let sort = move || -> Reading<_> {
            let mut builder = Builder::default();
            let unmapped = table.read(&mut |id, object| Ok(builder.push(id, object)?))?;
            let name = builder.finish(folder.path())?.ok_or("it holds no pair of ids")?;
            Ok(SortedCopy { name, unmapped, folder })
        };
        let sorted = tokio::task::spawn_blocking(sort).await;
        sorted.unwrap_or(Err("it is damaged".into())).map_err(|cause| refuse(&cause))
    }

    fn read(&self, visit: Visit) -> Reading<Option<Unmapped>> {
        let columns = self.columns.as_ref();
        let (location, path) = match &self.pairs {
            Pairs::Csv(text) => return text::read(Table::Text(text), columns, visit),
            Pairs::File(location) => (location, location.local_path().unwrap_or_default()),
        };
        if path.is_dir() {
            let array = Some(path.join(LIST)).filter(|array| array.is_dir()).or(path.ends_with(LIST).then_some(path));
            return volume::read_zarr_ids(&array.ok_or(format!("it is a folder with no {LIST}"))?, visit)
                .map(|()| None);
        }
        match &start_of(&path)?[..] {
            [b'P', b'K', 3, 4, ..] => volume::read_npz_pairs(&path, "fragment_segment_lut", visit)?,
            [0x89, b'H', b'D', b'F', ..] => {
                let objects =
                    tokio::runtime::Handle::current().block_on(volume::read_hdf5_ids(&location.join(LIST)))?;
                (0..).zip(objects).try_for_each(|(id, object)| visit(id, object))?;
            }
            _ => return text::read(Table::File(&path), columns, visit),
        }
        Ok(None)
    }
}

fn start_of(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut start).map(|_| start)
}

/// The column of the stored ids and that of their objects. A column with no name is empty in `names`.
fn choose_columns(names: &[String], wanted: Option<&[String; 2]>) -> Result<[usize; 2], String> {
    let describe =
        |(column, name): (usize, &String)| if name.is_empty() { (column + 1).to_string() } else { name.clone() };
    let choices = names.iter().enumerate().map(describe).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = wanted {
        let find = |name: &String| {
            let by_number =
                name.parse::<usize>().ok().and_then(|number| number.checked_sub(1)).filter(|&at| at < names.len());
            let found = by_number.or_else(|| names.iter().position(|other| plain(other) == plain(name)));
            found.ok_or_else(|| format!("it has no column {name:?}, only {choices}"))
        };
        return Ok([find(&wanted[0])?, find(&wanted[1])?]);
    }
    let rank = |&column: &usize| {
        let name = plain(&names[column]);
        let by_start = STARTS.iter().position(|starts| starts.iter().any(|start| name.starts_with(start)));
        by_start.or(NAMES.contains(&name.as_str()).then_some(2))
    };
    // pandas saves its row numbers as a column with no name.
    let is_named = |column: &usize| !names[*column].is_empty() && !names[*column].starts_with("__index_level");
    let columns: Vec<_> = (0..names.len()).filter(|column| names.len() == 2 || is_named(column)).collect();
    let with_rank = |wanted| columns.iter().copied().filter(|column| rank(column) == Some(wanted)).collect::<Vec<_>>();
    match (&columns[..], &with_rank(0)[..], &with_rank(2)[..]) {
        (&[a, b], ..) => {
            let order = |column| (rank(&column).unwrap_or(1), is_named(&column));
            Ok(if order(a) <= order(b) { [a, b] } else { [b, a] })
        }
        (_, &[id], &[object]) => Ok([id, object]),
        _ if names.len() < 2 => Err("it needs two columns: each stored id, and its object".into()),
        _ => Err(format!(
            "name the columns of the stored ids and of their objects with --agglomeration-columns A,B; it has {choices}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, columns: Option<&str>) -> Result<(Vec<[u64; 2]>, Option<Unmapped>), String> {
        let (columns, mut pairs) = (columns.map(|names| Agglomeration::parse_columns(names).unwrap()), Vec::new());
        let mut visit = |id, object| {
            pairs.push([id, object]);
            Ok(())
        };
        let unmapped = Agglomeration { pairs: Pairs::Csv(text.into()), columns }.read(&mut visit);
        unmapped.map(|unmapped| (pairs, unmapped)).map_err(|cause| cause.to_string())
    }

    #[test]
    fn tables_are_read_as_people_save_them() {
        let pairs = vec![[1200, 7], [3, 7]];
        for text in [
            "1200,7\n3,7",
            "\u{feff}Export of May\r\n\r\nRoot ID;Supervoxel ID\r\n7;\"1.200\"\r\n;\r\n7;3\r\n",
            "a\tb\n1200\t7\n# checked\n3\t7.0\nTotal\t14",
            ",pt_root_id,size,pt_supervoxel_id\n0,7,1,1200\n1,7,2,3",
            ",segment\n1200,7\n3,7",
            "segment,fragment\n7,1200\n7,3",
            "agglomerate_id  segment_id\n7  1200\n7     3",
        ] {
            assert_eq!(read(text, None), Ok((pairs.clone(), None)), "{text}");
        }
        assert_eq!(read("1200 7\n3 7\n", None), Ok((pairs.clone(), Some(Unmapped::Keep))));
        assert_eq!(read("7,0,1200\n7,0,3", Some("3,1")), Ok((pairs, None)));
        for text in ["[[\"9\", 4], [5]]", "{\"layers\": [{}, {\"equivalences\": [[9, 4], [5]]}]}"] {
            assert_eq!(read(text, None), Ok((vec![[9, 4], [4, 4], [5, 5]], None)), "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for (text, words) in [
            ("a,b,c\n1,2,3", "--agglomeration-columns A,B; it has a, b, c"),
            ("sv,root\n1,8.64691E+17", "line 2"),
            ("sv,root\n1,2\n3,", "line 3"),
            ("sv,root\n1,2\n1,200,5", "line 3 has more than 2 cells"),
            ("sv,root\n1,864691135000123000\n2,864691136000456000", "a spreadsheet has rounded"),
            ("5\n6", "two columns"),
            ("[[1, -2]]", "-2"),
            ("{\"layers\": []}", "equivalences"),
        ] {
            let problem = read(text, None).expect_err(text);
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }
}

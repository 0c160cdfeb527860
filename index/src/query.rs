//! Looks up labels and boxes.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension};
use skeleton::{Label, Measures};

use crate::{APPLICATION_ID, Body, Entry, Error, NanometreBox, Result, VERSION, boxes, stored};

/// A finished index, open for reading.
pub struct Index {
    connection: Connection,
}

impl Index {
    /// Opens the file, and changes nothing in it or beside it.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        match (pragma("application_id")?, pragma("user_version")?) {
            (APPLICATION_ID, 1..=VERSION) => Ok(Self { connection }),
            (APPLICATION_ID, version) => Err(Error::Version(version)),
            _ => Err(Error::Foreign),
        }
    }

    /// What is known of a label, or `None` if it has no skeleton.
    pub fn entry(&self, label: Label) -> Result<Option<Entry>> {
        let mut lookup = self.connection.prepare_cached("SELECT fid FROM file_lookup WHERE label = ? ORDER BY fid")?;
        let files = lookup.query_map([stored(label)], |row| row.get(0).map(i64::cast_unsigned))?;
        let files = files.collect::<Result<_, _>>()?;
        let mut skeletons = self.connection.prepare_cached("SELECT * FROM skeletons WHERE label = ?")?;
        Ok(skeletons.query_one([stored(label)], entry_of).optional()?.map(|entry| Entry { files, ..entry }))
    }

    /// Visits every skeleton's entry, without its files, in the order of their labels.
    pub fn each_entry<E>(&self, mut visit: impl FnMut(Entry) -> Result<(), E>) -> Result<Result<(), E>> {
        for sign in [">=", "<"] {
            let mut query =
                self.connection.prepare(&format!("SELECT * FROM skeletons WHERE label {sign} 0 ORDER BY label"))?;
            for entry in query.query_map([], entry_of)? {
                if let Err(error) = visit(entry?) {
                    return Ok(Err(error));
                }
            }
        }
        Ok(Ok(()))
    }

    /// The labels whose box in some `.spatial` file meets the box from `min` to `max`, sorted. Among them is every
    /// label that comes into it. Each comes with whether that is sure, since one of its boxes lies wholly within.
    pub fn labels_in(&self, min: [f64; 3], max: [f64; 3]) -> Result<Vec<(Label, bool)>> {
        let mut files = self.connection.prepare_cached(
            "SELECT fid, boxes FROM file_bounds JOIN file_boxes USING (fid)
             WHERE max_x >= ? AND max_y >= ? AND max_z >= ? AND min_x <= ? AND min_y <= ? AND min_z <= ?",
        )?;
        let mut rows = files.query(rusqlite::params_from_iter([min, max].as_flattened()))?;
        let mut query = BoxQuery::new(min, max);
        while let Some(row) = rows.next()? {
            let collect = |label, bounds| query.offer(label, bounds);
            if row.get_ref(1)?.as_blob().ok().and_then(|bytes| boxes::unpack(bytes, collect)).is_none() {
                return Err(Error::Damaged(row.get::<_, i64>(0)?.cast_unsigned()));
            }
        }
        Ok(query.labels())
    }
}

/// Collects the labels whose boxes meet one box.
pub struct BoxQuery {
    corners: [[f64; 3]; 2],
    found: Vec<(Label, bool)>,
}

impl BoxQuery {
    /// For the box from `min` to `max`.
    pub fn new(min: [f64; 3], max: [f64; 3]) -> Self {
        Self { corners: [min, max], found: Vec::new() }
    }

    /// Takes one of a label's boxes.
    pub fn offer(&mut self, label: Label, NanometreBox { inclusive_min: low, exclusive_max: high }: NanometreBox) {
        let [min, max] = self.corners;
        if (0..3).all(|a| low[a] as f64 <= max[a] && min[a] < high[a] as f64) {
            self.found.push((label, (0..3).all(|a| min[a] <= low[a] as f64 && high[a] as f64 <= max[a])));
        }
    }

    /// The labels, sorted, each with whether one of its boxes lies wholly within.
    pub fn labels(mut self) -> Vec<(Label, bool)> {
        self.found.sort_unstable_by_key(|&(label, is_within)| (label, !is_within));
        self.found.dedup_by_key(|found| found.0);
        self.found
    }
}

/// A row of `skeletons`, whose columns are as `schema.sql` has them.
fn entry_of(row: &rusqlite::Row) -> rusqlite::Result<Entry> {
    let (cable_length, vertices, tips, branch_points, trees) =
        (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?);
    let corner = |first: usize| Ok::<_, rusqlite::Error>([row.get(first)?, row.get(first + 1)?, row.get(first + 2)?]);
    let real = |column: usize| row.get::<_, f64>(column).ok();
    let soma = || Some([real(14)?, real(15)?, real(16)?].map(|at| at as f32));
    Ok(Entry {
        label: Label(row.get::<_, i64>(0)?.cast_unsigned()),
        measures: Measures { cable_length, vertices, tips, branch_points, trees },
        bounds: NanometreBox { inclusive_min: corner(6)?, exclusive_max: corner(9)? },
        files: Vec::new(),
        body: real(12).zip(real(13)).map(|(volume, radius)| Body { volume, max_radius: radius as f32, soma: soma() }),
    })
}

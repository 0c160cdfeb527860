//! Looks up labels and boxes.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension};
use skeleton::{Label, Measures};

use crate::{APPLICATION_ID, Entry, Error, NanometreBox, Result, VERSION, boxes, stored};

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
            (APPLICATION_ID, VERSION) => Ok(Self { connection }),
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
        let entry = skeletons.query_one([stored(label)], |row| {
            let measures = Measures {
                cable_length: row.get("cable_length")?,
                vertices: row.get("vertices")?,
                tips: row.get("tips")?,
                branch_points: row.get("branch_points")?,
                trees: row.get("trees")?,
            };
            let bounds = NanometreBox {
                inclusive_min: [row.get("min_x")?, row.get("min_y")?, row.get("min_z")?],
                exclusive_max: [row.get("max_x")?, row.get("max_y")?, row.get("max_z")?],
            };
            Ok(Entry { label, measures, bounds, files })
        });
        Ok(entry.optional()?)
    }

    /// The labels whose box in some `.spatial` file meets the box from `min` to `max`, sorted. Among them is every
    /// label that comes into it. Each comes with whether that is sure, since one of its boxes lies wholly within.
    pub fn labels_in(&self, min: [f64; 3], max: [f64; 3]) -> Result<Vec<(Label, bool)>> {
        let mut files = self.connection.prepare_cached(
            "SELECT fid, boxes FROM file_bounds JOIN file_boxes USING (fid)
             WHERE max_x >= ? AND max_y >= ? AND max_z >= ? AND min_x <= ? AND min_y <= ? AND min_z <= ?",
        )?;
        let mut rows = files.query(rusqlite::params_from_iter([min, max].as_flattened()))?;
        let mut labels = Vec::new();
        while let Some(row) = rows.next()? {
            let collect = |label, NanometreBox { inclusive_min: low, exclusive_max: high }| {
                let is_within = (0..3).all(|a| min[a] <= low[a] as f64 && high[a] as f64 <= max[a]);
                labels.extend(
                    (0..3).all(|a| low[a] as f64 <= max[a] && min[a] < high[a] as f64).then_some((label, is_within)),
                );
            };
            if row.get_ref(1)?.as_blob().ok().and_then(|bytes| boxes::unpack(bytes, collect)).is_none() {
                return Err(Error::Damaged(row.get::<_, i64>(0)?.cast_unsigned()));
            }
        }
        labels.sort_unstable_by_key(|&(label, is_within)| (label, !is_within));
        labels.dedup_by_key(|found| found.0);
        Ok(labels)
    }
}

//! Builds an index from rows that come in order, so that every table grows only at its end.

use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, params};
use skeleton::Label;

use crate::{APPLICATION_ID, Entry, Error, Result, SpatialFile, VERSION, boxes, stored};

/// Rows in one INSERT. Starting a statement costs more than adding a row.
const BATCH: usize = 64;
/// Rows in one transaction, which is the most that an interruption loses.
const CHECKPOINT: usize = 1 << 18;

/// An index that is being built. Give it every file by id, and then every entry by [`stored`] label.
///
/// After an interruption, open the same path and give the same rows: those that it has are skipped, and the file
/// ends with the same bytes.
pub struct Builder {
    connection: Connection,
    last_file: Option<i64>,
    last_label: Option<i64>,
    skeletons: Rows<17>,
    lookups: Rows<2>,
    uncommitted: usize,
    is_edit: bool,
}

impl Builder {
    /// Starts an index at `path`, or resumes the one that is there. One that cannot be read is begun again.
    pub fn open(path: &Path) -> Result<Self> {
        match Self::resume(path) {
            Err(Error::Sqlite(error))
                if matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
                    && std::fs::remove_file(path).is_ok() =>
            {
                Self::resume(path)
            }
            result => result,
        }
    }

    /// Opens a copy of a finished index, to remove and add rows in any order. It cannot be resumed.
    pub fn edit(path: &Path) -> Result<Self> {
        crate::Index::open(path)?;
        Ok(Self { last_file: None, last_label: None, is_edit: true, ..Self::resume(path)? })
    }

    /// Removes a label's rows.
    pub fn remove_entry(&mut self, label: Label) -> Result<()> {
        self.remove(&["skeletons WHERE label", "file_lookup WHERE label"], stored(label))
    }

    /// Removes a `.spatial` file's rows.
    pub fn remove_file(&mut self, id: u64) -> Result<()> {
        self.remove(&["index_files WHERE id", "file_bounds WHERE fid", "file_boxes WHERE fid"], id.cast_signed())
    }

    fn remove(&mut self, columns: &[&str], value: i64) -> Result<()> {
        for column in columns {
            self.connection.prepare_cached(&format!("DELETE FROM {column} = ?"))?.execute([value])?;
        }
        Ok(())
    }

    fn resume(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; BEGIN")?;
        if !connection.column_exists(None, "skeletons", "volume")? {
            // An earlier release may have left half an index here.
            for table in ["index_files", "file_lookup", "skeletons", "file_bounds", "file_boxes"] {
                connection.execute_batch(&format!("DROP TABLE IF EXISTS {table}"))?;
            }
            connection.execute_batch(include_str!("schema.sql"))?;
        }
        let last = |query| connection.query_one(query, [], |row| row.get(0));
        Ok(Self {
            last_file: last("SELECT max(id) FROM index_files")?,
            last_label: last("SELECT max(label) FROM skeletons")?,
            connection,
            skeletons: Rows::new("skeletons"),
            lookups: Rows::new("file_lookup"),
            uncommitted: 0,
            is_edit: false,
        })
    }

    /// Whether an earlier build got past the files, so that they need not be fetched again.
    pub fn has_all_files(&self) -> bool {
        self.last_label.is_some()
    }

    /// Adds a `.spatial` file.
    pub fn add_file(&mut self, file: &SpatialFile) -> Result<()> {
        let id = file.id.cast_signed();
        if Some(id) <= self.last_file {
            return Ok(());
        }
        let insert =
            |statement, values: &[&dyn rusqlite::ToSql]| self.connection.prepare_cached(statement)?.execute(values);
        insert("INSERT INTO index_files VALUES (?, ?)", params![id, file.name])?;
        if let Some(bounds) = file.boxes.iter().map(|entry| entry.1).reduce(crate::NanometreBox::union) {
            let [x0, y0, z0, x1, y1, z1] = bounds.to_array();
            insert("INSERT INTO file_bounds VALUES (?, ?, ?, ?, ?, ?, ?)", params![id, x0, x1, y0, y1, z0, z1])?;
            insert("INSERT INTO file_boxes VALUES (?, ?)", params![id, boxes::pack(&file.boxes)])?;
        }
        self.count(1 + file.boxes.len())
    }

    /// Adds a skeleton.
    pub fn add_entry(&mut self, Entry { label, measures, bounds, files, body }: &Entry) -> Result<()> {
        let label = stored(*label);
        if Some(label) <= self.last_label {
            return Ok(());
        }
        let mut row = [ValueRef::Null; 17];
        (row[0], row[1]) = (ValueRef::Integer(label), ValueRef::Real(measures.cable_length));
        let lengths = body.iter().flat_map(|body| [body.max_radius].into_iter().chain(body.soma.into_iter().flatten()));
        let reals = body.map(|body| body.volume).into_iter().chain(lengths.map(f64::from));
        row[12..].iter_mut().zip(reals).for_each(|(column, value)| *column = ValueRef::Real(value));
        let counts = [measures.vertices, measures.tips, measures.branch_points, measures.trees].map(i64::from);
        for (column, value) in row[2..].iter_mut().zip(counts.into_iter().chain(bounds.to_array())) {
            *column = ValueRef::Integer(value);
        }
        self.skeletons.push(&self.connection, row)?;
        for file in files {
            self.lookups.push(&self.connection, [label, file.cast_signed()].map(ValueRef::Integer))?;
        }
        self.count(1 + files.len())
    }

    /// Marks the index as whole, and closes it.
    pub fn finish(mut self) -> Result<()> {
        if self.is_edit || self.connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))? == 0 {
            self.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
            self.connection.pragma_update(None, "user_version", VERSION)?;
            self.commit()?;
        }
        self.connection.close().map_err(|(_, error)| error.into())
    }

    fn count(&mut self, rows: usize) -> Result<()> {
        self.uncommitted += rows;
        if self.uncommitted >= CHECKPOINT {
            self.commit()?;
            self.connection.execute_batch("BEGIN")?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.skeletons.flush(&self.connection)?;
        self.lookups.flush(&self.connection)?;
        self.uncommitted = 0;
        Ok(self.connection.execute_batch("COMMIT")?)
    }
}

/// Rows that wait for their INSERT.
struct Rows<const COLUMNS: usize> {
    rows: Vec<[ValueRef<'static>; COLUMNS]>,
    insert_one: String,
    insert_batch: String,
}

impl<const COLUMNS: usize> Rows<COLUMNS> {
    fn new(table: &str) -> Self {
        let row = format!("({})", ["?"; COLUMNS].join(","));
        // OR FAIL spares SQLite a journal for each statement.
        let insert = |rows| format!("INSERT OR FAIL INTO {table} VALUES {}", vec![row.as_str(); rows].join(","));
        Self { rows: Vec::with_capacity(BATCH), insert_one: insert(1), insert_batch: insert(BATCH) }
    }

    fn push(&mut self, connection: &Connection, row: [ValueRef<'static>; COLUMNS]) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() == BATCH { self.flush(connection) } else { Ok(()) }
    }

    fn flush(&mut self, connection: &Connection) -> Result<()> {
        let (insert, size) = if self.rows.len() == BATCH { (&self.insert_batch, BATCH) } else { (&self.insert_one, 1) };
        let mut statement = connection.prepare_cached(insert)?;
        for rows in self.rows.chunks(size) {
            for (at, &value) in rows.as_flattened().iter().enumerate() {
                statement.raw_bind_parameter(at + 1, value)?;
            }
            statement.raw_execute()?;
        }
        self.rows.clear();
        Ok(())
    }
}

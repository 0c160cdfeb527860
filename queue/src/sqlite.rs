//! A queue in one SQLite file, for the processes of one machine, or in memory, for one process.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, params};
use tokio::{sync::Notify, time::Instant};

use crate::{Backlog, Delivery, Error, Queue, Receipt};

/// Marks the file as ours: "SkFq".
const APPLICATION_ID: i32 = 0x536b_4671;
const FORMAT_VERSION: i32 = 1;
/// How often a waiting receiver looks for what other processes have sent.
const POLL: Duration = Duration::from_millis(100);
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

// Ids are never used again, so an old receipt cannot name a new message.
const SCHEMA: &str = "CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    body TEXT NOT NULL,
    visible_at_ms INTEGER NOT NULL DEFAULT 0,
    receives INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE dead_letters (id INTEGER PRIMARY KEY, body TEXT NOT NULL, cause TEXT NOT NULL)";

/// A [`Queue`] on SQLite. It hands out the oldest visible message first. It is not safe on a network file system.
pub struct SqliteQueue {
    name: String,
    connection: Arc<Mutex<Connection>>,
    /// Wakes this process's receivers without their waiting for a poll.
    changed: Notify,
}

impl SqliteQueue {
    /// Opens the file, and makes it and its folder if need be.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        if let Some(Err(cause)) = path.parent().map(std::fs::create_dir_all) {
            return Err(Error::Refused { queue: name, cause: cause.to_string() });
        }
        Self::new(name, Connection::open(path))
    }

    /// A queue that ends with the process.
    pub fn in_memory() -> Result<Self, Error> {
        Self::new("in memory".into(), Connection::open_in_memory())
    }

    fn new(name: String, connection: rusqlite::Result<Connection>) -> Result<Self, Error> {
        let refuse = |cause| Err(Error::Refused { queue: name.clone(), cause });
        let mut connection = connection.map_err(|cause| classify(&name, &cause))?;
        match adopt(&mut connection).map_err(|cause| classify(&name, &cause))? {
            (APPLICATION_ID, FORMAT_VERSION) => {}
            (APPLICATION_ID, version) => return refuse(format!("its version is {version}; upgrade skelfleet")),
            _ => return refuse("the file is another program's database".into()),
        }
        use_write_ahead_log(&connection).map_err(|cause| classify(&name, &cause))?;
        Ok(Self { name, connection: Arc::new(Mutex::new(connection)), changed: Notify::new() })
    }

    /// Runs off the async threads, since another process may hold the file's lock.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let connection = self.connection.clone();
        tokio::task::spawn_blocking(move || work(&mut connection.lock()))
            .await
            .map_err(|cause| Error::Unavailable { queue: self.name.clone(), cause: cause.to_string() })?
            .map_err(|cause| classify(&self.name, &cause))
    }
}

/// Lays out an empty database, and returns the application and version of any.
fn adopt(connection: &mut Connection) -> rusqlite::Result<(i32, i32)> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if !transaction.query_one("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))? {
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    let read = |pragma| transaction.pragma_query_value(None, pragma, |row| row.get(0));
    let identity = (read("application_id")?, read("user_version")?);
    transaction.commit()?;
    Ok(identity)
}

fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    // The switch ignores the busy timeout, and workers that start together all attempt it.
    let deadline = std::time::Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "wal") {
            Err(cause) if is_busy(&cause) && std::time::Instant::now() < deadline => std::thread::sleep(POLL / 10),
            switched => return switched.and_then(|()| connection.pragma_update(None, "synchronous", "normal")),
        }
    }
}

fn is_busy(cause: &rusqlite::Error) -> bool {
    matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
}

fn classify(queue: &str, cause: &rusqlite::Error) -> Error {
    let (busy, queue, cause) = (is_busy(cause), queue.into(), cause.to_string());
    if busy { Error::Unavailable { queue, cause } } else { Error::Refused { queue, cause } }
}

fn from_now_ms(duration: Duration) -> i64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + duration).as_millis() as i64
}

fn lease_oldest(connection: &mut Connection, most: usize, lease: Duration) -> rusqlite::Result<Vec<Delivery>> {
    // A read first, so that idle workers do not take turns at the write lock.
    let mut any = connection.prepare_cached("SELECT 1 FROM messages WHERE visible_at_ms <= ?1")?;
    if !any.exists([from_now_ms(Duration::ZERO)])? {
        return Ok(Vec::new());
    }
    let mut update = connection.prepare_cached(
        "UPDATE messages SET visible_at_ms = ?2, receives = receives + 1
         WHERE id IN (SELECT id FROM messages WHERE visible_at_ms <= ?1 ORDER BY id LIMIT ?3)
         RETURNING id, receives, CAST(body AS BLOB)",
    )?;
    let rows = update.query_map(params![from_now_ms(Duration::ZERO), from_now_ms(lease), most as i64], |row| {
        let (id, receives, body): (i64, u32, Vec<u8>) = row.try_into()?;
        let body = String::from_utf8_lossy(&body).into_owned();
        Ok(Delivery { body, receipt: Receipt(format!("{id}.{receives}")), receives })
    })?;
    rows.collect()
}

/// A receipt holds until the message is next received.
fn id_and_receives(receipt: &Receipt) -> Result<(i64, u32), Error> {
    let parts = receipt.0.split_once('.');
    parts.and_then(|(id, receives)| Some((id.parse().ok()?, receives.parse().ok()?))).ok_or(Error::LeaseLost)
}

#[async_trait]
impl Queue for SqliteQueue {
    async fn send(&self, bodies: Vec<String>) -> Result<(), Error> {
        self.call(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut insert = transaction.prepare_cached("INSERT INTO messages (body) VALUES (?1)")?;
            bodies.iter().try_for_each(|body| insert.execute([body]).map(drop))?;
            drop(insert);
            transaction.commit()
        })
        .await?;
        self.changed.notify_waiters();
        Ok(())
    }

    async fn receive(&self, most: usize, lease: Duration, wait: Duration) -> Result<Vec<Delivery>, Error> {
        let deadline = Instant::now() + wait;
        loop {
            let changed = self.changed.notified();
            let deliveries = self.call(move |connection| lease_oldest(connection, most, lease)).await?;
            if !deliveries.is_empty() || Instant::now() >= deadline {
                return Ok(deliveries);
            }
            tokio::time::timeout_at(deadline.min(Instant::now() + POLL), changed).await.ok();
        }
    }

    async fn hide(&self, receipt: &Receipt, duration: Duration) -> Result<(), Error> {
        let (id, receives) = id_and_receives(receipt)?;
        let sql = "UPDATE messages SET visible_at_ms = ?3 WHERE id = ?1 AND receives = ?2";
        let update = move |c: &mut Connection| c.prepare_cached(sql)?.execute((id, receives, from_now_ms(duration)));
        if self.call(update).await? == 0 {
            return Err(Error::LeaseLost);
        }
        if duration.is_zero() {
            self.changed.notify_waiters();
        }
        Ok(())
    }

    async fn delete(&self, receipt: &Receipt) -> Result<(), Error> {
        let key = id_and_receives(receipt)?;
        let sql = "DELETE FROM messages WHERE id = ?1 AND receives = ?2";
        self.call(move |connection| connection.prepare_cached(sql)?.execute(key).map(drop)).await
    }

    async fn set_aside(&self, delivery: &Delivery, cause: &str) -> Result<(), Error> {
        let (row, cause) = (id_and_receives(&delivery.receipt)?.0, cause.to_owned());
        let sql = "INSERT OR IGNORE INTO dead_letters SELECT id, body, ?2 FROM messages WHERE id = ?1";
        self.call(move |connection| connection.execute(sql, (row, cause))).await?;
        self.delete(&delivery.receipt).await
    }

    async fn counts(&self) -> Result<Backlog, Error> {
        let sql = "SELECT count(*) FILTER (WHERE visible_at_ms <= ?1), count(*) FROM messages";
        let count = |c: &mut Connection| c.query_one(sql, [from_now_ms(Duration::ZERO)], |row| row.try_into());
        let (visible, all): (i64, i64) = self.call(count).await?;
        Ok(Backlog { visible: visible as u64, hidden: (all - visible) as u64 })
    }
}

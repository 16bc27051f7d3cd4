//! The SQLite file.
//!
//! It uses a rollback journal, not a write-ahead log: the notebook is one file that can be copied, and reading
//! it creates nothing, so it works on a full disk. Rows are handled as text, which lets entries of kinds
//! from later versions pass through undo and rollback unharmed.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use crate::error::Fault;
use crate::{Change, Entry, Kind};

/// Raised only for a change that older versions would misread. A new kind of entry is not one.
pub const FORMAT_VERSION: i64 = 1;
const APPLICATION_ID: i64 = u32::from_be_bytes(*b"RGNB") as i64;
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

const SCHEMA: &str = "
    CREATE TABLE entries (key TEXT PRIMARY KEY, entry TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE revisions (
        revision INTEGER PRIMARY KEY, time TEXT NOT NULL, action TEXT NOT NULL, summary TEXT NOT NULL,
        changes INTEGER NOT NULL, next_undo INTEGER, next_redo INTEGER);
    CREATE TABLE changes (
        revision INTEGER NOT NULL, key TEXT NOT NULL, old TEXT, new TEXT,
        PRIMARY KEY (revision, key)) WITHOUT ROWID;
    CREATE TABLE checkpoints (name TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
";

/// A change as it is stored.
pub struct Row {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Row {
    pub fn encode(change: &Change) -> Result<Self, Fault> {
        let text = |entry: &Option<Entry>| entry.as_ref().map(serde_json::to_string).transpose();
        Ok(Self { key: change.key.to_string(), old: text(&change.old)?, new: text(&change.new)? })
    }

    pub fn inverted(self) -> Self {
        Self { key: self.key, old: self.new, new: self.old }
    }
}

/// The changes that this version understands, by key.
pub fn decode_rows(rows: &[Row]) -> Result<Vec<Change>, Fault> {
    let entry = |text: &Option<String>| text.as_deref().map_or(Ok(None), decode);
    let mut changes = Vec::with_capacity(rows.len());
    for row in rows {
        changes.extend(Change::between(entry(&row.old)?, entry(&row.new)?));
    }
    changes.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(changes)
}

/// `None` for an entry of a kind that a later version added.
fn decode(text: &str) -> Result<Option<Entry>, Fault> {
    #[derive(Deserialize)]
    struct Tagged {
        kind: serde_json::Value,
    }
    match serde_json::from_str(text) {
        Ok(entry) => Ok(Some(entry)),
        Err(_) if Kind::deserialize(serde_json::from_str::<Tagged>(text)?.kind).is_err() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Opens an existing file. Even a reader needs to write, to roll back what a killed writer left.
pub fn open(path: &Path) -> Result<Connection, Fault> {
    connect(path, OpenFlags::empty())
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection, Fault> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    Ok(connection)
}

/// A connection that holds the write lock. Dropping it without [`commit`] changes nothing.
pub fn begin_write(path: &Path) -> Result<Connection, Fault> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let connection = connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    // Spilling the cache would lock readers out for the rest of a large batch.
    connection.execute_batch("PRAGMA synchronous = EXTRA; PRAGMA cache_spill = OFF; BEGIN IMMEDIATE")?;
    if !has_schema(&connection)? {
        connection.execute_batch(SCHEMA)?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    Ok(connection)
}

pub fn commit(connection: Connection) -> Result<(), Fault> {
    Ok(connection.execute_batch("COMMIT")?)
}

/// False for a file that no write has reached yet; an error for one that this version must not touch.
pub fn has_schema(connection: &Connection) -> Result<bool, Fault> {
    let number = |sql| connection.prepare_cached(sql)?.query_row([], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, FORMAT_VERSION) => Ok(true),
        (APPLICATION_ID, newer) if newer > FORMAT_VERSION => Err(Fault::Newer(newer)),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(false),
        _ => Err(Fault::Foreign),
    }
}

pub fn newest_revision(connection: &Connection) -> Result<u64, Fault> {
    let mut query = connection.prepare_cached("SELECT coalesce(max(revision), 0) FROM revisions")?;
    match query.query_row([], |row| row.get::<_, i64>(0))? {
        newest @ 0.. if newest < i64::MAX => Ok(newest as u64),
        _ => Err(Fault::BrokenHistory),
    }
}

/// Hands over every entry, a batch at a time.
pub fn all_entries(connection: &Connection, mut take: impl FnMut(Vec<Entry>)) -> Result<(), Fault> {
    const BATCH: usize = 512;
    let mut query = connection.prepare("SELECT entry FROM entries")?;
    let (mut rows, mut batch) = (query.query([])?, Vec::new());
    while let Some(row) = rows.next()? {
        batch.extend(decode(row.get_ref(0)?.as_str().map_err(rusqlite::Error::from)?)?);
        if batch.len() == BATCH {
            take(std::mem::take(&mut batch));
        }
    }
    take(batch);
    Ok(())
}

/// The net effect of the revisions after `from`, up to and including `to`.
pub fn rows_between(connection: &Connection, from: u64, to: u64) -> Result<Vec<Row>, Fault> {
    let mut query = connection.prepare_cached(
        "SELECT key, old, new FROM changes WHERE revision > ? AND revision <= ? ORDER BY revision",
    )?;
    let mut found = query.query([from as i64, to as i64])?;
    let mut net = BTreeMap::<String, (Option<String>, Option<String>)>::new();
    while let Some(row) = found.next()? {
        net.entry(row.get(0)?).or_insert((row.get(1)?, None)).1 = row.get(2)?;
    }
    let differing = net.into_iter().filter(|(_, (old, new))| old != new);
    Ok(differing.map(|(key, (old, new))| Row { key, old, new }).collect())
}

pub fn write_rows(connection: &Connection, revision: u64, rows: &[Row]) -> Result<(), Fault> {
    // The old text comes from the table, so that fields unknown to this version return on undo.
    let mut record = connection
        .prepare("INSERT INTO changes VALUES (?1, ?2, (SELECT entry FROM entries WHERE key = ?2), ?3)")?;
    let mut put = connection.prepare("INSERT OR REPLACE INTO entries VALUES (?, ?)")?;
    let mut remove = connection.prepare("DELETE FROM entries WHERE key = ?")?;
    for row in rows {
        record.execute((revision as i64, &row.key, &row.new))?;
        match &row.new {
            Some(entry) => put.execute((&row.key, entry))?,
            None => remove.execute([&row.key])?,
        };
    }
    Ok(())
}

//! One binary's notebook, as one process sees it.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::error::Fault;
use crate::history::{self, Action};
use crate::store::{self, Row};
use crate::{Change, Draft, Entry, Error, Snapshot};

pub struct Notebook {
    path: PathBuf,
    reader: Mutex<Reader>,
    /// Queues this process's writers, which would otherwise poll SQLite's lock.
    writer: Mutex<()>,
}

#[derive(Default)]
struct Reader {
    /// With the inode it has open, to notice a file that was deleted or restored from a copy.
    connection: Option<(Connection, u64)>,
    latest: Arc<Snapshot>,
}

/// The outcome of a write. One that changes nothing makes no revision.
#[derive(Debug)]
pub struct Committed {
    /// The newest revision.
    pub revision: u64,
    pub summary: String,
    pub changes: Vec<Change>,
}

impl Notebook {
    /// The notebook of the binary with this SHA-256, in hex. The first write makes the folder and the file.
    pub fn open(folder: &Path, sha256: &str) -> Self {
        let path = folder.join(format!("{sha256}.sqlite"));
        Self { path, reader: Mutex::default(), writer: Mutex::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The current state, with every write that any process has finished. While nothing changes it is the
    /// same `Arc`.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        let mut reader = self.reader.lock();
        let caught_up = reader.query(&self.path, catch_up).map_err(|fault| fault.at(&self.path))?;
        if let Some(snapshot) = caught_up {
            reader.latest = Arc::new(snapshot);
        }
        Ok(reader.latest.clone())
    }

    /// Applies all that `edit` does to the current state as one revision or, on any error, nothing. Other
    /// writers wait while `edit` runs, so what it checks stays true. On return the edit is on disk.
    pub fn commit<E: From<Error>>(
        &self,
        edit: impl FnOnce(&mut Draft) -> Result<String, E>,
    ) -> Result<Committed, E> {
        self.write(|connection| {
            let before = self.snapshot()?;
            let mut draft = before.draft();
            let summary = match edit(&mut draft) {
                Ok(summary) => summary,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let changes = draft.finish(before.revision()).changes_since(&before);
            let rows = changes.iter().map(Row::encode).collect::<Result<Vec<_>, _>>()?;
            let revision = history::append_edit(connection, Action::Edit, &summary, &rows)?;
            Ok(Ok(Committed { revision, summary, changes }))
        })?
    }

    /// What [`commit`](Self::commit) would do. Nothing is stored.
    pub fn dry_run<E: From<Error>>(
        &self,
        edit: impl FnOnce(&mut Draft) -> Result<String, E>,
    ) -> Result<Committed, E> {
        let before = self.snapshot()?;
        let (mut draft, revision) = (before.draft(), before.revision());
        let summary = edit(&mut draft)?;
        Ok(Committed { revision, summary, changes: draft.finish(revision).changes_since(&before) })
    }

    /// Runs `query` in one read transaction. An unwritten notebook gives the default.
    pub(crate) fn read<T: Default>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let found = self.reader.lock().query(&self.path, |connection, _| query(connection));
        found.map_err(|fault| fault.at(&self.path))
    }

    pub(crate) fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, Error> {
        let _turn = self.writer.lock();
        let written = store::begin_write(&self.path).and_then(|connection| {
            let outcome = change(&connection)?;
            store::commit(connection)?;
            Ok(outcome)
        });
        written.map_err(|fault| fault.at(&self.path))
    }
}

impl Reader {
    fn query<T: Default>(
        &mut self,
        path: &Path,
        query: impl FnOnce(&Connection, &Snapshot) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let inode = match path.metadata() {
            Ok(metadata) => Some(metadata.ino()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };
        if inode != self.connection.as_ref().map(|(_, inode)| *inode) {
            *self = Self::default();
            self.connection =
                inode.map(|inode| store::open(path).map(|opened| (opened, inode))).transpose()?;
        }
        let Some((connection, _)) = &mut self.connection else { return Ok(T::default()) };
        let transaction = connection.transaction()?;
        if store::has_schema(&transaction)? { query(&transaction, &self.latest) } else { Ok(T::default()) }
    }
}

/// Decoding and indexing cost about the same, so they run side by side.
fn read_whole(connection: &Connection) -> Result<Draft, Fault> {
    let mut draft = Snapshot::default().draft();
    let (sender, batches) = std::sync::mpsc::channel::<Vec<Entry>>();
    std::thread::scope(|scope| {
        scope.spawn(|| batches.into_iter().flatten().for_each(|entry| draft.set(entry.key(), Some(entry))));
        store::all_entries(connection, move |batch| _ = sender.send(batch))
    })?;
    Ok(draft)
}

/// The snapshot that follows `latest`, if the file has moved on.
fn catch_up(connection: &Connection, latest: &Snapshot) -> Result<Option<Snapshot>, Fault> {
    let (known, newest) = (latest.revision(), store::newest_revision(connection)?);
    if newest == known {
        return Ok(None);
    }
    let mut draft;
    // The revision goes down when an older copy is written over the file.
    if known == 0 || newest < known {
        draft = read_whole(connection)?;
    } else {
        draft = latest.draft();
        for change in store::decode_rows(&store::rows_between(connection, known, newest)?)? {
            draft.set(change.key, change.new);
        }
    }
    Ok(Some(draft.finish(newest)))
}

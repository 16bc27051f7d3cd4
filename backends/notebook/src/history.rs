//! Revisions, undo and checkpoints.
//!
//! History only grows. Each revision records which revision an undo and a redo would invert next, so the two
//! stacks are linked lists through the table. Inverting revision `n` pops its stack back to what revision
//! `n - 1` recorded, and pushes the inversion on the other stack.

use rusqlite::{Connection, OptionalExtension};
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Fault;
use crate::store::{self, Row};
use crate::{Committed, Error, Notebook};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Edit,
    Undo,
    Redo,
    Rollback,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Edit => "edit",
            Self::Undo => "undo",
            Self::Redo => "redo",
            Self::Rollback => "rollback",
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Revision {
    pub revision: u64,
    /// UTC, like `2027-01-02T04:05:06Z`.
    pub time: String,
    /// `edit`, `undo`, `redo` or `rollback`.
    pub action: String,
    /// For an undo or redo, that of the edit.
    pub summary: String,
    pub changes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Checkpoint {
    pub name: String,
    pub revision: u64,
}

#[derive(Default)]
struct Links {
    summary: String,
    next_undo: Option<i64>,
    next_redo: Option<i64>,
}

fn links(connection: &Connection, revision: i64) -> Result<Links, Fault> {
    let sql = "SELECT summary, next_undo, next_redo FROM revisions WHERE revision = ?";
    let found = connection.query_row(sql, [revision], |row| {
        Ok(Links { summary: row.get(0)?, next_undo: row.get(1)?, next_redo: row.get(2)? })
    });
    Ok(found.optional()?.unwrap_or_default())
}

fn append(connection: &Connection, action: Action, links: Links, rows: &[Row]) -> Result<u64, Fault> {
    let revision = store::newest_revision(connection)? + 1;
    connection.execute(
        "INSERT INTO revisions VALUES (?, strftime('%Y-%m-%dT%H:%M:%SZ'), ?, ?, ?, ?, ?)",
        (revision as i64, action.name(), links.summary, rows.len() as i64, links.next_undo, links.next_redo),
    )?;
    store::write_rows(connection, revision, rows)?;
    Ok(revision)
}

/// Records a revision that can be undone, unless it changes nothing. Returns the newest revision.
pub(crate) fn append_edit(
    connection: &Connection,
    action: Action,
    summary: &str,
    rows: &[Row],
) -> Result<u64, Fault> {
    let newest = store::newest_revision(connection)?;
    if rows.is_empty() {
        return Ok(newest);
    }
    let links = Links { summary: summary.into(), next_undo: Some(newest as i64 + 1), next_redo: None };
    append(connection, action, links, rows)
}

fn inverse_of(connection: &Connection, from: u64, to: u64) -> Result<Vec<Row>, Fault> {
    Ok(store::rows_between(connection, from, to)?.into_iter().map(Row::inverted).collect())
}

impl Notebook {
    /// Takes back the last edit or rollback that is still in effect.
    pub fn undo(&self) -> Result<Committed, Error> {
        self.invert(Action::Undo)
    }

    pub fn redo(&self) -> Result<Committed, Error> {
        self.invert(Action::Redo)
    }

    fn invert(&self, action: Action) -> Result<Committed, Error> {
        self.write(|connection| {
            let newest = store::newest_revision(connection)? as i64;
            let now = links(connection, newest)?;
            let inverted = match action {
                Action::Undo => now.next_undo.ok_or(Error::NothingToUndo)?,
                _ => now.next_redo.ok_or(Error::NothingToRedo)?,
            };
            if !(1..=newest).contains(&inverted) {
                return Err(Fault::BrokenHistory);
            }
            let summary = links(connection, inverted)?.summary;
            let mut next = Links { summary: summary.clone(), ..links(connection, inverted - 1)? };
            *(if action == Action::Undo { &mut next.next_redo } else { &mut next.next_undo }) =
                Some(newest + 1);
            let rows = inverse_of(connection, inverted as u64 - 1, inverted as u64)?;
            let revision = append(connection, action, next, &rows)?;
            Ok(Committed { revision, summary, changes: store::decode_rows(&rows)? })
        })
    }

    /// Returns to the state at `revision`, as a new revision that can be undone.
    pub fn rollback(&self, revision: u64) -> Result<Committed, Error> {
        self.write(|connection| {
            let newest = newest_reaching(connection, revision)?;
            let rows = inverse_of(connection, revision, newest)?;
            let summary = format!("rollback to revision {revision}");
            let revision = append_edit(connection, Action::Rollback, &summary, &rows)?;
            Ok(Committed { revision, summary, changes: store::decode_rows(&rows)? })
        })
    }

    /// Names the newest revision and returns it. A name is never moved.
    pub fn checkpoint(&self, name: &str) -> Result<u64, Error> {
        self.write(|connection| {
            let newest = store::newest_revision(connection)?;
            connection.execute("INSERT OR IGNORE INTO checkpoints VALUES (?, ?)", (name, newest as i64))?;
            let sql = "SELECT revision FROM checkpoints WHERE name = ?";
            match connection.query_row(sql, [name], |row| row.get::<_, i64>(0))? as u64 {
                revision if revision == newest => Ok(revision),
                revision => Err(Error::CheckpointExists { name: name.into(), revision }.into()),
            }
        })
    }

    /// Oldest first.
    pub fn checkpoints(&self) -> Result<Vec<Checkpoint>, Error> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT name, revision FROM checkpoints ORDER BY 2, 1")?;
            let found = query.query_map([], |row| {
                Ok(Checkpoint { name: row.get(0)?, revision: row.get::<_, i64>(1)? as u64 })
            })?;
            Ok(found.collect::<Result<_, _>>()?)
        })
    }

    /// Up to `limit` revisions from `newest` downwards. Revisions are numbered from 1, without gaps.
    pub fn revisions(&self, newest: u64, limit: u32) -> Result<Vec<Revision>, Error> {
        self.read(|connection| {
            let mut query = connection.prepare(
                "SELECT revision, time, action, summary, changes FROM revisions
                 WHERE revision <= ? ORDER BY revision DESC LIMIT ?",
            )?;
            let found = query.query_map((i64::try_from(newest).unwrap_or(i64::MAX), limit), |row| {
                Ok(Revision {
                    revision: row.get::<_, i64>(0)? as u64,
                    time: row.get(1)?,
                    action: row.get(2)?,
                    summary: row.get(3)?,
                    changes: row.get::<_, i64>(4)? as u64,
                })
            })?;
            Ok(found.collect::<Result<_, _>>()?)
        })
    }

    /// The net changes from revision `from` to revision `to`, for a reader that kept only a number.
    pub fn changes_between(&self, from: u64, to: u64) -> Result<Vec<crate::Change>, Error> {
        if from > to {
            return Err(Error::NoSuchRevision { wanted: from, newest: to });
        }
        self.read(|connection| {
            newest_reaching(connection, to)?;
            store::decode_rows(&store::rows_between(connection, from, to)?)
        })
    }
}

/// The newest revision, which must be `wanted` or later.
fn newest_reaching(connection: &Connection, wanted: u64) -> Result<u64, Fault> {
    match store::newest_revision(connection)? {
        newest if newest < wanted => Err(Error::NoSuchRevision { wanted, newest }.into()),
        newest => Ok(newest),
    }
}

//! The annotation journal that every engine shares.
//!
//! A [`Notebook`] is a map from [`Key`] to [`Entry`] with a history, kept in one SQLite file for each
//! binary. Any number of processes read it through immutable [`Snapshot`]s and write it through
//! [`Notebook::commit`]. Every write, an undo too, makes a new and higher revision.

mod entry;
mod error;
mod history;
mod notebook;
mod snapshot;
mod store;

pub use entry::{Bytes, Change, Entry, Key, Kind, Patch, Variable};
pub use error::Error;
pub use history::{Checkpoint, Revision};
pub use notebook::{Committed, Notebook};
pub use snapshot::{Draft, Snapshot};

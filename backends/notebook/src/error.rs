//! Why a notebook cannot be read or written.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType};
use rusqlite::ErrorCode;

use crate::store::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the notebook {path} has format {found}, from a newer version of regate; this one reads up to format \
         {FORMAT_VERSION}. Nothing was changed. Upgrade regate."
    )]
    Newer { path: PathBuf, found: i64 },
    #[error(
        "the disk that holds the notebook {path} is full. Nothing was changed. Free space and try again."
    )]
    DiskFull { path: PathBuf },
    #[error("another process keeps the notebook {path} locked. Nothing was changed. Try again.")]
    Busy { path: PathBuf },
    #[error(
        "the notebook {path} is damaged ({cause}). Nothing was changed. Restore it from a copy, or move it \
         away to start an empty one."
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "cannot use the notebook {path}: {cause}. Nothing was changed. Check that its disk is not full or \
         over a quota, and that the folder is writable."
    )]
    Storage { path: PathBuf, cause: String },
    #[error("there is nothing to undo")]
    NothingToUndo,
    #[error("there is nothing to redo; a new edit after an undo ends the chance to redo it")]
    NothingToRedo,
    #[error("there is no revision {wanted}; the newest is {newest}")]
    NoSuchRevision { wanted: u64, newest: u64 },
    #[error("the checkpoint {name:?} already marks revision {revision}; choose another name")]
    CheckpointExists { name: String, revision: u64 },
}

/// A failure below the notebook, before the path is attached.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is a database of some other program")]
    Foreign,
    #[error("its revisions do not fit together")]
    BrokenHistory,
    #[error("format {0}")]
    Newer(i64),
    #[error(transparent)]
    Refused(#[from] Error),
}

impl Fault {
    pub fn at(self, path: &Path) -> Error {
        let (path, cause) = (path.to_owned(), self.to_string());
        match self {
            Self::Refused(error) => error,
            Self::Newer(found) => Error::Newer { path, found },
            Self::Json(_) | Self::Foreign | Self::BrokenHistory => Error::Damaged { path, cause },
            Self::Io(error) if error.kind() == io::ErrorKind::StorageFull => Error::DiskFull { path },
            Self::Io(_) => Error::Storage { path, cause },
            Self::Sql(InvalidColumnType(..) | FromSqlConversionFailure(..)) => Error::Damaged { path, cause },
            Self::Sql(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DiskFull) => Error::DiskFull { path },
                Some(ErrorCode::DatabaseBusy) => Error::Busy { path },
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::Damaged { path, cause },
                _ => Error::Storage { path, cause },
            },
        }
    }
}

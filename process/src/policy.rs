//! What a confined process may touch.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Paths are canonical. One that does not exist is ignored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    /// May be read and executed.
    pub read: Vec<PathBuf>,
    /// May also be changed.
    pub write: Vec<PathBuf>,
    /// Not covered by the grant of a folder above it. A grant of the path itself, or within it, holds.
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    pub unix_sockets: UnixSockets,
}

/// Before its ninth version Landlock cannot tell one named socket from another, and one of them may be
/// Docker's. So code that we do not trust connects to none, on any kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnixSockets {
    #[default]
    None,
    /// May accept connections. With a network it may connect too, since `connect` cannot be told apart.
    Listen,
    Connect,
}

impl Policy {
    pub fn can_read(&self, path: &Path) -> bool {
        self.covers(&self.read, path) || self.can_write(path)
    }

    pub(crate) fn can_write(&self, path: &Path) -> bool {
        self.covers(&self.write, path)
    }

    fn covers(&self, grants: &[PathBuf], path: &Path) -> bool {
        grants.iter().any(|grant| {
            path.starts_with(grant) && !self.hidden_below(grant).any(|hidden| path.starts_with(hidden))
        })
    }

    pub(crate) fn hidden_below(&self, grant: &Path) -> impl Iterator<Item = &PathBuf> {
        self.hidden.iter().filter(move |hidden| hidden.starts_with(grant) && *hidden != grant)
    }
}

//! What the tools that read the notebook back have in common.

use std::fmt;

use regate_kit::{Explain, Filter, Page, Paging, Result};
use regate_notebook::Change;
use regate_program::Binary;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Query {
    #[serde(default)]
    pub filter: Filter,
    /// Only changes after this revision
    since: Option<u64>,
    #[serde(flatten)]
    pub paging: Paging,
}

impl Query {
    /// `None` unless only changes are asked for.
    pub fn changes(&self, binary: &Binary) -> Result<Option<Vec<Change>>> {
        let until_now = |since| binary.notebook().changes_between(since, binary.notes().revision());
        self.since.map(until_now).transpose().context("Cannot list what changed `since` then")
    }
}

/// A page of what the notebook held at one revision.
#[derive(Serialize, JsonSchema)]
pub struct AtRevision<T> {
    pub revision: u64,
    #[serde(flatten)]
    pub page: Page<T>,
}

impl<T: fmt::Display> fmt::Display for AtRevision<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Notebook at revision {}.\n{}", self.revision, self.page)
    }
}

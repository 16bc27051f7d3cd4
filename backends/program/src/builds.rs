//! Copies of annotated files. A rebuild overwrites the file that a notebook belongs to, and without its
//! bytes nothing could carry the notebook over.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use regate_kit::{Explain, Result};
use regate_notebook::{Committed, Draft};

use crate::{Binary, BinaryId};

impl Binary {
    /// Commits to the notebook, having made sure that the edit can outlive a rebuild.
    pub fn edit(&self, edit: impl FnOnce(&mut Draft) -> Result<String>) -> Result<Committed> {
        self.notebook().commit(|draft| {
            let summary = edit(draft)?;
            self.keep_build()?;
            Ok(summary)
        })
    }

    /// Keeps a copy, and notes that this path held it.
    fn keep_build(&self) -> Result<()> {
        let id = self.id();
        if self.builds_at_path().last() == Some(&id) {
            return Ok(());
        }
        let kept = || -> Result<()> {
            if !self.copy_of(id).exists() {
                let mut draft = tempfile::NamedTempFile::new_in(&self.library.builds)?;
                draft.write_all(self.original_bytes())?;
                draft.persist(self.copy_of(id))?;
            }
            let mut list = OpenOptions::new().create(true).append(true).open(self.list_for_path())?;
            Ok(list.write_all(format!("\n{id}").as_bytes())?)
        };
        kept().context("Cannot keep a copy of the binary in the state folder, so nothing was changed")
    }

    /// The last other content of this path that has annotations.
    pub fn earlier_build(&self) -> Option<Binary> {
        let mut others = self.builds_at_path().into_iter().rev().filter(|id| *id != self.id());
        others.find_map(|id| {
            let read = || Some(self.library.shelve(fs::read(self.copy_of(id)).ok()?));
            let content = self.library.held(id).or_else(read)?;
            let earlier = Binary::new(self.library.clone(), self.path().clone(), content).ok()?;
            (!earlier.notes().is_empty()).then_some(earlier)
        })
    }

    /// Oldest first.
    fn builds_at_path(&self) -> Vec<BinaryId> {
        let list = fs::read_to_string(self.list_for_path()).unwrap_or_default();
        list.split_whitespace().filter_map(BinaryId::from_hex).collect()
    }

    fn copy_of(&self, id: BinaryId) -> PathBuf {
        self.library.builds.join(format!("{id}.bin"))
    }

    fn list_for_path(&self) -> PathBuf {
        let path = self.library.workspace.absolute(self.path());
        self.library.builds.join(format!("{}.list", BinaryId::of(path.as_os_str().as_bytes())))
    }
}

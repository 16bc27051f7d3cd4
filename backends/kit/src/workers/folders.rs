//! The workers' private files.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::{Confinement, Scratch};

impl Confinement {
    pub fn worker_folder(&self) -> Result<Folder> {
        let folder = Folder(self.scratch()?);
        fs::create_dir(folder.home())?;
        fs::create_dir(folder.inputs())?;
        Ok(folder)
    }
}

/// One worker's files, removed on drop.
pub struct Folder(Scratch);

impl Folder {
    /// Its working folder, and the only one that it may write to.
    pub fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    /// It can only read here, so it cannot plant a link for us to write through.
    pub fn inputs(&self) -> PathBuf {
        self.0.path().join("in")
    }

    /// Returns the path to put in a command: relative, so that the state folder's name stays out of it.
    pub fn give(&self, name: &'static str, bytes: &[u8]) -> Result<String> {
        fs::write(self.inputs().join(name), bytes).context("Cannot write to the state folder")?;
        Ok(format!("../in/{name}"))
    }

    /// Puts a package's files, by their paths within it, among the inputs.
    pub fn give_package(&self, package: &str, files: &[(&str, &str)]) -> Result<()> {
        for (name, text) in files {
            let path = self.inputs().join(package).join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, text)?;
        }
        Ok(())
    }
}

//! Files on their way to a worker and back, in a folder that the worker can write.
//!
//! It could put a link in the place of a file or of the folder, to have us read or write what its sandbox
//! forbids. So the folder is held open, and no link is followed.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use rustix::fs::CWD;

use crate::{Scratch, no_follow, text};

const LARGEST_FILE: u64 = 2 << 30;

/// Removed on drop.
pub struct Handover {
    folder: Scratch,
    handle: OwnedFd,
}

impl Handover {
    pub fn within(home: &Path) -> Result<Self> {
        let folder = Scratch::with_prefix_in("handover", home).context("Cannot write in the state folder")?;
        Ok(Self { handle: no_follow::folder(CWD, folder.path().as_ref())?, folder })
    }

    /// What to tell the worker. We never open it by this.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns its path.
    pub fn give(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let written =
            no_follow::create(&self.handle, name.as_ref(), 0o600).and_then(|mut file| file.write_all(bytes));
        written.context("Cannot write in the state folder")?;
        Ok(self.path(name))
    }

    /// A file that the worker wrote.
    pub fn open(&self, name: &str) -> Result<File> {
        let file = no_follow::open(&self.handle, name.as_ref()).context("The engine left no file")?;
        ensure!(file.metadata()?.is_file(), "The engine left something other than a file.");
        Ok(file)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let (file, mut bytes) = (self.open(name)?, Vec::new());
        let length = file.metadata()?.len();
        ensure!(
            length <= LARGEST_FILE,
            "The engine's file is over the limit of {}.",
            text::size(LARGEST_FILE)
        );
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_in_place_of_a_file_or_the_folder_leads_nowhere() {
        let (home, outside) = (Scratch::new().unwrap(), Scratch::new().unwrap());
        let secret = outside.path().join("secret");
        fs::write(&secret, "kept").unwrap();
        let handover = Handover::within(home.path()).unwrap();
        symlink(&secret, handover.path("link")).unwrap();
        assert!(handover.give("link", b"changed").is_err() && handover.read("link").is_err());

        fs::rename(handover.folder.path(), home.path().join("moved")).unwrap();
        symlink(outside.path(), handover.folder.path()).unwrap();
        assert!(handover.read("secret").is_err());
        handover.give("secret", b"changed").unwrap();
        assert_eq!(handover.read("secret").unwrap(), b"changed");
        drop(handover);
        assert_eq!(fs::read(secret).unwrap(), b"kept");
    }
}

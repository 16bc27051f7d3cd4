//! The user's folder of binaries. No path leads out of it, even while a sample swaps links in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};
use std::{fmt, io};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use rustix::fs::{AtFlags, CWD, Mode, RenameFlags, mkdirat, renameat_with, unlinkat};

use crate::{no_follow, text};

/// More than any workspace that a person curates, and few enough to list at once.
const MOST_FILES: usize = 200_000;
/// Linux's limit.
const LONGEST_PATH: usize = 4096;

#[derive(Clone, Debug)]
pub struct Workspace {
    root: PathBuf,
}

/// A path within the workspace, free of links when it was resolved. It shows as a relative path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkspacePath(PathBuf);

impl WorkspacePath {
    pub fn relative(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::one_line(&self.0.to_string_lossy()))
    }
}

impl Workspace {
    pub fn new(root: &Path) -> Result<Self> {
        let root =
            root.canonicalize().with_context(|| format!("cannot open the workspace {}", root.display()))?;
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn absolute(&self, path: &WorkspacePath) -> PathBuf {
        self.root.join(&path.0)
    }

    /// An existing file or folder. If the path as given is not there, it is tried as people paste it:
    /// with quotes, stray spaces, or the workspace's own name in front.
    pub fn find(&self, given: &str) -> Result<WorkspacePath> {
        let tidy = given.trim().trim_matches(['"', '\'']);
        let own_name = self.root.file_name().unwrap_or_default();
        let unprefixed = Path::new(tidy.trim_start_matches("./")).strip_prefix(own_name).ok();
        let mut readings = [Path::new(given), Path::new(tidy)].into_iter().chain(unprefixed);
        match readings.find_map(|path| self.root.join(path).canonicalize().ok()) {
            Some(found) => self.inside(&found, given),
            None => {
                self.inside(&normalized(&self.root.join(tidy)), given)?;
                let name = Path::new(tidy).file_name().unwrap_or_default().to_string_lossy();
                let hint = text::did_you_mean(&name, self.files().iter().map(WorkspacePath::to_string));
                bail!("There is no {} in the workspace.{hint} native__binaries lists it.", text::quote(given))
            }
        }
    }

    /// A path to write to, which need not exist.
    pub fn destination(&self, given: &str) -> Result<WorkspacePath> {
        let tidy = given.trim();
        ensure!(tidy.len() <= LONGEST_PATH, "{} is too long for a path.", text::quote(given));
        let path = normalized(&self.root.join(tidy));
        let existing = path.ancestors().find_map(|start| Some((start, start.canonicalize().ok()?)));
        let (start, resolved) = existing.context("the workspace is gone")?;
        let found = self.inside(&normalized(&resolved.join(path.strip_prefix(start)?)), given)?;
        let is_folder = tidy.ends_with('/') || self.absolute(&found).is_dir();
        ensure!(!is_folder, "{} is a folder. Give a file name.", text::quote(given));
        Ok(found)
    }

    fn inside(&self, path: &Path, given: &str) -> Result<WorkspacePath> {
        path.strip_prefix(&self.root).map(|relative| WorkspacePath(relative.into())).map_err(|_| {
            let (given, root) = (text::quote(given), self.root.display());
            anyhow!(
                "{given} is outside the workspace ({root}), or links out of it. Copy the file there first."
            )
        })
    }

    /// Opens a regular file for reading.
    pub fn open(&self, path: &WorkspacePath) -> Result<File> {
        let opened = self.parent(path, false).and_then(|(folder, name)| no_follow::open(&folder, name));
        let file = opened.with_context(|| format!("Cannot open \"{path}\""))?;
        ensure!(
            file.metadata()?.is_file(),
            "\"{path}\" is not a regular file. native__binaries lists the files."
        );
        Ok(file)
    }

    /// The content of a file of at most `most_bytes`.
    pub fn read(&self, path: &WorkspacePath, most_bytes: u64) -> Result<Vec<u8>> {
        let file = self.open(path)?;
        let length = file.metadata()?.len();
        let (size, limit) = (text::size(length), text::size(most_bytes));
        ensure!(
            length <= most_bytes,
            "\"{path}\" is {size}, over the limit of {limit}. Cut out the part you need."
        );
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(most_bytes).read_to_end(&mut bytes).with_context(|| format!("Cannot read \"{path}\""))?;
        Ok(bytes)
    }

    /// Writes a whole file or nothing, making its folders. `mode` is 0o666, or 0o777 for a program.
    pub fn write(&self, path: &WorkspacePath, bytes: &[u8], mode: u16, overwrite: bool) -> Result<()> {
        let written = self.parent(path, true).and_then(|(folder, name)| {
            let draft = format!(".regate-{:x}", getrandom::u64().map_err(io::Error::other)?);
            let mut file = no_follow::create(&folder, draft.as_ref(), mode)?;
            let flags = if overwrite { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
            let finished = (file.write_all(bytes).and_then(|()| file.sync_all()))
                .and_then(|()| Ok(renameat_with(&folder, &draft, &folder, name, flags)?));
            finished.inspect_err(|_| _ = unlinkat(&folder, &draft, AtFlags::empty()))
        });
        match written {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("\"{path}\" already exists. Choose another name, or pass overwrite=true.")
            }
            other => other.with_context(|| format!("Cannot write \"{path}\"")),
        }
    }

    /// Creates a new file to write bit by bit, making its folders.
    pub fn create(&self, path: &WorkspacePath) -> Result<File> {
        let created =
            self.parent(path, true).and_then(|(folder, name)| no_follow::create(&folder, name, 0o666));
        created.with_context(|| format!("Cannot create \"{path}\""))
    }

    /// The regular files, sorted, leaving out what is hidden by a leading dot.
    pub fn files(&self) -> Vec<WorkspacePath> {
        let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop().filter(|_| files.len() < MOST_FILES) {
            let entries = fs::read_dir(self.root.join(&folder)).into_iter().flatten().flatten();
            for entry in entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(folder.join(entry.file_name())),
                    Ok(kind) if kind.is_file() => files.push(WorkspacePath(folder.join(entry.file_name()))),
                    _ => {}
                }
            }
        }
        files.sort();
        files
    }

    /// Walks to the folder of `path` one step at a time, following no link.
    fn parent<'a>(&self, path: &'a WorkspacePath, make: bool) -> io::Result<(OwnedFd, &'a OsStr)> {
        let mut folder = no_follow::folder(CWD, self.root.as_ref())?;
        for step in path.0.parent().into_iter().flatten() {
            if make {
                // If this fails for a reason that matters, so does the next line.
                let _ = mkdirat(&folder, step, Mode::from_raw_mode(0o777));
            }
            folder = no_follow::folder(&folder, step)?;
        }
        Ok((folder, path.0.file_name().unwrap_or(".".as_ref())))
    }
}

/// Resolves `..` without looking at the disk.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = result.pop(),
            other => result.push(other),
        }
    }
    result
}

//! Analysed programs, on disk.
//!
//! `SHA/choice.json` says how the user chose to import a binary. Each way of importing it has a
//! `SHA/VARIANT.gzf` and a `SHA/VARIANT.json`. Files arrive by rename and the record comes last, so a
//! program is either whole or absent, and nothing is ever locked.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use regate_image::Address;
use regate_kit::workers::Handover;
use regate_kit::{Explain, Result, ensure};
use regate_program::BinaryId;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::install::entries;

/// The name under which a program is handed over.
pub const PACKED: &str = "program.gzf";
const FORMAT: u64 = 1;
/// Tells Ghidra to make no lock files beside the programs below it.
const READ_ONLY_MARK: &str = ".dbDirLock";
const CHOICE: &str = "choice.json";

/// One way of importing one binary.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub binary: String,
    pub variant: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loader: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<Address>,
    /// The URL of the server's file that the program was taken from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

/// What the worker says of a program that it has saved.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// False if the analysis ran out of time.
    pub complete: bool,
    pub format: String,
    pub language: String,
    pub compiler: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Where the binary was in the workspace.
    pub path: String,
    #[serde(flatten)]
    pub summary: Summary,
    /// Holds changes by scripts, which exist nowhere else.
    #[serde(default)]
    pub scripted: bool,
    /// The server's file that it is a version of, and which.
    pub upstream: Option<(String, u32)>,
}

/// Changes whenever a program's file is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64, i64, i64);

#[derive(Clone)]
pub struct Stored {
    pub record: Record,
    pub file: PathBuf,
    pub stamp: Stamp,
    pub bytes: u64,
}

pub struct Store(PathBuf);

impl Key {
    pub fn new(binary: BinaryId, recipe: &impl Serialize) -> Self {
        let variant = BinaryId::of(json!(recipe).to_string().as_bytes());
        Self { binary: binary.to_string(), variant: format!("{variant:.12}") }
    }
}

impl Store {
    pub fn new(folder: PathBuf) -> Result<Self> {
        File::create(folder.join(READ_ONLY_MARK))?;
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn choice(&self, binary: BinaryId) -> Result<Choice> {
        Ok(read(&self.0.join(binary.to_string()).join(CHOICE))?.unwrap_or_default())
    }

    pub fn choose(&self, binary: BinaryId, choice: &Choice) -> Result<()> {
        write(&self.0.join(binary.to_string()).join(CHOICE), choice)
    }

    pub fn get(&self, key: &Key) -> Result<Option<Stored>> {
        let file = self.path(key, "gzf");
        let found = read(&self.path(key, "json"))?.zip(fs::metadata(&file).ok());
        Ok(found.map(|(record, metadata)| {
            let stamp = Stamp(metadata.ino(), metadata.mtime(), metadata.mtime_nsec());
            Stored { record, file, stamp, bytes: metadata.len() }
        }))
    }

    /// Stores a copy of the program that the worker has packed.
    pub fn put(&self, key: &Key, handover: &Handover, record: &Record) -> Result<Stored> {
        let mut source = handover.open(PACKED)?;
        replace(&self.path(key, "gzf"), |draft| io::copy(&mut source, draft).map(drop))?;
        self.describe(key, record)?;
        self.get(key)?.context("The program was deleted meanwhile")
    }

    pub fn describe(&self, key: &Key, record: &Record) -> Result<()> {
        write(&self.path(key, "json"), record)
    }

    pub fn keys(&self) -> Vec<Key> {
        let name = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let files = entries(&self.0).into_iter().flat_map(|folder| entries(&folder));
        let programs = files.filter(|file| file.extension().is_some_and(|extension| extension == "gzf"));
        programs.filter_map(|file| Some(Key { binary: name(file.parent()?), variant: name(&file) })).collect()
    }

    /// Makes the program count as absent.
    pub fn discard(&self, key: &Key) -> Result<()> {
        fs::remove_file(self.path(key, "gzf")).context("Cannot remove a damaged program")
    }

    pub fn delete(&self, binary: &str) -> Result<()> {
        match fs::remove_dir_all(self.0.join(binary)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).context("Cannot delete the program")
            }
            _ => Ok(()),
        }
    }

    fn path(&self, key: &Key, extension: &str) -> PathBuf {
        self.0.join(&key.binary).join(&key.variant).with_extension(extension)
    }
}

/// `None` also for a file that is not JSON, which analysing again repairs.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(value) = fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok())
    else {
        return Ok(None);
    };
    ensure!(
        value["version"].as_u64() <= Some(FORMAT),
        "{} is from a newer regate. Use that, or delete the program with ghidra__programs.",
        path.display()
    );
    Ok(serde_json::from_value(value).ok())
}

fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let mut value = json!(content);
    value["version"] = FORMAT.into();
    replace(path, |draft| draft.write_all(value.to_string().as_bytes()))
}

fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().context("a stored file has a folder")?;
    let written = fs::create_dir_all(folder).and_then(|()| {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    });
    written.with_context(|| format!("Cannot write {}", path.display()))
}

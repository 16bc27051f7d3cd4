//! A file's content with its notebook, and how it becomes an image.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use regate_image::{Image, LoadError, LoadOptions};
use regate_kit::{Result, WorkspacePath, anyhow};
use regate_notebook::{Notebook, Snapshot};
use sha2::{Digest, Sha256};

use crate::Program;
use crate::library::{LARGEST_FILE, Shared, Stamp};
use crate::program::Loaded;

/// Work on a file above this size gets threads of its own, so that it does not queue up smaller work.
const LARGE_FILE: usize = 8 << 20;

/// The SHA-256 of a file's content. It shows as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BinaryId([u8; 32]);

impl BinaryId {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }
}

impl fmt::Display for BinaryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

/// An image, and what it was loaded with.
struct Cached {
    fingerprint: u64,
    pdb: Option<(WorkspacePath, Stamp)>,
    loaded: Arc<Loaded>,
}

pub(crate) struct Content {
    pub id: BinaryId,
    bytes: Arc<Vec<u8>>,
    notebook: Notebook,
    /// Held while loading, so that callers who arrive meanwhile share the result.
    cached: Mutex<Option<Cached>>,
    image_bytes: AtomicUsize,
    pub analysis_bytes: AtomicUsize,
}

impl Content {
    pub fn new(id: BinaryId, bytes: Vec<u8>, notebook: Notebook) -> Self {
        let (image_bytes, analysis_bytes) = (bytes.len().into(), 0.into());
        Self { id, bytes: Arc::new(bytes), notebook, cached: Mutex::default(), image_bytes, analysis_bytes }
    }

    pub fn memory_size(&self) -> usize {
        self.image_bytes.load(Ordering::Relaxed) + self.analysis_bytes.load(Ordering::Relaxed)
    }
}

/// A file and its notebook at one moment.
#[derive(Clone)]
pub struct Binary {
    pub(crate) library: Arc<Shared>,
    pub(crate) content: Arc<Content>,
    path: WorkspacePath,
    notes: Arc<Snapshot>,
}

impl Binary {
    pub(crate) fn new(library: Arc<Shared>, path: WorkspacePath, content: Arc<Content>) -> Result<Self> {
        Ok(Self { notes: content.notebook.snapshot()?, library, content, path })
    }

    pub fn id(&self) -> BinaryId {
        self.content.id
    }

    pub fn path(&self) -> &WorkspacePath {
        &self.path
    }

    pub fn notebook(&self) -> &Notebook {
        &self.content.notebook
    }

    /// The notebook as it was when the call began.
    pub fn notes(&self) -> &Arc<Snapshot> {
        &self.notes
    }

    /// The same file under another state of its notebook, such as the one after an edit.
    pub fn with_notes(&self, notes: Arc<Snapshot>) -> Self {
        Self { notes, ..self.clone() }
    }

    /// The user's file, without patches.
    pub fn original_bytes(&self) -> &Arc<Vec<u8>> {
        &self.content.bytes
    }

    /// The file with the notebook's patches: what an engine should be given.
    pub fn patched_bytes(&self) -> Arc<Vec<u8>> {
        // A loaded image has them already. The lock is held while one is being loaded.
        if let Some(Some(cached)) = self.content.cached.try_lock().as_deref()
            && cached.fingerprint == self.notes.load_fingerprint()
        {
            return cached.loaded.image.file().clone();
        }
        let mut bytes = self.content.bytes.clone();
        if self.notes.patches().next().is_some() {
            self.notes.apply_patches(Arc::make_mut(&mut bytes).as_mut_slice());
        }
        bytes
    }

    /// Runs work that uses rayon.
    pub fn in_parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let own = (self.content.bytes.len() > LARGE_FILE).then(|| rayon::ThreadPoolBuilder::new().build());
        match own {
            Some(Ok(pool)) => pool.install(work),
            _ => work(),
        }
    }

    /// Fails if the native engine cannot load the file; `downcast_ref::<LoadError>()` then says why.
    pub fn program(&self) -> Result<Program> {
        let fingerprint = self.notes.load_fingerprint();
        let mut cached = self.content.cached.lock();
        let is_current = |cached: &&Cached| {
            cached.fingerprint == fingerprint && cached.pdb == self.pdb_beside(&cached.loaded.image)
        };
        if let Some(current) = cached.as_ref().filter(is_current) {
            return Ok(Program::new(self.clone(), current.loaded.clone()));
        }
        *cached = None;
        let options = self.notes.load_options().cloned().unwrap_or_default();
        let mut image = self.load(&options, None)?;
        let pdb = self.pdb_beside(&image);
        if let Some((path, _)) = &pdb {
            image = self.load(&options, Some(&self.library.workspace.read(path, LARGEST_FILE)?))?;
        }
        let original =
            if Arc::ptr_eq(image.file(), &self.content.bytes) { 0 } else { self.content.bytes.len() };
        self.content.image_bytes.store(image.memory_size() + original, Ordering::Relaxed);
        let loaded = Arc::new(Loaded::new(image));
        *cached = Some(Cached { fingerprint, pdb, loaded: loaded.clone() });
        Ok(Program::new(self.clone(), loaded))
    }

    /// Loads the patched file with these options, past the cache.
    pub fn load(&self, options: &LoadOptions, pdb: Option<&[u8]>) -> Result<Image> {
        self.in_parallel(|| regate_image::load(self.patched_bytes(), options, pdb)).map_err(|error| {
            let tool = match error {
                LoadError::Unrecognized { .. } | LoadError::Corrupt { .. } => " (native__load takes options)",
                _ => "",
            };
            anyhow!(error).context(format!("Cannot load \"{}\"{tool}", self.path))
        })
    }

    /// The PDB under the name that the linker wrote, or under the binary's own.
    fn pdb_beside(&self, image: &Image) -> Option<(WorkspacePath, Stamp)> {
        let (workspace, own) = (&self.library.workspace, self.path.relative());
        [own.with_file_name(image.pdb_name()?), own.with_extension("pdb")].into_iter().find_map(|candidate| {
            let path = workspace.destination(candidate.to_str()?).ok()?;
            let stamp = Stamp::of(&workspace.open(&path).ok()?.metadata().ok()?);
            Some((path, stamp))
        })
    }
}

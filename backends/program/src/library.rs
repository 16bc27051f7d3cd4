//! The binaries in memory, by content, under a budget.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use regate_kit::{Access, Context, Needs, Result, Workspace, WorkspacePath};
use regate_notebook::Notebook;

use crate::binary::Content;
use crate::{Binary, BinaryId, Program};

pub(crate) const LARGEST_FILE: u64 = 2 << 30;
/// Each may hold its notebook open, and descriptors are scarce.
const MOST_BINARIES: usize = 128;
const NOTEBOOKS: &str = "notebooks";
const BUILDS: &str = "builds";
const SEEDS: &str = "seeds";

/// What changes whenever a file's content does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: (u64, u64),
    length: u64,
    modified: (i64, i64),
    changed: Duration,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
        }
    }

    /// File times advance in ticks, so a second write within the same tick would not show.
    fn is_settled(&self) -> bool {
        let tick = Duration::from_millis(if self.changed.subsec_nanos() == 0 { 2000 } else { 20 });
        SystemTime::now().duration_since(UNIX_EPOCH).is_ok_and(|now| now.abs_diff(self.changed) > tick)
    }
}

#[derive(Default)]
struct Shelf {
    by_path: HashMap<WorkspacePath, (Stamp, BinaryId)>,
    by_id: HashMap<BinaryId, (Arc<Content>, Instant)>,
}

impl Shelf {
    fn take_down(&mut self, id: BinaryId) -> Option<Arc<Content>> {
        let (content, last_used) = self.by_id.get_mut(&id)?;
        *last_used = Instant::now();
        Some(content.clone())
    }
}

pub(crate) struct Shared {
    pub workspace: Workspace,
    pub builds: PathBuf,
    pub seeds: PathBuf,
    notebooks: PathBuf,
    budget: usize,
    shelf: Mutex<Shelf>,
}

impl Shared {
    pub fn held(&self, id: BinaryId) -> Option<Arc<Content>> {
        self.shelf.lock().take_down(id)
    }

    /// The one `Content` for these bytes.
    pub fn shelve(&self, bytes: Vec<u8>) -> Arc<Content> {
        let id = BinaryId::of(&bytes);
        let mut shelf = self.shelf.lock();
        if let Some(content) = shelf.take_down(id) {
            return content;
        }
        let content = Arc::new(Content::new(id, bytes, Notebook::open(&self.notebooks, &id.to_string())));
        shelf.by_id.insert(id, (content.clone(), Instant::now()));
        drop(shelf);
        self.evict();
        content
    }

    /// Forgets the longest unused binaries, but never the newest. Calls in flight keep theirs.
    pub fn evict(&self) {
        let mut shelf = self.shelf.lock();
        let mut held = Vec::from_iter(shelf.by_id.values().cloned());
        held.sort_by_key(|(_, last_used)| std::cmp::Reverse(*last_used));
        let mut bytes = 0;
        for (rank, (content, _)) in held.iter().enumerate() {
            bytes += content.memory_size();
            if rank > 0 && (bytes > self.budget || rank >= MOST_BINARIES) {
                shelf.by_id.remove(&content.id);
                shelf.by_path.retain(|_, (_, id)| *id != content.id);
            }
        }
        // Freeing a large binary takes a while, and must not hold up others.
        drop(shelf);
    }
}

#[derive(Clone)]
pub struct Library(Arc<Shared>);

impl Library {
    /// What a backend that has a library must ask for when it confines itself.
    pub fn needs(context: &Context) -> Result<Needs> {
        let write = [NOTEBOOKS, BUILDS, SEEDS]
            .map(|name| context.state_folder(name))
            .into_iter()
            .collect::<Result<_>>()?;
        Ok(Needs { workspace: Access::Read, write, ..Needs::default() })
    }

    pub fn new(context: &Context, budget_bytes: u64) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            workspace: Workspace::new(&context.workspace)?,
            builds: context.state_folder(BUILDS)?,
            seeds: context.state_folder(SEEDS)?,
            notebooks: context.state_folder(NOTEBOOKS)?,
            budget: usize::try_from(budget_bytes).unwrap_or(usize::MAX),
            shelf: Mutex::default(),
        })))
    }

    pub fn workspace(&self) -> &Workspace {
        &self.0.workspace
    }

    /// The file as it is now, whatever its format.
    pub fn binary(&self, given: &str) -> Result<Binary> {
        let path = self.workspace().find(given)?;
        let stamp = Stamp::of(&self.workspace().open(&path)?.metadata()?);
        let content = match self.unchanged(&path, stamp) {
            Some(content) => content,
            None => self.read(&path, stamp)?,
        };
        Binary::new(self.0.clone(), path, content)
    }

    pub fn program(&self, given: &str) -> Result<Program> {
        self.binary(given)?.program()
    }

    /// Whether the file at `path` is in memory.
    pub fn holds(&self, path: &WorkspacePath) -> bool {
        self.0.shelf.lock().by_path.contains_key(path)
    }

    fn unchanged(&self, path: &WorkspacePath, stamp: Stamp) -> Option<Arc<Content>> {
        let mut shelf = self.0.shelf.lock();
        let (_, id) = *shelf.by_path.get(path).filter(|(known, _)| *known == stamp)?;
        shelf.take_down(id)
    }

    fn read(&self, path: &WorkspacePath, stamp: Stamp) -> Result<Arc<Content>> {
        let settled = stamp.is_settled();
        let content = self.0.shelve(self.workspace().read(path, LARGEST_FILE)?);
        if settled {
            self.0.shelf.lock().by_path.insert(path.clone(), (stamp, content.id));
        }
        Ok(content)
    }
}

//! What finished jobs found, kept for the binaries used last.

use std::sync::Arc;

use parking_lot::Mutex;
use regate_kit::{Call, Result};
use regate_program::BinaryId;

use crate::gadgets::Gadget;
use crate::space::Layout;
use crate::survey::{Level, Survey};
use crate::tools::search::Hit;

const MOST_BINARIES: usize = 16;

/// The result of the last job of one kind, with what it depends on.
pub struct Kept<K, V>(tokio::sync::Mutex<Option<(K, Arc<V>)>>);

impl<K, V> Default for Kept<K, V> {
    fn default() -> Self {
        Self(None.into())
    }
}

impl<K: PartialEq, V> Kept<K, V> {
    /// Callers that arrive while `find` runs wait, and share its result.
    pub fn get(&self, call: &Call, key: K, find: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let mut kept = call.block_on(self.0.lock())?;
        match &*kept {
            Some((known, value)) if *known == key => Ok(value.clone()),
            _ => Ok(kept.insert((key, Arc::new(find()?))).1.clone()),
        }
    }

    /// The last result, however old, unless a job is replacing it.
    pub fn last(&self) -> Option<Arc<V>> {
        Some(self.0.try_lock().ok()?.as_ref()?.1.clone())
    }
}

/// Each key begins with a fingerprint of the notebook.
#[derive(Default)]
pub struct Findings {
    /// The level that `analyze` last reached.
    pub level: Mutex<Option<Level>>,
    pub survey: Kept<(u64, Level), Survey>,
    pub layout: Kept<u64, Layout>,
    pub gadgets: Kept<(u64, bool), Vec<Gadget>>,
    pub search: Kept<(u64, String), Vec<Hit>>,
}

/// The last used comes last.
#[derive(Default)]
pub struct Shelf(Mutex<Vec<(BinaryId, Arc<Findings>)>>);

impl Shelf {
    pub fn of(&self, id: BinaryId) -> Arc<Findings> {
        let mut shelf = self.0.lock();
        let known = shelf.iter().position(|(other, _)| *other == id).map(|index| shelf.remove(index).1);
        let findings = known.unwrap_or_default();
        if shelf.len() >= MOST_BINARIES {
            shelf.remove(0);
        }
        shelf.push((id, findings.clone()));
        findings
    }
}

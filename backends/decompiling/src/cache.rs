//! Decompiled functions, kept for as long as what they rest on stays the same.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use regate_decompiler::protocol::Question;
use regate_decompiler::{Decompiled, Feed};
use regate_image::Address;
use regate_program::BinaryId;

const BUDGET_BYTES: usize = 256 << 20;

pub type Key = (BinaryId, Address);

pub enum Outcome {
    Done {
        decompiled: Arc<Decompiled>,
        /// A digest of the job, and of the answers to `questions`.
        basis: (u64, u64),
        questions: Vec<Question>,
    },
    /// What a failure rests on is not known, so it counts only until anything changes.
    Failed { message: String, timeout: Duration },
}

struct Entry {
    /// When it was last known to be right.
    epoch: AtomicU64,
    outcome: Outcome,
    size: usize,
}

#[derive(Default)]
pub struct Cache(Mutex<(HashMap<Key, Arc<Entry>>, usize)>);

impl Cache {
    /// A result that still holds. `job` gives the digest of the job as it would be now.
    pub fn result(
        &self,
        key: &Key,
        epoch: u64,
        feed: Feed,
        job: impl FnOnce() -> u64,
    ) -> Option<Arc<Decompiled>> {
        let entry = self.0.lock().0.get(key)?.clone();
        let Outcome::Done { decompiled, basis, questions } = &entry.outcome else { return None };
        let holds = entry.epoch.load(Ordering::Relaxed) == epoch || *basis == (job(), feed.digest(questions));
        holds.then(|| {
            entry.epoch.store(epoch, Ordering::Relaxed);
            decompiled.clone()
        })
    }

    /// Why the function failed, if it has with nothing changed since and at least as much time.
    pub fn failure(&self, key: &Key, epoch: u64, allowed: Duration) -> Option<String> {
        let entry = self.0.lock().0.get(key)?.clone();
        let Outcome::Failed { message, timeout } = &entry.outcome else { return None };
        (entry.epoch.load(Ordering::Relaxed) == epoch && allowed <= *timeout).then(|| message.clone())
    }

    pub fn insert(&self, key: Key, epoch: u64, outcome: Outcome) {
        let size = size_of::<Entry>()
            + match &outcome {
                Outcome::Done { decompiled, questions, .. } => {
                    decompiled.memory_size() + size_of_val(&**questions)
                }
                Outcome::Failed { message, .. } => message.len(),
            };
        let (entries, total) = &mut *self.0.lock();
        if *total + size > BUDGET_BYTES {
            // Other programs make room first. Of one that is too large alone, what is here stays.
            if entries.keys().any(|(binary, _)| *binary != key.0) {
                entries.retain(|(binary, _), _| *binary == key.0);
                *total = entries.values().map(|entry| entry.size).sum();
            } else if !entries.contains_key(&key) {
                return;
            }
        }
        let replaced = entries.insert(key, Arc::new(Entry { epoch: epoch.into(), outcome, size }));
        *total = *total + size - replaced.map_or(0, |entry| entry.size);
    }
}

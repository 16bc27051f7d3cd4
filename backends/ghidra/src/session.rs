//! The programs that a JVM has open.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regate_image::Address;
use regate_kit::{Call, Result};
use regate_notebook::Snapshot;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::RwLock;

use crate::jvm::Jvm;
use crate::store::{Key, Stamp, Stored};
use crate::subject::Subject;
use crate::{Shared, overlay, seed};

const MOST_OPEN: usize = 8;
const MOST_REMEMBERED_BYTES: usize = 32 << 20;
/// For work that grows with the program and cannot be interrupted, such as an import.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(900);

/// Requests share it. Opening, catching up with the notebook and scripts have it to themselves.
pub type Slot = Arc<RwLock<Option<Session>>>;

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<Key, (Slot, Instant)>>);

pub struct Session {
    pub handle: u64,
    /// The stored file that it was opened from. A preview has none.
    pub source: Option<Stamp>,
    pub layout: Layout,
    /// What Ghidra could not take from the notebook.
    pub warnings: Vec<String>,
    applied: Option<Arc<Snapshot>>,
    answers: Mutex<HashMap<String, Arc<RawValue>>>,
}

#[derive(Deserialize)]
pub struct Layout {
    /// What Ghidra adds to the file's addresses, in a program that was rebased.
    pub slide: Address,
    pub blocks: Vec<Block>,
}

#[derive(Deserialize)]
pub struct Block {
    pub address: Address,
    pub size: u64,
}

impl Sessions {
    /// Closes the longest unused program if there are too many.
    pub fn slot(&self, call: &Call, jvm: &Jvm, key: &Key) -> Slot {
        let mut slots = self.0.lock();
        let slot = slots.get(key).map(|(slot, _)| slot.clone()).unwrap_or_default();
        slots.insert(key.clone(), (slot.clone(), Instant::now()));
        let unused =
            slots.iter().filter(|(_, (slot, _))| slots.len() > MOST_OPEN && Arc::strong_count(slot) == 1);
        let stalest = unused.min_by_key(|(_, (_, used))| *used).map(|(key, _)| key.clone());
        let evicted = stalest.and_then(|key| slots.remove(&key));
        drop(slots);
        if let Some((evicted, _)) = evicted {
            close(call, jvm, &mut evicted.blocking_write());
        }
        slot
    }

    /// Closes every program of a binary, once the requests on it are done.
    pub fn close_all(&self, call: &Call, jvm: &Jvm, binary: &str) -> Result<()> {
        let slots = Vec::from_iter(
            self.0.lock().iter().filter(|(key, _)| key.binary == binary).map(|(_, (slot, _))| slot.clone()),
        );
        for slot in slots {
            close(call, jvm, &mut *call.block_on(slot.write())?);
        }
        Ok(())
    }
}

pub fn close(call: &Call, jvm: &Jvm, slot: &mut Option<Session>) {
    if let Some(session) = slot.take() {
        let _ = jvm.rpc.request::<()>(
            &call.detached(),
            "close",
            &json!({ "handle": session.handle }),
            LONG_TIMEOUT,
        );
    }
}

impl Session {
    /// Opens `stored` or, without one, a preview.
    pub fn open(
        ghidra: &Shared,
        call: &Call,
        jvm: &Jvm,
        subject: &Subject,
        stored: Option<&Stored>,
    ) -> Result<Self> {
        call.progress(0.0, None, if stored.is_some() { "opening the program" } else { "importing" });
        let handover = jvm.handover()?;
        let mut request = match stored {
            Some(stored) => json!({ "saved": stored.file, "partial": !stored.record.summary.complete }),
            None => subject.import_request(ghidra, &handover)?,
        };
        let handle = jvm.next_number();
        request["handle"] = handle.into();
        request["own_base"] = json!(subject.own_base());
        request["names"] = subject.guide().map(seed::names).unwrap_or_default().into();
        // Others wait for this too, so one caller's leaving must not stop it.
        let layout = jvm.rpc.request(&call.detached(), "open", &request, LONG_TIMEOUT)?;
        let source = stored.map(|stored| stored.stamp);
        Ok(Self { handle, source, layout, warnings: Vec::new(), applied: None, answers: Mutex::default() })
    }

    /// A call that began before the last edit is content with a later state.
    pub fn is_level_with(&self, notes: &Snapshot) -> bool {
        self.applied.as_ref().is_some_and(|applied| applied.revision() >= notes.revision())
    }

    /// Whether catching up would take out an edit that reaches beyond its own address. Only opening the
    /// program anew removes every trace of one.
    pub fn must_reopen_for(&self, notes: &Snapshot) -> bool {
        let behind = self.applied.as_ref().filter(|_| !self.is_level_with(notes));
        behind.is_some_and(|applied| overlay::retracts_structure(&notes.changes_since(applied)))
    }

    pub fn catch_up(&mut self, call: &Call, jvm: &Jvm, subject: &Subject) -> Result<()> {
        let notes = subject.binary.notes();
        if self.is_level_with(notes) {
            return Ok(());
        }
        let mut request = overlay::update(subject, self.applied.as_deref(), &self.layout)?;
        request["handle"] = self.handle.into();
        self.warnings = jvm.rpc.request(&call.detached(), "sync", &request, LONG_TIMEOUT)?;
        self.applied = Some(notes.clone());
        self.answers.get_mut().clear();
        Ok(())
    }

    /// Later pages and windows of an answer come from here.
    pub fn remembered(
        &self,
        question: String,
        ask: impl FnOnce() -> Result<Box<RawValue>>,
    ) -> Result<Arc<RawValue>> {
        if let Some(answer) = self.answers.lock().get(&question) {
            return Ok(answer.clone());
        }
        let answer = Arc::from(ask()?);
        let mut answers = self.answers.lock();
        if answers.iter().map(|(question, answer)| question.len() + answer.get().len()).sum::<usize>()
            > MOST_REMEMBERED_BYTES
        {
            answers.clear();
        }
        answers.insert(question, Arc::clone(&answer));
        Ok(answer)
    }

    /// Takes note that the open program was changed, perhaps in its memory map, and stored as `source`.
    pub fn follow(&mut self, call: &Call, jvm: &Jvm, source: Stamp) -> Result<()> {
        if self.source != Some(source) {
            let request = json!({ "handle": self.handle, "kind": "blocks" });
            self.layout.blocks = jvm.rpc.request(&call.detached(), "symbols", &request, LONG_TIMEOUT)?;
            self.answers.get_mut().clear();
            self.source = Some(source);
        }
        Ok(())
    }
}

impl Layout {
    pub fn contains(&self, address: Address) -> bool {
        self.blocks.iter().any(|block| address - block.address < block.size)
    }
}

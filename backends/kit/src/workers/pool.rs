//! The running workers of one backend, by key.
//!
//! A slot holds a key's worker. Callers that arrive while it starts wait for it. A worker that is dead
//! is replaced by the next caller. When the pool is full, the longest idle worker makes room, and if all
//! are busy the caller waits. Twice a second a janitor stops those that are idle or over the memory cap.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use regate_process::ProcessTable;
use tokio::sync::Notify;

use super::Process;
use crate::{Call, Settings, text};

const PATROL_INTERVAL: Duration = Duration::from_millis(500);

/// Several calls may hold one worker. One that serves a call at a time keeps its state in a
/// `tokio::sync::Mutex`, taken with `call.block_on(state.lock())` so that waiting can be cancelled.
pub trait Worker: Send + Sync + 'static {
    fn process(&self) -> &Process;

    /// Whether it has background work, so that it is not idle although no call holds it.
    fn is_working(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub workers: usize,
    pub idle: Duration,
    /// Resident memory of one worker with all that it has started.
    pub memory_bytes: u64,
}

impl Limits {
    /// The user's settings, with this backend's defaults.
    pub fn new(settings: &Settings, workers: usize, idle_seconds: u64, memory_mb: u64) -> Self {
        Self {
            workers: settings.max_workers.unwrap_or(workers).max(1),
            idle: Duration::from_secs(settings.idle_seconds.unwrap_or(idle_seconds)),
            memory_bytes: settings.memory_bytes_or(memory_mb),
        }
    }
}

struct Slot<W> {
    starting: tokio::sync::Mutex<()>,
    worker: Mutex<Option<Arc<W>>>,
    last_used: Mutex<Instant>,
}

impl<W: Worker> Slot<W> {
    fn living(&self) -> Option<Arc<W>> {
        self.worker.lock().clone().filter(|worker| worker.process().is_alive())
    }

    /// Only the pool refers to an idle slot.
    fn is_idle(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) == 1 && !self.living().is_some_and(|worker| worker.is_working())
    }
}

type Slots<K, W> = Mutex<HashMap<K, Arc<Slot<W>>>>;

pub struct Pool<K, W> {
    limits: Limits,
    slots: Arc<Slots<K, W>>,
    released: Arc<Notify>,
    janitor: Once,
}

/// Keeps a worker from being evicted.
pub struct Lease<W> {
    worker: Arc<W>,
    slot: Option<Arc<Slot<W>>>,
    released: Arc<Notify>,
}

impl<W> Deref for Lease<W> {
    type Target = W;

    fn deref(&self) -> &W {
        &self.worker
    }
}

impl<W> Drop for Lease<W> {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            *slot.last_used.lock() = Instant::now();
        }
        self.released.notify_waiters();
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, W: Worker> Pool<K, W> {
    pub fn new(limits: Limits) -> Self {
        Self { limits, slots: Arc::default(), released: Arc::default(), janitor: Once::new() }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The worker for `key`, started with `start` if there is no living one.
    pub fn lease(&self, call: &Call, key: &K, start: impl FnOnce() -> Result<W>) -> Result<Lease<W>> {
        let slot = call.block_on(async {
            loop {
                if let Some(slot) = self.slot_for(key, |_| true) {
                    break slot;
                }
                call.progress(0.0, None, "waiting for a free worker");
                let _ = tokio::time::timeout(PATROL_INTERVAL, self.released.notified()).await;
            }
        })?;
        self.occupy(call, slot, start)
    }

    /// The living workers. Looking does not count as use.
    pub fn running(&self) -> Vec<(K, Arc<W>)> {
        self.slots.lock().iter().filter_map(|(key, slot)| Some((key.clone(), slot.living()?))).collect()
    }

    /// Like [`lease`](Self::lease), but only an idle worker that `gives_way` makes room, and with no room it gives `None` at once.
    pub(super) fn lease_unless_full(
        &self,
        call: &Call,
        key: &K,
        gives_way: fn(&W) -> bool,
        start: impl FnOnce() -> Result<W>,
    ) -> Result<Option<Lease<W>>> {
        self.slot_for(key, gives_way).map(|slot| self.occupy(call, slot, start)).transpose()
    }

    fn occupy(&self, call: &Call, slot: Arc<Slot<W>>, start: impl FnOnce() -> Result<W>) -> Result<Lease<W>> {
        self.janitor.call_once(|| _ = call.runtime().spawn(patrol(Arc::downgrade(&self.slots), self.limits)));
        let starting = call.block_on(slot.starting.lock())?;
        let worker = match slot.living() {
            Some(worker) => worker,
            None => {
                // The old process must let go of its files first.
                let dead = slot.worker.lock().take();
                if let Some(dead) = dead {
                    call.block_on(dead.process().ended())?;
                }
                let worker = Arc::new(start()?);
                slot.worker.lock().insert(worker).clone()
            }
        };
        drop(starting);
        Ok(Lease { worker, slot: Some(slot), released: self.released.clone() })
    }

    fn slot_for(&self, key: &K, gives_way: fn(&W) -> bool) -> Option<Arc<Slot<W>>> {
        let mut slots = self.slots.lock();
        if !slots.contains_key(key) && slots.len() >= self.limits.workers {
            let idle = slots
                .iter()
                .filter(|(_, slot)| slot.is_idle() && slot.living().is_none_or(|worker| gives_way(&worker)));
            let (stalest, _) =
                idle.min_by_key(|(_, slot)| (slot.living().is_some(), *slot.last_used.lock()))?;
            let stalest = stalest.clone();
            slots.remove(&stalest);
        }
        let empty = || Slot {
            starting: Default::default(),
            worker: Mutex::new(None),
            last_used: Instant::now().into(),
        };
        Some(slots.entry(key.clone()).or_insert_with(|| Arc::new(empty())).clone())
    }
}

async fn patrol<K, W: Worker>(slots: Weak<Slots<K, W>>, limits: Limits) {
    loop {
        tokio::time::sleep(PATROL_INTERVAL).await;
        let Some(slots) = slots.upgrade() else { return };
        let mut slots = slots.lock();
        let mut busy = Vec::new();
        slots.retain(|_, slot| {
            let mut last_used = slot.last_used.lock();
            if !slot.is_idle() {
                *last_used = Instant::now();
            }
            // Memory grows only with work, so a worker at rest needs no watching.
            if last_used.elapsed() < 2 * PATROL_INTERVAL {
                busy.extend(slot.living());
            }
            !slot.is_idle() || (last_used.elapsed() < limits.idle && slot.living().is_some())
        });
        drop(slots);
        if busy.is_empty() {
            continue;
        }
        let table = ProcessTable::read();
        for process in busy.iter().map(|worker| worker.process()) {
            if table.resident_bytes(process.pid()) > limits.memory_bytes {
                let cap = text::size(limits.memory_bytes);
                process.kill(format!("it passed its memory cap of {cap} (ask for less, or raise memory_mb)"));
            }
        }
    }
}

//! One worker for each binary and set of patches. A worker keeps nothing else: each request brings the
//! notebook's edits with it.

use std::collections::VecDeque;
use std::fs;
use std::time::Duration;

use parking_lot::Mutex;
use regate_kit::workers::{Folder, Limits, Pool, Process, Python, Rpc, Worker};
use regate_kit::{Call, Confinement, Explain, Needs, Result, Settings};
use regate_program::{BinaryId, Program};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{layout, sources};

const LOAD_TIMEOUT: Duration = Duration::from_secs(300);
/// A worker enforces deadlines and the memory cap itself, so that it can say how far a call got. Ours
/// lie beyond by these margins.
const GRACE: Duration = Duration::from_secs(10);
const MEMORY_MARGIN: u64 = 1 << 30;
const CALLS_AT_ONCE: usize = 4;
const REMEMBERED_ANSWERS: usize = 64;

struct Engine {
    rpc: Rpc,
    turns: Semaphore,
    /// By the hash of the request, so that paging costs nothing.
    answers: Mutex<VecDeque<(BinaryId, Value)>>,
    _files: Folder,
}

impl Worker for Engine {
    fn process(&self) -> &Process {
        self.rpc.process()
    }
}

pub struct Workers {
    python: Python,
    confinement: Confinement,
    memory_cap: u64,
    pool: Pool<(BinaryId, u64), Engine>,
}

pub struct Request<'a, T> {
    pub method: &'static str,
    pub body: &'a T,
    pub timeout: Duration,
    /// Whether the answer depends on nothing else, and may be remembered.
    pub is_pure: bool,
}

impl Workers {
    pub fn new(python: Python, confinement: Confinement, settings: &Settings) -> Self {
        let limits = Limits::new(settings, 4, 600, 4096);
        let pool =
            Pool::new(Limits { memory_bytes: limits.memory_bytes.saturating_add(MEMORY_MARGIN), ..limits });
        Self { python, confinement, memory_cap: limits.memory_bytes, pool }
    }

    pub fn ask<R: DeserializeOwned>(
        &self,
        call: &Call,
        program: &Program,
        Request { method, body, timeout, is_pure }: Request<impl Serialize>,
    ) -> Result<R> {
        let key = (program.id(), program.notes().load_fingerprint());
        let engine = self.pool.lease(call, &key, || self.start(call, program))?;
        let hash = BinaryId::of(&serde_json::to_vec(&(method, body))?);
        let remembered = engine.answers.lock().iter().find(|(known, _)| *known == hash).cloned();
        if let Some((_, answer)) = remembered {
            return Ok(serde_json::from_value(answer)?);
        }
        let _turn = call.block_on(engine.turns.acquire())??;
        let params = json!({ "seconds": timeout.as_secs_f64(), "request": body });
        let answer: Value = engine.rpc.request(call, method, &params, timeout + GRACE)?;
        if is_pure {
            let mut answers = engine.answers.lock();
            answers.push_front((hash, answer.clone()));
            answers.truncate(REMEMBERED_ANSWERS);
        }
        serde_json::from_value(answer).with_context(|| format!("angr's answer to {method} makes no sense"))
    }

    fn start(&self, call: &Call, program: &Program) -> Result<Engine> {
        call.progress(0.0, None, "starting angr");
        let files = self.confinement.worker_folder()?;
        let binary = files.inputs().join("binary");
        files.give_package(sources::PACKAGE, sources::FILES)?;
        let mut command =
            self.python.command(&self.confinement, &files, sources::PACKAGE, Needs::default())?;
        // Edits refer to variables by name, so every worker must number them alike.
        command.env("PYTHONHASHSEED", "0");
        let rpc = Rpc::spawn(call, "angr", &command)?;

        let image = program.image();
        let load = |layout: Option<Value>| {
            let params = json!({ "path": binary, "base": image.base.0, "layout": layout, "memory_cap": self.memory_cap });
            rpc.request::<IgnoredAny>(call, "load", &params, LOAD_TIMEOUT)
        };
        let mut loaded = false;
        if layout::angr_loads(image) {
            fs::write(&binary, &*program.patched_bytes())?;
            match load(None) {
                Err(error) if call.is_cancelled() || !rpc.process().is_alive() => return Err(error),
                outcome => loaded = outcome.is_ok(),
            }
        }
        if !loaded {
            load(Some(layout::write(image, &binary)?)).context("angr cannot load this file")?;
        }
        Ok(Engine { rpc, turns: Semaphore::new(CALLS_AT_ONCE), answers: Mutex::default(), _files: files })
    }
}

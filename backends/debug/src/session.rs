//! One debugged program, and how a call gets hold of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use regate_image::Convention;
use regate_kit::workers::{self, Folder, Process, Worker};
use regate_kit::{Call, Console, Explain, Result, ensure};
use regate_program::Program;

use crate::Debugger;
use crate::mi::Gdb;

pub struct Session {
    pub binary: String,
    has_ended: AtomicBool,
    gdb: Arc<Process>,
    debuggee: tokio::sync::Mutex<Debuggee>,
}

impl Worker for Session {
    fn process(&self) -> &Process {
        &self.gdb
    }
}

impl workers::Session for Session {
    fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }

    fn close(&self, call: &Call) -> Result<()> {
        self.gdb.kill("its session was closed");
        call.block_on(async { self.debuggee.lock().await.end().await })
    }
}

/// How gdb reaches the program.
pub enum Link {
    Native,
    Emulated(Arc<Process>),
    Remote,
}

pub struct Debuggee {
    pub id: String,
    pub gdb: Gdb,
    pub link: Link,
    /// As it was patched at the start, with the notebook's present names.
    pub program: Program,
    pub convention: Convention,
    /// What the loader added to the file's addresses; `None` once the process runs another program.
    pub bias: Option<u64>,
    pub console: Option<Console>,
    pub folder: Folder,
    /// How the program ended.
    pub ending: Option<String>,
    pub is_detached: bool,
    /// The general registers: gdb's number and name of each.
    pub general: Vec<(usize, String)>,
    /// As the last answer showed them.
    pub shown: HashMap<String, u64>,
    /// What each of our breakpoints is at, by gdb's number.
    pub breakpoints: BTreeMap<u64, String>,
}

impl Drop for Debuggee {
    fn drop(&mut self) {
        self.gdb.process.kill("its session ended");
    }
}

impl Debuggee {
    /// Returns when gdb, the program and all that it started are gone.
    pub async fn end(&self) {
        self.gdb.process.kill("its session ended");
        self.gdb.process.ended().await;
        if let Link::Emulated(qemu) = &self.link {
            qemu.ended().await;
        }
    }
}

impl Debugger {
    /// Makes a session of what `start` gives for a new id, unless the first `work` on it fails.
    pub fn open<T>(
        &self,
        call: &Call,
        start: impl FnOnce(&str) -> Result<Debuggee>,
        work: impl FnOnce(&mut Debuggee) -> Result<T>,
    ) -> Result<T> {
        let mut outcome = None;
        self.sessions.open(call, |id| {
            let mut debuggee = start(id)?;
            outcome = Some(work(&mut debuggee)?);
            Ok(Session {
                binary: debuggee.program.path().to_string(),
                has_ended: debuggee.ending.is_some().into(),
                gdb: debuggee.gdb.process.clone(),
                debuggee: debuggee.into(),
            })
        })?;
        outcome.context("the session's id was taken")
    }

    /// Calls on one session take turns.
    pub fn with<T>(
        &self,
        call: &Call,
        given: &str,
        work: impl FnOnce(&mut Debuggee) -> Result<T>,
    ) -> Result<T> {
        let (_, session) = self.sessions.lease(call, given)?;
        let mut debuggee = call.block_on(session.debuggee.lock())?;
        debuggee.program = debuggee.program.with_present_names()?;
        debuggee.gdb.listen(Duration::ZERO, None)?;
        let outcome = work(&mut debuggee);
        session.has_ended.store(debuggee.ending.is_some(), Ordering::Relaxed);
        outcome
    }

    /// The same, for work that needs a process that stands still.
    pub fn with_stopped<T>(
        &self,
        call: &Call,
        given: &str,
        work: impl FnOnce(&mut Debuggee) -> Result<T>,
    ) -> Result<T> {
        self.with(call, given, |debuggee| {
            debuggee.halt()?;
            debuggee.ensure_present()?;
            ensure!(
                !debuggee.gdb.target.running,
                "The program is running and does not react to an interrupt."
            );
            work(debuggee)
        })
    }
}

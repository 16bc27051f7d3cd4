//! One instrumented program, and the tool that lists and closes them.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use regate_kit::workers::{self, Process, Session as _, SessionArguments, Worker};
use regate_kit::{Call, Console, Effect, Page, Result, Tool, text};
use regate_program::Program;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::Frida;
use crate::worker::Engine;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Session {
    pub engine: Engine,
    pub device: String,
    /// What the caller asked for.
    pub target: String,
    pub pid: u32,
    /// Of a program that we started on this machine.
    pub console: Option<Console>,
    /// Whether it reads its input from a file.
    pub has_all_input: bool,
    pub program: Mutex<Option<Program>>,
    /// The number of the first message that no answer has shown.
    pub unread: AtomicUsize,
    pub has_ended: AtomicBool,
}

impl Worker for Session {
    fn process(&self) -> &Process {
        self.engine.rpc.process()
    }
}

impl workers::Session for Session {
    fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }

    fn close(&self, call: &Call) -> Result<()> {
        if self.console.is_none() {
            // A device that no longer answers must not keep its session open.
            let _ = self.engine.rpc.request::<IgnoredAny>(call, "close", &(), CLOSE_TIMEOUT);
        }
        self.process().kill("its session was closed");
        call.block_on(self.process().ended())
    }
}

impl Session {
    /// As it was patched at the start, with the notebook's present names.
    pub fn program(&self) -> Result<Option<Program>> {
        let mut program = self.program.lock();
        *program = program.as_ref().map(Program::with_present_names).transpose()?;
        Ok(program.clone())
    }
}

pub fn tool() -> Tool<Frida> {
    Tool::new("sessions", "List Frida sessions, or `close` some.", Effect::Overwrites, sessions)
}

#[derive(Serialize, JsonSchema)]
struct Row {
    session: String,
    device: String,
    target: String,
    pid: u32,
    /// As of its last answer.
    ended: bool,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { session, device, target, pid, ended } = self;
        let (device, target) = (text::one_line(device), text::one_line(target));
        write!(f, "{session} {target} on {device}, pid {pid}{}", if *ended { " (ended)" } else { "" })
    }
}

fn sessions(frida: &Frida, call: &Call, arguments: SessionArguments) -> Result<Page<Row>> {
    frida.sessions.close_and_list(call, arguments, |id, session| Row {
        session: id,
        device: session.device.clone(),
        target: session.target.clone(),
        pid: session.pid,
        ended: session.has_ended(),
    })
}

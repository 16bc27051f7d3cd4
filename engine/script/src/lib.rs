//! A process that runs one JavaScript program, whose only way out is to ask its parent to call tools.
//!
//! Both sides write one JSON object a line. The parent writes [`Start`], then `{id, value}` or
//! `{id, error}` for each request, in any order. The process writes:
//!
//! | `kind` | fields | |
//! | --- | --- | --- |
//! | `call` | `id`, `name`, `arguments`, `as_text` | a request |
//! | `sleep` | `id`, `milliseconds` | a request |
//! | `print` | `text` | |
//! | `done` | `value`, unless the script returned nothing | the last line |
//! | `failed` | `text` | the last line |
//! | `out_of_memory` | | the last line |
//!
//! The kernel ends it with `SIGXCPU` when its processor time is up.

mod engine;
mod integers;

use std::ffi::CString;
use std::io::{self, BufRead, Write};

use anyhow::{Context as _, Result};
use regate_process::Policy;
use regate_process::sandbox::{self, Sandbox};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::json;

use engine::Engine;

/// The most requests that a script has open. Further ones wait inside it.
pub const MAX_OPEN_REQUESTS: usize = 16;
/// Half of a main thread's usual stack.
const STACK_BYTES: usize = 4 << 20;
const PRELUDE: &str = include_str!("prelude.js");

#[derive(Serialize, Deserialize)]
pub struct Start {
    pub code: String,
    /// JSON text, for the script's `args`.
    pub args: String,
    pub tools: Vec<String>,
    /// Compile it, and run nothing.
    pub check_only: bool,
    /// Printing stops soon after this many characters.
    pub max_output: usize,
    pub memory_bytes: usize,
    pub cpu_seconds: u64,
}

/// Runs the script that arrives on stdin. All that can be done without it is done before.
pub fn serve() -> Result<()> {
    confine()?;
    let engine = Engine::new(&CString::new(PRELUDE)?, STACK_BYTES);
    let engine = engine.context("the JavaScript engine did not start")?;
    let mut lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
    let start: Start = serde_json::from_slice(&lines.next().context("no script was given")?)?;
    let seconds = start.cpu_seconds;
    setrlimit(Resource::Cpu, Rlimit { current: Some(seconds), maximum: seconds.checked_add(1) })?;
    engine.limit_memory(start.memory_bytes);
    let nearly_all = start.memory_bytes / 20 * 19;
    let last_line = run(&engine, start, &mut lines);
    // With a full heap, the prelude itself fails, or misses the end of the script.
    let is_full = engine.heap_bytes() > nearly_all;
    let last_line = last_line.filter(|line| !is_full || line.starts_with(r#"{"kind":"done""#));
    send(last_line.unwrap_or_else(|| r#"{"kind":"out_of_memory"}"#.into()));
    Ok(())
}

/// The engine has no access to files or sockets. This holds even if a script takes the engine over.
fn confine() -> io::Result<()> {
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    if sandbox::unavailable().is_some() { Ok(()) } else { Sandbox::prepare(&Policy::default())?.enter() }
}

fn send(mut line: String) {
    line.push('\n');
    // If the parent has gone, the keeper is about to kill us.
    let _ = io::stdout().write_all(line.as_bytes());
}

/// Gives the last line.
fn run(engine: &Engine, mut start: Start, answers: &mut impl Iterator<Item = Vec<u8>>) -> Option<String> {
    start.args = for_prelude(&start.args);
    let setup = json!({"start": start, "integerKey": integers::KEY, "maxOpenRequests": MAX_OPEN_REQUESTS});
    engine.call(c"begin", &setup.to_string())?;
    loop {
        engine.settle();
        match engine.call(c"ending", "")? {
            waiting if waiting.is_empty() => {}
            last_line => return Some(last_line),
        }
        engine.call(c"receive", &for_prelude(&String::from_utf8_lossy(&answers.next()?)))?;
    }
}

/// `json` after one character: `!` if it holds marked integers, which make it slower to parse.
fn for_prelude(json: &str) -> String {
    integers::mark_large(json).map_or_else(|| format!(" {json}"), |marked| format!("!{marked}"))
}

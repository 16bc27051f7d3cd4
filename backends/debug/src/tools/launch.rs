//! `launch`: starts a session, and runs to the first stop.

use std::time::Instant;

use regate_kit::{Call, Effect, Many, Result, Tool};
use regate_program::At;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Debugger;
use crate::invocation::Invocation;
use crate::mi::COMMAND_TIMEOUT;
use crate::motion::{self, Outcome};
use crate::start::Manner;
use crate::stop::Stop;

pub fn tool() -> Tool<Debugger> {
    let description = "Run a Linux program (patched, confined, under qemu if foreign) in gdb, up to one of `break_at` \
        (default main). Gives a session. Addresses and names are the file's and the notebook's.";
    Tool::new("launch", description, Effect::RunsCode, launch)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(flatten)]
    invocation: Invocation,
    #[serde(default)]
    break_at: Many<At>,
    /// Default true
    aslr: Option<bool>,
    /// After a fork
    #[serde(default)]
    follow_child: bool,
    timeout: Option<f64>,
}

fn launch(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Stop> {
    let Arguments { invocation, break_at, aslr, follow_child, timeout } = arguments;
    let timeout = motion::timeout(timeout)?;
    let manner = Manner { aslr: aslr.unwrap_or(true), follow_child, timeout: COMMAND_TIMEOUT };
    let start = |id: &str| debugger.launch(call, id, &invocation, manner);
    debugger.open(call, start, |debuggee| {
        let program = debuggee.program.clone();
        let main = program.analysis().main().map(|main| main.entry).or(program.image().entry).map(At::from);
        let goals = if break_at.is_empty() { main.as_slice() } else { &break_at };
        for at in goals {
            if break_at.is_empty() {
                debuggee.add_temporary_breakpoint(at)
            } else {
                debuggee.add_breakpoint(at, None)
            }?;
        }
        // A static program stands at its entry already.
        let here = debuggee.evaluate("$pc").map(|counter| debuggee.to_file(counter))?;
        let is_there = here.is_some() && goals.iter().any(|at| program.resolve(at).ok() == here);
        let outcome = if is_there {
            Outcome::Stopped
        } else {
            debuggee.resume(call, "-exec-continue", Instant::now() + timeout)?
        };
        debuggee.report(call, outcome)
    })
}

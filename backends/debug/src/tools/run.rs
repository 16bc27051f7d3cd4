//! `run`: continue, step, and give input.

use std::time::{Duration, Instant};

use regate_kit::hex_text::text_or_hex;
use regate_kit::{Call, Effect, Explain, Result, Tool, ensure};
use regate_program::At;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Debugger;
use crate::motion::{self, Outcome};
use crate::session::{Debuggee, Link};
use crate::stop::Stop;

/// A detached program tells us nothing, so this is all the time that it gets to answer.
const DETACHED_PAUSE: Duration = Duration::from_millis(100);

pub fn tool() -> Tool<Debugger> {
    let description = "Continue (up to `to`), step or next by instructions, or finish the function. Answers with where, \
        why, nearby code, changed registers and output. Interrupts after `timeout` s (10).";
    Tool::new("run", description, Effect::RunsCode, run)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[default]
    Continue,
    Step,
    Next,
    Finish,
    Interrupt,
    Detach,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    #[serde(default)]
    action: Action,
    count: Option<u32>,
    to: Option<At>,
    /// For its stdin; end it with a newline
    input: Option<String>,
    input_hex: Option<String>,
    timeout: Option<f64>,
}

fn run(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Stop> {
    let Arguments { session, action, count, to, input, input_hex, timeout } = arguments;
    let (input, deadline) =
        (text_or_hex(input.as_deref(), input_hex.as_deref())?, Instant::now() + motion::timeout(timeout)?);
    ensure!(to.is_none() || action == Action::Continue, "`to` goes with action=continue.");
    let count = count.unwrap_or(1).max(1);
    debugger.with(call, &session, |debuggee| {
        if action != Action::Continue || to.is_some() {
            debuggee.halt()?;
        }
        if let Some(input) = input {
            let console =
                debuggee.console.as_ref().filter(|_| !debuggee.folder.inputs().join("stdin").exists());
            console
                .context(
                    "This program's input is fixed. Launch it without `stdin` to give input as it runs.",
                )?
                .type_in(input);
        }
        if debuggee.is_detached {
            std::thread::sleep(DETACHED_PAUSE);
            return debuggee.report(call, Outcome::Stopped);
        }
        // It stopped by itself since the last answer, and the caller must see that first.
        if debuggee.gdb.target.stop.is_some() {
            return debuggee.report(call, Outcome::Stopped);
        }
        debuggee.ensure_present()?;
        let outcome = match (action, to) {
            (Action::Interrupt, _) => Outcome::Stopped,
            (Action::Detach, _) => debuggee.detach().map(|()| Outcome::Stopped)?,
            _ if debuggee.gdb.target.running => debuggee.wait(call, deadline)?,
            (_, Some(goal)) => debuggee.run_to(call, &goal, deadline)?,
            (Action::Step, _) => {
                debuggee.resume(call, &format!("-exec-step-instruction {count}"), deadline)?
            }
            (Action::Next, _) => {
                debuggee.resume(call, &format!("-exec-next-instruction {count}"), deadline)?
            }
            (Action::Finish, _) => debuggee.resume(call, "-exec-finish", deadline)?,
            (Action::Continue, _) => debuggee.pass_breakpoints(call, count, deadline)?,
        };
        debuggee.report(call, outcome)
    })
}

impl Debuggee {
    fn run_to(&mut self, call: &Call, goal: &At, deadline: Instant) -> Result<Outcome> {
        let id = self.add_temporary_breakpoint(goal)?;
        let outcome = self.resume(call, "-exec-continue", deadline)?;
        // While it waits for input, the goal still holds.
        if outcome != Outcome::WantsInput {
            let _ = self.remove(id);
        }
        Ok(outcome)
    }

    /// Continues to the `count`th hit of a breakpoint.
    fn pass_breakpoints(&mut self, call: &Call, count: u32, deadline: Instant) -> Result<Outcome> {
        for _ in 1..count {
            let outcome = self.resume(call, "-exec-continue", deadline)?;
            if Instant::now() > deadline
                || self.gdb.target.stop.as_ref().is_none_or(|stop| stop["reason"] != "breakpoint-hit")
            {
                return Ok(outcome);
            }
        }
        self.resume(call, "-exec-continue", deadline)
    }

    pub fn detach(&mut self) -> Result<()> {
        ensure!(
            !matches!(self.link, Link::Emulated(_)),
            "qemu-user takes a debugger only once, so stay attached."
        );
        self.halt()?;
        self.gdb.ask("-target-detach")?;
        (self.is_detached, self.gdb.target.running, self.gdb.target.stop) = (true, false, None);
        Ok(())
    }
}

//! `command`: gdb's own language.

use std::fmt;
use std::time::{Duration, Instant};

use regate_image::Address;
use regate_kit::{Call, Effect, Result, Tool, bail};
use rustix::process::{Pid, Signal, kill_process};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Debugger;
use crate::mi::quote;
use crate::motion;
use crate::session::Debuggee;
use crate::stop::Stop;

const POLL: Duration = Duration::from_millis(50);
const INTERRUPT_GRACE: Duration = Duration::from_secs(3);

pub fn tool() -> Tool<Debugger> {
    let description = "Run raw gdb commands. Here addresses are the process's: the file's plus $base.";
    Tool::new("command", description, Effect::RunsCode, command)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    command: String,
    timeout: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    text: String,
    base: Option<Address>,
    /// If the command moved the program.
    stop: Option<Stop>,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", if self.text.trim().is_empty() { "Done." } else { self.text.trim_end() })?;
        self.stop.iter().try_for_each(|stop| stop.fmt(f))
    }
}

fn command(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Answer> {
    let deadline = Instant::now() + motion::timeout(arguments.timeout)?;
    debugger.with_stopped(call, &arguments.session, |debuggee| {
        // From a file, so that a command of several lines cannot read our next ones as its own.
        let path = debuggee.folder.give("command", format!("{}\n", arguments.command).as_bytes())?;
        // The last command may have left the folder from where our paths start.
        debuggee.gdb.ask(&format!("-environment-cd {}", quote(&debuggee.folder.home().to_string_lossy())))?;
        debuggee.gdb.ask(&format!("-gdb-set $base = {:#x}", debuggee.bias.unwrap_or(0)))?;
        debuggee.gdb.target.text.clear();
        let token = debuggee.gdb.send(&format!("-interpreter-exec console \"source {path}\""))?;
        let failure = debuggee.await_command(call, token, deadline)?;
        let text = std::mem::take(&mut debuggee.gdb.target.text).replace(&format!("{path}:"), "line ");
        if failure {
            bail!("gdb: {}", text.trim());
        }
        let moved = debuggee.gdb.target.running || debuggee.gdb.target.stop.is_some();
        let stop = moved
            .then(|| debuggee.wait(call, deadline).and_then(|outcome| debuggee.report(call, outcome)))
            .transpose()?;
        Ok(Answer { text, base: debuggee.bias.map(Address), stop })
    })
}

impl Debuggee {
    /// Whether the command failed. A script that resumes the program answers early, so a second command marks its end.
    fn await_command(&mut self, call: &Call, token: u64, deadline: Instant) -> Result<bool> {
        let (mut awaited, mut failed, mut interrupted) = (token, false, None);
        loop {
            match self.gdb.listen(POLL, Some(awaited))? {
                Some(answer) if awaited == token => {
                    (failed, awaited) = (answer.is_err(), self.gdb.send("-list-features")?)
                }
                Some(_) => return Ok(failed),
                None => {}
            }
            match interrupted {
                None if Instant::now() < deadline && !call.is_cancelled() => {}
                None => {
                    interrupted = Some(Instant::now());
                    match Pid::from_raw(self.gdb.process.pid() as i32) {
                        Some(gdb) if !self.gdb.target.running => _ = kill_process(gdb, Signal::INT),
                        _ => self.interrupt()?,
                    }
                }
                Some(since) if since.elapsed() > INTERRUPT_GRACE => {
                    self.gdb.process.kill("the command went on past its timeout")
                }
                Some(_) => {}
            }
        }
    }
}

//! Lets the program run, and gets control back whatever it does.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use regate_kit::{Call, Result, bail, ensure, number};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::session::{Debuggee, Link};

const POLL: Duration = Duration::from_millis(15);
/// Input that we sent may still be on its way for this long.
const POLLS_BLOCKED: usize = 4;
/// By then gdb has said how a process ended, if it ever will.
const POLLS_DEAD: usize = 20;
const INTERRUPT_GRACE: Duration = Duration::from_secs(2);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Stopped,
    /// It is left running: an interrupt would make the read fail under qemu.
    WantsInput,
    /// It was interrupted at the deadline.
    Overdue,
}

/// A tool's argument.
pub fn timeout(seconds: Option<f64>) -> Result<Duration> {
    number::timeout(seconds, DEFAULT_TIMEOUT)
}

impl Debuggee {
    /// The process on this machine.
    fn local_pid(&self) -> Option<u32> {
        match &self.link {
            Link::Native => self.gdb.target.pid,
            Link::Emulated(qemu) => Some(qemu.pid()),
            Link::Remote => None,
        }
    }

    pub fn ensure_present(&mut self) -> Result<()> {
        if let Some(ending) = self.gdb.target.stop.as_ref().and_then(ending) {
            self.ending = Some(ending);
        }
        if let Some(ending) = &self.ending {
            bail!("The program has {ending}. Launch it again.");
        }
        ensure!(!self.is_detached, "The debugger is not attached. Use debug__attach with this session.");
        Ok(())
    }

    pub fn resume(&mut self, call: &Call, command: &str, deadline: Instant) -> Result<Outcome> {
        self.gdb.target.stop = None;
        self.gdb.ask(command)?;
        self.wait(call, deadline)
    }

    pub fn wait(&mut self, call: &Call, deadline: Instant) -> Result<Outcome> {
        let (mut blocked, mut dead) = (0, 0);
        while self.gdb.target.running {
            if call.is_cancelled() || Instant::now() >= deadline {
                self.halt()?;
                let is_ours = self.gdb.target.stop.is_none();
                return call.check().map(|()| if is_ours { Outcome::Overdue } else { Outcome::Stopped });
            }
            let before = Instant::now();
            self.gdb.listen(POLL, None)?;
            if before.elapsed() >= POLL {
                self.notice_aborted_run();
                dead = if self.is_dead() { dead + 1 } else { 0 };
                if dead >= POLLS_DEAD {
                    self.notice_unreported_kill()?;
                }
                blocked = if self.is_reading_stdin() { blocked + 1 } else { 0 };
                if blocked >= POLLS_BLOCKED {
                    return Ok(Outcome::WantsInput);
                }
            }
        }
        Ok(Outcome::Stopped)
    }

    /// When gdb cannot put a breakpoint back, as after an `exec`, it stops the program and only warns.
    fn notice_aborted_run(&mut self) {
        let warning = std::mem::take(&mut self.gdb.target.text);
        if warning.contains("Cannot insert") && self.gdb.target.running {
            let reason = if self.runs_own_file() { warning.trim() } else { "exec" };
            (self.gdb.target.running, self.gdb.target.stop) = (false, Some(json!({ "reason": reason })));
        }
    }

    /// gdb never reports a stop if the program is killed while it looks into that stop.
    fn notice_unreported_kill(&mut self) -> Result<()> {
        // A gdb that is only slow tells what it knows before it answers.
        self.gdb.ask("-list-features")?;
        self.gdb.listen(POLL, None)?;
        if self.gdb.target.running && self.is_dead() {
            let stop = json!({ "reason": "exited-signalled", "signal-name": "SIGKILL" });
            (self.gdb.target.running, self.gdb.target.stop) = (false, Some(stop));
        }
        Ok(())
    }

    /// Whether a process under gdb's own control is gone, or only waits to be reaped.
    fn is_dead(&self) -> bool {
        let pid = self.gdb.target.pid.filter(|_| matches!(self.link, Link::Native));
        let status = pid.map(|pid| std::fs::read_to_string(format!("/proc/{pid}/status")));
        let is_zombie = |status: String| status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n");
        status.is_some_and(|status| status.ok().is_none_or(is_zombie))
    }

    pub fn executable(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/exe", self.local_pid()?)).ok()
    }

    pub fn runs_own_file(&self) -> bool {
        !matches!(self.link, Link::Native)
            || self.executable() == self.folder.inputs().join("program").canonicalize().ok()
    }

    pub fn interrupt(&mut self) -> Result<()> {
        // A program can block SIGINT, but qemu reports nothing else to gdb.
        let signal = if matches!(self.link, Link::Native) { Signal::STOP } else { Signal::INT };
        match self.local_pid().and_then(|pid| Pid::from_raw(pid as i32)) {
            Some(pid) => _ = kill_process(pid, signal),
            None => _ = self.gdb.send("-exec-interrupt")?,
        }
        Ok(())
    }

    /// Stops a running program. A stop for a reason of its own is left for the next report.
    pub fn halt(&mut self) -> Result<()> {
        if !self.gdb.target.running {
            return Ok(());
        }
        self.interrupt()?;
        let deadline = Instant::now() + INTERRUPT_GRACE;
        while self.gdb.target.running && Instant::now() < deadline {
            self.gdb.listen(POLL, None)?;
        }
        self.gdb
            .target
            .stop
            .take_if(|stop| ["SIGSTOP", "SIGINT", "0"].iter().any(|name| stop["signal-name"] == *name));
        Ok(())
    }

    /// Whether it sleeps in `read(0, …)`.
    fn is_reading_stdin(&self) -> bool {
        let is_32_bit = matches!(self.link, Link::Native) && self.convention.word == 4;
        let read = if is_32_bit {
            "3"
        } else if cfg!(target_arch = "aarch64") {
            "63"
        } else {
            "0"
        };
        let state =
            self.local_pid().and_then(|pid| std::fs::read_to_string(format!("/proc/{pid}/syscall")).ok());
        state.is_some_and(|state| state.starts_with(&format!("{read} 0x0 ")))
    }
}

/// How the program ended, if this stop is its end.
pub fn ending(stop: &Value) -> Option<String> {
    Some(match stop["reason"].as_str()? {
        "exited-signalled" => format!("been killed by {}", stop["signal-name"].as_str()?),
        _ => format!("exited with code {}", exit_code(stop)?),
    })
}

pub fn exit_code(stop: &Value) -> Option<u32> {
    match stop["reason"].as_str()? {
        "exited-normally" => Some(0),
        _ => u32::from_str_radix(stop["exit-code"].as_str()?, 8).ok(),
    }
}

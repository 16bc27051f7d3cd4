//! Runs the real program, with its patches, on an answer.
//!
//! To see an address reached, a second copy is run with a breakpoint instruction there, and with an
//! illegal one at each address to avoid. The signal that ends it tells which came first.

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Component, Path};
use std::process::ExitStatus;
use std::time::Duration;

use regate_image::Arch;
use regate_kit::{Access, Call, Explain, Needs, Result, Streams, bail, ensure, text};
use rustix::process::Signal;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::plan::{Place, Plan};
use super::report::{Solved, shown};
use crate::Angr;
use crate::subject::Subject;

const RUN_TIMEOUT: Duration = Duration::from_secs(10);
const KEPT_OUTPUT: u64 = 1 << 20;

#[derive(Default, Serialize, JsonSchema)]
pub struct Verification {
    /// Null if the program could not be run.
    pub accepted: Option<bool>,
    /// What was seen, or why nothing was.
    detail: String,
    /// As the shell gives it; null if it was still running when stopped.
    exit_code: Option<i32>,
    stdout: String,
}

struct Run {
    status: Option<ExitStatus>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Run {
    fn died_of(&self, signal: Signal) -> bool {
        self.status.and_then(|status| status.signal()) == Some(signal.as_raw())
    }
}

pub struct Trial<'a> {
    pub angr: &'a Angr,
    pub call: &'a Call,
    pub subject: &'a Subject,
    pub plan: &'a Plan,
    pub inputs: &'a [Solved],
}

impl Trial<'_> {
    pub fn verify(&self) -> Result<Verification> {
        let outcome = self.judge();
        self.call.check()?;
        // The answer is worth having even if it cannot be checked.
        Ok(outcome.unwrap_or_else(|reason| Verification {
            detail: format!("{reason:#}"),
            ..Verification::default()
        }))
    }

    fn judge(&self) -> Result<Verification> {
        let Self { subject, plan, .. } = *self;
        ensure!(plan.function.is_none(), "a lone function cannot be run");
        let plain = self.run(None)?;
        let exit_code = plain.status.map(regate_kit::exit_code);
        let mut failures = Vec::new();
        if plan.stdout_contains.is_some() && !shows_goal(plan, &plain) {
            failures.push("did not print the text".to_owned());
        }
        if plan.returns.is_some_and(|wanted| exit_code != Some(i32::from(wanted as u8))) {
            failures.push("gave another exit code".into());
        }
        if !plan.find.is_empty() {
            ensure!(
                !plain.died_of(Signal::TRAP),
                "it raises SIGTRAP itself, which hides whether an address is reached"
            );
            if !self.run(Some(&with_traps(subject, plan)?))?.died_of(Signal::TRAP) {
                failures.push("did not reach `find` before any `avoid`".into());
            }
        }
        let mut detail = failures.join(" and ");
        if !failures.is_empty() && !plain.stderr.is_empty() {
            detail += &format!("; stderr {}", text::literal(&String::from_utf8_lossy(&plain.stderr), 300));
        }
        if !failures.is_empty() && !plan.hooks.is_empty() {
            detail += "; skipped and hooked functions do run in it";
        }
        let stdout = text::prefix(&String::from_utf8_lossy(&plain.stdout), 8000).into();
        Ok(Verification { accepted: Some(failures.is_empty()), detail, exit_code, stdout })
    }

    /// `file` replaces the program's patched bytes.
    fn run(&self, file: Option<&[u8]>) -> Result<Run> {
        let Self { angr, call, subject, inputs, .. } = *self;
        let home = angr.confinement.scratch()?;
        let runner = subject.runner(&angr.confinement, home.path(), None)?;
        file.map_or(Ok(()), |file| fs::write(&runner.program, file))?;
        let folder = home.path().join("run");
        fs::create_dir(&folder)?;
        let words = Vec::from_iter(runner.emulator.into_iter().chain([runner.program.into()]));
        let needs = Needs { workspace: Access::Read, ..Needs::default() };
        let mut command = angr.confinement.command(&words[0], home.path(), needs);
        command.args(&words[1..]).current_dir(&folder);
        let mut input: &[u8] = &[];
        for Solved { source, bytes, .. } in inputs {
            if let Some(name) = source.strip_prefix("file ") {
                // The sample chose this name.
                let stays_inside = Path::new(name)
                    .components()
                    .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
                let path = folder.join(name);
                ensure!(stays_inside, "it reads {}, which is outside its sandbox", text::quote(name));
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(path, bytes)?;
            } else if source.starts_with("argv") {
                command.arg(OsStr::from_bytes(bytes));
            } else {
                input = bytes;
            }
        }
        let (child, Streams { mut stdin, stdout, stderr }) =
            call.block_on(command.spawn())?.context("it cannot be started")?;
        let feed = async move { stdin.write_all(input).await };
        let (status, _, stdout, stderr) = call.block_on(async {
            tokio::join!(child.wait_or_kill(RUN_TIMEOUT), feed, head(stdout), head(stderr))
        })?;
        Ok(Run { status, stdout, stderr })
    }
}

fn shows_goal(plan: &Plan, run: &Run) -> bool {
    plan.stdout_contains
        .as_ref()
        .is_some_and(|wanted| run.stdout.windows(wanted.len()).any(|window| window == wanted))
}

fn with_traps(subject: &Subject, plan: &Plan) -> Result<Vec<u8>> {
    let (image, mut file) = (subject.image(), subject.patched_bytes().to_vec());
    let mut plant = |Place { own, .. }: &Place, is_goal: bool| {
        let (size, breakpoint, illegal) = match image.target.arch {
            Arch::X86 | Arch::X86_64 => (1, 0xcc, 0xf4),
            Arch::Aarch64 => (4, 0xd420_0000, 0),
            Arch::Arm if subject.is_thumb(*own) => (2, 0xde01, 0xdeff),
            Arch::Arm => (4, 0xe7f0_01f0, 0xe7f0_00f0),
            Arch::Mips | Arch::Mips64 => (4, 0x0000_000d, 0x0000_0005),
            Arch::PowerPc | Arch::PowerPc64 => (4, 0x7fe0_0008, 0),
            Arch::RiscV32 | Arch::RiscV64 => (2, 0x9002, 0),
            other => bail!("no breakpoint instruction is known for {other}"),
        };
        let offset = image.file_offset(*own).filter(|_| image.is_code(*own)).map(|offset| offset as usize);
        let bytes = offset.and_then(|offset| file.get_mut(offset..offset + size));
        let bytes = bytes.with_context(|| format!("the file has no code at {own} to put a breakpoint in"))?;
        image.code_endian().write(bytes, if is_goal { breakpoint } else { illegal });
        Ok(())
    };
    plan.avoid.iter().try_for_each(|place| plant(place, false))?;
    plan.find.iter().try_for_each(|place| plant(place, true))?;
    Ok(file)
}

/// Closing the pipe after that ends a program that prints without end.
async fn head(stream: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = stream.take(KEPT_OUTPUT).read_to_end(&mut bytes).await;
    bytes
}

impl Verification {
    pub fn ending(&self) -> String {
        match self.exit_code {
            Some(code) => format!("Exit code {code}, output {}", shown(&self.stdout)),
            None => format!("Stopped after {} s, output {}", RUN_TIMEOUT.as_secs(), shown(&self.stdout)),
        }
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.accepted {
            None => return write!(f, "Not verified: {}.", self.detail.trim_end_matches('.')),
            Some(true) => write!(f, "Verified: the real program accepts it.")?,
            Some(false) => write!(f, "NOT confirmed: the real program {}.", self.detail)?,
        }
        write!(f, " {}", self.ending())
    }
}

//! One engine process, and why it ended.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Error, Result, anyhow};
use parking_lot::Mutex;
use regate_process::{Child, Command, Streams};
use tokio::net::unix::pipe;

use crate::{Call, text};

const KEPT_STDERR_BYTES: usize = 16 * 1024;
/// All that a pipe holds.
const PIPE_BYTES: usize = 64 * 1024;
const SHOWN_STDERR_LINES: usize = 6;
/// How long the exit status may lag behind a closed pipe.
const EXIT_GRACE: Duration = Duration::from_millis(500);

pub struct Pipes {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
}

/// Dropping it kills the process and its descendants.
pub struct Process {
    /// What errors advise once it is gone.
    pub next_step: &'static str,
    engine: &'static str,
    child: Child,
    stderr: Arc<Tail>,
    /// Why we killed it.
    verdict: OnceLock<String>,
}

impl Process {
    /// `engine` names it in messages.
    pub fn spawn(call: &Call, engine: &'static str, command: &Command) -> Result<(Self, Pipes)> {
        let (child, Streams { stdin, stdout, stderr }) =
            call.block_on(command.spawn())?.with_context(|| format!("Cannot start {engine}"))?;
        let stderr = Arc::new(Tail { stream: stderr, kept: Mutex::default() });
        call.runtime().spawn(Arc::clone(&stderr).follow());
        let next_step = "The next call starts it again, with the notebook's edits.";
        Ok((Self { next_step, engine, child, stderr, verdict: OnceLock::new() }, Pipes { stdin, stdout }))
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    pub fn is_alive(&self) -> bool {
        self.verdict.get().is_none() && self.child.status().is_none()
    }

    /// `None` while it runs, and if a signal ended it.
    pub fn exit_code(&self) -> Option<i32> {
        self.child.status()?.code()
    }

    /// Calls in flight fail with "`engine` was stopped because `reason`".
    pub fn kill(&self, reason: impl Into<String>) {
        let _ = self.verdict.set(reason.into());
        self.child.kill();
    }

    /// Waits until the process and its descendants are gone.
    pub async fn ended(&self) {
        self.child.wait().await;
    }

    /// The end of what it has written to stderr since this was last called.
    pub fn take_stderr(&self) -> String {
        // What it wrote just before its last answer may still be in the pipe.
        let _ = self.stderr.read();
        plain(&std::mem::take(&mut *self.stderr.kept.lock()))
    }

    /// Runs one exchange with an engine that cannot be interrupted. Unless it ends well, the process is
    /// killed, because its next output would belong to this call.
    pub fn exchange<T>(
        &self,
        call: &Call,
        timeout: Duration,
        talk: impl Future<Output = std::io::Result<T>>,
    ) -> Result<T> {
        let outcome = call.block_on(async {
            match tokio::time::timeout(timeout, talk).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) => self.broke(&error).await,
                Err(_) => self.kill(overdue(timeout)),
            }
            Err(self.obituary())
        });
        outcome.inspect_err(|_| self.kill("a call was cancelled"))?
    }

    /// Ends a process whose pipes failed, after giving it time to show its own exit status.
    pub(crate) async fn broke(&self, error: &std::io::Error) {
        if tokio::time::timeout(EXIT_GRACE, self.ended()).await.is_err() {
            self.kill(format!("talking to it failed: {error}"));
        }
    }

    /// The error for a call that the process will never answer.
    pub fn obituary(&self) -> Error {
        let engine = self.engine;
        let next = self.next_step;
        if let Some(reason) = self.verdict.get() {
            return anyhow!("{engine} was stopped because {reason}. {next}");
        }
        let status = self.child.status().map_or("no exit status".into(), |status| status.to_string());
        let stderr = plain(&self.stderr.kept.lock());
        let lines = Vec::from_iter(stderr.lines().map(|line| text::shorten(line, 300)));
        let tail = lines[lines.len().saturating_sub(SHOWN_STDERR_LINES)..].join("\n");
        let heading = if tail.is_empty() { "" } else { " Its last words:\n" };
        anyhow!("{engine} died ({status}). {next}{heading}{tail}")
    }
}

fn plain(stderr: &[u8]) -> String {
    text::without_escapes(&String::from_utf8_lossy(stderr)).into_owned()
}

pub(crate) fn overdue(timeout: Duration) -> String {
    format!("it gave no answer in {} s (ask for less, or raise the timeout)", timeout.as_secs())
}

/// The end of what a process has written to stderr.
struct Tail {
    stream: pipe::Receiver,
    kept: Mutex<Vec<u8>>,
}

impl Tail {
    /// Reads once, without waiting.
    fn read(&self) -> std::io::Result<usize> {
        let (mut kept, mut chunk) = (self.kept.lock(), [0; PIPE_BYTES]);
        let length = rustix::io::read(&self.stream, &mut chunk)?;
        kept.extend_from_slice(&chunk[..length]);
        let excess = kept.len().saturating_sub(KEPT_STDERR_BYTES);
        kept.drain(..excess);
        Ok(length)
    }

    async fn follow(self: Arc<Self>) {
        while self.stream.readable().await.is_ok() {
            match self.stream.try_io(|| self.read()) {
                Ok(1..) => tokio::task::yield_now().await,
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
                _ => return,
            }
        }
    }
}

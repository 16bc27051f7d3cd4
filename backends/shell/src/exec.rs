//! `exec`: one bash command.

use std::fmt;
use std::time::Duration;

use regate_kit::{Call, Effect, Explain, Result, Settings, Streams, Tool, ensure, exit_code, number};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::capture::Capture;
use crate::{Shell, toolbox};

/// Linux's limit on one argument.
const LONGEST_COMMAND: usize = 128 * 1024 - 1;
const STATUS_ROOM: usize = 200;

pub fn tool(shell: &Shell, settings: &Settings) -> Tool<Shell> {
    let description = format!(
        "Run bash in the workspace{}. Only the workspace and $TMPDIR are writable, and nothing outlives the \
         command. Long output is cut, and kept whole in a file. Installed: {}.",
        if settings.network || settings.unconfined { "" } else { ", with no network" },
        toolbox::installed(&shell.confinement).join(" ")
    );
    Tool::new("exec", description, Effect::RunsCode, exec)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    command: String,
    /// A folder in the workspace
    workdir: Option<String>,
    /// Seconds (default 60)
    timeout: Option<f64>,
    stdin: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    /// As the shell gives it: 128 plus the signal for a killed command.
    exit_code: i32,
    stdout: String,
    stderr: String,
    timed_out: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout_file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr_file: Option<String>,
    #[serde(skip)]
    timeout: Duration,
}

fn exec(shell: &Shell, call: &Call, arguments: Arguments) -> Result<Outcome> {
    shell.confinement.allow_running_code()?;
    let Arguments { command: script, workdir, timeout, stdin: input } = arguments;
    ensure!(!script.contains('\0'), "`command` holds a NUL byte. Write it as printf '\\0'.");
    ensure!(
        script.len() <= LONGEST_COMMAND,
        "`command` is over 128 KB. Pass the text as `stdin` to `bash -s`."
    );
    let timeout = number::timeout(timeout, shell.default_timeout)?;
    let workdir = shell.workspace.find(workdir.as_deref().unwrap_or("."))?;
    let folder = shell.workspace.absolute(&workdir);
    ensure!(folder.is_dir(), "`workdir` must be a folder, and \"{workdir}\" is not.");

    let mut command = shell.confinement.command("bash", shell.confinement.folder(), crate::needs());
    command.args(["-c", "--", &script]).current_dir(folder).env("PAGER", "cat");
    let (child, Streams { mut stdin, stdout: stdout_pipe, stderr: stderr_pipe }) =
        call.block_on(command.spawn())?.context("Cannot start bash")?;

    let width = shell.max_output - STATUS_ROOM;
    let mut stdout = Capture::new(&shell.workspace, child.pid(), "stdout", width);
    let mut stderr = Capture::new(&shell.workspace, child.pid(), "stderr", width);
    let feed = async move { stdin.write_all(input.unwrap_or_default().as_bytes()).await };
    let (in_time, ..) = call.block_on(async {
        tokio::join!(child.wait_or_kill(timeout), feed, stdout.drain(stdout_pipe), stderr.drain(stderr_pipe))
    })?;

    // Each stream has half the room, and whatever the other leaves.
    let stderr_width = stderr.width().min((width / 2).max(width.saturating_sub(stdout.width())));
    let (stdout, stderr) = (stdout.finish(width - stderr_width), stderr.finish(stderr_width.max(width / 2)));
    Ok(Outcome {
        exit_code: exit_code(call.block_on(child.wait())?),
        stdout: stdout.text,
        stderr: stderr.text,
        timed_out: in_time.is_none(),
        stdout_file: stdout.file,
        stderr_file: stderr.file,
        timeout,
    })
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.stdout.is_empty() {
            writeln!(f, "{}", self.stdout.trim_end_matches('\n'))?;
        }
        if !self.stderr.is_empty() {
            writeln!(f, "[stderr]\n{}", self.stderr.trim_end_matches('\n'))?;
        }
        if self.timed_out {
            let seconds = self.timeout.as_secs_f64();
            write!(
                f,
                "[timed out after {seconds} s, and was killed with all it started; `timeout` allows longer]"
            )
        } else {
            write!(f, "[exit code {}]", self.exit_code)
        }
    }
}

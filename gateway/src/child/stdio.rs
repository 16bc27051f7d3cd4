//! A child that is a process, with one message on each line of its input and output.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use regate_kit::NOT_INSTALLED;
use regate_process::{Child, Command, Streams};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::connection::Transport;
use super::{Announcement, Connection, Failure, Fault, FaultKind};
use crate::config::Launch;
use crate::lines::read_line;
use crate::log::ChildLog;
use crate::protocol::{Json, Message};
use crate::text::excerpt;

const MAX_QUEUED_BYTES: usize = 256 << 20;
const MAX_LOG_LINE: usize = 4096;
const PIPE_BUFFER: usize = 64 << 10;
/// For a child to exit by itself once its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// Between a child's exit and the end of its output, in either order.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// Messages on their way to a child's input.
pub(super) struct Queue {
    lines: mpsc::UnboundedSender<Json>,
    bytes: Arc<AtomicUsize>,
}

impl Queue {
    pub(super) fn push(&self, line: Json) -> Result<(), Failure> {
        if self.bytes.load(Ordering::Relaxed) > MAX_QUEUED_BYTES {
            return Err(Failure::NotSent("is not reading its input".into()));
        }
        self.bytes.fetch_add(line.bytes().len(), Ordering::Relaxed);
        self.lines.send(line).map_err(|_| Failure::NotSent("has closed its input".into()))
    }
}

pub struct Process {
    child: Child,
    output: JoinHandle<()>,
    log: JoinHandle<()>,
    last_log_line: watch::Receiver<String>,
}

impl Connection {
    pub async fn over_stdio(
        name: &str,
        launch: &Launch,
        max_message: usize,
        log: ChildLog,
        announce: impl Fn(Announcement) + Send + Sync + 'static,
    ) -> Result<(Arc<Self>, Process), Fault> {
        let (child, Streams { stdin, stdout, stderr }) = spawn(launch).await?;
        let (lines, queued) = mpsc::unbounded_channel();
        let bytes = Arc::new(AtomicUsize::new(0));
        let connection = Self::new(name, Transport::Stdio(Queue { lines, bytes: bytes.clone() }), announce);
        tokio::spawn(connection.closed.clone().run_until_cancelled_owned(write_lines(stdin, queued, bytes)));
        let output = tokio::spawn(read_messages(stdout, connection.clone(), max_message));
        let (last_line, last_log_line) = watch::channel(String::new());
        let log = tokio::spawn(read_log(stderr, name.to_owned(), log, last_line));
        Ok((connection, Process { child, output, log, last_log_line }))
    }
}

async fn spawn(launch: &Launch) -> Result<(Child, Streams), Fault> {
    let mut command = Command::new(&launch.program);
    command.args(&launch.args).envs(&launch.env);
    if let Some(folder) = &launch.cwd {
        command.current_dir(folder);
    }
    command.spawn().await.map_err(|error| {
        let program = launch.program.display();
        let absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
        let kind = if absent { FaultKind::Absent } else { FaultKind::Died };
        let fix = if program.to_string().contains(' ') {
            "`command` is the program alone: put its arguments in `args`.".to_owned()
        } else {
            format!("Install `{program}`, or correct `command` and `cwd` in the config.")
        };
        Fault::new(kind, format!("cannot be started ({program}: {error})")).with_fix(fix)
    })
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Waits until the child is of no more use and what it had written has been delivered.
    pub async fn died(&mut self) -> Fault {
        let status = tokio::select! {
            status = self.child.wait() => {
                let _ = timeout(LAST_WORDS, &mut self.output).await;
                status
            }
            _ = &mut self.output => tokio::select! {
                status = self.child.wait() => status,
                () = sleep(LAST_WORDS) => return Fault::died("closed its output"),
            },
        };
        let _ = timeout(LAST_WORDS, &mut self.log).await;
        exit_fault(status, &self.last_log_line.borrow())
    }

    /// Its connection must be closed first, which closes its input.
    pub async fn stop(self) {
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.child.terminate(GRACE).await;
        }
    }

    pub async fn kill(self) {
        self.child.kill();
        let _ = timeout(GRACE, self.child.wait()).await;
    }
}

fn exit_fault(status: ExitStatus, last_line: &str) -> Fault {
    if status.code() == Some(NOT_INSTALLED.into()) {
        let fault = Fault::new(FaultKind::Absent, "is not installed");
        return if last_line.is_empty() { fault } else { fault.with_fix(last_line) };
    }
    let how = match (status.code(), status.signal()) {
        (_, Some(signal)) => format!("was killed by signal {signal}"),
        (code, None) => format!("exited with code {}", code.unwrap_or_default()),
    };
    Fault::died(if last_line.is_empty() { how } else { format!("{how} (its last log line: {last_line})") })
}

async fn write_lines(
    input: impl AsyncWrite + Unpin,
    mut lines: mpsc::UnboundedReceiver<Json>,
    queued_bytes: Arc<AtomicUsize>,
) -> std::io::Result<()> {
    let mut input = BufWriter::with_capacity(PIPE_BUFFER, input);
    while let Some(line) = lines.recv().await {
        input.write_all(line.bytes()).await?;
        input.write_all(b"\n").await?;
        queued_bytes.fetch_sub(line.bytes().len(), Ordering::Relaxed);
        // Under load, many messages share one system call.
        if lines.is_empty() {
            input.flush().await?;
        }
    }
    Ok(())
}

async fn read_messages(output: impl AsyncRead + Unpin, connection: Arc<Connection>, limit: usize) {
    let (mut output, mut noise) = (BufReader::with_capacity(PIPE_BUFFER, output), ChildLog::default());
    while let Some((line, too_long)) = read_line(&mut output, limit).await {
        let line =
            String::from_utf8(line).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into());
        // A banner without a line break runs into the first message.
        let start = line.find('{').unwrap_or(0);
        let line = Bytes::from(line);
        match Message::parse(&line.slice(start..)) {
            Ok(message) => connection.receive(message, None),
            Err(malformed) if too_long => {
                let cause = format!("sent a message of over {} MB (`max_message_mb`)", limit >> 20);
                if !connection.receive_malformed(&malformed, None, cause.clone()) {
                    connection.close(Fault::died(cause));
                }
            }
            Err(malformed) => {
                // A child's debugging output can have an `id` too.
                let is_response = memchr::memmem::find(&line, b"\"jsonrpc\"").is_some();
                let cause = format!("sent a broken message ({})", malformed.error.message());
                if !(is_response && connection.receive_malformed(&malformed, None, cause)) {
                    noise.write(&connection.name, &excerpt(&line));
                }
            }
        }
        // Lets the receivers of a burst keep up.
        tokio::task::consume_budget().await;
    }
}

async fn read_log(
    log: impl AsyncRead + Unpin,
    name: String,
    mut ours: ChildLog,
    last_line: watch::Sender<String>,
) {
    let mut log = BufReader::new(log);
    while let Some((line, _)) = read_line(&mut log, MAX_LOG_LINE).await {
        let line = excerpt(&line);
        if !line.is_empty() {
            ours.write(&name, &line);
            last_line.send_replace(line);
        }
        tokio::task::consume_budget().await;
    }
}

//! One gdb process, and what its events say about the target.

mod syntax;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use regate_kit::workers::{Pipes, Process};
use regate_kit::{Call, Command, Result, anyhow};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;

use self::syntax::Record;
pub use self::syntax::{items, number, quote};

/// For commands that do not run the target.
pub const COMMAND_TIMEOUT: Duration = Duration::from_secs(40);
const LONGEST_LINE: u64 = 16 << 20;
const MOST_TEXT: usize = 1 << 20;

#[derive(Default)]
pub struct Target {
    pub running: bool,
    /// `None` while gdb has no process.
    pub pid: Option<u32>,
    /// The newest `*stopped` that nobody has taken.
    pub stop: Option<Value>,
    pub text: String,
}

pub struct Gdb {
    pub process: Arc<Process>,
    pub target: Target,
    /// For each command.
    pub timeout: Duration,
    /// Commands are short, and cancelling one would cost the session.
    call: Call,
    stdin: pipe::Sender,
    records: mpsc::Receiver<Record>,
    last_token: u64,
}

impl Gdb {
    pub fn spawn(call: &Call, command: &Command) -> Result<Self> {
        let (mut process, Pipes { stdin, stdout }) = Process::spawn(call, "gdb", command)?;
        process.next_step = "The session and its program are gone: launch again.";
        let (sender, records) = mpsc::channel(4096);
        call.runtime().spawn(async move {
            let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
            while let Ok(1..) = (&mut stdout).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
                for record in syntax::parse(&std::mem::take(&mut line)) {
                    let _ = sender.send(record).await;
                }
            }
        });
        Ok(Self {
            process: Arc::new(process),
            target: Target::default(),
            timeout: COMMAND_TIMEOUT,
            call: call.detached(),
            stdin,
            records,
            last_token: syntax::FIRST_TOKEN,
        })
    }

    /// Sends a command without waiting, and gives its token.
    pub fn send(&mut self, command: &str) -> Result<u64> {
        self.last_token += 1;
        let line = format!("{}{command}\n", self.last_token);
        self.process.exchange(&self.call, self.timeout, self.stdin.write_all(line.as_bytes()))?;
        Ok(self.last_token)
    }

    /// The fields of the command's answer, or gdb's error.
    pub fn ask(&mut self, command: &str) -> Result<Value> {
        let token = self.send(command)?;
        let Self { process, target, timeout, call, records, .. } = self;
        process.exchange(call, *timeout, async {
            loop {
                let record = records.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?;
                if let Some(answer) = target.absorb(record, Some(token)) {
                    return Ok(answer);
                }
            }
        })?
    }

    /// Takes in what gdb says within `patience`, and gives the answer to `token` if that comes.
    pub fn listen(&mut self, patience: Duration, token: Option<u64>) -> Result<Option<Result<Value>>> {
        let first = match self.records.try_recv() {
            Ok(record) => Some(record),
            Err(_) if patience.is_zero() => return Ok(None),
            Err(_) => match self
                .call
                .block_on(async { tokio::time::timeout(patience, self.records.recv()).await })?
            {
                // gdb is gone, and any command says how.
                Ok(None) => return self.ask("-list-features").map(|_| None),
                received => received.ok().flatten(),
            },
        };
        let rest = std::iter::from_fn(|| self.records.try_recv().ok()).take(4096);
        Ok(first.into_iter().chain(rest).find_map(|record| self.target.absorb(record, token)))
    }

    /// Runs a command of the console, and gives what it printed.
    pub fn console(&mut self, command: &str) -> Result<String> {
        self.target.text.clear();
        self.ask(&format!("-interpreter-exec console {}", quote(command)))?;
        Ok(std::mem::take(&mut self.target.text))
    }
}

impl Target {
    fn absorb(&mut self, record: Record, awaited: Option<u64>) -> Option<Result<Value>> {
        match record {
            Record::Text(text) if self.text.len() < MOST_TEXT => self.text.push_str(&text),
            Record::Text(_) => {}
            Record::Event { class, fields } => match class.as_str() {
                "running" => self.running = true,
                "stopped" => (self.running, self.stop) = (false, Some(fields)),
                "thread-group-started" => self.pid = number(&fields["pid"]).map(|pid| pid as u32),
                _ => {}
            },
            Record::Answer { token, class, fields } => {
                self.running |= class == "running";
                let message = || anyhow!("gdb: {}", fields["msg"].as_str().unwrap_or_default());
                return (token.is_some() && token == awaited)
                    .then(|| if class == "error" { Err(message()) } else { Ok(fields.clone()) });
            }
        }
        None
    }
}

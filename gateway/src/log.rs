//! The gateway's log, on stderr. It never makes a request wait, and no child can flood it.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use tracing_subscriber::EnvFilter;

/// Lines kept while stderr is not being read. Later ones are dropped.
const BACKLOG: usize = 2048;
const LINES_IN_WINDOW: u32 = 500;
const WINDOW: Duration = Duration::from_secs(10);

struct Queue(SyncSender<Vec<u8>>);

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send(line.to_vec());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start() {
    let (queue, lines) = sync_channel::<Vec<u8>>(BACKLOG);
    std::thread::spawn(move || lines.iter().try_for_each(|line| io::stderr().write_all(&line)));
    let filter = EnvFilter::try_from_env("REGATE_LOG").unwrap_or_else(|_| EnvFilter::new("warn,regate=info"));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(move || Queue(queue.clone()))
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .init();
}

/// Copies what a child writes into the log, up to a limit.
#[derive(Default)]
pub struct ChildLog {
    window_start: Option<Instant>,
    lines: u32,
    known: Option<String>,
}

impl ChildLog {
    /// Leaves out a line that the log already has, such as why the child could not start the last time.
    pub fn without(known: Option<String>) -> Self {
        Self { known, ..Self::default() }
    }

    pub fn write(&mut self, backend: &str, line: &str) {
        if self.known.as_deref() == Some(line) {
            return;
        }
        if self.window_start.is_none_or(|start| start.elapsed() > WINDOW) {
            (self.window_start, self.lines) = (Some(Instant::now()), 0);
        }
        self.lines = self.lines.saturating_add(1);
        if self.lines < LINES_IN_WINDOW {
            tracing::info!("{backend}: {line}");
        } else if self.lines == LINES_IN_WINDOW {
            tracing::warn!("{backend} writes too much; its lines are left out for up to {WINDOW:?}");
        }
    }
}

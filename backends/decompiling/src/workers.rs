//! The processes that hold the C++, each of which serves one task at a time.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use regate_decompiler::protocol::{Product, Reply, Request};
use regate_decompiler::{Feed, Language};
use regate_kit::workers::{Lease, Limits, Pipes, Pool, Process};
use regate_kit::{Call, Command, Confinement, Needs, Result, Settings, anyhow, text};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::Semaphore;

const MOST_CORES: usize = 16;
const IDLE_SECONDS: u64 = 600;
const MEMORY_MB: u64 = 2048;
const LONGEST_LINE: u64 = 256 << 20;
/// Only for writing one short line to an empty pipe.
const START_TIMEOUT: Duration = Duration::from_secs(30);

struct Worker {
    process: Process,
    pipes: tokio::sync::Mutex<(pipe::Sender, BufReader<pipe::Receiver>)>,
}

impl regate_kit::workers::Worker for Worker {
    fn process(&self) -> &Process {
        &self.process
    }
}

pub struct Workers {
    confinement: Confinement,
    home: PathBuf,
    /// By language and seat.
    pool: Pool<(Language, usize), Worker>,
    /// The lowest is taken first, so that calls which come one at a time find a warm worker.
    free_seats: Mutex<BTreeSet<usize>>,
    turns: Semaphore,
    /// How many tasks one call may run at once. One more seat is left, so that it holds up no other call.
    pub parallelism: usize,
}

async fn send(pipe: &mut pipe::Sender, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    pipe.write_all(&line).await
}

impl Workers {
    pub fn new(confinement: Confinement, settings: &Settings) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_CORES);
        let limits = Limits::new(settings, cores + 1, IDLE_SECONDS, MEMORY_MB);
        let (seats, home) = (limits.workers, confinement.folder().join("decompiler"));
        std::fs::create_dir_all(&home)?;
        Ok(Self {
            confinement,
            home,
            pool: Pool::new(limits),
            free_seats: Mutex::new((0..seats).collect()),
            turns: Semaphore::new(seats),
            parallelism: (seats - 1).max(1),
        })
    }

    /// Starts a worker without waiting for it, so that it reads its specifications during the analysis.
    pub fn warm(&self, call: &Call, language: &Language) -> Result<()> {
        let is_running = self.pool.running().iter().any(|((running, _), _)| running == language);
        if is_running { Ok(()) } else { self.lease(call, language, 0).map(drop) }
    }

    fn lease(&self, call: &Call, language: &Language, seat: usize) -> Result<Lease<Worker>> {
        self.pool.lease(call, &(language.clone(), seat), || {
            let executable = Command::own_executable()?;
            let needs = Needs { read: vec![executable.clone()], ..Needs::default() };
            let mut command = self.confinement.command(executable, &self.home, needs);
            let (process, Pipes { mut stdin, stdout }) =
                Process::spawn(call, "The decompiler", command.arg("decompiler-worker"))?;
            process.exchange(call, START_TIMEOUT, send(&mut stdin, language))?;
            Ok(Worker { process, pipes: (stdin, BufReader::new(stdout)).into() })
        })
    }

    /// Has a worker carry out `request`, and answers its questions meanwhile.
    pub fn perform(
        &self,
        call: &Call,
        language: &Language,
        feed: Feed,
        request: &Request,
        timeout: Duration,
    ) -> Result<Product> {
        let _turn = call.block_on(self.turns.acquire())??;
        let seat = Seat { number: self.free_seats.lock().pop_first().unwrap_or(0), workers: self };
        let worker = self.lease(call, language, seat.number)?;
        let (stdin, stdout) = &mut *call.block_on(worker.pipes.lock())?;
        let talk = async {
            send(stdin, request).await?;
            loop {
                let mut line = Vec::new();
                (&mut *stdout).take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
                match serde_json::from_slice(&line)? {
                    Reply::Ask(questions) => {
                        send(stdin, &Vec::from_iter(questions.iter().map(|asked| feed.answer(asked)))).await?
                    }
                    Reply::Done(outcome) => return Ok(outcome),
                }
            }
        };
        let outcome = worker.process.exchange(call, timeout, talk)?;
        outcome.map_err(|reason| anyhow!("{}.", text::shorten(reason.trim_end_matches('.'), 300)))
    }
}

struct Seat<'a> {
    number: usize,
    workers: &'a Workers,
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.workers.free_seats.lock().insert(self.number);
    }
}

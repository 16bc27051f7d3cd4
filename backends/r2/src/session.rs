//! A radare2 process, held for one call.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use regate_image::Address;
use regate_kit::workers::{self, Folder, Pipes, Process, Synced};
use regate_kit::{Call, Needs, Result, bail};
use regate_notebook::{Entry, Key as EntryKey};
use regate_program::BinaryId;
use serde::Deserialize;

use crate::channel::Channel;
use crate::load::{self, Depth};
use crate::subject::Subject;
use crate::survey::Level;
use crate::words::Words;
use crate::{Radare, facts};

/// How often a call may find its process dead or out of date before it gives up.
const ATTEMPTS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// Questions about single functions.
    Questions,
    /// Raw commands.
    Commands,
    /// One job, on a process that knows nothing of the notebook but its patches.
    Job(u64),
}

pub type Key = (BinaryId, Role);

pub struct Worker {
    process: Process,
    held: tokio::sync::Mutex<(Pipes, State, Synced<EntryKey, Entry>)>,
    folder: Folder,
    fingerprint: u64,
}

impl workers::Worker for Worker {
    fn process(&self) -> &Process {
        &self.process
    }
}

/// What a process has been told.
#[derive(Default)]
pub struct State {
    is_loaded: bool,
    /// Whether it has answered a call.
    pub is_used: bool,
    pub level: Option<Level>,
    pub words: Words,
    pub defined: HashSet<Address>,
}

pub struct Session<'a> {
    pub channel: Channel<'a>,
    pub state: &'a mut State,
    pub subject: &'a Subject,
    pub role: Role,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Profile {
    alias_info: Vec<Alias>,
    pub reg_info: Vec<Register>,
}

impl Profile {
    /// The register with a role such as `PC`.
    pub fn alias(&self, role: &str) -> Option<&str> {
        self.alias_info.iter().find(|alias| alias.role_str == role).map(|alias| alias.reg.as_str())
    }
}

#[derive(Deserialize)]
struct Alias {
    role_str: String,
    reg: String,
}

#[derive(Deserialize)]
pub struct Register {
    pub name: String,
}

impl Radare {
    /// Runs `work` on the binary's process for questions, which is level with the notebook.
    pub fn question<T>(
        &self,
        call: &Call,
        subject: &Subject,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        self.with(call, subject, Role::Questions, Depth::Tables, work)
    }

    /// Runs `work` on a new process, and ends that.
    pub fn job<T>(
        &self,
        call: &Call,
        subject: &Subject,
        depth: Depth,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        static JOBS: AtomicU64 = AtomicU64::new(0);
        self.with(call, subject, Role::Job(JOBS.fetch_add(1, Ordering::Relaxed)), depth, |session| {
            session.channel.timeout = self.analysis_timeout;
            let outcome = work(session);
            session.channel.process.kill("its job was done");
            outcome
        })
    }

    /// `work` must not ask for another process: the pool may have room for only one.
    pub fn with<T>(
        &self,
        call: &Call,
        subject: &Subject,
        role: Role,
        depth: Depth,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let notes = subject.binary.notes();
        // The bounds of every function that a question has defined come from the native analysis.
        let fingerprint =
            if role == Role::Questions { notes.analysis_fingerprint() } else { notes.load_fingerprint() };
        for _ in 0..ATTEMPTS {
            let key = (subject.binary.id(), role);
            let worker = self.workers.lease(call, &key, || self.start(call, subject, depth, fingerprint))?;
            let mut held = call.block_on(worker.held.lock())?;
            let ((pipes, state, synced), process) = (&mut *held, &worker.process);
            if worker.fingerprint != fingerprint {
                process.kill("the file or its functions changed");
                continue;
            }
            let channel = Channel { call, process, pipes, folder: &worker.folder, timeout: self.timeout };
            let mut session = Session { channel, state, subject, role };
            if !session.state.is_loaded {
                session.load(depth).inspect_err(|_| process.kill("it could not load the file"))?;
            } else if !process.is_alive() || session.channel.ask("?e").is_err() {
                // It died since its last call, through no fault of this one.
                call.check()?;
                continue;
            }
            if role == Role::Commands && self.replay_analysis(&mut session)? {
                *synced = Synced::default();
            }
            let mut is_stale = false;
            let wanted =
                || if matches!(role, Role::Job(_)) { Default::default() } else { facts::wanted(notes) };
            let caught_up = synced.catch_up(process, notes.revision(), wanted, |changes| {
                is_stale = changes.iter().any(facts::needs_restart);
                if is_stale { bail!("an edit was taken back") } else { session.apply(changes) }
            });
            if !is_stale {
                caught_up?;
                let outcome = work(&mut session);
                session.state.is_used = true;
                return outcome;
            }
        }
        bail!(
            "radare2 had to be restarted {ATTEMPTS} times in a row, as the notebook kept changing. Call again."
        )
    }

    fn start(&self, call: &Call, subject: &Subject, depth: Depth, fingerprint: u64) -> Result<Worker> {
        let folder = self.confinement.worker_folder()?;
        let read = self.installation.files.iter().cloned().chain([folder.inputs()]).collect();
        let needs = Needs { read, ..Needs::default() };
        let mut command = self.confinement.command(&self.installation.program, &folder.home(), needs);
        command.envs(self.installation.environment.iter().cloned());
        command.args(load::arguments(subject, depth, &folder)?);
        let (process, pipes) = Process::spawn(call, "radare2", &command)?;
        let held = (pipes, State::default(), Synced::default()).into();
        Ok(Worker { process, held, folder, fingerprint })
    }
}

impl Session<'_> {
    fn load(&mut self, depth: Depth) -> Result<()> {
        self.channel.greet()?;
        load::finish(&mut self.channel, self.subject, depth)?;
        let profile: Profile = self.channel.json("arpj")?;
        self.state.words.registers = profile.reg_info.into_iter().map(|register| register.name).collect();
        self.state.is_loaded = true;
        Ok(())
    }
}

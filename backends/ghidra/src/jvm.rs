//! Starts JVMs on the worker.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use regate_kit::workers::{Handover, Lease, Pool, Process, Rpc, Worker};
use regate_kit::{Access, Call, Confinement, Context, Needs, Result, Scratch};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::analysis::Job;
use crate::install::Install;
use crate::session::Sessions;
use crate::store::Key;
use crate::worker;

const START_TIMEOUT: Duration = Duration::from_secs(300);

/// What Ghidra's `launch.properties` sets, and what suits a server.
const OPTIONS: &[&str] = &[
    "-Djava.system.class.loader=ghidra.GhidraClassLoader",
    "-Djava.awt.headless=true",
    "-Dfile.encoding=UTF8",
    "-Duser.country=US",
    "-Duser.language=en",
    "-Djavax.xml.accessExternalDTD=",
    "-Djavax.xml.accessExternalSchema=",
    "-Djavax.xml.accessExternalStylesheet=",
    "--enable-native-access=ALL-UNNAMED",
    "-XX:+UseParallelGC",
    // Its file would lie in /tmp, outside the sandbox.
    "-XX:-UsePerfData",
    // Lets analysis run at a lower priority than requests.
    "-XX:ThreadPriorityPolicy=1",
    "-XX:-PrintWarnings",
    "-Xlog:disable",
];

pub struct Launcher {
    install: Install,
    confinement: Confinement,
    heap_bytes: u64,
    workers: PathBuf,
}

pub struct Jvm {
    pub rpc: Rpc,
    pub sessions: Sessions,
    pub jobs: Mutex<HashMap<Key, Arc<Job>>>,
    /// One for each analysis that may run at a time.
    pub turns: Semaphore,
    /// Programs that it could not unpack, and so analysed again.
    pub healed: Mutex<HashSet<Key>>,
    home: Scratch,
    counter: AtomicU64,
}

impl Launcher {
    pub fn new(
        context: &Context,
        install: Install,
        confinement: Confinement,
        heap_bytes: u64,
    ) -> Result<Self> {
        Ok(Self { install, confinement, heap_bytes, workers: context.state_folder("ghidra/workers")? })
    }

    pub fn confinement(&self) -> &Confinement {
        &self.confinement
    }

    /// The JVM for samples and scripts. It can read the stored programs, but write only in its home.
    pub fn start(&self, call: &Call, programs: &Path, most_analyses: usize) -> Result<Jvm> {
        let needs = Needs { workspace: Access::Read, read: vec![programs.into()], ..Needs::default() };
        self.start_with(call, needs, "regate", most_analyses)
    }

    /// Ghidra names whoever runs it in projects, and to a server.
    pub fn start_with(&self, call: &Call, mut needs: Needs, user: &str, most_analyses: usize) -> Result<Jvm> {
        let module = worker::compiled(call, &self.install, &self.confinement, &self.workers)?;
        call.progress(0.0, None, "starting Ghidra");
        let home = self.confinement.scratch()?;
        let folder = home.path();
        needs.read.extend(self.install.folders().into_iter().chain([module.clone()]));
        let mut command = self.confinement.command(self.install.jdk.join("bin/java"), folder, needs);
        command
            .args(OPTIONS)
            .arg(format!("-Xmx{}m", self.heap_bytes >> 20))
            .arg(format!("-Duser.name={user}"));
        for property in ["user.home", "java.io.tmpdir", "application.cachedir"] {
            command.arg(format!("-D{property}={}", folder.display()));
        }
        command.arg(format!("-Dghidra.external.modules={}", module.display()));
        command.arg("-cp").arg(self.install.launcher_jar()).args(["ghidra.Ghidra", "regate.Worker"]);
        Ok(Jvm {
            rpc: Rpc::spawn(call, "Ghidra", &command)?,
            sessions: Sessions::default(),
            jobs: Mutex::default(),
            healed: Mutex::default(),
            turns: Semaphore::new(most_analyses),
            home,
            counter: AtomicU64::new(1),
        })
    }
}

impl Jvm {
    /// A JVM that has just answered, so one that was killed a moment ago fails no call.
    pub fn lease<K>(
        pool: &Pool<K, Self>,
        call: &Call,
        key: &K,
        start: impl Fn() -> Result<Self>,
    ) -> Result<Lease<Self>>
    where
        K: Clone + Eq + Hash + Send + 'static,
    {
        let ping = |jvm: Lease<Self>| {
            jvm.rpc.request(&call.detached(), "ping", &json!({}), START_TIMEOUT).map(|()| jvm)
        };
        ping(pool.lease(call, key, &start)?).or_else(|_| ping(pool.lease(call, key, &start)?))
    }

    /// A number that no other program or job of this JVM has.
    pub fn next_number(&self) -> u64 {
        self.counter.fetch_add(1, Ordering::Relaxed)
    }

    pub fn handover(&self) -> Result<Handover> {
        Handover::within(self.home.path())
    }
}

impl Worker for Jvm {
    fn process(&self) -> &Process {
        self.rpc.process()
    }
}

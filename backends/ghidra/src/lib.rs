//! The Ghidra backend: one JVM that holds every open program, driven by the Java in `worker/`.
//!
//! A binary's analysis runs in the background and ends in a file of the [`store`]. Until then, tools that
//! look at one function use a preview: the bare import, given that function as the native engine sees it.
//! Either kind of program catches up with the notebook before it answers.

mod analysis;
mod install;
mod jvm;
mod open;
mod overlay;
mod seed;
mod session;
mod store;
mod subject;
mod tools;
mod view;
mod worker;

use std::collections::HashMap;
use std::ops::Deref;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use regate_decompiling::Decompiler;
use regate_kit::workers::{Lease, Limits, Pool};
use regate_kit::{Access, Backend, Call, Context, Needs, Result, Settings};
use regate_program::Library;

use crate::analysis::Failure;
use crate::install::Install;
use crate::jvm::{Jvm, Launcher};
use crate::store::{Key, Store};
use crate::tools::server::Servers;

const DEFAULT_HEAP_MB: u64 = 4096;
const DEFAULT_IDLE_SECONDS: u64 = 900;
const DEFAULT_ANALYSES: usize = 3;
/// Beyond the heap: the JVM itself, and the decompiler's processes.
const OVERHEAD_BYTES: u64 = 3 << 30;
const LIBRARY_BYTES: u64 = 1 << 30;

/// Background analyses hold a clone.
#[derive(Clone)]
struct Ghidra(Arc<Shared>);

struct Shared {
    library: Library,
    store: Store,
    launcher: Launcher,
    /// It finds parameters for an analysis, and is then no longer needed.
    decompiler: Decompiler,
    jvm: Pool<(), Jvm>,
    servers: Servers,
    may_reach_servers: bool,
    /// Analyses that would fail again. `import` retries them.
    failures: Mutex<HashMap<Key, Failure>>,
    most_analyses: usize,
    /// For one function's decompilation, one script or one run of the emulator.
    timeout: Duration,
    analysis_timeout: Duration,
}

impl Deref for Ghidra {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Shared {
    fn jvm(&self, call: &Call) -> Result<Lease<Jvm>> {
        Jvm::lease(&self.jvm, call, &(), || {
            self.launcher.start(call, self.store.folder(), self.most_analyses)
        })
    }
}

pub fn serve(context: Context) -> ExitCode {
    regate_kit::serve("ghidra", context, |context| {
        let install = Install::find()?;
        let settings = &context.settings;
        // The network is for the worker that talks to a Ghidra Server. The one that reads samples has none.
        let needs = Needs {
            workspace: Access::Write,
            read: install.folders(),
            network: settings.servers,
            ..Library::needs(context)?
        };
        let library = Library::new(context, LIBRARY_BYTES)?;
        let confinement = context.confine("ghidra", needs)?;
        let heap_bytes = settings.memory_bytes_or(DEFAULT_HEAP_MB);
        let limits = Limits {
            memory_bytes: heap_bytes.saturating_add(OVERHEAD_BYTES),
            ..Limits::new(settings, DEFAULT_ANALYSES, DEFAULT_IDLE_SECONDS, 0)
        };
        let shared = Shared {
            library,
            store: Store::new(context.state_folder("ghidra/programs")?)?,
            servers: Servers::new(context.state_folder("ghidra/servers")?, limits),
            may_reach_servers: settings.servers || settings.network || settings.unconfined,
            decompiler: Decompiler::new(
                confinement.clone(),
                &Settings { idle_seconds: Some(1), ..Settings::default() },
            )?,
            launcher: Launcher::new(context, install, confinement, heap_bytes)?,
            jvm: Pool::new(limits),
            failures: Mutex::default(),
            most_analyses: limits.workers,
            timeout: settings.timeout_or(60),
            analysis_timeout: settings.analysis_timeout_or(1800),
        };
        Ok(Backend { tools: tools::all(), state: Ghidra(Arc::new(shared)) })
    })
}

//! The radare2 backend.
//!
//! radare2's state cannot be taken back, so it is kept apart by purpose. Questions about single functions
//! go to one process for each binary. Whole-program analysis, searches, emulation and signatures each run
//! in a process that ends with the call, and what they found is kept here. Raw commands have a process
//! of their own, which no other tool reads.

mod channel;
mod define;
mod facts;
mod findings;
mod gadgets;
mod install;
mod load;
mod pdc;
mod session;
mod space;
mod subject;
mod survey;
mod tools;
mod types;
mod words;

use std::process::ExitCode;
use std::time::Duration;

use regate_kit::workers::{Limits, Pool};
use regate_kit::{Access, Backend, Confinement, Context, Needs};
use regate_program::Library;

use crate::install::Installation;

const LIBRARY_BYTES: u64 = 1 << 30;

struct Radare {
    installation: Installation,
    confinement: Confinement,
    library: Library,
    workers: Pool<session::Key, session::Worker>,
    findings: findings::Shelf,
    timeout: Duration,
    /// For work on the whole program.
    analysis_timeout: Duration,
}

pub fn serve(context: Context) -> ExitCode {
    regate_kit::serve("r2", context, |context| {
        let installation = Installation::find()?;
        // Signature files are written to the workspace, by us and never by radare2.
        let needs =
            Needs { workspace: Access::Write, read: installation.files.clone(), ..Library::needs(context)? };
        let confinement = context.confine("r2", needs)?;
        let state = Radare {
            installation,
            confinement,
            library: Library::new(context, LIBRARY_BYTES)?,
            workers: Pool::new(Limits::new(&context.settings, 8, 900, 4096)),
            findings: findings::Shelf::default(),
            timeout: context.settings.timeout_or(120),
            analysis_timeout: context.settings.analysis_timeout_or(1800),
        };
        Ok(Backend { state, tools: tools::all() })
    })
}

//! The angr backend: a Python worker for each binary in use, which starts from what the native engine
//! and Ghidra have found.

mod cfg;
mod decompile;
mod dependencies;
mod functions;
mod knowledge;
mod layout;
mod script;
mod solve;
mod sources;
mod subject;
mod values;
mod worker;

use std::process::ExitCode;
use std::time::Duration;

use regate_decompiling::Decompiler;
use regate_kit::workers::Python;
use regate_kit::{Backend, Confinement, Context, Needs, Result, Settings, number};
use regate_program::Library;

use crate::subject::Subject;
use crate::worker::Workers;

const LIBRARY_BYTES: u64 = 1 << 30;

struct Angr {
    library: Library,
    confinement: Confinement,
    workers: Workers,
    /// It names a stripped program's library functions, and is then no longer needed.
    decompiler: Decompiler,
    timeout: Duration,
    /// For a scan of the whole program.
    analysis_timeout: Duration,
}

impl Angr {
    fn subject(&self, binary: &str) -> Result<Subject> {
        Ok(Subject::new(self.library.program(binary)?))
    }

    /// A call's own `timeout`, or else the configured one.
    fn timeout(&self, seconds: Option<f64>) -> Result<Duration> {
        number::timeout(seconds, self.timeout)
    }
}

pub fn serve(context: Context) -> ExitCode {
    regate_kit::serve("angr", context, |context| {
        let python = Python::find("angr", "10")?;
        let needs = Needs { read: python.readable.clone(), ..Library::needs(context)? };
        let confinement = context.confine("angr", needs)?;
        let state = Angr {
            library: Library::new(context, LIBRARY_BYTES)?,
            workers: Workers::new(python, confinement.clone(), &context.settings),
            decompiler: Decompiler::new(
                confinement.clone(),
                &Settings { idle_seconds: Some(1), ..Settings::default() },
            )?,
            confinement,
            timeout: context.settings.timeout_or(120),
            analysis_timeout: context.settings.analysis_timeout_or(900),
        };
        let tools = vec![
            solve::tool(),
            functions::tool(),
            cfg::tool(),
            decompile::tool(),
            dependencies::tool(),
            values::tool(),
            script::tool(),
        ];
        Ok(Backend { state, tools })
    })
}

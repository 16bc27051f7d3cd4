//! The tools that rest on the decompiler.

mod cache;
mod code;
mod dataflow;
mod emulate;
mod il;
mod notes;
mod session;
pub mod whole;
mod workers;

use regate_image::Address;
use regate_kit::{Call, Confinement, Result, Settings, Tool};
use regate_program::Program;

pub use regate_decompiler::worker::serve as serve_worker;

use crate::Native;

pub struct Decompiler {
    workers: workers::Workers,
    cache: cache::Cache,
}

impl Decompiler {
    pub fn new(confinement: Confinement, settings: &Settings) -> Result<Self> {
        Ok(Self { workers: workers::Workers::new(confinement, settings)?, cache: cache::Cache::default() })
    }

    /// How the notebook finds a variable again when its name has changed. `None` if the name itself will do.
    pub fn variable_key(
        &self,
        call: &Call,
        program: &Program,
        function: Address,
        shown: &str,
    ) -> Option<String> {
        let session = session::Session::new(self, call, program.clone()).ok()?;
        let decompiled = session.decompile_unless_failed(program.analysis().function_at(function)?).ok()?;
        decompiled.keys.iter().find(|(name, _)| name == shown).map(|(_, key)| key.clone())
    }
}

pub fn tools() -> Vec<Tool<Native>> {
    vec![code::tool(), il::tool(), dataflow::tool(), emulate::tool()]
}

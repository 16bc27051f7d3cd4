//! Runs the native decompiler on a program and its notebook, in confined workers, and keeps the results.

mod cache;
mod identify;
mod notes;
mod session;
mod workers;

use regate_decompiler::protocol::{Parameters, Product, Task};
use regate_image::Address;
use regate_kit::{Call, Confinement, Result, Settings, bail};
use regate_program::Program;

pub use identify::Identified;
pub use session::Session;

/// So many functions fit one task's time limit with room to spare.
const FUNCTIONS_IN_A_TASK: usize = 500;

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
        let session = Session::new(self, call, program.clone()).ok()?;
        let decompiled = session.decompile_unless_failed(program.analysis().function_at(function)?).ok()?;
        decompiled.keys.iter().find(|(name, _)| name == shown).map(|(_, key)| key.clone())
    }

    /// Of each function or import's slot, as far as a prototype or the code shows them.
    pub fn parameters(
        &self,
        call: &Call,
        program: &Program,
        callees: &[Address],
    ) -> Result<Vec<Option<Parameters>>> {
        let session = Session::new(self, call, program.clone())?;
        let entries = Vec::from_iter(callees.iter().map(|callee| session.feed().through_slot(*callee).0));
        let mut all = Vec::new();
        for entries in entries.chunks(FUNCTIONS_IN_A_TASK) {
            let Product::Recovered(found) = session.perform(Task::Recover(entries.into()))? else {
                bail!("The decompiler answered something else.")
            };
            all.extend(found);
        }
        Ok(all)
    }
}

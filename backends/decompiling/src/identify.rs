//! Names for the functions of a stripped, linked-in C library.

use std::cmp::Reverse;
use std::collections::HashMap;

use itertools::Itertools;
use regate_decompiler::protocol::{Product, Task};
use regate_image::Address;
use regate_kit::{Call, Explain, Result, bail};
use regate_program::Program;

use crate::{Decompiler, Session};

/// So many fit one task's time limit with room to spare.
const FUNCTIONS_IN_A_TASK: usize = 50;

#[derive(Default)]
pub struct Identified {
    /// By address. Of several that behave alike, the one with most callers has the commonest name; a name may repeat.
    pub names: Vec<(Address, String)>,
    /// Where and why the start-up code stopped before `main`.
    pub stopped: Option<(Address, String)>,
}

impl Decompiler {
    /// Those of `functions` that behave like a known one.
    pub fn identify(&self, call: &Call, program: &Program, functions: &[Address]) -> Result<Identified> {
        let (session, analysis) = (Session::new(self, call, program.clone())?, program.analysis());
        let functions = functions.iter().filter_map(|entry| analysis.function_at(*entry));
        let functions =
            functions.sorted_by_key(|function| Reverse(analysis.references_to(function.entry).len()));
        let (mut all, mut taken) = (Identified::default(), HashMap::<_, usize>::new());
        for functions in functions.collect_vec().chunks(FUNCTIONS_IN_A_TASK) {
            let inquiry =
                session.feed().inquiry(functions).context("The emulator cannot start this program.")?;
            let Product::Identified(found) = session.perform(Task::Identify(inquiry))? else {
                bail!("The decompiler answered something else.")
            };
            all.stopped = found.stopped.map(|(at, reason)| (Address(at), reason));
            for (function, names) in functions.iter().zip(found.names).filter(|(_, names)| !names.is_empty())
            {
                let earlier = taken.entry(names[0].clone()).or_default();
                all.names.push((function.entry, names[*earlier % names.len()].clone()));
                *earlier += 1;
            }
        }
        all.names.sort();
        Ok(all)
    }
}

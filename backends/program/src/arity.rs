//! How many arguments to show of a call in a running program.

use regate_image::Address;
use regate_kit::{Result, ensure};

use crate::Program;

/// Of a function that nothing describes, and beyond the fixed ones of a function that takes any number.
const USUAL: usize = 3;
const MOST: usize = 16;

/// The `arguments` of a tool that reports calls.
#[derive(Clone, Copy)]
pub struct Arity(Option<usize>);

impl Arity {
    pub fn new(asked: Option<usize>) -> Result<Self> {
        ensure!(asked.is_none_or(|count| count <= MOST), "`arguments` is at most {MOST}.");
        Ok(Self(asked))
    }

    /// What was asked for, else as the notebook's prototype at `address` says, else the C library's of `name`.
    pub fn of(self, program: Option<&Program>, address: Option<Address>, name: &str) -> usize {
        let declared = || {
            let (fixed, is_variadic) = (program?.declared_arity(address))
                .or_else(|| regate_decompiler::library_arity(program?.image().target, name))?;
            Some(fixed + if is_variadic { USUAL } else { 0 })
        };
        self.0.or_else(declared).unwrap_or(USUAL).min(MOST)
    }
}

impl Program {
    fn declared_arity(&self, function: Option<Address>) -> Option<(usize, bool)> {
        let declaration = self.notes().prototype(function?)?;
        let prototype = self.notes().types(self.image().target).ok()?.parse_prototype(declaration).ok()?;
        Some((prototype.signature.parameters.len(), prototype.signature.variadic))
    }
}

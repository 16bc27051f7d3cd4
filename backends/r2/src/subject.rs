//! The binary that a call is about.

use std::borrow::Cow;

use regate_analysis::Function;
use regate_image::{Address, Arch, LoadError};
use regate_kit::{Result, text};
use regate_program::{Binary, Program};

use crate::Radare;

pub struct Subject {
    pub binary: Binary,
    /// Or why the native engine cannot load it.
    pub program: Result<Program, String>,
}

impl Radare {
    pub fn subject(&self, path: &str) -> Result<Subject> {
        let binary = self.library.binary(path)?;
        let program = match binary.program() {
            Ok(program) => Ok(program),
            Err(error) => match error.downcast_ref() {
                Some(LoadError::Empty | LoadError::Options(_)) | None => return Err(error),
                Some(_) => Err(format!("{error:#}")),
            },
        };
        Ok(Subject { binary, program })
    }
}

impl Subject {
    /// The program, if the native engine also reads its code. Otherwise radare2 is on its own.
    pub fn native(&self) -> Option<&Program> {
        self.program
            .as_ref()
            .ok()
            .filter(|program| !matches!(program.image().target.arch, Arch::Other { .. }))
    }

    pub fn native_function(&self, entry: Address) -> Option<(&Program, &Function)> {
        self.native().and_then(|program| Some((program, program.analysis().function_at(entry)?)))
    }

    /// What the other engines call an address.
    pub fn name(&self, address: Address) -> Option<Cow<'_, str>> {
        self.native().and_then(|program| program.name(address)).or_else(|| self.given_name(address))
    }

    /// A name from the notebook or the file.
    pub fn given_name(&self, address: Address) -> Option<Cow<'_, str>> {
        match &self.program {
            Ok(program) => program.given_name(address),
            Err(_) => self.binary.notes().name(address).map(Cow::from),
        }
    }

    /// The same, or else what the file's tables make of the place, such as `Duck::vtable`.
    pub fn known_name(&self, address: Address) -> Option<Cow<'_, str>> {
        self.given_name(address).or_else(|| Some(self.native()?.image().role_at(address)?.to_string().into()))
    }

    /// Where a code pointer leads.
    pub fn code_address(&self, address: Address) -> Address {
        self.native().map_or(address, |program| program.image().target.code_address(address).0)
    }

    pub fn quoted_string(&self, address: Address) -> Option<String> {
        Some(text::literal(&self.native()?.string(address)?, 120))
    }

    pub fn caveats(&self) -> Vec<String> {
        self.program.as_ref().map(Program::caveats).unwrap_or_default()
    }
}

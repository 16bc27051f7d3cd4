//! A batch in progress. Each edit sees the names and types of those before it.

use std::sync::Arc;

use regate_ctypes::Types;
use regate_image::Address;
use regate_kit::{Explain, Result, Workspace, anyhow, ensure, text};
use regate_notebook::{Draft, Key, Snapshot};
use regate_program::{AddressSpace, Binary, Program};

use super::{Edit, Op, required};

const LARGEST_TEXT_FILE: u64 = 256 << 20;

/// The lasting key of the variable that the native decompiler shows by a name in a function.
type VariableKey<'a> = dyn Fn(&Program, Address, &str) -> Option<String> + 'a;

pub struct Batch<'a> {
    pub binary: &'a Binary,
    workspace: &'a Workspace,
    pub variable_key: &'a VariableKey<'a>,
    pub draft: &'a mut Draft,
    /// A file that only another engine can load still takes names and comments, by address.
    program: Result<Program>,
    /// The types as the last `types` edit left them, which saves parsing all of them again.
    pub types: Option<Arc<Types>>,
    pub touches_types: bool,
    pub notes: Vec<String>,
}

fn program_of(binary: &Binary, notes: &Snapshot) -> Result<Program> {
    binary.with_notes(Arc::new(notes.clone())).program()
}

impl<'a> Batch<'a> {
    pub fn new(
        binary: &'a Binary,
        workspace: &'a Workspace,
        variable_key: &'a VariableKey<'a>,
        draft: &'a mut Draft,
    ) -> Self {
        let program = program_of(binary, draft);
        Self {
            binary,
            workspace,
            variable_key,
            draft,
            program,
            types: None,
            touches_types: false,
            notes: Vec::new(),
        }
    }

    pub(super) fn apply(&mut self, edit: &Edit) -> Result<()> {
        let at = || required(&edit.at, "at")?.resolve(self);
        match edit.op {
            Op::Rename => self.rename_edit(at()?, edit),
            Op::Comment => self.comment_edit(at()?, edit),
            Op::Bookmark => self.tag_edit(at()?, "bookmark", edit),
            Op::Tag => self.tag_edit(at()?, required(&edit.name, "name")?, edit),
            Op::Note => self.note_edit(edit),
            Op::Function => self.function_edit(at()?, edit),
            Op::Data => self.data_edit(at()?, edit),
            Op::Undefine => self.undefine_edit(at()?, edit),
            Op::Types => self.types_edit(edit),
            Op::Prototype => self.prototype_edit(at()?, edit),
            Op::Variable => self.variable_edit(at()?, edit),
            Op::Import => self.import(required(&edit.file, "file")?),
        }
    }

    /// What the caller should know.
    pub fn finish(mut self) -> Result<Vec<String>> {
        if self.touches_types {
            self.recheck_types()?;
        }
        Ok(self.notes)
    }

    /// As it was before the batch.
    pub fn program(&self) -> Result<&Program> {
        self.program.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    pub fn loaded(&self) -> Option<&Program> {
        self.program.as_ref().ok()
    }

    /// Follows new load options.
    pub fn reload(&mut self) -> Result<()> {
        (self.program, self.types) = (program_of(self.binary, self.draft), None);
        self.touches_types = true;
        self.program().map(drop)
    }

    pub fn types(&self) -> Result<Arc<Types>> {
        match &self.types {
            Some(types) => Ok(types.clone()),
            None => Ok(self.draft.types(self.program()?.image().target)?),
        }
    }

    pub fn symbol_named(&self, name: &str) -> Option<Address> {
        let program = self.loaded()?;
        program.symbols_named(name).into_iter().filter(|at| program.image().import_at(*at).is_none()).min()
    }

    pub fn remove(&mut self, key: Key) -> Result<()> {
        let label = if key.label.is_empty() { "there".into() } else { text::quote(&key.label) };
        ensure!(
            self.draft.remove(&key),
            "there is no {} {label} to remove; see native__annotations.",
            key.kind.name()
        );
        Ok(())
    }

    pub fn read_text(&self, file: &str) -> Result<String> {
        let path = self.workspace.find(file)?;
        let text = String::from_utf8_lossy(&self.workspace.read(&path, LARGEST_TEXT_FILE)?).into_owned();
        (!text.contains('\0'))
            .then_some(text)
            .with_context(|| format!("\"{path}\" is UTF-16 or binary; save it as UTF-8."))
    }
}

impl AddressSpace for Batch<'_> {
    fn is_mapped(&self, address: Address) -> bool {
        self.loaded().is_none_or(|program| program.is_mapped(address))
    }

    fn named(&self, name: &str) -> Result<Vec<Address>> {
        match (self.draft.address_of(name), self.loaded()) {
            (None, Some(program)) => program.named(name),
            (found, _) => Ok(Vec::from_iter(found)),
        }
    }

    fn describe(&self, address: Address) -> String {
        self.loaded().map_or_else(|| address.to_string(), |program| program.describe(address))
    }

    fn hint_for_name(&self, name: &str) -> String {
        self.loaded().map(|program| program.hint_for_name(name)).unwrap_or_default()
    }

    fn hint_for_address(&self, address: Address) -> String {
        self.loaded().map(|program| program.hint_for_address(address)).unwrap_or_default()
    }
}

//! Brings the notebook into a radare2 process.
//!
//! radare2 can add a fact but seldom take one back, so most undos replace the process.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use regate_ctypes::{Signature, Type};
use regate_image::Address;
use regate_kit::workers::Change;
use regate_kit::{Result, text};
use regate_notebook::{Entry, Key, Kind, Snapshot};

use crate::channel::Script;
use crate::session::{Role, Session};
use crate::{types, words};

pub const ENGINE: &str = "r2";

/// The entries that radare2 shows. Patches and load options are in the file that it is given.
pub fn wanted(notes: &Snapshot) -> BTreeMap<Key, Entry> {
    let shown = notes.entries().filter(|entry| match entry {
        Entry::Variable(variable) => variable.engine == ENGINE,
        Entry::Load { .. } | Entry::Patch(_) | Entry::Tag { .. } | Entry::Note { .. } => false,
        _ => true,
    });
    shown.map(|entry| (entry.key(), entry.clone())).collect()
}

pub fn needs_restart(change: &Change<Key, Entry>) -> bool {
    match change.key.kind {
        Kind::Comment => false,
        Kind::Name => change.new.is_none(),
        _ => change.old.is_some(),
    }
}

impl Session<'_> {
    pub fn apply(&mut self, changes: &[Change<Key, Entry>]) -> Result<()> {
        let mut script = Script::default();
        if changes
            .iter()
            .any(|change| matches!(change.key.kind, Kind::Type | Kind::Prototype | Kind::Variable))
        {
            self.declare_types(&mut script)?;
        }
        let mut functions = Vec::new();
        for change in changes {
            let address = Address(change.key.position);
            match (change.old, change.new) {
                (_, Some(Entry::Comment { text, .. })) => self.comment(&mut script, address, text),
                (Some(Entry::Comment { .. }), None) => _ = script.at(address, "CC-"),
                (old, Some(Entry::Name { .. })) => {
                    if let Some(Entry::Name { name, .. }) = old {
                        self.release(&mut script, name);
                    }
                    self.label(&mut script, address);
                }
                (_, Some(Entry::Prototype { .. })) => {
                    self.label(&mut script, address);
                    functions.push(address);
                }
                (_, Some(Entry::Variable(_) | Entry::Function { defined: true, .. })) => {
                    functions.push(address)
                }
                (_, Some(Entry::Function { defined: false, .. })) => {
                    script.add(format_args!("af- {address}"));
                    self.state.defined.remove(&address);
                }
                (_, Some(Entry::Data { ctype: Some(ctype), .. })) => {
                    self.link_type(&mut script, address, ctype)
                }
                _ => {}
            }
        }
        self.channel.run(&script)?;
        for entry in functions {
            if self.state.defined.contains(&entry) {
                self.edit_function(entry)?;
            } else if self.role == Role::Commands && self.is_code(entry) {
                // A raw command does not say which function it is about.
                self.define(entry)?;
            }
        }
        Ok(())
    }

    fn is_code(&self, address: Address) -> bool {
        self.subject.native().is_none_or(|program| program.image().is_code(address))
    }

    fn comment(&mut self, script: &mut Script, address: Address, comment: &str) {
        let shown = match self.role {
            Role::Commands => text::printable(comment).into_owned(),
            _ => self.state.words.comment(comment),
        };
        script.at(address, "CC-").at(address, format_args!("CCu base64:{}", BASE64_STANDARD.encode(shown)));
    }

    /// Removes the flag of a name, unless another address has just taken the name over.
    fn release(&mut self, script: &mut Script, name: &str) {
        if self.subject.binary.notes().address_of(name).is_none() {
            script.add(format_args!("f-{}", self.state.words.name(name)));
        }
    }

    /// What radare2 is to call an address.
    pub fn name_of(&mut self, address: Address) -> String {
        let (notes, words) = (self.subject.binary.notes(), &mut self.state.words);
        if let Some(name) = notes.name(address) {
            return words.name(name);
        }
        match self.subject.name(address) {
            Some(name) => words.shared_name(&name, address, notes.address_of(&name).is_some()),
            None => format!("sub_{address:x}"),
        }
    }

    fn label(&mut self, script: &mut Script, address: Address) {
        let name = self.name_of(address);
        script.add(format_args!("afn {name} {address}")).flag("functions", &name, address, 1);
        if let Some(signature) = self.signature(address) {
            types::declare_function(script, &name, &signature);
            if signature.noreturn {
                script.add(format_args!("tn {address}"));
            }
        }
    }

    fn notebook_types(&self) -> Option<std::sync::Arc<regate_ctypes::Types>> {
        let program = self.subject.program.as_ref().ok()?;
        program.notes().types(program.image().target).ok()
    }

    fn signature(&self, address: Address) -> Option<Signature> {
        let declaration = self.subject.binary.notes().prototype(address)?;
        Some(self.notebook_types()?.parse_prototype(declaration).ok()?.signature)
    }

    fn parse_type(&self, ctype: &str) -> Option<Type> {
        self.notebook_types()?.parse_type(ctype).ok()
    }

    fn declare_types(&self, script: &mut Script) -> Result<()> {
        let Ok(program) = &self.subject.program else { return Ok(()) };
        let known = program.notes().types(program.image().target)?;
        for definition in known.ordered(known.declared().map(|definition| definition.name.as_str())) {
            // radare2 has formats for the built-in names that it knows, which a typedef would hide.
            if !definition.builtin || !definition.name.ends_with("_t") {
                types::declare(script, definition);
            }
        }
        Ok(())
    }

    fn link_type(&self, script: &mut Script, address: Address, ctype: &str) {
        if let Some(Type::Named { name }) = self.parse_type(ctype) {
            let name = words::identifier(name.rsplit(' ').next().unwrap_or_default());
            script.add(format_args!("tl {name} = {address}"));
        }
    }

    /// Gives a function that radare2 has analysed its prototype and the edits of its variables.
    pub fn edit_function(&mut self, entry: Address) -> Result<()> {
        let (mut script, signature) = (Script::default(), self.signature(entry));
        if let Some(signature) = &signature {
            if let Some(convention) = signature.convention {
                script
                    .at(entry, format_args!("afc {}", types::convention_name(convention)))
                    .at(entry, "afva");
            }
            let arguments = self.arguments(entry, signature)?;
            // In two steps, because a parameter may take the name that another has now.
            for (index, old) in &arguments {
                script.at(entry, format_args!("afvn parameter_{index} {old}"));
            }
            for (index, _) in arguments {
                let name = self.state.words.name(&types::parameter_name(signature, index));
                let ctype = types::spelling(&signature.parameters[index].ctype);
                script.at(entry, format_args!("afvn {name} parameter_{index}"));
                script.at(entry, format_args!("afvt {name} {ctype}"));
            }
        }
        let notes = self.subject.binary.notes();
        for variable in notes.variables(entry, ENGINE).filter(|variable| words::is_plain(&variable.variable))
        {
            let own = &variable.variable;
            if let Some(ctype) = variable.ctype.as_deref().and_then(|ctype| self.parse_type(ctype)) {
                script.at(entry, format_args!("afvt {own} {}", types::of_variable(&ctype)));
            }
            if let Some(name) = &variable.name {
                script.at(entry, format_args!("afvn {} {own}", self.state.words.name(name)));
            }
        }
        // Last, because analysis and renaming rewrite the signature.
        if signature.is_some() || notes.name(entry).is_some() {
            self.label(&mut script, entry);
        }
        self.channel.run(&script).map(drop)
    }
}

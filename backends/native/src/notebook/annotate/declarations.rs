//! C types, prototypes and variables.

use std::sync::Arc;

use regate_ctypes::{Prototype, Signature, Types};
use regate_image::Address;
use regate_kit::{Explain, Result, bail, ensure, text};
use regate_notebook::{Entry, Key, Kind, Variable};

use super::batch::Batch;
use super::labels::checked_name;
use super::{Edit, required};
use crate::listing::word;
use crate::notebook::types::find_definition;

impl Batch<'_> {
    pub(super) fn types_edit(&mut self, edit: &Edit) -> Result<()> {
        self.touches_types = true;
        if edit.remove {
            return self.remove_type(required(&edit.name, "name")?.trim());
        }
        let text = match (&edit.text, &edit.file) {
            (Some(text), None) => text.clone(),
            (None, Some(file)) => self.read_text(file)?,
            _ => bail!("it needs either `text` or `file`."),
        };
        let declared = self.types()?.declare(&text)?;
        if declared.names.is_empty() && declared.functions.is_empty() {
            let cause = declared.warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
            bail!(
                "the text defines no type, constant or function{cause}. Write C, like `struct point {{ int x, y; }};`."
            );
        }
        for name in &declared.names {
            self.store_type(&declared.types, name)?;
        }
        self.notes.extend(declared.warnings);
        self.apply_functions(&declared.functions);
        self.types = Some(Arc::new(declared.types));
        Ok(())
    }

    pub fn store_type(&mut self, types: &Types, name: &str) -> Result<()> {
        let definition =
            types.get(name).with_context(|| format!("the declaration of `{name}` does not define it."))?;
        self.draft.put(Entry::Type { name: name.into(), declaration: types.source(definition) });
        Ok(())
    }

    fn remove_type(&mut self, name: &str) -> Result<()> {
        // The exact name works even while the types do not fit together.
        if !self.draft.remove(&Key::named(Kind::Type, name)) {
            let types = self.types()?;
            self.remove(Key::named(Kind::Type, &find_definition(&types, name)?.name))?;
        }
        self.types = None;
        Ok(())
    }

    /// Gives a header's prototypes to the functions and imports of the same names.
    fn apply_functions(&mut self, functions: &[Prototype]) {
        let mut unknown = Vec::new();
        for Prototype { name, signature } in functions {
            let name = name.as_deref().unwrap_or_default();
            let import = || {
                let program = self.loaded()?;
                let import = program.image().imports().iter().find(|import| import.name == name)?;
                program.import_address(import)
            };
            let own = self.draft.address_of(name).or_else(|| self.symbol_named(name));
            match own.filter(|address| self.is_function(*address)).or_else(import) {
                Some(address) => self.set_prototype(address, signature),
                None => unknown.push(name),
            }
        }
        if !unknown.is_empty() {
            self.notes.push(format!(
                "no function has the name of these prototypes, so they are not kept: {}.",
                text::list(unknown, 5)
            ));
        }
    }

    pub fn set_prototype(&mut self, address: Address, signature: &Signature) {
        self.draft.put(Entry::Prototype {
            address,
            declaration: signature.declare("f"),
            noreturn: signature.noreturn,
        });
    }

    pub(super) fn prototype_edit(&mut self, address: Address, edit: &Edit) -> Result<()> {
        if edit.remove {
            return self.remove(Key::at(Kind::Prototype, self.without_thumb_bit(address)));
        }
        let address = self.function_entry(address)?;
        let text = edit.text.clone().or(edit.ctype.clone());
        let prototype = self.types()?.parse_prototype(required(&text, "text")?)?;
        self.set_prototype(address, &prototype.signature);
        self.also_rename(address, edit)?;
        let is_nameless = self.draft.name(address).is_none()
            && self.program()?.name(address).is_some_and(|name| name.starts_with("sub_"));
        let is_meant = |name: &String| name != "f" && regate_program::spelled_address(name).is_none();
        match prototype.name.filter(|name| is_nameless && is_meant(name)) {
            Some(name) if self.draft.address_of(&name).or_else(|| self.symbol_named(&name)).is_some() => {
                self.notes.push(format!(
                    "{} names something else, so {address} keeps its name.",
                    text::quote(&name)
                ));
            }
            Some(name) => self.rename(address, &name)?,
            None => {}
        }
        Ok(())
    }

    pub(super) fn variable_edit(&mut self, address: Address, edit: &Edit) -> Result<()> {
        let function =
            if edit.remove { self.without_thumb_bit(address) } else { self.function_entry(address)? };
        let engine = word(
            &edit
                .engine
                .context("it needs `engine`: native, r2, ghidra or angr, whichever showed the variable.")?,
        );
        let shown = checked_name(required(&edit.variable, "variable")?)?;
        // The caller knows a variable by the name that it shows now.
        let edited = || self.draft.variables(function, &engine);
        let renamed = edited().find(|old| old.name.as_ref() == Some(&shown));
        let lasting = || (self.variable_key)(self.program().ok()?, function, &shown);
        let key = (engine == "native" && renamed.is_none()).then(lasting).flatten().unwrap_or(shown);
        let old = renamed.or(edited().find(|old| old.variable == key));
        let fresh = Variable { function, engine: engine.clone(), variable: key, name: None, ctype: None };
        let mut variable = old.cloned().unwrap_or(fresh);
        if edit.remove {
            return self.remove(Entry::Variable(variable).key());
        }
        ensure!(edit.name.is_some() || edit.ctype.is_some(), "it needs `name` or `type`.");
        variable.name = edit.name.clone().or(variable.name).filter(|name| !name.is_empty());
        variable.ctype = edit.ctype.clone().or(variable.ctype).filter(|ctype| !ctype.is_empty());
        self.set_variable(variable)
    }

    pub fn set_variable(&mut self, mut variable: Variable) -> Result<()> {
        if let Some(name) = &mut variable.name {
            *name = checked_name(name)?;
            let is_identifier = !name.starts_with(|c: char| c.is_ascii_digit())
                && name
                    .chars()
                    .all(|c| c == '_' || c.is_ascii_alphanumeric() || !c.is_ascii() && !c.is_whitespace());
            ensure!(is_identifier, "{} is no C identifier; use letters, digits and `_`.", text::quote(name));
            let mut others = self.draft.variables(variable.function, &variable.engine);
            if let Some(other) =
                others.find(|other| other.variable != variable.variable && other.name.as_ref() == Some(name))
            {
                bail!(
                    "{} is already the name of {} in this function.",
                    text::quote(name),
                    text::quote(&other.variable)
                );
            }
        }
        if let Some(ctype) = &mut variable.ctype {
            let types = self.types()?;
            let parsed = types.parse_type(ctype)?;
            types.layout(&parsed)?;
            *ctype = parsed.to_string();
        }
        let is_empty = variable.name.is_none() && variable.ctype.is_none();
        let entry = Entry::Variable(variable);
        if is_empty {
            _ = self.draft.remove(&entry.key())
        } else {
            self.draft.put(entry)
        }
        Ok(())
    }

    /// Reads the types back as they are stored, and follows them in all that uses them.
    pub fn recheck_types(&mut self) -> Result<()> {
        self.types = None;
        let types = self.types()?;
        let users = [Kind::Data, Kind::Prototype, Kind::Variable]
            .into_iter()
            .flat_map(|kind| self.draft.of_kind(kind));
        for entry in Vec::from_iter(users.cloned()) {
            let place = || format!("the {} at {}", entry.kind().name(), entry.address().unwrap_or_default());
            match &entry {
                Entry::Data { address, ctype: Some(ctype), .. } => self.define_data(*address, ctype),
                Entry::Prototype { declaration, .. } => {
                    types.parse_prototype(declaration).map(drop).map_err(Into::into)
                }
                Entry::Variable(variable) => self.set_variable(variable.clone()),
                _ => Ok(()),
            }
            .with_context(place)?;
        }
        Ok(())
    }
}

//! The notebook, as the decompiler asks for it.

use std::borrow::Cow;
use std::sync::Arc;

use regate_ctypes::Types;
use regate_decompiler::{Notes, VariableEdit};
use regate_image::Address;
use regate_notebook::{Entry, Kind};
use regate_program::Program;

pub struct Annotated {
    pub program: Program,
    pub types: Arc<Types>,
}

impl Notes for Annotated {
    fn name(&self, address: Address) -> Option<Cow<'_, str>> {
        self.program.name(address)
    }

    fn library_name(&self, function: Address) -> Option<&str> {
        self.program.library_name(function)
    }

    fn prototype(&self, function: Address) -> Option<&str> {
        self.program.notes().prototype(function)
    }

    fn data(&self, address: Address) -> Option<(Address, &str)> {
        let before = Address(0)..Address(address.0.saturating_add(1));
        match self.program.notes().within(Kind::Data, before).next_back()? {
            Entry::Data { address: start, ctype: Some(ctype), size } if address - *start < *size => {
                Some((*start, ctype))
            }
            _ => None,
        }
    }

    fn variables(&self, function: Address) -> Vec<VariableEdit<'_>> {
        let edits = self.program.notes().variables(function, "native");
        edits
            .map(|edit| VariableEdit {
                variable: &edit.variable,
                name: edit.name.as_deref(),
                ctype: edit.ctype.as_deref(),
            })
            .collect()
    }

    fn types(&self) -> &Types {
        &self.types
    }
}

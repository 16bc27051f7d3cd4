//! `symbols`, the file's and the notebook's, by address.

use std::fmt;

use itertools::Either::{Left, Right};
use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Page, Result, Tool};
use regate_program::verbs::ListArguments;
use schemars::JsonSchema;
use serde::Serialize;

use super::Name;
use crate::listing::word;
use crate::{Native, filtering};

pub fn tool() -> Tool<Native> {
    let description = "List names from the file, its debug information and the notebook.";
    Tool::new("symbols", description, Effect::Reads, symbols)
}

#[derive(Serialize, JsonSchema)]
struct SymbolRow {
    address: Address,
    size: u64,
    #[serde(flatten)]
    name: Name,
    kind: String,
    source: String,
}

impl fmt::Display for SymbolRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {} {}", self.address, self.size, self.kind, self.name)?;
        if self.source == "symbol_table" { Ok(()) } else { write!(f, " [{}]", self.source) }
    }
}

fn symbols(native: &Native, call: &Call, list: ListArguments) -> Result<Page<SymbolRow>> {
    let program = native.library.program(&list.binary)?;
    if !list.filter.matches_all() {
        program.prepare_names();
    }
    let from_file = filtering::chosen(&program, program.image().symbols(), &list.filter, |filter, symbol| {
        filter.matches(&symbol.name) || filter.matches(&program.symbol_name(symbol))
    });
    let from_notes = program.notes().names().filter(|(_, name)| list.filter.matches(name));
    let merged = from_notes.merge_join_by(from_file, |(address, _), symbol| *address <= symbol.address);
    let page = Page::of(merged.collect_vec(), list.paging, call.budget(), |either| match either {
        Left((address, name)) => {
            let function = program.analysis().function_at(address);
            SymbolRow {
                address,
                size: function.map_or(0, |function| function.size),
                name: Name { name: name.into(), demangled: None },
                kind: if function.is_some() { "function" } else { "label" }.into(),
                source: "notebook".into(),
            }
        }
        Right(symbol) => SymbolRow {
            address: symbol.address,
            size: symbol.size,
            name: Name::new(&symbol.name),
            kind: word(&symbol.kind),
            source: word(&symbol.source),
        },
    });
    Ok(page.headed("address size kind name").noting(program.caveats()))
}

//! `exports`, with what the notebook calls them.

use std::fmt;

use regate_image::{Address, Export, demangle_short};
use regate_kit::{Call, Effect, Page, Result, Tool, text};
use regate_program::verbs::ListArguments;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Name, or_dash};
use crate::{Native, filtering};

pub fn tool() -> Tool<Native> {
    Tool::new("exports", "List exports.", Effect::Reads, exports)
}

#[derive(Serialize, JsonSchema)]
struct ExportRow {
    address: Option<Address>,
    #[serde(flatten)]
    name: Name,
    ordinal: Option<u32>,
    forwarder: Option<String>,
    /// What the notebook calls it.
    renamed: Option<String>,
}

impl fmt::Display for ExportRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", or_dash(self.address), self.name)?;
        self.ordinal.iter().try_for_each(|ordinal| write!(f, " #{ordinal}"))?;
        self.forwarder.iter().try_for_each(|other| write!(f, " -> {}", Name::new(other)))?;
        self.renamed.iter().try_for_each(|name| write!(f, " (renamed {})", text::one_line(name)))
    }
}

fn exports(native: &Native, call: &Call, list: ListArguments) -> Result<Page<ExportRow>> {
    let program = native.library.program(&list.binary)?;
    let renamed = |export: &Export| program.notes().name(export.address?);
    if !list.filter.matches_all() {
        program.prepare_names();
    }
    // Nearly every export is a symbol too, whose name is already demangled.
    let readable = |export: &Export| {
        let mut symbols = program.image().symbols_at(export.address?).iter();
        symbols.find(|symbol| symbol.name == export.name).map(|symbol| program.symbol_name(symbol))
    };
    let chosen = filtering::chosen(&program, program.image().exports(), &list.filter, |filter, export| {
        filter.matches(&export.name)
            || renamed(export).is_some_and(|name| filter.matches(name))
            || (readable(export).or_else(|| demangle_short(&export.name).map(Into::into)))
                .is_some_and(|name| filter.matches(&name))
    });
    let page = Page::of(chosen, list.paging, call.budget(), |export| ExportRow {
        address: export.address,
        name: Name::new(&export.name),
        ordinal: export.ordinal,
        forwarder: export.forwarder.clone(),
        renamed: renamed(export).map(String::from),
    });
    Ok(page.noting(program.caveats()))
}

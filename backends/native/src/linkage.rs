//! `imports`, `exports` and `symbols`.

use std::fmt;

use itertools::Either::{Left, Right};
use itertools::Itertools;
use rayon::prelude::*;
use regate_image::{Address, Export, Import, demangle, demangle_short};
use regate_kit::{Call, Effect, Page, Result, Tool, text};
use regate_program::verbs::ListArguments;
use schemars::JsonSchema;
use serde::Serialize;

use crate::listing::word;
use crate::triage::capabilities::capability;
use crate::{Native, filtering};

const SHOWN_CHARACTERS: usize = 200;

pub fn imports_tool() -> Tool<Native> {
    let description = "List imports with their use counts, filtered by name, library or capability.";
    Tool::new("imports", description, Effect::Reads, imports)
}

pub fn exports_tool() -> Tool<Native> {
    Tool::new("exports", "List exports.", Effect::Reads, exports)
}

pub fn symbols_tool() -> Tool<Native> {
    let description = "List names from the file, its debug information and the notebook.";
    Tool::new("symbols", description, Effect::Reads, symbols)
}

/// A name as the file has it, and readable if it is mangled.
#[derive(Serialize, JsonSchema)]
struct Name {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
}

impl Name {
    fn new(name: &str) -> Self {
        Self { name: name.into(), demangled: demangle(name).map(|names| names.full) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::one_line(&text::shorten(
            self.demangled.as_ref().unwrap_or(&self.name),
            SHOWN_CHARACTERS,
        )))
    }
}

fn or_dash(address: Option<Address>) -> String {
    address.map_or("-".into(), |address| address.to_string())
}

#[derive(Serialize, JsonSchema)]
struct ImportRow {
    /// Its thunk, or else its slot.
    address: Option<Address>,
    #[serde(flatten)]
    name: Name,
    library: Option<String>,
    capability: Option<&'static str>,
    uses: usize,
    delayed: bool,
}

impl fmt::Display for ImportRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", or_dash(self.address), self.uses, self.name)?;
        self.library
            .iter()
            .try_for_each(|library| write!(f, " {}", text::one_line(&text::shorten(library, 80))))?;
        self.capability
            .iter()
            .chain(self.delayed.then_some(&"delayed"))
            .try_for_each(|flag| write!(f, " [{flag}]"))
    }
}

/// For each import. A large program calls some of them a hundred thousand times.
struct UseCounts(Vec<usize>);

fn imports(native: &Native, call: &Call, list: ListArguments) -> Result<Page<ImportRow>> {
    let program = native.library.program(&list.binary)?;
    let (all, analysis) = (program.image().imports(), program.analysis());
    let count = |import| analysis.references_to_import(import).len();
    let uses = program.memo(|| UseCounts(all.par_iter().map(count).collect()));
    let matches = |(import, _): &(&Import, &usize)| {
        let texts = [Some(import.name.as_str()), import.library.as_deref(), capability(&import.name)];
        list.filter.matches_all()
            || texts.into_iter().flatten().any(|text| list.filter.matches(text))
            || demangle(&import.name).is_some_and(|names| list.filter.matches(&names.full))
    };
    let chosen = all.iter().zip(&uses.0).filter(matches).collect_vec();
    let page = Page::of(chosen, list.paging, call.budget(), |(import, uses)| ImportRow {
        address: program.import_address(import),
        name: Name::new(&import.name),
        library: import.library.clone(),
        capability: capability(&import.name),
        uses: *uses,
        delayed: import.delayed,
    });
    Ok(page.headed("address uses name library").noting(program.caveats()))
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

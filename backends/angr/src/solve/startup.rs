//! What stands in for the start-up code that a search leaves out.

use std::collections::BTreeSet;

use regate_analysis::Function;
use regate_image::{Address, EntryKind, Format, Image, Kind, SymbolKind};
use regate_kit::{Result, ensure};
use regate_program::listing::Lister;
use serde::Serialize;

use crate::subject::Subject;

const LONGEST_LIBRARY_NAME: usize = 32;
const LONGEST_CTYPE_INIT: u32 = 48;

#[derive(Serialize)]
pub struct Startup {
    main: Option<u64>,
    constructors: Vec<u64>,
    linked: Vec<(u64, String)>,
    /// More such functions, which were told by their behaviour.
    pub recognised: Vec<(u64, String)>,
    /// Whether much of a linked-in C library will run its own code.
    is_stripped: bool,
    indirect: Vec<(u64, u64)>,
    global_pointer: Option<u64>,
}

impl Startup {
    /// For the whole program, or for a call of the function at `called`.
    pub fn new(subject: &Subject, called: Option<Address>) -> Result<Self> {
        let own = match called {
            Some(entry) => {
                let function = subject.analysis().function_at(entry);
                function.map(|function| subject.constructors_for(function, &[])).unwrap_or_default()
            }
            None => subject.constructors(),
        };
        let constructors = ctype_init(subject).into_iter().chain(own);
        Ok(Self {
            main: if called.is_some() { None } else { main(subject)? },
            constructors: constructors.map(|function| subject.to_angr(function.entry)).collect(),
            linked: linked(subject),
            recognised: Vec::new(),
            is_stripped: subject
                .library_start()
                .is_some_and(|start| subject.image().symbols_at(start).is_empty()),
            indirect: indirect(subject.image()),
            global_pointer: subject.image().global_pointer().map(|address| address.0),
        })
    }
}

/// Only a dynamic ELF's start-up code is short enough to run; it calls the constructors.
fn main(subject: &Subject) -> Result<Option<u64>> {
    let image = subject.image();
    let main = subject.analysis().main().map(|main| subject.to_angr(main.entry));
    let is_program = !matches!(image.kind, Kind::SharedLibrary | Kind::Object | Kind::Driver | Kind::Core);
    ensure!(
        main.is_some() || (is_program && image.entry.is_some()),
        "This {} has no `main`. Give `function`.",
        image.kind
    );
    let starts_quickly = crate::layout::angr_loads(image)
        && image.imports().iter().any(|import| import.name == "__libc_start_main");
    Ok(main.filter(|_| !starts_quickly))
}

/// Named functions that may be a linked-in C library's. In a dynamic ELF, they are the program's own.
fn linked(subject: &Subject) -> Vec<(u64, String)> {
    let image = subject.image();
    if image.format != Format::Pe && !image.imports().is_empty() {
        return Vec::new();
    }
    let symbols = image.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Function);
    let given = subject
        .notes()
        .names()
        .map(|(address, name)| (address, subject.library_name(address).unwrap_or(name)));
    let names = symbols.map(|symbol| (symbol.address, symbol.name.as_str())).chain(given);
    names
        .filter(|(_, name)| name.len() < LONGEST_LIBRARY_NAME)
        .map(|(address, name)| (subject.to_angr(address), name.into()))
        .collect()
}

/// Each slot that start-up code fills by calling a resolver. angr's loader misses those of stripped files.
fn indirect(image: &Image) -> Vec<(u64, u64)> {
    let resolvers = image.entry_points().iter().filter(|entry| entry.kind == EntryKind::IfuncResolver);
    let resolvers = BTreeSet::from_iter(resolvers.map(|entry| entry.address));
    let slots =
        image.pointers().iter().filter(|slot| resolvers.contains(&image.target.code_address(slot.target).0));
    slots.map(|pointer| (pointer.slot.0, pointer.target.0)).collect()
}

/// A static glibc's `isalpha` and `toupper` read their tables through pointers that this sets. It calls nothing,
/// and skips the 128 entries that each table has for negative characters.
fn ctype_init(subject: &Subject) -> Option<&Function> {
    let analysis = subject.analysis();
    let callees = |function| analysis.callees(function).into_iter().filter_map(|at| analysis.function_at(at));
    let start = analysis.function_at(subject.library_start()?)?;
    let mut early = callees(start).flat_map(|callee| callees(callee).chain([callee]));
    early.find(|function| {
        let mentions = |number: &str| {
            let Ok(mut lister) = Lister::new(subject) else { return false };
            let mut addresses = lister.starts_in(function, function.entry).into_iter();
            addresses.any(|address| subject.instruction(address).trim_end_matches(']').ends_with(number))
        };
        function.instruction_count <= LONGEST_CTYPE_INIT
            && analysis.callees(function).is_empty()
            && mentions("0x100")
            && mentions("0x200")
    })
}

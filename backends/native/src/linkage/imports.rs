//! `imports`, with how often each is used.

use std::fmt;

use itertools::Itertools;
use rayon::prelude::*;
use regate_image::{Address, Import, demangle};
use regate_kit::{Call, Effect, Page, Result, Tool, text};
use regate_program::verbs::ListArguments;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Name, or_dash};
use crate::Native;
use crate::triage::capabilities::capability;

pub fn tool() -> Tool<Native> {
    let description = "List imports with their use counts, filtered by name, library or capability.";
    Tool::new("imports", description, Effect::Reads, imports)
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

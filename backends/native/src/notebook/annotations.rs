//! `annotations`: the notebook, read back.

use std::ops::Range;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Many, Page, Result, Tool};
use regate_notebook::{Entry, Kind, Snapshot};
use regate_program::{At, Binary};
use schemars::JsonSchema;
use serde::Deserialize;

use super::query::{AtRevision, Query};
use super::rows::{self, EntryRow};
use crate::Native;

const PLACED_KINDS: [Kind; 7] =
    [Kind::Name, Kind::Comment, Kind::Tag, Kind::Function, Kind::Data, Kind::Prototype, Kind::Variable];

pub fn tool() -> Tool<Native> {
    let description = "Read the notebook: names, comments, tags, definitions, notes and patches. Start here to resume work.";
    Tool::new("annotations", description, Effect::Reads, annotations)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    #[serde(default)]
    kind: Vec<Kind>,
    /// A function's entry gives all within it
    #[serde(default)]
    at: Many<At>,
    #[serde(flatten)]
    query: Query,
}

fn ranges_of(binary: &Binary, places: &[At]) -> Result<Vec<Range<Address>>> {
    let mut ranges = Vec::new();
    for at in places {
        let program = binary.program()?;
        let address = program.resolve(at)?;
        let function =
            program.image().is_code(address).then(|| program.analysis().function_at(address)).flatten();
        ranges.push(address..address + function.map_or(1, |function| function.size.max(1)));
        ranges.extend(function.into_iter().flat_map(|function| function.ranges.iter().cloned()));
    }
    Ok(ranges)
}

/// The entries that may match, found through the notebook's order.
fn candidates<'a>(notes: &'a Snapshot, kinds: &[Kind], ranges: &[Range<Address>]) -> Vec<&'a Entry> {
    if !ranges.is_empty() {
        let placed = PLACED_KINDS
            .iter()
            .cartesian_product(ranges)
            .flat_map(|(kind, range)| notes.within(*kind, range.clone()));
        let found = placed
            .chain(notes.of_kind(Kind::Patch))
            .sorted_by_cached_key(|entry| (entry.address(), entry.key()));
        found.dedup().collect()
    } else if kinds.is_empty() {
        notes.entries().collect()
    } else {
        kinds.iter().sorted().dedup().flat_map(|kind| notes.of_kind(*kind)).collect()
    }
}

fn annotations(native: &Native, call: &Call, arguments: Arguments) -> Result<AtRevision<EntryRow>> {
    let Arguments { binary, kind: kinds, at, query } = arguments;
    let (filter, paging) = (&query.filter, query.paging);
    let binary = native.library.binary(&binary)?;
    let (notes, ranges, program) = (binary.notes(), ranges_of(&binary, &at)?, binary.program().ok());
    let is_wanted = |entry: &Entry| {
        (kinds.is_empty() || kinds.contains(&entry.kind()))
            && (ranges.is_empty()
                || entry.address().is_some_and(|address| ranges.iter().any(|range| range.contains(&address))))
            && (filter.matches_all() || filter.matches(&rows::content(entry)))
    };
    let row = |entry| EntryRow::of(entry, program.as_ref());
    let page = if let Some(mut changes) = query.changes(&binary)? {
        changes.retain(|change| is_wanted(change.entry()));
        Page::of(&changes, paging, call.budget(), |change| EntryRow::of_change(change, program.as_ref()))
    } else if kinds.is_empty() && ranges.is_empty() && filter.matches_all() {
        Page::from_offset(notes.entries().skip(paging.offset).map(row), notes.len(), paging, call.budget())
    } else {
        let mut entries = candidates(notes, &kinds, &ranges);
        entries.retain(|entry| is_wanted(entry));
        Page::of(entries, paging, call.budget(), row)
    };
    Ok(AtRevision { revision: notes.revision(), page })
}

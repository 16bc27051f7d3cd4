//! `strings`, each with the functions that use it.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use regate_analysis::{Encoding, ReferenceKind, StringLiteral};
use regate_image::Address;
use regate_kit::{Call, Effect, Page, Result, Tool, text};
use regate_program::Program;
use regate_program::verbs::ListArguments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::graph::calls::Node;
use crate::{Native, filtering};

const SHOWN_CHARACTERS: usize = 200;
const SHOWN_USERS: usize = 4;
/// How many slots back from a pointer the start of its table may lie.
const LONGEST_TABLE: u64 = 64;

pub fn tool() -> Tool<Native> {
    let description = "List ASCII, UTF-8 and UTF-16 strings with the functions that use each.";
    Tool::new("strings", description, Effect::Reads, strings)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(flatten)]
    list: ListArguments,
    #[serde(default)]
    min_length: u32,
    /// Only those that something refers to
    #[serde(default)]
    used: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct StringRow {
    address: Address,
    text: String,
    /// `ascii`, `utf8` or `utf16`.
    #[schemars(with = "String")]
    encoding: Encoding,
    functions: Vec<Node>,
}

impl StringRow {
    pub fn new(program: &Program, string: &StringLiteral) -> Self {
        Self {
            address: string.address,
            text: string.text(program.image()).into(),
            encoding: string.encoding,
            functions: users(program, string.range())
                .into_iter()
                .map(|user| Node::at(program, user))
                .collect(),
        }
    }

    pub fn shown(&self, characters: usize, users: usize) -> String {
        let wide = if self.encoding == Encoding::Utf16 { "L" } else { "" };
        let arrow = if self.functions.is_empty() { "" } else { " <- " };
        let (literal, users) = (text::literal(&self.text, characters), text::list(&self.functions, users));
        format!("{} {wide}{literal}{arrow}{users}", self.address)
    }
}

impl fmt::Display for StringRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown(SHOWN_CHARACTERS, SHOWN_USERS))
    }
}

fn strings(native: &Native, call: &Call, arguments: Arguments) -> Result<Page<StringRow>> {
    let Arguments { list, min_length, used } = arguments;
    let program = native.library.program(&list.binary)?;
    let (image, analysis) = (program.image(), program.analysis());
    let describe = |string| StringRow::new(&program, string);
    let undefined = Vec::from_iter(program.notes().undefined_data());
    let page = if list.filter.matches_all() && min_length == 0 && !used && undefined.is_empty() {
        Page::of(analysis.strings(), list.paging, call.budget(), describe)
    } else {
        let chosen = filtering::chosen(&program, analysis.strings(), &list.filter, |filter, string| {
            let text = string.text(image);
            filter.matches(&text)
                && undefined.binary_search(&string.address).is_err()
                && (min_length == 0 || text.chars().count() >= min_length as usize)
                && (!used || analysis.references_into(string.range()).len() > 0)
        });
        Page::of(chosen, list.paging, call.budget(), describe)
    };
    Ok(page.noting(program.caveats()))
}

/// The entries of the functions that refer to these bytes, directly or through a pointer or a table of
/// them. Users of the whole string come before those that share only its tail.
pub fn users(program: &Program, bytes: Range<Address>) -> Vec<Address> {
    let analysis = program.analysis();
    let sources = analysis.references_into(bytes).flat_map(|reference| match reference.kind {
        ReferenceKind::Pointer => users_of_slot(program, reference.from),
        _ => vec![reference.from],
    });
    sources.filter_map(|from| Some(analysis.function_containing(from)?.entry)).unique().collect()
}

/// Code names only the start of a table, so walk back over the pointers before this one.
fn users_of_slot(program: &Program, slot: Address) -> Vec<Address> {
    let (analysis, size) = (program.analysis(), program.image().target.pointer_size() as i64);
    let slots = (0..LONGEST_TABLE as i64).map(|back| slot.offset(-back * size));
    let mut table = slots.take_while(|slot| !analysis.references_from(*slot..*slot + 1).is_empty());
    let start = table.find(|slot| analysis.references_to(*slot).len() > 0);
    start
        .into_iter()
        .flat_map(|start| analysis.references_to(start))
        .map(|reference| reference.from)
        .collect()
}

//! `function`: what one function touches and is touched by.

use std::fmt;

use itertools::Itertools;
use regate_analysis::{Block, EdgeKind, Function, Reference, ReferenceKind};
use regate_image::{Address, demangle};
use regate_kit::{Call, Effect, Many, Page, Paging, Result, Tool, text};
use regate_program::verbs::FunctionRow;
use regate_program::{At, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::graph::calls::{self, Node};
use crate::{Native, constants};

/// How much of each list the text shows. JSON has all.
const SHOWN: usize = 24;

pub fn tool() -> Tool<Native> {
    let description = "Summarise functions: callers, callees, strings, globals, constants, complexity.";
    Tool::new("function", description, Effect::Reads, function)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: Many<At>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct UsedString {
    address: Address,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Summary {
    #[serde(flatten)]
    row: FunctionRow,
    /// The notebook's prototype, or else the demangled signature.
    signature: Option<String>,
    comment: Option<String>,
    tags: Vec<String>,
    instructions: u32,
    blocks: usize,
    /// Cyclomatic.
    complexity: usize,
    loops: usize,
    callers: Vec<Node>,
    /// Code and data that hold its address.
    referenced_by: Vec<Node>,
    callees: Vec<Node>,
    strings: Vec<UsedString>,
    /// Variables, and functions whose address it takes.
    globals: Vec<Node>,
    constants: Vec<String>,
}

fn function(native: &Native, call: &Call, arguments: Arguments) -> Result<Page<Summary>> {
    let program = native.library.program(&arguments.binary)?;
    let functions: Vec<_> = arguments.at.iter().map(|at| program.function(at)).try_collect()?;
    let page = Page::of(functions, arguments.paging, call.budget(), |function| summarize(&program, function));
    Ok(page.noting(program.caveats()))
}

fn summarize(program: &Program, function: &Function) -> Summary {
    let (analysis, notes, entry) = (program.analysis(), program.notes(), function.entry);
    let nodes =
        |addresses: Vec<Address>| addresses.into_iter().unique().map(|at| Node::at(program, at)).collect();
    let blocks = analysis.blocks(program.image(), function);
    let decisions =
        blocks.iter().map(|block| block.edges.iter().unique_by(|edge| edge.to).count().saturating_sub(1));

    let (calls_in, holders): (Vec<_>, Vec<_>) = regate_program::references::references_to(program, entry)
        .into_iter()
        .partition(|reference| reference.kind.is_call());
    let owner = |from: Address| analysis.function_containing(from).map_or(from, |user| user.entry);
    let holders = holders.iter().filter(|reference| !function.contains(reference.from));

    let (calls_out, others): (Vec<&Reference>, Vec<_>) =
        analysis.references_of(function).partition(|reference| reference.kind.is_call());
    let is_table = |to| function.jump_tables.iter().any(|table| table.range.contains(&to));
    let data =
        others.iter().filter(|reference| reference.kind != ReferenceKind::Jump && !is_table(reference.to));
    let (strings, globals): (Vec<_>, Vec<_>) =
        data.map(|reference| reference.to).unique().partition_map(|to| {
            match crate::listing::string_behind(program, to) {
                Some((address, text)) => itertools::Either::Left(UsedString { address, text: text.into() }),
                None => itertools::Either::Right(to),
            }
        });

    let is_address = |(at, value): &(Address, u64)| {
        analysis.references_from(*at..*at + 1).iter().any(|reference| reference.to.0 == *value)
    };
    let values = analysis.constants(program.image(), function).into_iter().filter(|found| !is_address(found));
    let values = values.map(|(_, value)| value).filter(|value| constants::is_notable(*value)).unique();
    let described = values.sorted_by_key(|value| *value <= 0xffff).map(|value| {
        match constants::meaning(value, program.image().target.endian) {
            Some(meaning) => format!("{value:#x} ({meaning})"),
            None => format!("{value:#x}"),
        }
    });

    let demangled = || demangle(&program.image().symbols_at(entry).first()?.name).map(|names| names.full);
    Summary {
        row: crate::functions::row(program, function),
        signature: notes.prototype(entry).map(String::from).or_else(demangled),
        comment: notes.comment(entry).map(String::from),
        tags: notes.tags(entry).map(|(tag, _)| tag.into()).collect(),
        instructions: function.instruction_count,
        blocks: blocks.len(),
        complexity: 1 + decisions.sum::<usize>(),
        loops: loop_count(&blocks, entry),
        callers: nodes(calls_in.iter().map(|call| owner(call.from)).collect()),
        referenced_by: nodes(holders.map(|reference| owner(reference.from)).collect()),
        callees: nodes(calls_out.iter().map(|call| calls::canonical(program, call.to)).collect()),
        strings,
        globals: nodes(globals),
        constants: described.collect(),
    }
}

/// Counts the targets of back edges, by a depth-first walk. A backward jump alone is often no loop.
fn loop_count(blocks: &[Block], entry: Address) -> usize {
    #[derive(Clone, Copy, PartialEq)]
    enum Walk {
        Unseen,
        Open,
        Done,
    }

    let index_of = |address| blocks.binary_search_by_key(&address, |block| block.range.start).ok();
    let (mut state, mut heads) = (vec![Walk::Unseen; blocks.len()], Vec::new());
    let mut stack = Vec::from_iter(index_of(entry).map(|first| (first, 0)));
    while let Some((block, next_edge)) = stack.pop() {
        let Some(edge) = blocks[block].edges.get(next_edge) else {
            state[block] = Walk::Done;
            continue;
        };
        state[block] = Walk::Open;
        stack.push((block, next_edge + 1));
        match index_of(edge.to).filter(|_| edge.kind != EdgeKind::TailCall).map(|next| (next, state[next])) {
            Some((next, Walk::Unseen)) => stack.push((next, 0)),
            Some((_, Walk::Open)) => heads.push(edge.to),
            _ => {}
        }
    }
    heads.into_iter().unique().count()
}

/// A list that must be cut keeps the real names.
fn named_first(nodes: &[Node], most: usize) -> String {
    let is_made_up = |node: &&Node| nodes.len() > most && node.name.ends_with(&format!("{:x}", node.address));
    text::list(nodes.iter().sorted_by_key(is_made_up), most)
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FunctionRow { address, name, size, flags } = &self.row;
        write!(f, "{address} {}: {size} bytes, ", text::one_line(&text::shorten(name, 300)))?;
        let counts =
            [(self.instructions as usize, "instruction"), (self.blocks, "block"), (self.loops, "loop")];
        write!(
            f,
            "{}, complexity {}",
            counts.map(|(n, noun)| text::count(n, noun)).join(", "),
            self.complexity
        )?;
        flags.iter().try_for_each(|flag| write!(f, ", {flag}"))?;
        let line = |text: &Option<String>| {
            text.as_deref().map(|text| text::one_line(&text::shorten(text, 1000)).into())
        };
        let lines = [
            ("signature", line(&self.signature).unwrap_or_default()),
            ("comment", line(&self.comment).unwrap_or_default()),
            ("tags", text::list(&self.tags, SHOWN)),
            (
                "callers",
                if self.callers.is_empty() { "none".into() } else { named_first(&self.callers, SHOWN) },
            ),
            ("address held by", text::list(&self.referenced_by, SHOWN)),
            ("callees", named_first(&self.callees, 2 * SHOWN)),
            ("strings", text::list(self.strings.iter().map(|used| text::literal(&used.text, 80)), SHOWN)),
            ("globals", named_first(&self.globals, SHOWN)),
            ("constants", text::list(&self.constants, SHOWN)),
        ];
        lines
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(key, text)| write!(f, "\n  {key}: {text}"))
    }
}

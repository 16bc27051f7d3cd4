//! The Markdown report: the triage, the notebook's findings, and how the annotated functions connect.

use std::collections::BTreeSet;
use std::fmt::Write;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Result, text};
use regate_notebook::{Entry, Kind};
use regate_program::{Binary, Program};

use crate::graph::callgraph::{callees_row, start_of};
use crate::graph::mermaid::Chart;
use crate::graph::{calls, paths};
use crate::notebook::content;
use crate::triage::Triage;
use crate::triage::capabilities::capability;

/// Renderers give up on larger charts, and readers sooner.
const MOST_CHARTED: usize = 40;
const MOST_EDGES_A_NODE: usize = 10;
const LONGEST_PATH: usize = 8;

pub fn markdown(binary: &Binary) -> Result<String> {
    let (notes, program) = (binary.notes(), binary.program().ok());
    let mut out = format!("# {}\n\n## Triage\n\n", escaped(&binary.path().to_string()));
    out += &fenced("text", &Triage::of(binary)?.to_string());

    for entry in notes.of_kind(Kind::Note) {
        if let Entry::Note { title, text } = entry {
            write!(out, "\n## {}\n\n{}\n", escaped(title), text.lines().map(escaped).join("  \n"))?;
        }
    }
    let kinds =
        [Kind::Name, Kind::Prototype, Kind::Data, Kind::Comment, Kind::Tag, Kind::Variable, Kind::Function];
    let findings =
        kinds.into_iter().flat_map(|kind| notes.of_kind(kind)).sorted_by_key(|entry| entry.address());
    table(&mut out, "Findings", program.as_ref(), findings)?;
    table(&mut out, "Patches", program.as_ref(), notes.of_kind(Kind::Patch))?;

    let mut types = notes.of_kind(Kind::Type).filter_map(|entry| match entry {
        Entry::Type { declaration, .. } => Some(declaration.trim_end()),
        _ => None,
    });
    let types = types.join("\n");
    if !types.is_empty() {
        write!(out, "\n## Types\n\n{}", fenced("c", &types))?;
    }
    if let Some(program) = &program {
        let legend = "The start, the annotated functions and the calls that join them, with their notable imports. \
            A dotted line takes an address.";
        write!(out, "\n## Call graph\n\n{legend}\n\n{}", fenced("mermaid", &call_graph(program)))?;
    }
    Ok(out)
}

fn table<'a>(
    out: &mut String,
    title: &str,
    program: Option<&Program>,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<()> {
    for (index, entry) in entries.enumerate() {
        if index == 0 {
            write!(out, "\n## {title}\n\n| address | place | kind | says |\n| --- | --- | --- | --- |\n")?;
        }
        let address = entry.address().unwrap_or_default();
        let place = program.and_then(|program| program.label(address)).unwrap_or_default();
        let says = content(entry).lines().map(escaped).join("<br>");
        writeln!(out, "| {address} | {} | {} | {says} |", escaped(&place), entry.kind().name())?;
    }
    Ok(())
}

fn call_graph(program: &Program) -> String {
    let start = Vec::from_iter(start_of(program));
    let annotated =
        program.notes().entries().filter_map(|entry| Some(program.function_around(entry.address()?)?.entry));
    let annotated = annotated.unique().take(MOST_CHARTED).collect_vec();
    let mut charted: BTreeSet<Address> = start.iter().chain(&annotated).copied().collect();
    for goal in &annotated {
        if charted.len() < 2 * MOST_CHARTED {
            let path = paths::shortest(program, &start, *goal, LONGEST_PATH, 1).into_iter().flatten();
            charted.extend(path.map(|link| link.other));
        }
    }
    if annotated.iter().all(|function| start.contains(function)) {
        let first_calls =
            start.iter().flat_map(|start| calls::callees(program, *start)).map(|link| link.other);
        charted
            .extend(first_calls.filter(|callee| program.import(*callee).is_none()).take(MOST_EDGES_A_NODE));
    }
    let rows = charted.iter().map(|function| {
        let is_notable =
            |callee| program.import(callee).is_some_and(|import| capability(&import.name).is_some());
        let links = calls::callees(program, *function).into_iter();
        let links = links.filter(|link| charted.contains(&link.other) || is_notable(link.other));
        let links = links.sorted_by_key(|link| !charted.contains(&link.other)).take(MOST_EDGES_A_NODE);
        callees_row(program, *function, 0, links.collect())
    });
    Chart::of(&rows.collect_vec())
}

/// One line that renders as itself: no link, image, tag or table cell of the writer's making.
fn escaped(line: &str) -> String {
    let line = text::one_line(line);
    let is_inside_word = |at: usize| {
        line[..at].ends_with(char::is_alphanumeric) && line[at + 1..].starts_with(char::is_alphanumeric)
    };
    let (mut out, indent) = (String::new(), line.len() - line.trim_start().len());
    for (at, character) in line.char_indices() {
        let starts_block = at == indent && "#-+=".contains(character);
        if "\\`*[]<>|&~$".contains(character) || starts_block || (character == '_' && !is_inside_word(at)) {
            out.push('\\');
        }
        out.push(character);
    }
    out
}

/// A fence longer than any run of backticks in `code`.
fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text::printable(code.trim_end()))
}

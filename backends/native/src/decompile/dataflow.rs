//! `dataflow`: where a variable's values come from and go, and what callers pass.

use std::fmt;

use itertools::Itertools;
use regate_analysis::{Function, Thunk};
use regate_decompiler::CallSite;
use regate_decompiler::dataflow::{Graph, Relation};
use regate_decompiling::Session;
use regate_image::Address;
use regate_kit::{Call, Effect, Explain, Many, Page, Paging, Result, Tool, bail, ensure, text};
use regate_program::At;
use regate_program::references::references_to;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::whole::failures;
use crate::Native;

const LONGEST_ROW: usize = 400;

pub fn tool() -> Tool<Native> {
    let description = "Data flow in decompiled code. calls: what each caller passes to `at` (memcpy with argument=3, \
        constant=false finds variable lengths). definitions, uses, backward, forward (slices): the lines of function `at` \
        related to `variable`; an address inside it picks the value on that line.";
    Tool::new("dataflow", description, Effect::Reads, dataflow)
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Query {
    Calls,
    Definitions,
    Uses,
    Backward,
    Forward,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: Many<At>,
    query: Query,
    variable: Option<String>,
    /// From 1
    argument: Option<usize>,
    /// Keep calls where `argument` is, or is not, constant
    constant: Option<bool>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct Passed {
    text: String,
    /// Its value, if that is always the same.
    constant: Option<Address>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    address: Address,
    function: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Vec<Passed>>,
    #[serde(skip)]
    is_call: bool,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = if self.is_call { format!(" {}:", self.function) } else { String::new() };
        write!(f, "{}{function} {}", self.address, text::shorten(&self.text, LONGEST_ROW))
    }
}

fn dataflow(native: &Native, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    let Arguments { binary, at, query, variable, argument, constant, paging } = arguments;
    ensure!(!at.is_empty(), "`at` is empty. Name a function.");
    let relation = match query {
        Query::Calls => None,
        Query::Definitions => Some(Relation::Definitions),
        Query::Uses => Some(Relation::Uses),
        Query::Backward => Some(Relation::Backward),
        Query::Forward => Some(Relation::Forward),
    };
    let session = Session::new(&native.decompiler, call, native.library.program(&binary)?)?;
    let (rows, note) = match (relation, variable, argument, constant) {
        (Some(relation), Some(variable), None, None) => (
            at.iter()
                .map(|at| related(&session, at, variable.trim(), relation))
                .flatten_ok()
                .try_collect()?,
            None,
        ),
        (Some(_), ..) => bail!(
            "This query takes `variable`, as native__decompile names it, and no `argument` or `constant`."
        ),
        (None, None, None, None) => calls(&session, &at, None)?,
        (None, None, Some(position @ 1..), _) => {
            calls(&session, &at, constant.map(|constant| (position - 1, constant)))?
        }
        (None, ..) => {
            bail!("`calls` takes no `variable`, and `constant` needs `argument`, which counts from 1.")
        }
    };
    Ok(Page::of(rows, paging, call.budget(), |row| row).noting(session.program().caveats()).noting(note))
}

fn related(session: &Session, at: &At, variable: &str, relation: Relation) -> Result<Vec<Row>> {
    let program = session.program();
    let (function, address) = (program.function(at)?, program.resolve(at)?);
    let decompiled = session.decompile_with_ssa(function)?;
    let (ssa, _) = decompiled.ssa.as_ref().context("The decompiler gave no SSA form.")?;
    let (graph, name) = (Graph::new(ssa), program.place(function.entry));
    let only = decompiled
        .line_of(address.0)
        .filter(|_| address != function.entry)
        .map(|index| &decompiled.lines[index]);
    let Some(lines) = graph.related(&decompiled.lines, variable, only, relation) else {
        let quoted = text::quote(variable);
        match only.filter(|_| graph.variable_names().contains(variable)) {
            Some(line) => {
                bail!("{quoted} is not on the line of {address}, which is {}.", text::quote(line.text.trim()))
            }
            None => bail!(
                "{name} uses no variable {quoted}. It has {}.",
                text::list(graph.variable_names().sorted(), 30)
            ),
        }
    };
    let rows = lines.into_iter().map(|index| &decompiled.lines[index]).map(|line| Row {
        address: line.addresses.first().map_or(function.entry, |address| Address(*address)),
        function: name.clone(),
        text: line.text.trim().into(),
        arguments: None,
        is_call: false,
    });
    Ok(rows.collect())
}

/// `filter` is the index of an argument, and whether it must be constant or must not.
fn calls(session: &Session, at: &[At], filter: Option<(usize, bool)>) -> Result<(Vec<Row>, Option<String>)> {
    let (program, feed) = (session.program(), session.feed());
    // An import is the same by its thunk, its slot or its stand-in.
    let identity =
        |address: Address| match feed.import_standing_at(address).or_else(|| program.import(address)) {
            Some(import) => Ok(program.import_address(import).unwrap_or(address)),
            None => Err(address),
        };
    let targets: Vec<_> = at.iter().map(|at| program.resolve(at)).try_collect()?;
    if let Some(other) = targets.iter().find(|target| feed.callee_name(**target).is_none()) {
        bail!(
            "No function or import starts at {}. native__xrefs lists the uses of other things.",
            program.place(*other)
        );
    }
    let thunks = program
        .analysis()
        .functions()
        .iter()
        .filter(|function| matches!(function.thunk, Some(Thunk::Function(to)) if targets.contains(&to)));
    let targets = thunks.map(|thunk| thunk.entry).chain(targets.iter().copied()).collect_vec();
    let references = targets.iter().flat_map(|target| references_to(program, *target)).collect_vec();
    let targets = targets.into_iter().map(identity).collect_vec();
    let users = references
        .iter()
        .filter_map(|found| Some((program.analysis().function_containing(found.from)?, found)));
    let users = users.into_group_map_by(|(function, _)| function.entry);
    let callers: Vec<&Function> =
        users.values().map(|uses| uses[0].0).sorted_by_key(|function| function.entry).collect();
    let results = session.each(&callers, |caller| session.decompile_unless_failed(caller).ok())?;

    // A call that shows no such argument may still pass anything.
    let is_wanted = |passed: &[regate_decompiler::Argument]| {
        filter.is_none_or(|(index, constant)| {
            passed.get(index).is_some_and(|argument| argument.constant.is_some()) == constant
        })
    };
    let mut rows = Vec::new();
    for (caller, decompiled) in callers.iter().zip(&results) {
        let sites = decompiled.iter().flat_map(|decompiled| &decompiled.calls);
        let sites = sites.filter(|site| targets.contains(&identity(Address(site.target)))).collect_vec();
        let row = |address, text, arguments| Row {
            address,
            function: program.place(caller.entry),
            text,
            arguments,
            is_call: true,
        };
        rows.extend(
            sites
                .iter()
                .filter(|site| is_wanted(&site.arguments))
                .map(|site| row(Address(site.address), call_text(site), Some(passed(site)))),
        );
        let unseen = users[&caller.entry].iter().map(|(_, found)| found).filter(|found| {
            found.kind.is_call() && is_wanted(&[]) && sites.iter().all(|site| site.address != found.from.0)
        });
        rows.extend(
            unseen
                .map(|found| row(found.from, "(a call that the decompiled code does not show)".into(), None)),
        );
    }
    // A part that the compiler split off is also decompiled with its function.
    rows.sort_by_key(|row| (row.address, row.arguments.is_none()));
    rows.dedup_by_key(|row| row.address);
    let failed =
        callers.iter().zip(&results).filter(|(_, result)| result.is_none()).map(|(caller, _)| *caller);
    Ok((rows, failures(program, failed)))
}

fn call_text(site: &CallSite) -> String {
    format!("{}({})", site.name, site.arguments.iter().map(|argument| &argument.text).join(", "))
}

fn passed(site: &CallSite) -> Vec<Passed> {
    site.arguments
        .iter()
        .map(|argument| Passed { text: argument.text.clone(), constant: argument.constant.map(Address) })
        .collect()
}

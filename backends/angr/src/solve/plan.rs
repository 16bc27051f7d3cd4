//! Turns the caller's arguments into the worker's request.

use std::time::Duration;

use regate_image::{Abi, Address};
use regate_kit::{Explain, Many, Result, bail, ensure, text};
use regate_program::At;
use regate_program::listing::Lister;
use serde::Serialize;
use serde_json::{Value, json};

use super::arguments::{Arguments, Input, Shape};
use super::startup::Startup;
use crate::knowledge::Knowledge;
use crate::subject::{Question, Subject};

const DEFAULT_FILE: &str = "input";
const UNKNOWN: &str = "?";
const MOST_ARGUMENTS: usize = 64;
const ARGUMENT_BYTES: usize = 16384;
/// No one constraint may take more of the time than this, so that other paths get their turn.
const SOLVER_SHARE: f64 = 0.5;

#[derive(Serialize)]
pub struct Place {
    address: u64,
    stands_for: Option<String>,
    #[serde(skip)]
    pub own: Address,
}

#[derive(Serialize)]
pub struct Hook {
    place: Place,
    returns: Option<i64>,
    python: Option<String>,
    length: u32,
}

#[derive(Serialize)]
pub struct Plan {
    pub find: Vec<Place>,
    pub avoid: Vec<Place>,
    pub stdout_contains: Option<Vec<u8>>,
    pub returns: Option<i64>,
    pub function: Option<Question>,
    pub hooks: Vec<Hook>,
    shape: Shape,
    attempts: Vec<Vec<Value>>,
    file: Option<String>,
    #[serde(flatten)]
    pub startup: Startup,
    apple: bool,
    merge: bool,
    solver_seconds: f64,
    knowledge: Knowledge,
}

impl Plan {
    pub fn new(subject: &Subject, arguments: &Arguments, timeout: Duration) -> Result<Self> {
        let Arguments { stdout_contains, find, avoid, returns, function, skip, .. } = arguments;
        ensure!(
            stdout_contains.is_some() || find.is_some() || returns.is_some(),
            "Give a goal: `stdout_contains` (text that it prints on success), `find` (an address to reach) or `returns`."
        );
        ensure!(
            stdout_contains.as_deref() != Some(""),
            "`stdout_contains` is empty, which any input satisfies."
        );
        let places = |given: &Option<Many<At>>, name: &str| {
            let resolved = given.iter().flat_map(|many| many.iter()).map(|at| place(subject, at));
            resolved.collect::<Result<Vec<_>>>().with_context(|| format!("Bad `{name}`"))
        };
        let (find, avoid) = (places(find, "find")?, places(avoid, "avoid")?);
        if let Some(both) = find.iter().find(|goal| avoid.iter().any(|other| other.own == goal.own)) {
            bail!("{} is in both `find` and `avoid`.", subject.place(both.own));
        }
        let skipped = places(skip, "skip")?
            .into_iter()
            .map(|place| Ok(Hook { place, returns: None, python: None, length: 0 }));
        let hooked = arguments.hooks.iter().map(|hook| {
            ensure!(
                hook.returns.is_some() != hook.python.is_some(),
                "Give each hook either `returns` or `python`."
            );
            let place = place(subject, &hook.at).context("Bad `hooks`")?;
            Ok(Hook { place, returns: hook.returns, python: hook.python.clone(), length: hook.length })
        });
        let hooks = skipped.chain(hooked).collect::<Result<Vec<_>>>()?;
        for Hook { place, .. } in hooks.iter().filter(|hook| hook.python.is_none()) {
            ensure!(
                place.stands_for.is_some()
                    || subject.function_around(place.own).is_none_or(|around| around.entry == place.own),
                "{} is not the start of a function. To pass over instructions, use a hook with `python` and `length`.",
                subject.place(place.own)
            );
        }
        let function = function.as_ref().map(|at| subject.question(at)).transpose()?;
        Ok(Self {
            find,
            avoid,
            stdout_contains: stdout_contains.clone().map(String::into_bytes),
            returns: *returns,
            hooks,
            shape: arguments.shape()?,
            attempts: attempts(arguments)?,
            file: arguments.file.clone(),
            startup: Startup::new(subject, function.as_ref().map(|question| question.entry))?,
            function,
            apple: subject.image().target.abi == Abi::Apple,
            merge: arguments.merge.unwrap_or(true),
            solver_seconds: timeout.as_secs_f64() * SOLVER_SHARE,
            knowledge: Knowledge::new(subject, [])?,
        })
    }
}

/// An import, or the start of an instruction.
fn place(subject: &Subject, at: &At) -> Result<Place> {
    let own = subject.resolve(at)?;
    let stands_for = subject.import(own).map(|import| import.name.clone());
    ensure!(
        stands_for.is_some()
            || subject.image().is_code(own)
            || subject
                .image()
                .segment_at(own)
                .is_some_and(|each| each.permissions.execute && each.permissions.write),
        "{} is not code. For a string, use `stdout_contains`, or `xrefs` for the code that uses it.",
        subject.place(own)
    );
    // Blocks follow branches, so they are right also where instructions overlap.
    if let Some(function) = subject.function_around(own).filter(|function| function.contains(own)) {
        let (mut lister, blocks) =
            (Lister::new(subject)?, subject.analysis().blocks(subject.image(), function));
        let starts = blocks.into_iter().flat_map(|block| lister.starts(block.range, usize::MAX));
        if let Some(before) = starts.filter(|start| *start <= own).max().filter(|start| *start != own) {
            bail!("{own} is inside the instruction at {before}.");
        }
    }
    Ok(Place { address: subject.to_angr(own), stands_for, own })
}

fn attempts(arguments: &Arguments) -> Result<Vec<Vec<Value>>> {
    let (is_call, given) = (arguments.function.is_some(), arguments.args.as_deref().unwrap_or_default());
    ensure!(
        given.len() <= MOST_ARGUMENTS && given.iter().map(String::len).sum::<usize>() <= ARGUMENT_BYTES,
        "`args` has at most {MOST_ARGUMENTS} items, and {ARGUMENT_BYTES} bytes in all."
    );
    let file = arguments.file.as_deref().unwrap_or(DEFAULT_FILE);
    let lists = match (&arguments.args, arguments.input) {
        (Some(given), _) => vec![given.iter().map(String::as_str).collect()],
        _ if is_call => Vec::new(),
        (None, Some(Input::Stdin)) => vec![vec![]],
        (None, Some(Input::Argv)) => (1..=3).map(|count| vec![UNKNOWN; count]).collect(),
        (None, None) if arguments.file.is_none() => (0..=3).map(|count| vec![UNKNOWN; count]).collect(),
        (None, _) => vec![vec![], vec![file]],
    };
    lists.into_iter().map(|list| list.into_iter().map(|given| argument(given, is_call)).collect()).collect()
}

fn argument(given: &str, is_call: bool) -> Result<Value> {
    let number = |value: Option<i128>, bits: u32| json!({ "kind": "number", "value": value, "bits": bits });
    Ok(match (given, regate_kit::number::integer(given).ok()) {
        (UNKNOWN, _) => json!({ "kind": "text", "value": null, "bits": 0 }),
        ("?int" | "?long", _) if !is_call => argument(UNKNOWN, is_call)?,
        ("?int", _) => number(None, 32),
        ("?long", _) => number(None, 64),
        (_, Some(value)) if is_call && !given.contains('_') => number(Some(value), 0),
        _ if given.contains('\0') => bail!("The argument {} holds a NUL byte.", text::quote(given)),
        _ => json!({ "kind": "text", "value": given.as_bytes(), "bits": 0 }),
    })
}

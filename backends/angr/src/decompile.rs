//! `decompile`.

use std::collections::{BTreeSet, HashSet};

use regate_analysis::{Function, ReferenceKind};
use regate_image::Address;
use regate_kit::{Call, Effect, Result, Tool, text};
use regate_program::verbs::{Code, CodeArguments, FunctionCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Angr;
use crate::knowledge::ENGINE;
use crate::subject::{Question, Subject};

pub fn tool() -> Tool<Angr> {
    Tool::new(
        "decompile",
        "Decompile functions with angr: a second opinion, in seconds.",
        Effect::Reads,
        decompile,
    )
}

#[derive(Serialize)]
struct Request {
    #[serde(flatten)]
    question: Question,
    variables: Vec<Value>,
}

#[derive(Deserialize)]
struct Answer {
    code: String,
    unknown_variables: Vec<String>,
    /// Blocks with effects that the C lacks.
    omitted: Vec<Address>,
    /// The blocks that angr found, with their sizes.
    scanned: Vec<(Address, u64)>,
}

fn decompile(angr: &Angr, call: &Call, arguments: CodeArguments) -> Result<Code> {
    let subject = angr.subject(&arguments.binary)?;
    let questions = arguments.at.iter().map(|at| subject.question(at)).collect::<Result<Vec<_>>>()?;
    let types = subject.notes().types(subject.image().target)?;
    let (mut functions, mut notes) = (Vec::new(), subject.caveats());
    let mut defined = HashSet::new();
    for question in questions {
        let (entry, name) = (question.entry, subject.name_or_default(question.entry));
        call.progress(functions.len() as f64, Some(arguments.at.len() as f64), &name);
        let variables = subject.notes().variables(entry, ENGINE).map(|edit| {
            let ctype = edit.ctype.as_ref().and_then(|ctype| types.parse_type(ctype).ok());
            json!({ "variable": edit.variable, "name": edit.name, "type": ctype })
        });
        let answer =
            subject.ask(angr, call, "decompile", &Request { question, variables: variables.collect() });
        call.check()?;
        let code = answer.map(|answer: Answer| {
            notes.extend(about_missing_code(&subject, entry, &answer));
            let Answer { code, unknown_variables, .. } = answer;
            if !unknown_variables.is_empty() {
                let unknown = text::list(unknown_variables.iter().map(|name| text::quote(name)), 8);
                notes.push(format!(
                    "the notebook edits {unknown}, which angr does not have in {}.",
                    subject.place(entry)
                ));
            }
            without_repeated_types(&code, &mut defined)
        });
        functions.push(FunctionCode::new(entry, name, code));
    }
    Code::window(&functions, notes, arguments.paging, call.budget())
}

fn about_missing_code(subject: &Subject, entry: Address, answer: &Answer) -> Option<String> {
    let is_scanned = |address: Address| {
        let mut blocks = answer.scanned.iter().map(|&(start, size)| (subject.code_address(start), size));
        blocks.any(|(start, size)| (start..start + size).contains(&address))
    };
    let analysis = subject.analysis();
    let function = analysis.function_at(entry);
    let references = function.into_iter().flat_map(|whole| analysis.references_of(whole));
    let unscanned = references
        .filter(|each| matches!(each.kind, ReferenceKind::Call | ReferenceKind::Write))
        .map(|each| each.from)
        .filter(|from| !is_scanned(*from));
    let omitted = answer.omitted.iter().map(|block| subject.code_address(*block));
    let missing = BTreeSet::from_iter(omitted.chain(unscanned));
    let name = subject.place(entry);
    if !missing.is_empty() {
        let places = text::list(missing.iter().map(Address::to_string), 12);
        return Some(format!(
            "code is missing from {name}: angr left out the calls or stores at {places}. Use native__decompile."
        ));
    }
    let is_garbled =
        answer.code.contains("switch (/* incomplete */)") || function.is_some_and(has_threaded_code);
    is_garbled.then(|| {
        format!(
            "angr cannot structure the jump tables of {name}: jumps and cases may be missing or misplaced. \
             Use native__decompile."
        )
    })
}

/// Ordinary switches share no more than a default.
fn has_threaded_code(function: &Function) -> bool {
    let mut seen = HashSet::new();
    function.jump_tables.iter().any(|table| {
        BTreeSet::from_iter(&table.targets).into_iter().filter(|target| !seen.insert(**target)).count() > 1
    })
}

/// angr puts the structs that a function uses above each function.
fn without_repeated_types(code: &str, defined: &mut HashSet<String>) -> String {
    let (mut kept, mut rest) = (String::new(), code);
    while let Some((definition, after)) = leading_definition(rest.trim_start()) {
        if defined.insert(definition.to_owned()) {
            kept += definition;
        }
        rest = after;
    }
    kept + rest
}

fn leading_definition(code: &str) -> Option<(&str, &str)> {
    let heading = code.lines().next()?;
    (heading.starts_with("typedef ") && heading.ends_with('{')).then_some(())?;
    let closing = code.find("\n}")? + 1;
    Some(code.split_at(closing + code[closing..].find('\n')? + 1))
}

//! `analyze` and `functions`: radare2's own opinion of the whole program.

use std::fmt;

use regate_kit::{Call, Effect, Page, Result, Tool, text};
use regate_program::verbs::{FunctionRow, ListArguments};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Radare;
use crate::survey::Level;

pub fn analyze_tool() -> Tool<Radare> {
    let description = "Analyse the whole program, for functions, xrefs and command. No tool needs this first. \
        Levels: aa symbols, aac also call targets, aaa (default, slow) also references and types, aaaa also guesses.";
    Tool::new("analyze", description, Effect::Prepares, analyze)
}

pub fn tool() -> Tool<Radare> {
    let description =
        "List the functions that radare2 finds by itself: a second opinion, slower than native's.";
    Tool::new("functions", description, Effect::Reads, functions)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    level: Option<Level>,
}

#[derive(Serialize, JsonSchema)]
struct Summary {
    level: Level,
    functions: usize,
    references: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (functions, references) =
            (text::count(self.functions, "function"), text::count(self.references, "reference"));
        write!(f, "{} found {functions} and {references}.", self.level.command())
    }
}

fn analyze(radare: &Radare, call: &Call, arguments: Arguments) -> Result<Summary> {
    let (subject, level) = (radare.subject(&arguments.binary)?, arguments.level.unwrap_or(Level::Aaa));
    let survey = radare.survey_at(call, &subject, level)?;
    *radare.findings.of(subject.binary.id()).level.lock() = Some(level);
    Ok(Summary { level, functions: survey.functions.len(), references: survey.references.len() })
}

fn functions(radare: &Radare, call: &Call, arguments: ListArguments) -> Result<Page<FunctionRow>> {
    let subject = radare.subject(&arguments.binary)?;
    let survey = radare.survey(call, &subject)?;
    let rows = survey.functions.iter().map(|function| FunctionRow {
        address: function.addr,
        name: subject.known_name(function.addr).map_or_else(|| function.name.clone(), String::from),
        size: function.realsz,
        flags: Vec::from_iter(function.noreturn.then(|| "noreturn".into())),
    });
    let rows = Vec::from_iter(rows.filter(|row| arguments.filter.matches(&row.name)));
    let shallow = matches!(survey.level, Level::Aa | Level::Aac)
        .then(|| format!("found by {}; r2__analyze may find more.", survey.level.command()));
    let page = Page::of(rows, arguments.paging, call.budget(), |row| row);
    Ok(page.headed(FunctionRow::HEADING).noting(shallow).noting(subject.caveats()))
}

//! `decompile`: functions as C.

use std::fmt::Write;

use itertools::Itertools;
use regate_analysis::Function;
use regate_decompiler::{Decompiled, Line};
use regate_decompiling::Session;
use regate_kit::{Call, Effect, Many, Paging, Result, Tool, ensure, text};
use regate_notebook::{Entry, Kind};
use regate_program::verbs::{Code, CodeArguments, FunctionCode};
use regate_program::{At, Program};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Native;

pub fn tool() -> Tool<Native> {
    let description = "Decompile functions to C in milliseconds, with the notebook's names, types and comments. \
        offset and limit count lines.";
    Tool::new("decompile", description, Effect::Reads, decompile)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(flatten)]
    code: CodeArguments,
    /// Start each line with its address
    #[serde(default)]
    addresses: bool,
    /// Seconds for each function (30)
    timeout: Option<u64>,
}

fn decompile(native: &Native, call: &Call, arguments: Arguments) -> Result<Code> {
    let Arguments { code: CodeArguments { binary, at, paging }, addresses, timeout } = arguments;
    let session =
        Session::new(&native.decompiler, call, native.library.program(&binary)?)?.with_timeout(timeout)?;
    window(&session, &at, paging, |function| {
        Ok(text(&commented(session.program(), function, &*session.decompile(function)?), addresses))
    })
}

/// A window on the text that `render` gives for each function.
pub fn window(
    session: &Session,
    at: &Many<At>,
    paging: Paging,
    render: impl Fn(&Function) -> Result<String> + Sync,
) -> Result<Code> {
    ensure!(!at.is_empty(), "`at` is empty. Name a function.");
    let program = session.program();
    let functions: Vec<_> = at.iter().map(|at| program.function(at)).try_collect()?;
    let functions = functions.into_iter().unique_by(|function| function.entry).collect_vec();
    let code = session.each(&functions, |function| {
        FunctionCode::new(function.entry, program.function_name(function), render(function))
    })?;
    Code::window(&code, program.caveats(), paging, session.call.budget())
}

pub fn text(lines: &[Line], with_addresses: bool) -> String {
    let address =
        |line: &Line| line.addresses.first().map(|address| format!("{address:#x}")).unwrap_or_default();
    let width = lines.iter().filter(|_| with_addresses).map(|line| address(line).len()).max();
    lines.iter().fold(String::new(), |mut text, line| {
        let _ = match width {
            Some(width) => writeln!(text, "{:width$} {}", address(line), line.text),
            None => writeln!(text, "{}", line.text),
        };
        text
    })
}

/// The lines with the notebook's comments, each above the code that it is about.
pub fn commented(program: &Program, function: &Function, decompiled: &Decompiled) -> Vec<Line> {
    let entries =
        function.ranges.iter().flat_map(|range| program.notes().within(Kind::Comment, range.clone()));
    let comments = entries.filter_map(|entry| match entry {
        Entry::Comment { address, text } if *address == function.entry => Some((0, text)),
        Entry::Comment { address, text } => Some((decompiled.line_of(address.0).unwrap_or(0), text)),
        _ => None,
    });
    let comments = comments.into_group_map();
    let lines = decompiled.lines.iter().enumerate().flat_map(|(index, line)| {
        let indent = &line.text[..line.text.len() - line.text.trim_start().len()];
        let above = comments.get(&index).into_iter().flatten().flat_map(|comment| comment.lines());
        // A backslash at the end would make the next line part of the comment.
        let above = above.map(move |words| {
            format!(
                "{indent}// {}{}",
                text::one_line(words),
                if words.trim_end().ends_with('\\') { "//" } else { "" }
            )
        });
        above.map(|text| Line { text, ..Line::default() }).chain([line.clone()])
    });
    lines.collect()
}

//! All of a program's code as C, to search or to export.

use std::fmt::Write;

use itertools::Itertools;
use regate_analysis::{Function, Thunk};
use regate_decompiling::{Decompiler, Session};
use regate_image::Address;
use regate_kit::{Call, Result, text};
use regate_program::Program;
use regex::Regex;

use super::code;

fn own_functions(program: &Program) -> Vec<&Function> {
    program
        .analysis()
        .functions()
        .iter()
        .filter(|function| !matches!(function.thunk, Some(Thunk::Import(_))))
        .collect()
}

/// Says which functions are missing from an answer.
pub fn failures<'a>(program: &Program, failed: impl Iterator<Item = &'a Function>) -> Option<String> {
    let names = failed.map(|function| program.place(function.entry)).collect_vec();
    let count = text::count(names.len(), "function");
    (!names.is_empty())
        .then(|| format!("{count} did not decompile: {}. native__decompile says why.", text::list(names, 5)))
}

pub struct Matches {
    /// Each line with its address.
    pub lines: Vec<(Address, String)>,
    pub notes: Vec<String>,
}

/// Stops starting on functions once `goes_on` is false.
pub fn search(
    decompiler: &Decompiler,
    call: &Call,
    program: Program,
    pattern: &Regex,
    goes_on: impl Fn() -> bool + Sync,
) -> Result<Matches> {
    let session = Session::new(decompiler, call, program)?;
    let (program, functions) = (session.program(), own_functions(session.program()));
    let found = session.each(&functions, |function| {
        goes_on().then(|| {
            let lines = code::commented(program, function, &*session.decompile_unless_failed(function).ok()?);
            let matching = lines.into_iter().filter(|line| pattern.is_match(line.text.trim()));
            Some(
                matching
                    .map(|line| {
                        (
                            line.addresses.first().map_or(function.entry, |at| Address(*at)),
                            line.text.trim().into(),
                        )
                    })
                    .collect_vec(),
            )
        })
    })?;
    let failed = functions
        .iter()
        .zip(&found)
        .filter(|(_, found)| matches!(found, Some(None)))
        .map(|(function, _)| *function);
    let unseen = found.iter().filter(|found| found.is_none()).count();
    let unfinished = (unseen > 0).then(|| {
        format!("partial result, time ran out before {unseen} of {} functions. The same call again goes on with them.", functions.len())
    });
    let notes = program.caveats().into_iter().chain(failures(program, failed)).chain(unfinished).collect();
    Ok(Matches { lines: found.into_iter().flatten().flatten().flatten().collect(), notes })
}

/// The file's content, and what the caller should know.
pub fn export(decompiler: &Decompiler, call: &Call, program: Program) -> Result<(Vec<u8>, Vec<String>)> {
    let session = Session::new(decompiler, call, program)?;
    let (program, functions) = (session.program(), own_functions(session.program()));
    let bodies = session.each(&functions, |function| {
        session
            .decompile_unless_failed(function)
            .map(|decompiled| code::text(&code::commented(program, function, &decompiled), false))
    })?;
    let types = program.notes().types(program.image().target)?;
    let mut file = types.c_text(types.declared().map(|definition| definition.name.as_str()));
    for (function, body) in functions.iter().zip(&bodies) {
        write!(file, "\n// {} {}", function.entry, program.place(function.entry))?;
        match body {
            Ok(body) => write!(file, "\n{}", text::printable(body))?,
            Err(error) => writeln!(file, " failed: {}", text::one_line(&error.to_string()))?,
        }
    }
    let failed =
        functions.iter().zip(&bodies).filter(|(_, body)| body.is_err()).map(|(function, _)| *function);
    Ok((file.trim_start().into(), program.caveats().into_iter().chain(failures(program, failed)).collect()))
}

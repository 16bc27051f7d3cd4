//! Tells which function of a stripped, linked-in C library is which, by what it does.
//!
//! The library's start-up code runs first. Each function is then called on known inputs until it has matched a
//! specimen, has shown that it only passes its arguments to the kernel, or has failed them all.

mod bench;
mod specimen;

use regate_image::Convention;
use regate_sleigh::Engine;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::machine::Machine;
use crate::{Program, Run, Start};
use bench::{ARGUMENTS, Bench, Trial};
use specimen::{Sign, Specimen, Value};

/// Steps, with those that a library spends on threads and on `errno`.
const BRIEF: u64 = 60;
const THIN: u64 = 400;
/// The bits of an argument that a wrapper leaves alone: `open` adds flags.
const TELLING_BITS: u64 = 0xfff;
/// Functions that pass a null as this argument of a more general system call.
const SHORT_FORMS: [(&str, usize, &str); 4] =
    [("sendto", 4, "send"), ("recvfrom", 4, "recv"), ("wait4", 3, "waitpid"), ("dup3", 2, "dup2")];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inquiry {
    /// From the program's entry point until its `main`.
    pub run: Run,
    /// Keys and values for the auxiliary vector.
    pub auxiliary: Vec<u64>,
    /// Of a system call: the number's, then the arguments'.
    pub system_registers: Vec<String>,
    /// The `FILE`s of the standard streams.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub functions: Vec<Start>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Findings {
    /// For each function, the names of those that behave as it does, the commonest first.
    pub names: Vec<Vec<String>>,
    /// Where and why the start-up code stopped before `main`.
    pub stopped: Option<(u64, String)>,
}

pub fn identify(
    engine: &mut Engine,
    convention: &Convention,
    program: &mut dyn Program,
    inquiry: &Inquiry,
) -> Result<Findings, String> {
    let mut bench = Bench::new(Machine::new(engine, convention, program, &inquiry.run), inquiry)?;
    let specimens = specimen::all();
    let names = inquiry.functions.iter().map(|function| match matching(&mut bench, function, &specimens) {
        Some(specimen) => specimen.names.split(' ').map(String::from).collect(),
        None => Vec::from_iter(wrapped(&mut bench, function)),
    });
    Ok(Findings { names: names.collect(), stopped: bench.stopped })
}

fn matching<'s>(bench: &mut Bench, function: &Start, specimens: &'s [Specimen]) -> Option<&'s Specimen> {
    let mut trials = FxHashMap::default();
    specimens.iter().find(|specimen| {
        specimen.probes.iter().all(|probe| {
            let trial =
                trials.entry(&probe.arguments).or_insert_with(|| bench.call(function, &probe.arguments));
            trial.as_ref().is_some_and(|trial| shows(trial, &probe.signs))
        })
    })
}

fn shows(trial: &Trial, signs: &[Sign]) -> bool {
    let contains = |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).any(|window| window == text);
    // musl reads and writes by the vector.
    let is_call = |made: &str, name: &str| made == name || made.strip_suffix('v') == Some(name);
    let is_expected = |made: &str| {
        made == "mmap"
            || signs.iter().any(|sign| matches!(sign, Sign::Requests(name, _) if is_call(made, name)))
    };
    let holds = |sign: &Sign| match sign {
        Sign::Returns(range) => trial.result.is_some_and(|result| range.contains(&(result as i32))),
        Sign::PointsIntoFirst(offset) => trial.result == Some(trial.arguments[0] + offset),
        Sign::PointsElsewhereTo(text) => trial.pointee.as_ref().is_some_and(|bytes| bytes.starts_with(text)),
        Sign::Holds(index, text) => trial.buffers[*index].starts_with(text),
        Sign::Prints(text) => contains(&trial.written, text) || contains(&trial.kept, text),
        Sign::Requests(name, first) => trial.requests.iter().any(|request| {
            is_call(&request.name, name) && first.is_none_or(|first| request.arguments[0] == first)
        }),
        Sign::Stops => true,
        Sign::Brief => trial.steps < BRIEF,
        Sign::Quiet => trial.written.is_empty() && trial.requests.iter().all(|made| is_expected(&made.name)),
    };
    trial.result.is_none() == signs.iter().any(|sign| matches!(sign, Sign::Stops)) && signs.iter().all(holds)
}

/// The system call that the function hands its arguments to, and whose failure it reports.
fn wrapped(bench: &mut Bench, function: &Start) -> Option<String> {
    let trial = bench.call(function, &vec![Value::Text(Vec::new()); ARGUMENTS])?;
    let [request] = &trial.requests[..] else { return None };
    let is_short =
        |(call, index, _): &&(&str, usize, _)| *call == request.name && request.arguments[*index] == 0;
    let name = SHORT_FORMS.iter().find(is_short).map_or(&*request.name, |(_, _, name)| name);
    let arity = bench.machine.memory.program.library_function(name).arguments?;
    let mut pairs = request.arguments.iter().zip(&trial.arguments).take(arity.min(3));
    let is_passed_on = pairs.all(|(passed, given)| (passed ^ given) & TELLING_BITS == 0);
    let is_reported = !request.failed || trial.result.is_none_or(|result| result as i32 == -1);
    let is_wrapper =
        if arity == 0 { trial.steps < BRIEF } else { is_passed_on && is_reported && trial.steps < THIN };
    is_wrapper.then(|| name.into())
}

//! `emulate`: calls one function without running anything.

mod input;
mod output;

use std::collections::BTreeMap;

use itertools::Itertools;
use regate_decompiler::emulator::{ANY_IMPORT, Argument};
use regate_decompiler::protocol::{Product, Task};
use regate_decompiling::Session;
use regate_image::Address;
use regate_kit::{Call, Effect, Explain, Result, Tool, bail, ensure, text};
use regate_program::{At, Program};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Native;
use input::{MOST_ARGUMENTS, Reader};
use output::Emulated;

const DEFAULT_STEPS: u64 = 10_000_000;

pub fn tool() -> Tool<Native> {
    let description = "Call a function in a safe emulator, such as a decoder or a hash: gives its result, changed \
        memory and calls. Constructors run first; common libc and Win32 functions are modelled.";
    Tool::new("emulate", description, Effect::Reads, emulate)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: At,
    /// Each a number, a string, a list (argv), or one of {text}, {utf16}, {hex}, with optional size; {size} is zeros, {at} an address, {float}
    #[serde(default)]
    args: Vec<Value>,
    /// Register: a value as in `args`
    #[serde(default)]
    registers: BTreeMap<String, Value>,
    /// Stop here; then `at` may be inside a function
    until: Option<At>,
    /// Function to skip: the number it returns. "*" is any import with no model
    #[serde(default)]
    stubs: BTreeMap<String, Value>,
    /// Address or name: hex to put there first
    #[serde(default)]
    memory: BTreeMap<String, String>,
    /// Default 10000000
    max_steps: Option<u64>,
}

fn looks_up_functions(program: &Program) -> bool {
    program.image().imports().iter().any(|import| matches!(import.name.as_str(), "GetProcAddress" | "dlsym"))
}

fn emulate(native: &Native, call: &Call, arguments: Arguments) -> Result<Emulated> {
    let Arguments { binary, at, args, registers, until, stubs, memory, max_steps } = arguments;
    ensure!(
        args.len().max(registers.len()) <= MOST_ARGUMENTS,
        "A call takes at most {MOST_ARGUMENTS} `args` and `registers`."
    );
    let session =
        Session::new(&native.decompiler, call, native.library.program(&binary)?)?.within(native.timeout);
    let (program, feed) = (session.program(), session.feed());
    let (function, address) = (program.function(&at)?, program.resolve(&at)?);
    let code_address = |address| program.image().target.code_address(address).0;
    ensure!(
        code_address(address) == function.entry || until.is_some(),
        "{address} is inside {}. Give the function's start, or `until` to run only a part of it.",
        program.place(function.entry)
    );
    let mut run = feed
        .run(function, max_steps.unwrap_or(DEFAULT_STEPS))
        .context("The program leaves no room for a stack.")?;
    let pointer = |at: &At| {
        let address = program.resolve(at)?;
        Ok(address.0
            + u64::from(program.analysis().function_at(address).is_some_and(|function| function.thumb)))
    };
    let reader = Reader { target: program.image().target, pointer: &pointer };
    let argument = |(index, given)| reader.argument(given).with_context(|| format!("Argument {}", index + 1));
    run.arguments = args.iter().enumerate().map(argument).try_collect()?;
    run.start.address = code_address(address).0;
    run.until =
        until.map(|at| program.resolve(&at).context("Bad `until`")).transpose()?.map(|at| code_address(at).0);
    for (name, given) in registers {
        let value = reader.argument(&given).with_context(|| format!("Register {}", text::quote(&name)))?;
        run.registers.push((name.trim().trim_start_matches(['%', '$']).into(), value));
    }
    for (name, result) in &stubs {
        let in_stub = || format!("The stub for {}", text::quote(name));
        let callee = match program.resolve(&At::Text(name.clone())) {
            Ok(target) => {
                feed.callee_name(target).context("no function starts there.").with_context(in_stub)?
            }
            // It may be one that the program looks up while it runs.
            Err(_) if name == ANY_IMPORT || looks_up_functions(program) => name.clone(),
            Err(error) => return Err(error).with_context(in_stub),
        };
        run.stubs.push((callee, reader.integer(result).with_context(in_stub)?));
    }
    for (place, bytes) in &memory {
        let in_memory = || format!("`memory` at {}", text::quote(place));
        let address = program.resolve(&At::Text(place.clone())).with_context(in_memory)?;
        run.memory.push((address.0, crate::hex_text::bytes(bytes).with_context(in_memory)?));
    }
    let passed = run.arguments.iter().chain(run.registers.iter().map(|(_, value)| value));
    let passed = passed
        .filter_map(|value| if let Argument::Integer(value) = value { Some(Address(*value)) } else { None });
    let constructors = program.constructors_for(function, &passed.collect_vec());
    let is_stubbed = |entry| run.stubs.iter().any(|(name, _)| feed.callee_name(entry).as_ref() == Some(name));
    let constructors = constructors.into_iter().filter(|constructor| !is_stubbed(constructor.entry));
    run.constructors = constructors.map(|constructor| feed.start(constructor)).collect();
    let skipped =
        program.constructors().into_iter().filter_map(|each| feed.callee_name(each.entry)).collect_vec();
    let Product::Emulated(mut outcome) = session.perform(Task::Emulate(run))? else {
        bail!("The decompiler answered something else.")
    };
    if let Some(name) = &outcome.unknown_register {
        bail!("This processor has no register {}. Spell it as `disassemble` does.", text::quote(name))
    }
    // A constructor's stub works by its never being called.
    outcome.unused_stubs.retain(|name| !skipped.contains(name));
    Ok(Emulated::new(program, *outcome))
}

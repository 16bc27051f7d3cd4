//! `emulate`: one call of a function in Ghidra's p-code emulator, which touches nothing outside it.

use std::fmt;

use indexmap::IndexMap;
use regate_image::Address;
use regate_kit::number::integer;
use regate_kit::{Call, Explain, Result, bail, ensure, hex_text, text};
use regate_program::At;
use schemars::{JsonSchema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::memory::Dump;
use crate::Ghidra;
use crate::open::Need;
use crate::session::LONG_TIMEOUT;
use crate::view::View;

const DEFAULT_STEPS: u64 = 100_000;
const DEFAULT_READ: usize = 32;
const LARGEST_BUFFER: usize = 1 << 20;
const MOST_ITEMS: usize = 64;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    binary: String,
    at: Option<At>,
    /// Integers, names, or buffers: {"text":..} {"hex":..} {"size":N}
    #[serde(default)]
    #[schemars(schema_with = "any_array")]
    args: Vec<Value>,
    session: Option<String>,
    /// At most; 0 only looks
    steps: Option<u64>,
    until: Option<At>,
    /// To set first
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    registers: IndexMap<String, Value>,
    /// Result of the import it stopped at
    returns: Option<String>,
    /// "rax", or memory: "*rsp,32" "table,8"
    #[serde(default)]
    read: Vec<String>,
}

fn any_array(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    json_schema!({ "type": "array", "items": {} })
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    json_schema!({ "type": "object" })
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Stop {
    Returned,
    Until,
    Steps,
    Time,
    Import,
    Fault,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct State {
    #[serde(default)]
    session: String,
    stop: Stop,
    /// The import's name, or the fault.
    detail: Option<String>,
    pc: Address,
    /// Since the start.
    steps: u64,
    /// The last instruction.
    last: Option<String>,
    result: Option<String>,
    /// Of the import that it stopped at.
    arguments: Option<Vec<String>>,
    /// Those asked for, and those that changed in this run.
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    registers: IndexMap<String, String>,
    /// The buffers among the arguments, as they are now.
    buffers: Vec<Dump>,
    memory: Vec<Dump>,
    /// Accesses outside memory, which read as zero.
    strays: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
}

pub fn emulate(ghidra: &Ghidra, call: &Call, arguments: Arguments) -> Result<State> {
    ensure!(
        arguments.at.is_some() != arguments.session.is_some(),
        "Give `at` to start a call, or `session` to go on with one."
    );
    ensure!(
        arguments.at.is_some() || arguments.args.is_empty(),
        "`args` go with `at`. Use `registers` in a session."
    );
    ensure!(
        arguments.args.len().max(arguments.read.len()) <= MOST_ITEMS,
        "Give at most {MOST_ITEMS} arguments and reads."
    );
    ghidra.with(call, &arguments.binary, Need::Anything, |view| {
        let (method, mut request, session) = match (&arguments.at, &arguments.session) {
            (Some(at), _) => {
                ("emulate", view.code_at(view.resolve(at)?), format!("e{:08x}", getrandom::u32()?))
            }
            (_, session) => ("resume", json!({}), session.as_deref().unwrap_or_default().trim().into()),
        };
        let values = arguments.args.iter().map(|given| argument(view, given));
        let set = arguments.registers.iter().map(|(register, value)| {
            Ok(json!({ "register": register.trim(), "integer": number(view, value)?.to_string() }))
        });
        let (registers, ranges): (Vec<_>, Vec<_>) =
            arguments.read.iter().partition(|item| !item.contains(['*', ',']));
        request["session"] = json!(session);
        request["arguments"] = values.collect::<Result<_>>()?;
        request["set"] = set.collect::<Result<_>>()?;
        request["steps"] = arguments.steps.unwrap_or(DEFAULT_STEPS).min(i64::MAX as u64).into();
        request["until"] =
            json!(arguments.until.iter().map(|at| view.resolve(at)).collect::<Result<Vec<_>>>()?);
        request["returns"] =
            json!(arguments.returns.as_deref().map(integer).transpose()?.map(|value| value.to_string()));
        request["registers"] = json!(Vec::from_iter(registers.iter().map(|name| name.trim())));
        request["read"] = ranges.iter().map(|item| range(view, item)).collect::<Result<_>>()?;
        let state = view.tell(method, request, LONG_TIMEOUT)?;
        // Emulation does not depend on analysis.
        Ok(State { session, notes: if view.stored.is_some() { view.notes() } else { Vec::new() }, ..state })
    })
}

fn number(view: &View, given: &Value) -> Result<i128> {
    match given {
        Value::String(name) if integer(name).is_err() => {
            Ok(i128::from((view.resolve(&At::Text(name.clone()))? + view.session.layout.slide.0).0))
        }
        Value::String(text) => integer(text),
        other => integer(&other.to_string()),
    }
}

fn argument(view: &View, given: &Value) -> Result<Value> {
    let Value::Object(buffer) = given else {
        let hint = "For a string, pass {\"text\": …}";
        return Ok(json!({ "integer": number(view, given).context(hint)?.to_string() }));
    };
    let mut bytes = Vec::new();
    for (key, value) in buffer {
        match (key.as_str(), value) {
            ("text", Value::String(text)) => bytes.extend(text.bytes().chain([0])),
            ("hex", Value::String(digits)) => bytes.extend(hex_text::bytes(digits)?),
            ("size", count) => {
                let count = usize::try_from(number(view, count)?).unwrap_or(usize::MAX);
                bytes.resize(bytes.len() + count.min(LARGEST_BUFFER + 1), 0);
            }
            _ => bail!("A buffer has `text`, `hex` or `size`, not {}.", text::quote(&given.to_string())),
        }
    }
    ensure!((1..=LARGEST_BUFFER).contains(&bytes.len()), "A buffer holds 1 byte to 1 MB.");
    Ok(json!({ "bytes": hex::encode(bytes) }))
}

/// `*register`, an address or a name, then perhaps a comma and a size.
fn range(view: &View, given: &str) -> Result<Value> {
    let (start, size) = match given.rsplit_once(',') {
        Some((start, size)) => (start.trim(), usize::try_from(integer(size)?).unwrap_or(usize::MAX)),
        None => (given.trim(), DEFAULT_READ),
    };
    ensure!(size <= LARGEST_BUFFER, "Read at most 1 MB at a time.");
    let (is_pointer, start) = start.strip_prefix('*').map_or((false, start), |rest| (true, rest.trim()));
    Ok(match integer(start) {
        // The stack and the heap are not in the program.
        Ok(address) => json!({ "address": Address(address as u64), "size": size }),
        Err(_) if is_pointer => json!({ "register": start, "size": size }),
        Err(_) => json!({ "address": view.resolve(&At::Text(start.into()))?, "size": size }),
    })
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, &self.notes)?;
        let (pc, detail) = (self.pc, text::one_line(self.detail.as_deref().unwrap_or_default()));
        match self.stop {
            Stop::Returned => write!(f, "Returned {}", self.result.as_deref().unwrap_or("nothing")),
            Stop::Until => write!(f, "Reached {pc}"),
            Stop::Steps => write!(f, "Stopped at {pc} by the step limit"),
            Stop::Time => write!(f, "Stopped at {pc} by the time limit"),
            Stop::Fault => write!(f, "Fault at {pc}: {}", text::shorten(&detail, 400)),
            Stop::Import => {
                let arguments = self.arguments.as_deref().unwrap_or_default().join(", ");
                write!(f, "Stopped at the import {detail}({arguments}, …), which `returns` answers")
            }
        }?;
        writeln!(f, " after {}. session={}", text::count(self.steps as usize, "step"), self.session)?;
        self.last
            .iter()
            .filter(|_| self.stop != Stop::Returned)
            .try_for_each(|last| writeln!(f, "last: {last}"))?;
        let registers = self.registers.iter().map(|(name, value)| format!("{name}={value}"));
        writeln!(f, "registers: {}", Vec::from_iter(registers).join(" "))?;
        self.strays.iter().try_for_each(|stray| writeln!(f, "Warning: {stray}"))?;
        self.memory.iter().try_for_each(|dump| writeln!(f, "memory:\n{dump}"))?;
        (1..).zip(&self.buffers).try_for_each(|(number, dump)| writeln!(f, "buffer {number}:\n{dump}"))
    }
}

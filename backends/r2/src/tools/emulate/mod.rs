//! `emulate`: runs code on radare2's ESIL machine. Nothing runs on the real one.

mod machine;

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use regate_image::{Address, Arch};
use regate_kit::{Call, Effect, Result, Tool, bail, ensure, hex_text, number, text};
use regate_program::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::machine::{Input, Machine, Stop};
use super::hexdump::Row;
use crate::Radare;
use crate::load::Depth;
use crate::space::Space;

const DEFAULT_STEPS: u64 = 200_000;
const LARGEST_BUFFER: usize = 1 << 20;
const SHOWN_ROWS: usize = 64;

pub fn tool() -> Tool<Radare> {
    let description = "Emulate with ESIL from `at`, as a call, until it returns, reaches `until` or an import, or runs \
        out of `steps`. System calls do nothing. Gives the result, changed registers and written memory. A value is \
        a number, a name, or a new buffer: {text}, {hex} or {size}.";
    Tool::new("emulate", description, Effect::Reads, emulate)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: At,
    until: Option<At>,
    /// Values
    #[serde(default)]
    args: Vec<Value>,
    /// Register to value
    #[serde(default)]
    registers: serde_json::Map<String, Value>,
    steps: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    stop: Stop,
    pc: Address,
    /// The name of `pc`, or of the import that was called.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// The register that holds results, if the function returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Address>,
    /// Those that changed.
    registers: BTreeMap<String, Address>,
    /// Where the buffers are, in the order of `args` and then `registers`.
    buffers: Vec<Address>,
    /// The stack comes last.
    written: Vec<Row>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, self.note)?;
        let label = self.label.as_deref().map(text::one_line).unwrap_or_default();
        let place = format!("{} {label}", self.pc);
        let place = place.trim_end();
        match (self.stop, self.result) {
            (Stop::Returned, Some(result)) => writeln!(f, "Returned {result} ({}).", result.0),
            (Stop::Returned, None) => writeln!(f, "Returned."),
            (Stop::Reached, _) => writeln!(f, "Reached {place}."),
            (Stop::Import, _) => writeln!(f, "Stopped at a call of {label}, whose code is in another file."),
            (Stop::Steps, _) => writeln!(f, "Out of steps at {place}. Raise `steps`."),
            (Stop::Fault, _) => {
                writeln!(f, "Stopped at or just before {place}: unmapped memory or an invalid instruction.")
            }
        }?;
        writeln!(
            f,
            "registers: {}",
            self.registers.iter().map(|(name, value)| format!("{name}={value}")).join(" ")
        )?;
        if !self.buffers.is_empty() {
            writeln!(f, "buffers: {}", self.buffers.iter().join(" "))?;
        }
        if !self.written.is_empty() {
            writeln!(f, "written:\n{}", self.written.iter().take(SHOWN_ROWS).join("\n"))?;
        }
        match self.written.len().saturating_sub(SHOWN_ROWS) {
            0 => Ok(()),
            more => writeln!(f, "[{more} more rows, in the JSON result through gateway__execute.]"),
        }
    }
}

fn emulate(radare: &Radare, call: &Call, arguments: Arguments) -> Result<Outcome> {
    let subject = radare.subject(&arguments.binary)?;
    let space = radare.space(call, &subject)?;
    let code = |at| space.resolve(at).map(|address| subject.code_address(address));
    let (start, until) = (code(&arguments.at)?, arguments.until.as_ref().map(code).transpose()?);
    let steps = arguments.steps.unwrap_or(DEFAULT_STEPS);
    ensure!((1..=i64::MAX as u64).contains(&steps), "`steps` must be 1 or more.");
    let parameters: Vec<_> = arguments.args.iter().map(|value| input(value, &space)).try_collect()?;
    let register = |(name, value): (&String, _)| Ok((name.trim().to_lowercase(), input(value, &space)?));
    let registers = arguments.registers.iter().map(register).collect::<Result<Vec<_>>>()?;
    let is_reliable = subject.native().is_some_and(|program| match program.image().target.arch {
        Arch::Arm => program.function_around(start).is_some_and(|function| !function.thumb),
        arch => matches!(arch, Arch::X86 | Arch::X86_64 | Arch::Aarch64),
    });
    let note = (!is_reliable)
        .then_some("ESIL gets parts of this instruction set wrong. Check the result with another engine.");
    radare.job(call, &subject, Depth::Memory, |session| {
        session.channel.timeout = radare.timeout;
        let mut machine = Machine::prepare(session, start, &parameters, &registers)?;
        let before = machine.registers()?;
        let (stop, pc) = machine.run(until, steps)?;
        let mut registers = machine.registers()?;
        registers.retain(|name, value| before.get(name) != Some(value));
        Ok(Outcome {
            stop,
            pc,
            label: machine.import_at(pc).or_else(|| subject.native()?.label(pc)),
            result: if stop == Stop::Returned { machine.result()? } else { None },
            registers,
            written: machine.written()?,
            buffers: machine.buffers,
            note,
        })
    })
}

fn input(value: &Value, space: &Space) -> Result<Input> {
    let written = value.as_str().map_or_else(|| value.to_string(), String::from);
    if let Ok(number) = number::integer(&written) {
        return Ok(Input::Number(number as u64));
    }
    let bytes = match (value, value.as_object().and_then(|fields| fields.iter().exactly_one().ok())) {
        (Value::String(name), _) => return Ok(Input::Number(space.resolve(&name.as_str().into())?.0)),
        (_, Some((kind, Value::String(text)))) if kind == "text" => [text.as_bytes(), &[0]].concat(),
        (_, Some((kind, Value::String(hex)))) if kind == "hex" => hex_text::bytes(hex)?,
        (_, Some((kind, size))) if let Some(size) = size.as_u64().filter(|_| kind == "size") => {
            vec![0; size.min(LARGEST_BUFFER as u64 + 1) as usize]
        }
        _ => bail!(
            "{} is no value. Give an integer, a name, {{\"text\"}}, {{\"hex\"}} or {{\"size\"}}.",
            text::quote(&written)
        ),
    };
    ensure!(bytes.len() <= LARGEST_BUFFER, "A buffer has at most 1 MB.");
    Ok(Input::Buffer(bytes))
}

//! What an emulated call did.

use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use regate_decompiler::emulator::{Outcome, Pointee};
use regate_image::Address;
use regate_kit::text;
use regate_program::Program;
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Serialize;

/// Limits for the text; JSON has everything.
const MOST_CHANGES: usize = 30;
const MOST_CONSTRUCTORS: usize = 4;
const MOST_CALLS: usize = 40;
const MOST_BYTES: usize = 1024;
const LONGEST_ARGUMENT: usize = 120;

#[derive(PartialEq, Serialize, JsonSchema)]
struct Word {
    value: Address,
    /// The text that it points to.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Stopped {
    address: Address,
    place: String,
    reason: String,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    address: Address,
    /// `argument 1`, `heap` or a variable.
    place: Option<String>,
    size: u64,
    hex: String,
    /// Set if the bytes are text, or several texts, and zeros.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Else the ASCII and UTF-16 strings among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    strings: Vec<Embedded>,
}

#[derive(Serialize, JsonSchema)]
struct Embedded {
    offset: usize,
    text: String,
    wide: bool,
}

#[derive(Serialize, JsonSchema)]
struct Constructor {
    name: String,
    /// Why it was left out.
    stopped: Option<String>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
struct Called {
    from: Address,
    name: String,
    /// Empty where the prototype is unknown.
    arguments: Vec<Word>,
    /// What a model or a stub returned.
    result: Option<Address>,
    /// In place of these, for a function of floats.
    #[serde(skip_serializing_if = "Option::is_none")]
    formula: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Emulated {
    /// The register for integer results, whole. `None` if the run stopped.
    result: Option<Word>,
    /// The register for float results, if floats were used.
    float_result: Option<f64>,
    /// Whether it ended at `until`.
    reached: bool,
    stopped: Option<Stopped>,
    /// Those that were run first, and changed memory or stopped.
    constructors: Vec<Constructor>,
    steps: u64,
    changes: Vec<Change>,
    /// Text that was left on the stack.
    stack_strings: Vec<String>,
    /// What it printed.
    output: String,
    calls: Vec<Called>,
    calls_left_out: u64,
    /// Those that were never called.
    unused_stubs: Vec<String>,
}

impl From<Pointee> for Word {
    fn from(Pointee { value, text }: Pointee) -> Self {
        Self { value: Address(value), text }
    }
}

fn as_text(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?.trim_end_matches('\0');
    let is_readable = text.chars().all(|letter| !letter.is_control() || "\0\t\r\n".contains(letter));
    let letters = text.chars().filter(|letter| *letter != '\0').count();
    (is_readable && letters >= 3 && 2 * letters >= text.chars().count()).then(|| text.into())
}

fn embedded(bytes: &[u8]) -> Vec<Embedded> {
    static STRINGS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)([ -~]\x00){4,}|[ -~]{6,}|[ -~]{4,}\x00").expect("a valid regex"));
    let found = STRINGS.find_iter(bytes).take(MOST_CHANGES).map(|found| Embedded {
        offset: found.start(),
        text: found.as_bytes().iter().filter(|byte| **byte != 0).map(|byte| char::from(*byte)).collect(),
        wide: found.as_bytes()[1] == 0,
    });
    found.collect()
}

impl Emulated {
    pub fn new(program: &Program, outcome: Outcome) -> Self {
        let (result, stopped) = match outcome.ending {
            Ok(result) => (Some(result.into()), None),
            Err((address, reason)) => (
                None,
                Some(Stopped { address: Address(address), place: program.place(Address(address)), reason }),
            ),
        };
        let changes = outcome.changes.into_iter().map(|change| Change {
            address: Address(change.address),
            place: change.block.or_else(|| program.label(Address(change.address))),
            size: change.size,
            hex: hex::encode(&change.bytes),
            text: as_text(&change.bytes),
            strings: if as_text(&change.bytes).is_some() { Vec::new() } else { embedded(&change.bytes) },
        });
        let calls = outcome.calls.into_iter().map(|call| Called {
            from: Address(call.from),
            name: call.name,
            arguments: call.arguments.into_iter().map(Word::from).collect(),
            result: call.result.map(Address),
            formula: call.formula,
        });
        let prepared = outcome.prepared.into_iter();
        let constructors =
            prepared.map(|(at, stopped)| Constructor { name: program.place(Address(at)), stopped });
        Self {
            result,
            float_result: outcome.float_result.filter(|_| stopped.is_none()),
            reached: outcome.reached,
            stopped,
            constructors: constructors.collect(),
            steps: outcome.steps,
            changes: changes.collect(),
            stack_strings: outcome.stack_strings,
            output: String::from_utf8_lossy(&outcome.output).into(),
            calls: calls.collect(),
            calls_left_out: outcome.calls_left_out,
            unused_stubs: outcome.unused_stubs,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place.as_ref().map(|place| format!(" {place}")).unwrap_or_default();
        write!(f, "{}{place}, {}: ", self.address, text::count(self.size as usize, "byte"))?;
        match &self.text {
            // A short one may as well be a number.
            Some(text) if self.size <= 8 => write!(f, "{} {}", self.hex, text::literal(text, MOST_BYTES)),
            Some(text) => f.write_str(&text::literal(text, 4 * MOST_BYTES)),
            None => {
                f.write_str(&text::shorten(&self.hex, 2 * MOST_BYTES))?;
                self.strings.iter().try_for_each(|Embedded { offset, text, wide }| {
                    write!(
                        f,
                        "\n    +{offset:#x} {}{}",
                        if *wide { "L" } else { "" },
                        text::literal(text, MOST_BYTES)
                    )
                })
            }
        }
    }
}

impl fmt::Display for Called {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |word: &Word| {
            word.text.as_ref().map_or(word.value.to_string(), |text| text::literal(text, LONGEST_ARGUMENT))
        };
        write!(f, "{} {}", self.from, self.formula.as_ref().unwrap_or(&self.name))?;
        if !self.arguments.is_empty() {
            write!(f, "({})", self.arguments.iter().map(show).join(", "))?;
        }
        self.result.iter().try_for_each(|result| write!(f, " = {result}"))
    }
}

fn section(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    rows: Vec<String>,
    most: usize,
    unlisted: u64,
) -> fmt::Result {
    if !rows.is_empty() {
        writeln!(f, "{title}:\n  {}", rows.iter().take(most).join("\n  "))?;
    }
    match rows.len().saturating_sub(most) as u64 + unlisted {
        0 => Ok(()),
        more => writeln!(f, "  [{more} more.]"),
    }
}

impl fmt::Display for Emulated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = text::count(self.steps as usize, "step");
        if let Some(Stopped { place, reason, .. }) = &self.stopped {
            writeln!(f, "Stopped with no result at {place} after {steps}: {}.", text::one_line(reason))?;
        }
        if let Some(Word { value, text }) = &self.result {
            let meaning = text.as_ref().map_or(format!("({})", value.0 as i64), |text| {
                format!("-> {}", text::literal(text, MOST_BYTES))
            });
            let ending =
                if self.reached { "Reached `until` with the result register at" } else { "Returned" };
            let float =
                self.float_result.map(|value| format!(", or as a float {value:?},")).unwrap_or_default();
            writeln!(f, "{ending} {value} {meaning}{float} after {steps}.")?;
        }
        let constructors = self.constructors.iter().map(|Constructor { name, stopped }| match stopped {
            // Without its advice.
            Some(reason) => format!(
                "{name} (undone, as {})",
                text::one_line(reason.split(';').next().unwrap_or_default())
            ),
            None => name.clone(),
        });
        if !self.constructors.is_empty() {
            writeln!(f, "Constructors run first: {}.", text::list(constructors, MOST_CONSTRUCTORS))?;
        }
        if !self.unused_stubs.is_empty() {
            let names = self.unused_stubs.iter().map(|name| text::quote(name));
            writeln!(f, "Stubs that were never called: {}.", text::list(names, MOST_CALLS))?;
        }
        if !self.output.is_empty() {
            writeln!(f, "Printed: {}", text::literal(&self.output, 4 * MOST_BYTES))?;
        }
        section(f, "Changed", self.changes.iter().map(Change::to_string).collect(), MOST_CHANGES, 0)?;
        section(
            f,
            "Text on the stack",
            self.stack_strings.iter().map(|found| text::literal(found, MOST_BYTES)).collect(),
            MOST_CHANGES,
            0,
        )?;
        let runs = self.calls.chunk_by(|a, b| {
            (a.from, &a.name, &a.arguments, &a.formula) == (b.from, &b.name, &b.arguments, &b.formula)
        });
        let calls = runs.map(|run| match run {
            [call] => call.to_string(),
            _ if run.iter().all_equal() => format!("{} ({} times)", run[0], run.len()),
            _ => format!(
                "{}, {}",
                run[0],
                text::list(run[1..].iter().filter_map(|call| call.result), MOST_CALLS)
            ),
        });
        section(f, "Calls", calls.collect(), MOST_CALLS, self.calls_left_out)
    }
}

//! The answer to anything that moves the program: where it is, why, and what changed.

use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Result, text};
use regate_program::listing::Lister;
use regate_program::verbs::InstructionRow;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::inspect::Register;
use crate::mi::{items, number};
use crate::motion::{self, Outcome};
use crate::places::Place;
use crate::session::Debuggee;

const LINES_BEFORE: usize = 2;
const LINES_FROM_HERE: usize = 5;
const LONGEST_INSTRUCTION: u64 = 15;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum State {
    Stopped,
    WaitingForInput,
    Running,
    Exited,
}

#[derive(Serialize, JsonSchema)]
pub struct Stop {
    session: String,
    state: State,
    reason: String,
    exit_code: Option<u32>,
    at: Option<Place>,
    code: Vec<InstructionRow>,
    /// Those that changed since the last answer, and at a breakpoint the first arguments.
    registers: Vec<Register>,
    /// What the program wrote since the last answer.
    output: String,
}

impl Debuggee {
    pub fn output(&self, call: &Call) -> String {
        self.console.as_ref().map(|console| console.take_text(call)).unwrap_or_default()
    }

    pub fn report(&mut self, call: &Call, outcome: Outcome) -> Result<Stop> {
        let stop = self.gdb.target.stop.take().unwrap_or_default();
        self.ending = self.ending.take().or(motion::ending(&stop));
        let (state, reason) = match (&self.ending, outcome) {
            (Some(ending), _) => (State::Exited, format!("the program has {ending}")),
            (_, Outcome::WantsInput) => {
                (State::WaitingForInput, "it waits for input: give `input` to debug__run".into())
            }
            _ if self.is_detached => {
                (State::Running, "it runs without the debugger; debug__attach stops it".into())
            }
            _ if self.gdb.target.running => {
                (State::Running, "it is running, and does not react to an interrupt".into())
            }
            (_, Outcome::Overdue) => {
                (State::Stopped, "interrupted, since it was still running at the timeout".into())
            }
            _ => (State::Stopped, self.reason(&stop)?),
        };
        let mut report = Stop {
            session: self.id.clone(),
            state,
            reason,
            exit_code: motion::exit_code(&stop),
            at: None,
            code: Vec::new(),
            registers: Vec::new(),
            output: String::new(),
        };
        if state == State::Stopped {
            let counter = self.evaluate("$pc")?;
            report.at = Some(self.place(counter));
            report.code = self.code_around(counter)?;
            let is_hit = number(&stop["bkptno"]).is_some_and(|id| self.breakpoints.contains_key(&id));
            report.registers = self.changed_registers(is_hit)?;
        }
        report.output = self.output(call);
        Ok(report)
    }

    fn reason(&mut self, stop: &Value) -> Result<String> {
        let field = |path: &str| stop.pointer(path).and_then(Value::as_str).unwrap_or_default();
        let shown = |path: &str| {
            number(&field(path).into()).map_or(field(path).into(), |value| format!("{value:#x}"))
        };
        let watchpoint = ["wpt", "hw-rwpt", "hw-awpt"].iter().find_map(|key| number(&stop[key]["number"]));
        Ok(match (field("/reason"), watchpoint) {
            (_, Some(id)) => {
                let title = self.breakpoints.get(&id).cloned().unwrap_or_default();
                match field("/value/old") {
                    "" => format!(
                        "watchpoint {id} ({title}) was used: {}{}",
                        shown("/value/value"),
                        shown("/value/new")
                    ),
                    _ => format!(
                        "watchpoint {id} ({title}) changed from {} to {}",
                        shown("/value/old"),
                        shown("/value/new")
                    ),
                }
            }
            ("breakpoint-hit", _) if field("/disp") == "del" => "arrived".into(),
            ("breakpoint-hit", _) => format!("breakpoint {}", field("/bkptno")),
            ("signal-received", _) => format!("{} ({})", field("/signal-name"), field("/signal-meaning")),
            ("end-stepping-range", _) => "stepped".into(),
            ("function-finished", _) => "returned".into(),
            ("exec", _) => {
                self.bias = None;
                Vec::from_iter(self.breakpoints.keys().copied())
                    .into_iter()
                    .try_for_each(|id| self.remove(id))?;
                self.learn_registers()?;
                let path = text::quote(&self.executable().unwrap_or_default().to_string_lossy());
                format!(
                    "it became the program {path}; breakpoints are gone, and addresses are now the process's"
                )
            }
            ("", _) => "paused".into(),
            (other, _) => other.replace('-', " "),
        })
    }

    fn changed_registers(&mut self, with_arguments: bool) -> Result<Vec<Register>> {
        let arguments =
            Vec::from_iter(self.convention.arguments.iter().take(3).map(|name| name.to_lowercase()));
        let is_first = self.shown.is_empty();
        let mut changed = Vec::new();
        for (name, value) in self.registers()? {
            let differs = self.shown.insert(name.clone(), value) != Some(value) && !(is_first && value == 0);
            if differs || (with_arguments && arguments.contains(&name)) {
                changed.push(Register { name, word: self.word(value) });
            }
        }
        if with_arguments && arguments.is_empty() {
            let slots = (1..).map(|slot| format!("[esp+{}]", 4 * slot));
            changed.extend(
                slots.zip(self.arguments(3)?).map(|(name, value)| Register { name, word: self.word(value) }),
            );
        }
        Ok(changed)
    }

    /// A function's first arguments, on entry to it.
    pub fn arguments(&mut self, count: usize) -> Result<Vec<u64>> {
        let (registers, convention) = (self.registers()?, self.convention.clone());
        let value = |name: &String| {
            registers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
        };
        let mut arguments = Vec::from_iter(convention.arguments.iter().take(count).map_while(value));
        let stack = value(&convention.stack_pointer).unwrap_or_default() + convention.stack_arguments;
        for slot in 0..(count - arguments.len()) as u64 {
            arguments.extend(self.read_word(stack + slot * convention.word).ok());
        }
        Ok(arguments)
    }

    fn code_around(&mut self, counter: u64) -> Result<Vec<InstructionRow>> {
        if let Some(rows) = self.code_of_file(counter) {
            return Ok(rows);
        }
        let end = counter.saturating_add(LINES_FROM_HERE as u64 * LONGEST_INSTRUCTION);
        let answer =
            self.gdb.ask(&format!("-data-disassemble -s {counter:#x} -e {end:#x} -- 2")).unwrap_or_default();
        let rows = items(&answer["asm_insns"]).iter().take(LINES_FROM_HERE).filter_map(|row| {
            let running = number(&row["address"])?;
            Some(InstructionRow {
                address: self.to_file(running).unwrap_or(Address(running)),
                bytes: row["opcodes"].as_str()?.replace(' ', ""),
                text: Vec::from_iter(row["inst"].as_str()?.split_whitespace()).join(" "),
                ..InstructionRow::default()
            })
        });
        Ok(rows.collect())
    }

    /// The native listing, unless the program has changed this code.
    fn code_of_file(&mut self, counter: u64) -> Option<Vec<InstructionRow>> {
        let (program, here) = (self.program.clone(), self.to_file(counter)?);
        let mut lister = Lister::new(&program).ok()?;
        let range = program
            .function_around(here)
            .and_then(|function| function.ranges.iter().find(|range| range.contains(&here)));
        let before = range.map(|range| lister.starts(range.start..here, usize::MAX)).unwrap_or_default();
        let starts = [
            &before[before.len().saturating_sub(LINES_BEFORE)..],
            &lister.starts(here..Address(u64::MAX), LINES_FROM_HERE),
        ]
        .concat();
        let (first, end) = (*starts.first()?, lister.decode(*starts.last()?).end());
        let live = self.read(self.to_process(first)?, (end - first) as usize).ok()?;
        let rows = starts.into_iter().map(|start| InstructionRow { label: None, ..lister.row(start) });
        (live == program.image().bytes_in(first..end)).then(|| rows.collect())
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session {}: {}", self.session, self.reason)?;
        self.at.iter().try_for_each(|place| write!(f, ", at {place}"))?;
        for row in &self.code {
            let is_here = self.at.as_ref().is_some_and(|place| place.address == row.address);
            write!(f, "\n{} {row}", if is_here { ">" } else { " " })?;
        }
        self.registers.iter().try_for_each(|register| write!(f, "\n{register}"))?;
        if self.output.is_empty() { Ok(()) } else { write!(f, "\n[output]\n{}", self.output) }
    }
}

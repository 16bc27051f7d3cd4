//! The answer, or how far the search got and what to try.

mod notes;

use std::fmt;

use regate_image::Address;
use regate_kit::{Result, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::notes::{about_startup, advice, caveats};
use super::arguments::Arguments;
use super::verify::Verification;
use crate::subject::Subject;

const SHOWN_OUTPUT: usize = 600;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Solved {
    /// `stdin`, `argv[N]`, `file NAME` or `argument N`.
    pub source: String,
    /// Bytes that are not UTF-8 show as U+FFFD.
    #[serde(default)]
    text: String,
    hex: String,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

#[derive(Deserialize)]
struct Solution {
    inputs: Vec<Solved>,
    /// False if the goal is met with the given arguments alone.
    needs_input: bool,
    stdout: String,
    reached: Option<Address>,
    assumed: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Site {
    address: Address,
    #[serde(default)]
    label: String,
    count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Search {
    seconds: f64,
    /// Blocks run, on all paths.
    steps: u64,
    /// Different blocks among them.
    covered: u64,
    /// The last block that was reached for the first time.
    newest: Option<Address>,
    current: Option<Address>,
    waiting: usize,
    ended: usize,
    avoided: usize,
    /// Where paths multiplied most.
    forks: Vec<Site>,
    /// Paths that could not be followed.
    dropped: Vec<Site>,
    /// Imports that were called but have no model.
    unmodelled: Vec<String>,
    /// Unnamed functions of a linked-in C library, each with the name of the one that it behaves like.
    recognised: Vec<(Address, String)>,
    /// Constructors that could not be run to their end.
    unfinished: Vec<Address>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Found,
    Exhausted,
    /// No path is left, but some could not be followed.
    Incomplete,
    /// No path is left, but the solver gave up on one.
    Undecided,
    Timeout,
    Memory,
    Crash,
}

#[derive(Deserialize)]
pub struct Answer {
    search: Search,
    solution: Option<Solution>,
    stopped: Option<Status>,
    stopped_after: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    pub found: bool,
    status: Status,
    pub inputs: Vec<Solved>,
    /// What the program prints up to the goal, as simulated.
    stdout: String,
    reached: Option<Address>,
    /// Null unless the real program was run.
    verified: Option<bool>,
    verification: Option<Verification>,
    search: Search,
    /// What the answer rests on, or what to try.
    notes: Vec<String>,
    #[serde(skip)]
    whereabouts: String,
    #[serde(skip)]
    needs_input: bool,
}

impl Report {
    pub fn new(
        subject: &Subject,
        arguments: &Arguments,
        Answer { mut search, solution, stopped, stopped_after }: Answer,
    ) -> Result<Self> {
        search.seconds = stopped_after.unwrap_or(search.seconds);
        for site in search.forks.iter_mut().chain(&mut search.dropped) {
            site.address = subject.code_address(site.address);
            site.label = subject.label(site.address).unwrap_or_default();
        }
        let mut whereabouts = String::new();
        for (address, role) in
            [(&mut search.newest, "The newest code reached was"), (&mut search.current, "It was last at")]
        {
            *address = address.map(|address| subject.code_address(address));
            whereabouts.extend(address.map(|address| format!(" {role} {}.", subject.place(address))));
        }
        let ending = if search.dropped.is_empty() { Status::Exhausted } else { Status::Incomplete };
        let status = if solution.is_some() { Status::Found } else { stopped.unwrap_or(ending) };
        let needs_input = solution.as_ref().is_none_or(|solution| solution.needs_input);
        let mut notes = match &solution {
            Some(solution) => caveats(arguments, solution, &search),
            None => advice(subject, arguments, status, &search),
        };
        notes.extend(about_startup(subject, &mut search));
        let (mut inputs, stdout, reached) =
            solution.map(|found| (found.inputs, found.stdout, found.reached)).unwrap_or_default();
        for input in &mut inputs {
            input.bytes = hex::decode(&input.hex)?;
            input.text = String::from_utf8_lossy(&input.bytes).into();
        }
        let reached = reached.map(|address| subject.code_address(address));
        let found = status == Status::Found;
        Ok(Self {
            found,
            status,
            inputs,
            stdout,
            reached,
            verified: None,
            verification: None,
            search,
            notes,
            whereabouts,
            needs_input,
        })
    }

    pub fn confirm(&mut self, verification: Verification) {
        self.verified = verification.accepted;
        self.verification = Some(verification);
    }
}

pub fn shown(output: &str) -> String {
    let skipped = output.chars().count().saturating_sub(SHOWN_OUTPUT);
    format!(
        "{}{}",
        if skipped > 0 { "…" } else { "" },
        text::literal(&String::from_iter(output.chars().skip(skipped)), SHOWN_OUTPUT)
    )
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Search { seconds, steps, covered, waiting, ended, avoided, forks, dropped, .. } = &self.search;
        let headline = match self.status {
            Status::Found if self.inputs.is_empty() => "The goal is met without any input",
            Status::Found if !self.needs_input => "The goal is met with the given arguments alone",
            Status::Found => "Solved",
            Status::Exhausted => "No input found: every path tried ended short of the goal",
            Status::Incomplete => "No input found, but some paths could not be followed",
            Status::Undecided => "No input found: the solver gave up on a path, which may need a hash undone",
            Status::Timeout => "No input found: stopped at the deadline",
            Status::Memory => "No input found: stopped at the memory cap",
            Status::Crash => "No input found: angr crashed",
        };
        writeln!(f, "{headline} ({seconds} s).")?;
        for Solved { source, bytes, hex, .. } in &self.inputs {
            let escaped = bytes.escape_ascii().to_string().replace("\\'", "'");
            writeln!(f, "{}: \"{escaped}\"\n  hex: {hex}", text::one_line(source))?;
        }
        self.reached.iter().try_for_each(|address| writeln!(f, "Reaches {address}."))?;
        match &self.verification {
            Some(verification) if !self.needs_input && self.verified == Some(true) => {
                writeln!(f, "So it is in the real program. {}", verification.ending())?
            }
            Some(verification) => writeln!(f, "{verification}")?,
            None if self.found && self.stdout.is_empty() => {}
            None if self.found => {
                writeln!(f, "Simulated output: {}. `verify` runs the real program.", shown(&self.stdout))?
            }
            None => {
                write!(
                    f,
                    "Ran {steps} blocks, {covered} different. Paths: {waiting} waiting, {ended} ended, {avoided} avoided."
                )?;
                writeln!(f, "{}", self.whereabouts)?;
                if !forks.is_empty() {
                    let sites =
                        forks.iter().map(|site| format!("{} {} (+{})", site.address, site.label, site.count));
                    writeln!(f, "Paths multiplied at: {}.", text::list(sites, forks.len()))?;
                }
                for Site { address, label, count, reason } in dropped {
                    let reason = text::one_line(reason.as_deref().unwrap_or_default());
                    writeln!(
                        f,
                        "Dropped {} at {address} {label}: {reason}.",
                        text::count(*count as usize, "path")
                    )?;
                }
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {}", text::one_line(note)))
    }
}

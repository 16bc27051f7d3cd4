//! `search`: bytes, text, constants, instructions and decompiled code.

mod code;
mod constant;
pub mod file;
mod instruction;

use std::fmt;
use std::time::Instant;

use regate_image::Address;
use regate_kit::{Call, Effect, Page, Paging, Result, Tool, ensure, text};
use regate_program::Program;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Native;

/// Counting further would only cost memory.
const MOST_HITS: usize = 100_000;
const LONGEST_LINE: usize = 400;
const LONGEST_PATTERN: usize = 16 * 1024;

pub fn tool() -> Tool<Native> {
    let description = "Search for bytes (hex, ?? wildcards), text (UTF-8 and UTF-16), a regex over the file's bytes, \
        a constant in code or data, instructions by regex (`;` between consecutive ones), or lines of all decompiled code by regex.";
    Tool::new("search", description, Effect::Reads, search)
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Bytes,
    Text,
    Regex,
    Constant,
    Instruction,
    Code,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    kind: Kind,
    pattern: String,
    #[serde(default)]
    ignore_case: bool,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Hit {
    /// `None` where the file's bytes are not mapped.
    address: Option<Address>,
    file_offset: Option<u64>,
    /// The function, variable or section that holds it.
    place: Option<String>,
    text: String,
}

impl Hit {
    pub fn at_offset(program: Option<&Program>, offset: usize, text: String) -> Self {
        let address = program.and_then(|program| program.image().address_of_offset(offset as u64));
        let place = program.zip(address).and_then(|(program, address)| place(program, address));
        Self { address, file_offset: Some(offset as u64), place, text }
    }

    fn at_address(program: &Program, address: Address, text: String) -> Self {
        let file_offset = program.image().file_offset(address);
        Self { address: Some(address), file_offset, place: place(program, address), text }
    }
}

fn place(program: &Program, address: Address) -> Option<String> {
    let section =
        || Some(text::one_line(&text::shorten(&program.image().section_at(address)?.name, 40)).into());
    program.label(address).or_else(section)
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => write!(f, "{address}")?,
            None => write!(f, "file offset {:#x}", self.file_offset.unwrap_or_default())?,
        }
        self.place.iter().try_for_each(|place| write!(f, " {place}"))?;
        write!(f, ": {}", self.text)
    }
}

/// Ends a search that is cancelled or out of time. What it has found by then is still shown.
struct Patience<'a> {
    call: &'a Call,
    deadline: Instant,
}

impl Patience<'_> {
    fn lasts(&self) -> bool {
        !self.call.is_cancelled() && Instant::now() < self.deadline
    }

    fn note(&self, hits: usize) -> Option<String> {
        let cause = match (hits >= MOST_HITS, self.lasts()) {
            (true, _) => format!("{MOST_HITS} hits"),
            (_, false) => "its time limit".into(),
            _ => return None,
        };
        Some(format!("partial result, the search stopped at {cause}. Make the pattern more specific."))
    }
}

fn search(native: &Native, call: &Call, arguments: Arguments) -> Result<Page<Hit>> {
    let Arguments { binary, kind, pattern, ignore_case, paging } = arguments;
    ensure!(!pattern.is_empty(), "`pattern` is empty.");
    ensure!(pattern.len() <= LONGEST_PATTERN, "`pattern` is over 16 KB. Search for a part of it.");
    let binary = native.library.binary(&binary)?;
    let patience = Patience { call, deadline: Instant::now() + native.timeout };
    let page = match kind {
        Kind::Constant => constant::search(&binary.program()?, &pattern, paging, &patience)?,
        Kind::Instruction => instruction::search(&binary.program()?, &pattern, paging, &patience)?,
        Kind::Code => return decompiled(native, binary.program()?, &pattern, ignore_case, paging, &patience),
        _ => file::search(&binary, kind, &pattern, ignore_case, paging, &patience)?,
    };
    let note = patience.note(page.total);
    Ok(page.noting(note))
}

fn decompiled(
    native: &Native,
    program: Program,
    pattern: &str,
    ignore_case: bool,
    paging: Paging,
    patience: &Patience,
) -> Result<Page<Hit>> {
    // C is full of what a regex takes for operators, so the text itself matches too.
    let (literal, call) = (regex::escape(pattern), patience.call);
    let compile = |source: &str| RegexBuilder::new(source).case_insensitive(ignore_case).build();
    let regex = compile(&format!("{pattern}|{literal}")).or_else(|_| compile(&literal))?;
    let found = crate::decompile::whole::search(&native.decompiler, call, program.clone(), &regex, || {
        patience.lasts()
    })?;
    let hit = |(address, line): (Address, String)| {
        Hit::at_address(&program, address, text::shorten(&line, LONGEST_LINE).into())
    };
    Ok(Page::of(found.lines, paging, call.budget(), hit).noting(found.notes))
}

//! `disassemble`: radare2's listing, with its names for variables.

use std::fmt::Arguments;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Page, Result, Tool, ensure, text};
use regate_program::verbs::{DisassembleArguments, InstructionRow};
use serde::Deserialize;

use crate::Radare;
use crate::define::Block;
use crate::session::Session;

/// Shown where no function says how far to go.
const DEFAULT_COUNT: usize = 32;
const MOST_INSTRUCTIONS: usize = 100_000;
/// No processor's instruction is longer, save a table in bytecode.
const LONGEST_INSTRUCTION: usize = 16;

pub fn tool() -> Tool<Radare> {
    Tool::new(
        "disassemble",
        "Disassemble with radare2, with stack variables named.",
        Effect::Reads,
        disassemble,
    )
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Instruction {
    pub addr: Address,
    bytes: String,
    opcode: Option<String>,
    /// The same with names for numbers.
    disasm: Option<String>,
    flags: Vec<String>,
    /// Base64.
    comment: Option<String>,
}

impl Instruction {
    pub fn text(&self) -> &str {
        self.disasm.as_deref().or(self.opcode.as_deref()).unwrap_or("invalid")
    }
}

impl Session<'_> {
    fn listing(&mut self, start: Address, command: Arguments) -> Result<Vec<Instruction>> {
        // Only a listing as text sets radare2 up to name variables.
        self.channel.ask_at(start, "pd 1")?;
        self.channel.json_at(start, command)
    }

    pub fn instructions(&mut self, span: Range<Address>) -> Result<Vec<Instruction>> {
        let mut instructions = self.listing(span.start, format_args!("pDj {}", span.end - span.start))?;
        instructions.retain(|instruction| span.contains(&instruction.addr));
        Ok(instructions)
    }

    /// The strings that an instruction refers to, the names that its text lacks, and the comment on it.
    pub fn remarks(&self, instruction: &Instruction) -> Option<String> {
        let address = instruction.addr;
        let native =
            self.subject.native().map(|program| program.analysis().references_from(address..address + 1));
        let targets = native.into_iter().flatten().map(|reference| reference.to).unique();
        let comment = instruction.comment.as_ref().and_then(|comment| BASE64_STANDARD.decode(comment).ok());
        let comment = comment.map(|comment| self.state.words.restore(&String::from_utf8_lossy(&comment)));
        let text = self.state.words.restore(instruction.text());
        let describe = |target| {
            let name = self.subject.known_name(target).filter(|name| !text.contains(&**name));
            name.map(|name| text::shorten(&name, 200).into_owned())
                .into_iter()
                .chain(self.subject.quoted_string(target))
        };
        let remarks = targets.flat_map(describe).chain(comment).join("; ");
        Some(remarks).filter(|remarks| !remarks.is_empty())
    }
}

fn disassemble(
    radare: &Radare,
    call: &Call,
    arguments: DisassembleArguments,
) -> Result<Page<InstructionRow>> {
    let subject = radare.subject(&arguments.binary)?;
    let count = arguments.count;
    let in_all = count.unwrap_or(0).saturating_mul(arguments.at.len());
    ensure!(in_all <= MOST_INSTRUCTIONS, "`count` must come to at most {MOST_INSTRUCTIONS} instructions.");
    let space = radare.space(call, &subject)?;
    let mut starts = Vec::new();
    for at in arguments.at.iter() {
        let start = subject.code_address(space.resolve(at)?);
        if let Some(program) = subject.native().filter(|program| program.image().bytes_at(start).is_empty()) {
            // For an import, or a variable with no bytes in the file, this has the explanation.
            program.function(at)?;
        }
        let readable =
            space.readable(start, (count.unwrap_or(DEFAULT_COUNT) * LONGEST_INSTRUCTION) as u64)?;
        starts.push((start, space.function_around(start)?, readable));
    }
    radare.question(call, &subject, |session| {
        let mut rows = Vec::new();
        for (start, entry, readable) in starts {
            let blocks = entry.map(|entry| session.enter(entry)).transpose()?.unwrap_or_default();
            let mut instructions = Vec::new();
            if count.is_none() && blocks.iter().any(|block| block.span().contains(&start)) {
                instructions = of_function(session, blocks, start, entry == Some(start))?;
            }
            if instructions.first().is_none_or(|first| first.addr != start) && count != Some(0) {
                instructions =
                    session.listing(start, format_args!("pdj {}", count.unwrap_or(DEFAULT_COUNT)))?;
                instructions.retain(|instruction| instruction.addr - start < readable);
            }
            for instruction in instructions {
                let is_entry = entry == Some(instruction.addr);
                let label = if is_entry {
                    Some(
                        session
                            .channel
                            .ask_at(instruction.addr, "afs")?
                            .trim()
                            .trim_end_matches(';')
                            .to_owned(),
                    )
                } else {
                    let flags = instruction
                        .flags
                        .iter()
                        .filter(|flag| !session.state.words.registers.contains(*flag));
                    Some(flags.cloned().collect_vec().join(", "))
                };
                rows.push(InstructionRow {
                    address: instruction.addr,
                    text: session.state.words.restore(instruction.text()),
                    label: label
                        .filter(|label| !label.is_empty())
                        .map(|label| session.state.words.restore(&label)),
                    comment: session.remarks(&instruction),
                    bytes: instruction.bytes,
                    show_bytes: false,
                });
            }
        }
        Ok(Page::of(rows, arguments.paging.or_all(), call.budget(), |row| row).noting(subject.caveats()))
    })
}

/// A function's instructions from `start` on; for the `whole`, the parts that lie before it come last.
fn of_function(
    session: &mut Session,
    mut blocks: Vec<Block>,
    start: Address,
    whole: bool,
) -> Result<Vec<Instruction>> {
    blocks.sort_by_key(|block| (block.addr + block.size <= start, block.addr));
    let spans = blocks.iter().map(Block::span);
    let joined =
        spans.coalesce(
            |first, next| {
                if first.end == next.start { Ok(first.start..next.end) } else { Err((first, next)) }
            },
        );
    let mut instructions: Vec<_> =
        joined.map(|span| session.instructions(span)).flatten_ok().try_collect()?;
    instructions.retain(|instruction| whole || instruction.addr >= start);
    Ok(instructions.into_iter().unique_by(|instruction| instruction.addr).collect())
}

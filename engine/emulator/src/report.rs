//! What a run did.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Stop;
use crate::entering::STACK;
use crate::machine::Machine;
use crate::memory::PAGE_SIZE;

/// Decoding may leave some bytes as they were, which should not split a string.
const LONGEST_GAP: u64 = 8;
const MOST_CHANGED_BYTES: u64 = 1 << 20;
const LONGEST_TEXT: u64 = 1024;
const SHORTEST_STACK_TEXT: usize = 6;
const MOST_STACK_TEXTS: usize = 50;

/// A value, and the text that it points to if it does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pointee {
    pub value: u64,
    pub text: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallMade {
    pub from: u64,
    pub name: String,
    /// Empty where the prototype is unknown.
    pub arguments: Vec<Pointee>,
    /// Only of a model or a stub.
    pub result: Option<u64>,
    /// In place of these, for a function of floats: `pow(2.0, 3.0) = 8.0`.
    pub formula: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: u64,
    /// `argument 1` or `heap`, which are given whole; `None` in the program's own memory.
    pub block: Option<String>,
    pub size: u64,
    /// Fewer than `size` once a megabyte has been reported.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The result register, or else where and why the run stopped.
    pub ending: Result<Pointee, (u64, Stop)>,
    /// One of the registers to set that the processor does not have. Then nothing was run.
    pub unknown_register: Option<String>,
    /// Whether it ended at `until`.
    pub reached: bool,
    /// Given if floats were used.
    pub float_result: Option<f64>,
    /// The constructors that changed something, or else why they stopped.
    pub prepared: Vec<(u64, Option<Stop>)>,
    pub steps: u64,
    pub changes: Vec<Change>,
    /// Text that was left on the stack.
    pub stack_strings: Vec<String>,
    pub calls: Vec<CallMade>,
    pub calls_left_out: u64,
    pub unused_stubs: Vec<String>,
    pub output: Vec<u8>,
}

fn is_text(byte: &u8) -> bool {
    byte.is_ascii_graphic() || b" \t\r\n".contains(byte)
}

impl Machine<'_> {
    pub fn report(mut self, ending: Result<(), Stop>) -> Outcome {
        let result = ending.and_then(|()| self.register(&self.convention.result));
        let mut registers = self.request.registers.iter().map(|(name, _)| name);
        Outcome {
            unknown_register: registers.find(|name| self.named(name).is_err()).cloned(),
            ending: result.map(|value| self.pointee(value)).map_err(|reason| (self.pc, reason)),
            reached: self.until == Some(self.pc),
            float_result: self.float_result().filter(|value| value.is_finite()),
            steps: self.steps,
            changes: self.changes(),
            stack_strings: self.stack_strings(),
            prepared: self.prepared,
            calls: self.calls,
            calls_left_out: self.calls_left_out,
            unused_stubs: self.unused_stubs,
            output: self.output,
        }
    }

    pub fn pointee(&mut self, value: u64) -> Pointee {
        // A program that is mapped from zero would make every small number a string.
        let mut read = |unit| self.memory.string(value, unit, LONGEST_TEXT).ok().filter(|_| value >= 0x400);
        let (narrow, wide) = (read(1), read(2));
        let units = wide.unwrap_or_default();
        let units =
            units.chunks_exact(2).map(|unit| u8::try_from(self.convention.decode(unit)).ok().filter(is_text));
        let wide = units.collect::<Option<Vec<u8>>>().filter(|text| text.len() > 1);
        let text = wide.or(narrow).and_then(|text| String::from_utf8(text).ok());
        let is_readable =
            |text: &String| !text.is_empty() && text.bytes().all(|byte| is_text(&byte) || byte >= 0x80);
        Pointee { value, text: text.filter(is_readable) }
    }

    pub fn is_stack(&self, address: u64) -> bool {
        self.memory.block_at(address).is_some_and(|block| block.name == STACK)
    }

    fn written_pages(&self) -> BTreeSet<u64> {
        self.memory
            .pages
            .iter()
            .filter(|(_, page)| page.original.is_some())
            .map(|(start, _)| *start)
            .collect()
    }

    pub fn changes(&mut self) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for start in self.written_pages().into_iter().filter(|start| !self.is_stack(*start)) {
            let (page, block) = (&self.memory.pages[&start], self.memory.block_at(start));
            let pairs = page.bytes.iter().zip(page.original.iter().flatten());
            for (address, _) in
                (start..start + PAGE_SIZE).zip(pairs).filter(|(_, (now, before))| now != before)
            {
                let (from, to) =
                    block.map_or((address, address), |block| (block.range.start, block.range.end));
                let to = to.max(address + 1);
                match changes.last_mut() {
                    Some(last) if from <= last.address + last.size + LONGEST_GAP => {
                        last.size = to - last.address
                    }
                    _ => {
                        let block = block.map(|block| block.name.clone());
                        changes.push(Change { address: from, block, size: to - from, bytes: Vec::new() });
                    }
                }
            }
        }
        let mut room = MOST_CHANGED_BYTES;
        for change in &mut changes {
            change.bytes = self.memory.bytes(change.address, change.size.min(room)).unwrap_or_default();
            room -= change.bytes.len() as u64;
        }
        changes
    }

    fn stack_strings(&self) -> Vec<String> {
        let pages = self.written_pages().into_iter().filter(|start| self.is_stack(*start));
        let stack = Vec::from_iter(pages.flat_map(|start| self.memory.pages[&start].bytes.iter().copied()));
        let runs = stack.split(|byte| !is_text(byte)).filter(|run| run.len() >= SHORTEST_STACK_TEXT);
        let shown =
            runs.map(|run| String::from_utf8_lossy(&run[..run.len().min(LONGEST_TEXT as usize)]).into());
        shown.take(MOST_STACK_TEXTS).collect()
    }
}

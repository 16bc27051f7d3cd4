//! Instructions with what they refer to written beside them.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;
use regate_analysis::{Disassembler, Function, Instruction, ReferenceKind};
use regate_image::{Address, Mode};
use regate_kit::{Result, text};
use serde::Serialize;

use crate::verbs::InstructionRow;
use crate::{Program, constants};

const SHOWN_CHARACTERS: usize = 120;
const SHOWN_CASES: usize = 8;

/// The name that an enum's variant has in JSON.
pub fn word(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|word| Some(word.as_str()?.into())).unwrap_or_default()
}

/// The string at `address`, or the one that a pointer stored there leads to.
pub fn string_behind(program: &Program, address: Address) -> Option<(Address, Cow<'_, str>)> {
    let stored = program.analysis().references_from(address..address + 1).first();
    let pointed =
        stored.filter(|reference| reference.kind == ReferenceKind::Pointer).map(|reference| reference.to);
    pointed.into_iter().chain([address]).find_map(|at| Some((at, program.string(at)?)))
}

/// A name, a quoted string, or both.
pub fn describe_target(program: &Program, address: Address) -> Option<String> {
    let string = string_behind(program, address).map(|(at, string)| {
        format!("{}{}", if at == address { "" } else { "-> " }, text::literal(&string, SHOWN_CHARACTERS))
    });
    match (program.label(address), string) {
        (Some(label), Some(string)) => Some(format!("{label} {string}")),
        (label, string) => label.or(string),
    }
}

/// Decodes anywhere in a program, each address in the mode that holds there.
pub struct Lister<'a> {
    program: &'a Program,
    /// For ordinary code, and for Thumb.
    disassemblers: [Disassembler; 2],
}

impl<'a> Lister<'a> {
    pub fn new(program: &'a Program) -> Result<Self> {
        let for_mode = |thumb| Disassembler::for_image(program.image(), thumb);
        Ok(Self { program, disassemblers: [for_mode(false)?, for_mode(true)?] })
    }

    /// Its length is zero where the file has no bytes.
    pub fn decode(&mut self, address: Address) -> &Instruction {
        let thumb = is_thumb(self.program, address);
        self.disassemblers[usize::from(thumb)].decode(self.program.image().bytes_at(address), address)
    }

    /// Where the first `most` instructions of `range` start.
    pub fn starts(&mut self, range: Range<Address>, most: usize) -> Vec<Address> {
        let (mut starts, mut address) = (Vec::new(), range.start);
        while range.contains(&address) && starts.len() < most {
            let length = self.decode(address).length;
            if length == 0 {
                break;
            }
            starts.push(address);
            address += length.into();
        }
        starts
    }

    /// A function's instructions from `from` on; from its entry, the parts that lie before it come last.
    pub fn starts_in(&mut self, function: &Function, from: Address) -> Vec<Address> {
        let (before, after): (Vec<_>, Vec<_>) = function.ranges.iter().partition(|range| range.end <= from);
        let after = after.into_iter().map(|range| range.start.max(from)..range.end);
        let before = before.into_iter().filter(|_| from == function.entry).cloned();
        after.chain(before).flat_map(|range| self.starts(range, usize::MAX)).collect()
    }

    pub fn row(&mut self, address: Address) -> InstructionRow {
        let program = self.program;
        let function = program.function_around(address);
        let instruction = self.decode(address);
        let mut row = bare_row(instruction, program.image().bytes_at(address));
        row.label = heading(program, function, address);
        row.comment =
            Some(remarks(program, function, instruction).join("; ")).filter(|text| !text.is_empty());
        row
    }
}

pub fn is_thumb(program: &Program, address: Address) -> bool {
    let image = program.image();
    let stated = || image.modes()[..image.modes().partition_point(|(start, _)| *start <= address)].last();
    image.target.arch == regate_image::Arch::Arm
        && match program.function_around(address) {
            Some(function) => function.thumb,
            None if let Some((_, mode)) = stated().filter(|(_, mode)| *mode != Mode::Data) => {
                *mode == Mode::Thumb
            }
            None => {
                let functions = program.analysis().functions();
                let before = &functions[..functions.partition_point(|function| function.entry <= address)];
                address.0 % 4 == 2 || before.last().is_some_and(|function| function.thumb)
            }
        }
}

/// `bytes` start at the instruction.
pub fn bare_row(instruction: &Instruction, bytes: &[u8]) -> InstructionRow {
    InstructionRow {
        address: instruction.address,
        bytes: hex::encode(&bytes[..instruction.length.into()]),
        text: instruction.text.clone(),
        ..InstructionRow::default()
    }
}

fn heading(program: &Program, function: Option<&Function>, address: Address) -> Option<String> {
    let named = program.name(address).map(|name| match program.notes().prototype(address) {
        Some(prototype) => format!("{} /* {prototype} */", text::shorten(&name, 300)),
        None => text::shorten(&name, 300).into_owned(),
    });
    let tables = function.into_iter().flat_map(|function| &function.jump_tables);
    let cases = tables
        .flat_map(|table| table.targets.iter().positions(|target| *target == address))
        .unique()
        .collect_vec();
    let cases = (!cases.is_empty()).then(|| format!("table entry {}", text::list(cases, SHOWN_CASES)));
    [named, cases].into_iter().flatten().reduce(|name, cases| format!("{name}, {cases}"))
}

fn remarks(program: &Program, function: Option<&Function>, instruction: &Instruction) -> Vec<String> {
    let (address, notes) = (instruction.address, program.notes());
    let references = program.analysis().references_from(address..address + 1);
    let table = function.and_then(|function| function.jump_tables.iter().find(|table| table.jump == address));
    let mut remarks = Vec::new();
    if let Some(table) = table {
        remarks.push(format!("switch, {} entries at {}", table.targets.len(), table.range.start));
    }
    let targets =
        references.iter().filter(|reference| table.is_none() || reference.kind != ReferenceKind::Jump);
    for to in targets.map(|reference| reference.to).chain(instruction.target).unique() {
        let is_local = function.is_some_and(|function| function.contains(to)) && program.name(to).is_none();
        let described = if is_local { None } else { describe_target(program, to) };
        // An address built from two instructions shows in neither.
        let hidden = (!instruction.text.contains(&to.to_string())).then(|| to.to_string());
        let says_more = |text: &String| {
            hidden.is_some() || instruction.target.is_none() || *text != format!("sub_{to:x}")
        };
        remarks.extend(described.filter(says_more).or(hidden));
    }
    if references.is_empty() {
        let endian = program.image().target.endian;
        remarks.extend(instruction.constants.iter().filter_map(|value| constants::meaning(*value, endian)));
    }
    let patched = program.image().file_offset(address).is_some_and(|offset| {
        let range = offset as usize..offset as usize + usize::from(instruction.length);
        program.image().file().get(range.clone()) != program.original_bytes().get(range)
    });
    remarks.extend(patched.then(|| "patched".into()));
    remarks.extend(notes.tags(address).map(|(tag, text)| format!("#{tag} {text}").trim_end().into()));
    remarks.extend(notes.comment(address).map(|comment| text::shorten(comment, 1000).into()));
    remarks
}

//! What a worker is told before it starts on a function.

use itertools::Itertools;
use regate_analysis::{Disassembler, FlowKind, Function, Reference, ReferenceKind};
use regate_emulator::{Floats, Run, SCRATCH_SIZE, Start};
use regate_image::{Abi, Address, Arch, Kind};

use super::places::tame;
use super::{Feed, literal_at};
use crate::Language;
use crate::protocol::{Call, Hint, Job, Switch, Task};
use crate::types::Type;

const MOST_PARTS: usize = 16;
const MOST_CALLERS: usize = 4;

fn ranges(function: &Function) -> Vec<std::ops::Range<u64>> {
    function.ranges.iter().map(|range| range.start.0..range.end.0).collect()
}

impl Feed<'_> {
    /// The function and the others that its branches lead into, such as its `.cold` part.
    fn parts<'a>(&'a self, function: &'a Function) -> Vec<&'a Function> {
        let (mut parts, mut next) = (vec![function], 0);
        while let Some(part) = parts.get(next).copied().filter(|_| parts.len() < MOST_PARTS) {
            let leaving = self
                .analysis
                .references_of(part)
                .filter(|found| found.kind == ReferenceKind::Jump && !part.contains(found.to));
            parts.extend(leaving.filter_map(|jump| self.analysis.function_containing(jump.to)));
            parts = parts.into_iter().unique_by(|part| part.entry).collect();
            next += 1;
        }
        parts
    }

    /// Of all its parts, sorted by source.
    fn references(&self, function: &Function) -> Vec<Reference> {
        self.parts(function)
            .into_iter()
            .flat_map(|part| self.analysis.references_of(part))
            .copied()
            .sorted()
            .collect()
    }

    pub fn job(&self, function: &Function) -> Job {
        let (image, types) = (self.image, self.notes.types());
        let (parts, found) = (self.parts(function), self.references(function));
        let outward = found.iter().filter(|found| found.kind != ReferenceKind::Jump);
        let references = outward.flat_map(|found| [Some(found.to), image.pointer_at(found.to)]).flatten();
        let edits = self.notes.variables(function.entry);
        let retypes = edits.iter().filter_map(|edit| {
            Some((edit.variable.into(), Type::from_c(types, &types.parse_type(edit.ctype?).ok()?)))
        });
        Job {
            entry: function.entry.0,
            thumb: function.thumb,
            ranges: parts.iter().flat_map(|part| ranges(part)).collect(),
            registers: self.registers(function),
            calls: self.calls(function),
            callers: self.callers(function),
            hints: parts.iter().flat_map(|part| self.hints(part)).collect(),
            references: references.map(|address| address.0).sorted_unstable().dedup().collect(),
            references_are_complete: matches!(image.target.arch, Arch::X86_64 | Arch::Aarch64)
                && matches!(image.kind, Kind::Pie | Kind::SharedLibrary)
                && image.base.0 == 0,
            likely_formats: self.likely_formats(&found),
            switches: self.switches(function),
            dispatches: self
                .dispatches(&parts.iter().flat_map(|part| &part.jump_tables).collect_vec(), &found),
            locals: self
                .facts
                .debug
                .functions
                .get(&function.entry)
                .map(|known| known.locals.clone())
                .unwrap_or_default(),
            renames: edits.iter().filter_map(|edit| Some((edit.variable.into(), tame(edit.name?)))).collect(),
            retypes: retypes.collect(),
        }
    }

    pub fn lifting(&self, function: &Function) -> Task {
        Task::Lift { ranges: ranges(function), thumb: function.thumb }
    }

    /// A call with no arguments yet. `None` if the program leaves no room for a stack.
    pub fn run(&self, function: &Function, max_steps: u64) -> Option<Run> {
        let is_free = |start: &u64| {
            let mut segments = self.image.segments().iter();
            segments
                .all(|segment| segment.range.end.0 <= *start || start + SCRATCH_SIZE <= segment.range.start.0)
        };
        Some(Run {
            start: self.start(function),
            until: None,
            constructors: Vec::new(),
            arguments: Vec::new(),
            registers: Vec::new(),
            memory: Vec::new(),
            stubs: Vec::new(),
            scratch: (1..8).rev().map(|index| index * SCRATCH_SIZE).find(is_free)?,
            max_steps,
            floats: match self.image.target.arch {
                Arch::X86 => Floats::X87,
                Arch::X86_64 => Floats::Sse,
                Arch::Aarch64 => Floats::Aarch64,
                _ => Floats::Unknown,
            },
            float_registers: Language::of(self.image)?.passing_registers().1,
            windows: self.image.target.abi == Abi::Windows,
            libraries: self.image.libraries().to_vec(),
        })
    }

    pub fn start(&self, function: &Function) -> Start {
        Start { address: function.entry.0, thumb: function.thumb, registers: self.registers(function) }
    }

    fn registers(&self, function: &Function) -> Vec<(String, u64)> {
        let global = match self.image.target.arch {
            Arch::Mips | Arch::Mips64 | Arch::RiscV32 | Arch::RiscV64 => Some("gp".to_owned()),
            Arch::PowerPc64 => Some("r2".to_owned()),
            _ => None,
        };
        let own = self.facts.language.convention.own_address.clone().zip(Some(function.entry));
        global
            .zip(self.image.global_pointer())
            .into_iter()
            .chain(own)
            .map(|(name, value)| (name, value.0))
            .collect()
    }

    pub(super) fn calls(&self, function: &Function) -> Vec<Call> {
        let calls = self
            .references(function)
            .into_iter()
            .filter(|found| found.kind.is_call() && !self.is_variable_slot(found.to));
        let call = |found: Reference| Call {
            at: found.from.0,
            to: self.through_slot(found.to).0,
            tail: found.kind == ReferenceKind::TailCall,
            certain: function.thunk.is_some() || self.calls_through_fixed_slot(found.from),
            dead_end: self.analysis.is_dead_end(found.from),
        };
        calls.dedup_by(|a, b| a.from == b.from).map(call).collect()
    }

    pub(super) fn switches(&self, function: &Function) -> Vec<Switch> {
        let tables = self.parts(function).into_iter().flat_map(|part| &part.jump_tables);
        tables.map(|table| (table.jump.0, table.targets.iter().map(|to| to.0).collect())).collect()
    }

    fn callers(&self, function: &Function) -> Vec<(u64, u64, bool)> {
        let calls =
            self.analysis.references_to(function.entry).filter(|found| found.kind == ReferenceKind::Call);
        let returning = calls.filter(|found| !self.analysis.is_dead_end(found.from));
        let sites = returning.filter_map(|found| {
            let caller = self.analysis.function_containing(found.from)?;
            Some((caller.entry.0, found.from.0, caller.thumb))
        });
        sites.take(MOST_CALLERS).collect()
    }

    fn likely_formats(&self, references: &[Reference]) -> Vec<(u64, u64)> {
        let (mut formats, mut candidate) = (Vec::new(), None);
        for found in references {
            if found.kind.is_call() {
                // A translation passes the format on to the next call.
                let translates = self.notes.name(found.to).is_some_and(|name| name.contains("gettext"));
                formats.extend(
                    candidate.take_if(|_| !translates).map(|format: Address| (found.from.0, format.0)),
                );
            } else if let Some(string) = literal_at(self.image, self.analysis, found.to) {
                let has_marks = self.image.bytes_in(string.range()).contains(&b'%');
                if has_marks || candidate.is_none() {
                    candidate = Some(found.to);
                }
            }
        }
        formats
    }

    fn hints(&self, function: &Function) -> Vec<Hint> {
        let mut hints = self.system_calls(function);
        if self.image.target.arch == Arch::Arm
            && let Ok(mut decoder) = Disassembler::for_image(self.image, function.thumb)
        {
            for range in &function.ranges {
                decoder.visit(self.image, range.clone(), |found| {
                    let saved = found.mnemonic().starts_with("push").then(|| found.operands());
                    if saved.is_some_and(|saved| saved.starts_with("{r3,") && saved.ends_with("lr}")) {
                        hints.push(Hint::Pads(found.address.0));
                    } else if found.flow == FlowKind::Return {
                        hints.push(Hint::Returns(found.address.0));
                    }
                });
            }
        }
        hints
    }

    /// The analysis follows one path to a call, so a register may hold another target on the next.
    fn calls_through_fixed_slot(&self, site: Address) -> bool {
        matches!(self.image.target.arch, Arch::X86 | Arch::X86_64)
            && matches!(
                self.image.bytes_at(site),
                [0xff, 0x15 | 0x25, ..] | [0x48 | 0xf2, 0xff, 0x15 | 0x25, ..]
            )
    }
}

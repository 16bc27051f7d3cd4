//! Follows one function's code from its entry.
//!
//! A function may lie only in its *space*, from its entry to the next known start or its stated end, so
//! tracing all functions costs no more than the code is long. Jumps out of the space are exits, which the
//! caller sorts into tail calls and split-off parts. Paths are walked lowest address first, so that those
//! which meet going forward merge what they know; each instruction runs once.

mod body;
mod constants;
mod machine;
mod marks;
mod orphans;
mod registers;
mod seams;
mod tables;
mod value;
mod walk;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use regate_image::{Address, Format};
use rustc_hash::FxHashSet;

pub use body::{Body, Exit, ExitKind};
pub use constants::{constants, uses_of_constant};
use machine::Machine;
use marks::{DATA, Marks, PENDING, START};
use registers::Snapshot;
use seams::SeamFinder;
use tables::Dispatch;

use crate::arch::ir::{Flow, Lifted, Role};
use crate::arch::{self, Architecture};
use crate::layout::{Layout, RangeSet};

/// What the whole program has taught so far.
#[derive(Default)]
pub struct Knowledge {
    /// Functions and import slots.
    pub no_return: FxHashSet<u64>,
    /// Addresses that no table of unknown length runs over.
    pub table_stops: BTreeSet<u64>,
    /// Code that belongs to whichever function's space it lies in, though its entry does not lead there.
    pub side_entries: BTreeSet<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// The end of the space is only where the next function starts.
    #[default]
    Open,
    /// The file states that the function fills its space.
    Bounded,
    /// To see whether this is code at all; stops at the first sign that it is not.
    Trial,
    /// To record the arguments of its calls.
    Arguments,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub space: Range<u64>,
    pub thumb: bool,
    pub purpose: Purpose,
}

/// A call or tail jump, with what is known of its first argument.
pub struct Passed {
    pub site: u64,
    pub callee: Option<u64>,
    /// The argument, if it is an address.
    pub address: Option<u64>,
    /// The earlier call whose result the argument is.
    pub result_of: Option<usize>,
    pub argument_count: u32,
}

pub struct Tracer<'a> {
    layout: &'a Layout<'a>,
    knowledge: &'a Knowledge,
    architecture: Box<dyn Architecture + 'a>,
    machine: Machine<'a>,
    request: Request,
    /// The bytes of the space.
    bytes: &'a [u8],
    marks: Marks,
    pending: BinaryHeap<Reverse<(u64, Snapshot)>>,
    /// Tables of unknown length, which wait until all other paths are walked.
    guesses: Vec<Dispatch>,
    /// How many more table entries this function may read.
    table_allowance: u64,
    swept_to: u64,
    runs: Vec<Range<Address>>,
    seams: SeamFinder,
    /// The registers that held the global pointer at some call, as they do at a landing pad.
    global_registers: u64,
    body: Body,
    pub passed: Vec<Passed>,
}

impl<'a> Tracer<'a> {
    pub fn new(layout: &'a Layout<'a>, knowledge: &'a Knowledge) -> Option<Self> {
        let architecture = arch::for_image(layout.image)?;
        Some(Self {
            layout,
            knowledge,
            machine: Machine::new(layout, architecture.convention()),
            architecture,
            request: Request::default(),
            bytes: &[],
            marks: Marks::default(),
            pending: BinaryHeap::new(),
            guesses: Vec::new(),
            table_allowance: 0,
            swept_to: 0,
            runs: Vec::new(),
            seams: SeamFinder::default(),
            global_registers: 0,
            body: Body::default(),
            passed: Vec::new(),
        })
    }

    pub fn trace(&mut self, request: Request) -> Body {
        let space = request.space.clone();
        self.start(request);
        self.body.implausible = self.request.purpose == Purpose::Trial
            && !self.architecture.could_start(self.bytes, space.start, self.request.thumb);
        self.walk(space.start);
        self.drain();
        self.body.borrows_frame = self.machine.borrows_frame;
        if self.request.purpose != Purpose::Trial {
            for entry in self.knowledge.side_entries.range(space.clone()) {
                self.adopt(*entry);
            }
        }
        if self.request.purpose == Purpose::Bounded {
            let may_return = self.body.may_return;
            self.adopt_orphans();
            // Unoptimised code keeps its epilogue after a call that never returns. Only on Windows do
            // handlers go on at places that no table lists.
            self.body.may_return &=
                may_return || self.body.dead_ends.is_empty() || self.layout.image.format == Format::Pe;
        }
        self.finish()
    }

    /// The role and length of the instruction at `address`, if there is one before `end`.
    pub fn peek(&mut self, address: u64, end: u64, thumb: bool) -> Option<(Role, u64)> {
        let mut instruction = Lifted::default();
        let bytes = self.layout.image.bytes_in(Address(address)..Address(end));
        self.architecture.decode(bytes, address, thumb, &mut instruction);
        (instruction.flow != Flow::Invalid).then_some((instruction.role, instruction.length.into()))
    }

    /// The length of the padding instruction or zero fill at `address`.
    pub fn padding_at(&mut self, address: u64, end: u64, thumb: bool) -> Option<u64> {
        let arm = self.layout.has_thumb();
        let unit = if arm && !thumb && address.is_multiple_of(4) { 4 } else { self.alignment() };
        let bytes = self.layout.image.bytes_in(Address(address)..Address(end));
        if bytes.iter().take(unit as usize).all(|byte| *byte == 0) {
            return Some(unit);
        }
        self.peek(address, end, thumb).filter(|(role, _)| *role == Role::Padding).map(|(_, length)| length)
    }

    pub fn alignment(&self) -> u64 {
        self.machine.convention.alignment
    }

    fn start(&mut self, request: Request) {
        let space = request.space.clone();
        self.bytes = self.layout.image.bytes_in(Address(space.start)..Address(space.end));
        self.marks.reset(space.clone());
        self.table_allowance = 512 + 8 * self.bytes.len() as u64;
        (self.request, self.swept_to, self.global_registers) = (request, space.start, 0);
        self.pending.clear();
        self.guesses.clear();
        self.passed.clear();
        self.seams.clear();
        self.machine.start_function();
        self.preset_registers();
        for data in self.layout.data.after(space.start).iter().take_while(|data| data.start.0 < space.end) {
            self.marks.add(data.start.0..data.end.0, DATA);
        }
    }

    fn preset_registers(&mut self) {
        let mut set = |register, address| self.machine.preset(register, address);
        self.architecture.enter(self.layout.image, self.request.space.start, &mut set);
    }

    /// Walks code that is known to be the function's, though no known path leads to it.
    fn adopt(&mut self, address: u64) {
        if self.marks.at(address) & (START | DATA) != 0 {
            return;
        }
        self.machine.start_orphan();
        self.preset_registers();
        let convention = self.machine.convention;
        self.machine
            .registers
            .forget(!(convention.reserved | convention.preserved | 1 << convention.stack_pointer));
        if let Some(pointer) = self.layout.image.global_pointer() {
            let holders = (0..32).filter(|register| self.global_registers >> register & 1 == 1);
            holders.for_each(|register| self.machine.preset(register, pointer.0));
        }
        self.walk(address);
        self.drain();
    }

    fn drain(&mut self) {
        while !self.is_abandoned() {
            if let Some(Reverse((address, snapshot))) = self.pending.pop() {
                if self.marks.at(address) & START == 0 {
                    self.machine.registers.restore(snapshot);
                    self.walk(address);
                }
            } else if let Some(dispatch) = self.guesses.pop() {
                self.follow_table(&dispatch);
            } else {
                break;
            }
        }
    }

    fn is_abandoned(&self) -> bool {
        self.body.implausible && self.request.purpose == Purpose::Trial
    }

    fn schedule(&mut self, address: u64, snapshot: Snapshot) {
        self.marks.add(address..address + 1, PENDING);
        self.pending.push(Reverse((address, snapshot)));
    }

    #[inline]
    fn decode(&mut self, address: u64, out: &mut Lifted) {
        let offset = address.wrapping_sub(self.request.space.start) as usize;
        self.architecture.decode(
            self.bytes.get(offset..).unwrap_or_default(),
            address,
            self.request.thumb,
            out,
        );
    }

    fn finish(&mut self) -> Body {
        let mut body = std::mem::take(&mut self.body);
        let mut code = RangeSet::new(std::mem::take(&mut self.runs)).into_vec();
        code.shrink_to_fit();
        body.code = RangeSet::new(code);
        let data = self.machine.data.iter().map(|range| Address(range.start)..Address(range.end));
        body.data = RangeSet::new(data.collect());
        self.machine.references.sort();
        self.machine.references.dedup();
        body.references = self.machine.references.clone();
        body.callees.sort_unstable();
        body.callees.dedup();
        body.exits.sort_unstable();
        body.exits.dedup();
        body.tables.sort_by_key(|(table, _)| table.jump);
        if self.request.purpose == Purpose::Open {
            body.seams = self.seams.find(&body.references, self.request.space.start);
        }
        body.cost += 16 + u64::from(body.instruction_count) + self.marks.len() as u64 / 256;
        body
    }
}

//! Runs instructions on what is known of the registers, and notes the addresses that they use.

mod memory;

use std::ops::Range;

use regate_image::Address;
use smallvec::SmallVec;

use super::registers::{COMPARED, Registers};
use super::value::{Element, UNBOUNDED, Value, Variable, mix};
use crate::arch::Convention;
use crate::arch::ir::{Lifted, Op, Operand, Register, Sum, span};
use crate::layout::Layout;
use crate::{Reference, ReferenceKind};

/// Smaller numbers are counters and sizes even where such addresses are mapped.
const LOWEST_IMMEDIATE_ADDRESS: u64 = 0x1000;
/// Smaller displacements are offsets of fields.
const LOWEST_ARRAY_ADDRESS: u64 = 0x10000;
/// A stack pointer that was lost goes on from a multiple of this, so that its slots stay distinct.
const LOST_STACK: i64 = 1 << 36;
const FRAME_SLOTS: usize = 16;

pub struct Machine<'a> {
    layout: &'a Layout<'a>,
    pub convention: Convention,
    pub registers: Registers,
    pub references: Vec<Reference>,
    /// Literal pools and byte tables in code.
    pub data: Vec<Range<u64>>,
    /// The code used a register or stack slot as only the middle of a function can.
    pub borrows_frame: bool,
    /// Every register written so far.
    pub written: u64,
    written_since_call: u64,
    stored_since_call: u32,
    /// Stack slots that hold addresses of data, on any path: mostly a spilled GOT pointer.
    frame: SmallVec<[(i64, Value); FRAME_SLOTS]>,
    /// Registers that still hold whatever the caller left there.
    undefined: u64,
    unsaved: u64,
    fresh: u32,
    at: u64,
}

impl<'a> Machine<'a> {
    pub fn new(layout: &'a Layout<'a>, convention: Convention) -> Self {
        Self {
            layout,
            convention,
            registers: Registers::new(),
            references: Vec::new(),
            data: Vec::new(),
            borrows_frame: false,
            written: 0,
            written_since_call: 0,
            stored_since_call: 0,
            frame: SmallVec::new(),
            undefined: 0,
            unsaved: 0,
            fresh: 0,
            at: 0,
        }
    }

    pub fn start_function(&mut self) {
        let Convention { stack_pointer, arguments, preserved, reserved, link, .. } = self.convention;
        let link = link.map_or(0, |link| 1 << link);
        self.registers.reset();
        self.references.clear();
        self.data.clear();
        self.frame.clear();
        self.registers.set(stack_pointer, Value::Stack(0));
        self.undefined = span(0, 31) & !(arguments | reserved | link | 1 << stack_pointer);
        self.unsaved = preserved | link;
        (self.borrows_frame, self.written, self.fresh) = (false, 0, 0);
        (self.written_since_call, self.stored_since_call) = (0, 0);
    }

    /// Starts a path that no known instruction leads to.
    pub fn start_orphan(&mut self) {
        self.registers.forget(u64::MAX);
        (self.undefined, self.unsaved) = (0, 0);
        self.lose_stack();
    }

    pub fn preset(&mut self, register: Register, address: u64) {
        self.registers.set(register, Value::address(address));
        self.undefined &= !(1 << register);
    }

    /// How far the stack pointer is from its value at the entry.
    #[inline]
    pub fn height(&self) -> Option<i64> {
        match self.registers.get(self.convention.stack_pointer) {
            Some(Value::Stack(offset)) if offset.unsigned_abs() < LOST_STACK as u64 / 2 => Some(offset),
            _ => None,
        }
    }

    pub fn first_argument(&mut self) -> Value {
        match self.convention.first_argument {
            Some(register) => self.value(register),
            None => self.load(Sum::based(self.convention.stack_pointer, 0), 4, false),
        }
    }

    /// At most how many arguments were made ready since the last call.
    pub fn argument_count(&self) -> u32 {
        match self.convention.first_argument {
            Some(_) => (self.written_since_call & self.convention.arguments).count_ones(),
            None => self.stored_since_call,
        }
    }

    /// The identity of the value that the call at `site` returns.
    pub fn result_id(site: u64) -> u32 {
        mix(5, site)
    }

    pub fn finish_call(&mut self, site: u64) {
        let Convention { stack_pointer, preserved, reserved, link, result, callee_pops, .. } =
            self.convention;
        self.borrows_frame |= link.is_some_and(|link| self.unsaved >> link & 1 == 1);
        self.undefined &= preserved;
        self.registers.forget(!(preserved | reserved | 1 << stack_pointer));
        self.registers.set(result, Value::unknown(Self::result_id(site)));
        (self.written_since_call, self.stored_since_call) = (0, 0);
        if callee_pops && self.height() != Some(0) {
            self.lose_stack();
        }
    }

    pub fn refer(&mut self, from: u64, to: u64, kind: ReferenceKind) {
        self.references.push(Reference { from: Address(from), to: Address(to), kind });
    }

    #[inline]
    pub fn run(&mut self, instruction: &Lifted, address: u64) {
        self.at = address;
        self.unsaved &= !instruction.saves;
        for op in &instruction.ops {
            self.apply(op);
        }
        self.note_written(instruction.clobbers);
        self.registers.forget(instruction.clobbers);
        if instruction.clobbers >> self.convention.stack_pointer & 1 == 1 {
            self.lose_stack();
        }
    }

    #[inline]
    pub fn apply(&mut self, op: &Op) {
        match *op {
            Op::Set { to, value } => {
                let sum = self.evaluate(value);
                let result = self.recognise(sum);
                self.write(to, result);
            }
            Op::Part { to, value } => {
                let sum = self.evaluate(value);
                self.write(to, rebased(sum));
            }
            Op::Mask { to, from, keep, set } => {
                let result = match self.read(from) {
                    Value::Address { value, certain } if set == 0 && keep.count_ones() > 16 => {
                        Value::Address { value: value & keep, certain }
                    }
                    // Thumb code sets the lowest bit of what it is about to jump to.
                    element @ Value::Element(_) if set == 1 && self.layout.has_thumb() => element,
                    value => match value.constant() {
                        Some(bits) if set != 0 => self.recognise(Value::Number(bits & keep | set)),
                        Some(bits) if keep > 0xff => Value::Number(bits & keep),
                        _ if set == 0 => value.masked(keep),
                        _ => Value::unknown(mix(value.id(), set)),
                    },
                };
                self.write(to, result);
            }
            Op::Extend { to, from, size, signed } => {
                let result = self.read(from).extended(size, signed);
                self.write(to, result);
            }
            Op::ShiftRight { to, from, count } => {
                let result = self.read(from).shifted_right(count & 63);
                self.write(to, result);
            }
            Op::Load { to, at, size, signed } => {
                let value = self.load(at, size, signed);
                if let Some(to) = to {
                    self.write(to, value);
                }
            }
            Op::Store { from, at, .. } => self.store(from, at),
            Op::Compare { to, left, right } => self.compare(to, left, right),
        }
    }

    #[inline]
    fn unknown(&mut self) -> Value {
        self.fresh = self.fresh.wrapping_add(1);
        Value::unknown(self.fresh)
    }

    fn lose_stack(&mut self) {
        self.fresh = self.fresh.wrapping_add(1);
        let offset = LOST_STACK.wrapping_mul(self.fresh.into());
        self.registers.set(self.convention.stack_pointer, Value::Stack(offset));
    }

    #[inline]
    pub fn value(&mut self, register: Register) -> Value {
        self.registers.get(register).unwrap_or_else(|| {
            let value = self.unknown();
            self.registers.set(register, value);
            value
        })
    }

    #[inline]
    fn read(&mut self, register: Register) -> Value {
        self.borrows_frame |= self.undefined >> register & 1 == 1;
        self.value(register)
    }

    #[inline]
    fn note_written(&mut self, registers: u64) {
        self.borrows_frame |= self.unsaved & registers != 0;
        self.undefined &= !registers;
        self.written |= registers;
        self.written_since_call |= registers;
    }

    #[inline]
    fn write(&mut self, register: Register, value: Value) {
        self.note_written(1 << register);
        if register == self.convention.stack_pointer && !matches!(value, Value::Stack(_)) {
            return self.lose_stack();
        }
        self.registers.set(register, value);
    }

    /// A small number that indexes something is the first value of a variable that a loop changes.
    #[inline]
    fn index(&mut self, register: Register) -> Value {
        match self.read(register) {
            Value::Number(..LOWEST_IMMEDIATE_ADDRESS) => self.unknown(),
            value => value,
        }
    }

    #[inline]
    fn evaluate(&mut self, sum: Sum) -> Value {
        let registers = match (sum.base, sum.index) {
            (None, None) => Value::Number(0),
            (Some(base), None) => self.read(base),
            (None, Some(index)) => self.index(index).shifted_left(sum.shift & 63),
            (Some(base), Some(index)) => {
                let (base, index) = (self.index(base), self.index(index).shifted_left(sum.shift & 63));
                if let (Value::Address { value: a, .. }, Value::Address { value: b, .. }) = (base, index) {
                    self.retract(a);
                    self.retract(b);
                }
                base.plus(index)
            }
        };
        if let (true, Value::Address { value, .. }) = (sum.anchored, registers) {
            self.retract(value);
        }
        let mut result = registers.offset_by(sum.offset as u64, sum.anchored);
        if let Value::Number(value) | Value::Literal(value) | Value::Address { value, .. } = &mut result {
            *value &= self.layout.address_mask;
        }
        result
    }

    /// Takes back the reference to a literal that has turned out to be an offset.
    fn retract(&mut self, value: u64) {
        let recent = self.references.len().saturating_sub(16);
        let is_literal = |pair: &[Reference]| {
            pair[0].from == pair[1].from && pair[1].kind == ReferenceKind::Address && pair[1].to.0 == value
        };
        if self.layout.absolute
            && let Some(index) = self.references[recent..].windows(2).rposition(is_literal)
        {
            self.references.remove(recent + index + 1);
        }
    }

    /// Notes the reference that computing `value` makes, if it is an address.
    #[inline]
    fn recognise(&mut self, value: Value) -> Value {
        let value = self.as_address(value);
        match value {
            Value::Address { value: target, .. } => self.refer_if_mapped(target, ReferenceKind::Address),
            Value::Variable(Variable { anchored: true, offset, .. }) => {
                self.refer_if_mapped(offset, ReferenceKind::Address);
            }
            _ => {}
        }
        rebased(value)
    }

    #[inline]
    fn as_address(&self, value: Value) -> Value {
        match value {
            Value::Number(number) | Value::Literal(number)
                if self.layout.is_address(number, LOWEST_IMMEDIATE_ADDRESS) =>
            {
                Value::address(number)
            }
            Value::Variable(variable) => {
                let offset = variable.offset & self.layout.address_mask;
                if variable.anchored || self.layout.is_address(offset, LOWEST_ARRAY_ADDRESS) {
                    Value::Variable(Variable { anchored: true, offset, ..variable })
                } else {
                    value
                }
            }
            _ => value,
        }
    }

    fn refer_if_mapped(&mut self, target: u64, kind: ReferenceKind) {
        if self.layout.image.is_mapped(Address(target)) {
            self.refer(self.at, target, kind);
        }
    }

    fn compare(&mut self, to: Register, left: Register, right: Operand) {
        let left_value = self.value(left);
        let (right, right_value) = match right {
            Operand::Register(register) => (Some(register), self.value(register)),
            Operand::Number(number) => (None, Value::Number(number)),
        };
        let (register, value, limit, swapped) = match (left_value, right, right_value) {
            (Value::Number(limit), Some(right), Value::Number(less)) if less < limit => {
                (right, right_value, limit, true)
            }
            (_, _, Value::Number(limit)) => (left, left_value, limit, false),
            (Value::Number(limit), Some(right), _) => (right, right_value, limit, true),
            _ => (left, left_value, u64::MAX, false),
        };
        self.note_written(1 << to);
        let variable = match value {
            _ if limit >= UNBOUNDED.into() => return self.registers.forget(1 << to),
            Value::Number(_) => self.unknown().plain(),
            Value::Variable(_) | Value::Element(_) => value.plain(),
            _ => return self.registers.forget(1 << to),
        };
        if !matches!(value, Value::Element(Element { shift: 0, offset: 0, .. })) {
            self.registers.set(register, Value::Variable(variable));
        }
        self.registers.set(COMPARED, Value::Variable(variable));
        self.registers.set(to, Value::Compared { id: variable.id, limit: limit as u32, swapped });
    }
}

/// An unknown plus a small number is a new unknown, such as a `switch` value less its lowest case.
#[inline]
fn rebased(value: Value) -> Value {
    match value {
        Value::Variable(Variable { shift: 0, anchored: false, offset, max, .. })
            if offset != 0 && (offset as i64).unsigned_abs() < LOWEST_ARRAY_ADDRESS =>
        {
            let moved = max.checked_add_signed(offset as i32).filter(|_| max != UNBOUNDED);
            Value::Variable(Variable { max: moved.unwrap_or(UNBOUNDED), ..Variable::new(value.id()) })
        }
        _ => value,
    }
}

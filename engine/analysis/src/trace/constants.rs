//! The numbers that a function's instructions state.

use std::ops::Range;

use regate_image::{Address, Arch, Image};

use super::machine::Machine;
use super::value::Value;
use crate::Function;
use crate::arch::ir::{Delay, Flow, Lifted, Op, Operand, Register, Sum};
use crate::layout::Layout;

/// See [`Analysis::constants`](crate::Analysis::constants).
pub fn constants(image: &Image, function: &Function) -> Vec<(Address, u64)> {
    let Some(mut architecture) = crate::arch::for_image(image) else { return Vec::new() };
    let layout = Layout::for_numbers(image);
    let mut machine = Machine::new(&layout, architecture.convention());
    let mut instruction = Lifted::default();
    let mut found = Constants { all: Vec::new(), halves: [None; 64] };
    for Range { start, end } in &function.ranges {
        machine.start_function();
        found.halves.fill(None);
        let (mut address, mut leaving) = (*start, false);
        while address < *end {
            architecture.decode(image.bytes_at(address), address.0, function.thumb, &mut instruction);
            if let Some(value) = instruction.immediate {
                found.all.push(Some((address, value)));
            }
            // Where instructions vary in length, each has room for a whole number.
            if machine.convention.alignment > 1 {
                for op in &instruction.ops {
                    found.run(op, address, &mut machine, instruction.immediate.is_none());
                }
                machine.registers.forget(instruction.clobbers);
                let leaves = instruction.flow != Flow::Next && instruction.condition.is_none();
                // A delay slot still sees the registers, and often holds the lower half.
                let is_delayed = instruction.delay != Delay::None;
                if std::mem::replace(&mut leaving, leaves && is_delayed) || (leaves && !is_delayed) {
                    machine.finish_call(address.0);
                }
            }
            address += instruction.length.max(1).into();
        }
    }
    let all = found.all.into_iter().flatten();
    all.map(|(address, value)| (address, value & layout.address_mask)).collect()
}

/// See [`Analysis::uses_of_constant`](crate::Analysis::uses_of_constant).
pub fn uses_of_constant(image: &Image, function: &Function, value: u64) -> Vec<Address> {
    if matches!(image.target.arch, Arch::X86 | Arch::X86_64) && !x86_may_state(image, function, value as u32)
    {
        return Vec::new();
    }
    let extensions = [u64::from(value as u32), value as i32 as u64];
    let forms = if extensions.contains(&value) { extensions } else { [value; 2] };
    let uses = constants(image, function).into_iter().filter(|(_, constant)| forms.contains(constant));
    uses.map(|(address, _)| address).collect()
}

/// An x86 instruction holds its number's low bytes as they are, and most functions need not be decoded.
fn x86_may_state(image: &Image, function: &Function, value: u32) -> bool {
    let width = match value as i32 {
        // A shift by 1 has no byte for it.
        1 => return true,
        -0x80..=0xff => 1,
        -0x8000..=0xffff => 2,
        _ => 4,
    };
    let bytes = value.to_le_bytes();
    let finder = memchr::memmem::Finder::new(&bytes[..width]);
    function.ranges.iter().any(|range| finder.find(image.bytes_in(range.clone())).is_some())
}

struct Constants {
    /// `None` where a number has turned out to be a part of a later one.
    all: Vec<Option<(Address, u64)>>,
    /// For each register, the number in `all` that it was last set to.
    halves: [Option<usize>; 64],
}

impl Constants {
    fn run(&mut self, op: &Op, address: Address, machine: &mut Machine, is_wanted: bool) {
        let number = |machine: &Machine, register: Register| match machine.registers.get(register) {
            Some(Value::Number(value) | Value::Literal(value)) => Some(value),
            _ => None,
        };
        let (to, completes, operand) = match *op {
            Op::Set { to, value } | Op::Part { to, value } => match value {
                Sum { anchored: false, index: None, base: None, .. } => (Some(to), None, None),
                Sum { anchored: false, index: None, base: Some(base), offset, .. } if offset != 0 => {
                    let is_upper_half =
                        number(machine, base).is_some_and(|half| half != 0 && half & 0xfff == 0);
                    let is_place =
                        matches!(machine.registers.get(base), Some(Value::Stack(_) | Value::Address { .. }));
                    if is_upper_half {
                        (Some(to), Some(base), None)
                    } else {
                        (None, None, (!is_place).then_some(offset as u64))
                    }
                }
                _ => (None, None, None),
            },
            Op::Mask { from, keep, set: 0, .. }
                if keep.count_zeros() != 16 || number(machine, from).is_none() =>
            {
                (None, None, Some(keep))
            }
            Op::Mask { to, from, set, .. } => (Some(to), Some(from), Some(set)),
            Op::Load { to, at, .. } if at.anchored => (to, None, None),
            Op::Compare { right: Operand::Number(value), .. } => (None, None, Some(value)),
            _ => (None, None, None),
        };
        machine.apply(op);
        let whole = to.and_then(|to| number(machine, to));
        if let (Some(_), Some(half)) = (whole, completes.and_then(|from| self.halves[usize::from(from)])) {
            self.all[half] = None;
        }
        let value = whole.or(operand).filter(|_| is_wanted);
        if let Some(to) = to {
            self.halves[usize::from(to)] = value.and(whole).map(|_| self.all.len());
        }
        self.all.extend(value.map(|value| Some((address, value))));
    }
}

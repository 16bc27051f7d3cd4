//! An x86 instruction's operands, as the analysis sees them.

use iced_x86::{Instruction, OpKind, Register as Named};

use crate::arch::ir::{Lifted, Op, Register, SCRATCH, Sum};

/// The general register that `named` is, or is the low end of.
#[inline]
pub fn register(named: Named) -> Option<Register> {
    let after = |first: Named| (named as u8).wrapping_sub(first as u8);
    match after(Named::AL) {
        low @ 0..4 => Some(low),
        4..8 => None,
        low @ 8..20 => Some(low - 4),
        _ => (after(Named::AX) < 48).then(|| after(Named::AX) % 16),
    }
}

/// An operand that is a register of at least 32 bits, so that writing it replaces all of it.
#[inline]
pub fn whole_register(instruction: &Instruction, operand: u32) -> Option<Register> {
    let number = (instruction.op_register(operand) as u8).wrapping_sub(Named::EAX as u8);
    (number < 32).then_some(number % 16)
}

#[inline]
pub fn immediate(instruction: &Instruction, operand: u32) -> Option<u64> {
    match instruction.op_kind(operand) {
        OpKind::Register | OpKind::Memory | OpKind::NearBranch32 | OpKind::NearBranch64 => None,
        OpKind::Immediate8to32 => Some(u64::from(instruction.immediate8to32() as u32)),
        _ => instruction.try_immediate(operand).ok(),
    }
}

/// Lets a second operand that is an absolute address count as a reference.
pub fn mention_immediate(instruction: &Instruction, out: &mut Lifted) {
    if let Some(value @ 0x10000..) = immediate(instruction, 1) {
        out.push(Op::Set { to: SCRATCH, value: Sum::number(value as i64) });
    }
}

/// The register that holds an operand, after adding the operation that puts it there.
pub fn source(instruction: &Instruction, operand: u32, out: &mut Lifted) -> Option<Register> {
    out.push(match instruction.op_kind(operand) {
        OpKind::Register => return register(instruction.op_register(operand)),
        OpKind::Memory => {
            Op::Load { to: Some(SCRATCH), at: memory(instruction)?, size: size(instruction), signed: false }
        }
        _ => Op::Set { to: SCRATCH, value: Sum::number(immediate(instruction, operand)? as i64) },
    });
    Some(SCRATCH)
}

pub fn read_memory(instruction: &Instruction, out: &mut Lifted) {
    if let Some(at) = memory(instruction) {
        out.push(Op::Load { to: None, at, size: size(instruction), signed: false });
    }
}

pub fn size(instruction: &Instruction) -> u8 {
    instruction.memory_size().size().min(64) as u8
}

/// The address of the memory operand, unless there is none or it is thread-local.
#[inline]
pub fn memory(instruction: &Instruction) -> Option<Sum> {
    let kinds = [instruction.op0_kind(), instruction.op1_kind(), instruction.op2_kind()];
    if !kinds.contains(&OpKind::Memory) || matches!(instruction.segment_prefix(), Named::FS | Named::GS) {
        return None;
    }
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    let displacement = instruction.memory_displacement64();
    if matches!(base, Named::RIP | Named::EIP) {
        return Some(Sum::address(displacement));
    }
    let narrow = base.is_gpr32() || index.is_gpr32();
    Some(Sum {
        base: register(base),
        index: register(index),
        shift: instruction.memory_index_scale().trailing_zeros() as u8,
        offset: if narrow { i64::from(displacement as i32) } else { displacement as i64 },
        anchored: false,
    })
}

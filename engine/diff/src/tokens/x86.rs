//! Reads x86 instructions from their fields. Printing them would cost several times as much.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use regate_analysis::Reference;
use regate_image::{Address, Image};

use super::{Reading, hash, is_large};

/// x86-64 has whole addresses, so a smaller offset there is a field's.
const LARGEST_FIELD_OFFSET: u64 = 0xfff;
/// Stands for any address. It is no [large](is_large) constant.
const MOVABLE: u64 = 0xadd2_e555 << 32;

pub struct Code<'a> {
    decoder: Decoder<'a>,
    end: Address,
    last: Instruction,
}

impl<'a> Code<'a> {
    pub fn new(image: &'a Image, Range { start, end }: Range<Address>) -> Self {
        let bits = image.target.arch.bits();
        let decoder = Decoder::with_ip(bits, image.bytes_at(start), start.0, DecoderOptions::NONE);
        Self { decoder, end, last: Instruction::default() }
    }

    /// Where the next instruction starts, if one is left.
    pub fn position(&self) -> Option<Address> {
        Some(Address(self.decoder.ip())).filter(|address| self.decoder.can_decode() && *address < self.end)
    }

    /// The next instruction, given its references. `None` for padding.
    pub fn read(&mut self, references: &[Reference]) -> Option<Reading> {
        let (follows_call, is_wide) = (self.last.mnemonic() == Mnemonic::Call, self.decoder.bitness() == 64);
        self.decoder.decode_out(&mut self.last);
        let instruction = &self.last;
        let mnemonic = instruction.mnemonic();
        if mnemonic == Mnemonic::Nop {
            return None;
        }
        let Operands { form, target, offset, constants } = Operands::of(instruction);
        let numbers = [offset.unwrap_or(0), constants[0], constants[1]];
        let is_target = |number| number != 0 && references.iter().any(|reference| reference.to.0 == number);
        let mut kept = numbers.map(|number| if is_target(number) { MOVABLE } else { number });
        // Position-independent 32-bit code finds its GOT so.
        let finds_got = (!is_wide && follows_call && mnemonic == Mnemonic::Add)
            && (instruction.op0_register() != Register::ESP && offset.is_none());
        // A reference that no operand shows is an offset from a register.
        if finds_got || (!references.is_empty() && kept == numbers) {
            let number = &mut kept[usize::from(offset.is_none())];
            if !is_wide || (*number as i64).unsigned_abs() > LARGEST_FIELD_OFFSET {
                *number = MOVABLE;
            }
        }
        Some(Reading {
            mnemonic: hash(mnemonic),
            whole: hash((form, numbers, target)),
            without_addresses: hash((form, kept)),
            large_constant: is_large(kept[1]).then(|| hash(kept[1])),
            target,
        })
    }
}

/// The same for every encoding of an instruction.
#[derive(Default)]
struct Operands {
    /// A hash of all but the numbers.
    form: u64,
    target: Option<Address>,
    /// Of the operand in memory, if there is one. Relative to `rip`, it is the address.
    offset: Option<u64>,
    constants: [u64; 2],
}

impl Operands {
    fn of(instruction: &Instruction) -> Self {
        let prefixes =
            (instruction.has_lock_prefix(), instruction.has_rep_prefix(), instruction.has_repne_prefix());
        let masking = (instruction.op_mask(), instruction.zeroing_masking(), instruction.rounding_control());
        let form = hash((instruction.mnemonic(), prefixes, instruction.segment_prefix(), masking));
        let (mut found, mut constant_count) = (Self { form, ..Self::default() }, 0);
        for operand in 0..instruction.op_count() {
            let part = match instruction.op_kind(operand) {
                OpKind::Register => instruction.op_register(operand) as u64,
                OpKind::Memory => {
                    found.offset = Some(instruction.memory_displacement64());
                    let registers = (instruction.memory_base(), instruction.memory_index());
                    hash((registers, instruction.memory_index_scale(), instruction.memory_size()))
                }
                OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64 => {
                    found.target = Some(Address(instruction.near_branch_target()));
                    0
                }
                OpKind::FarBranch16 | OpKind::FarBranch32 => {
                    found.constants =
                        [instruction.far_branch32().into(), instruction.far_branch_selector().into()];
                    0
                }
                kind if let Ok(value) = instruction.try_immediate(operand) => {
                    found.constants[constant_count] = match kind {
                        OpKind::Immediate8to16 => (value as u16).into(),
                        OpKind::Immediate8to32 => (value as u32).into(),
                        _ => value,
                    };
                    constant_count = 1;
                    u64::MAX
                }
                // What string instructions imply.
                kind => hash(kind),
            };
            found.form = hash((found.form, part));
        }
        found
    }
}

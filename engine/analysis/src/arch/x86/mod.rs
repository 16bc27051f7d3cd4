//! x86 and x86-64.

mod operands;

use std::ops::Range;

use iced_x86::{
    Code, ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind,
};
use regate_image::{Abi, Address, Format, Image, Kind, SectionKind};

use self::operands::{
    immediate, memory, mention_immediate, read_memory, register, size, source, whole_register,
};
use super::ir::{
    Condition, Destination, FLAGS, Flow, Lifted, Op, Operand, Register, Role, SCRATCH, Sum, Test, mask, span,
};
use super::{Architecture, Convention};

const AX: Register = 0;
const CX: Register = 1;
const DX: Register = 2;
const BX: Register = 3;
const SP: Register = 4;
const BP: Register = 5;
const SI: Register = 6;
const DI: Register = 7;
const INT3: u8 = 0xcc;

pub struct X86<'a> {
    image: &'a Image,
    /// Making a decoder costs more than decoding, so one serves all of `window`.
    decoder: Decoder<'a>,
    window: Range<u64>,
    info: Option<InstructionInfoFactory>,
    word: u8,
    after_call: u64,
}

impl Architecture for X86<'_> {
    fn convention(&self) -> Convention {
        let windows = self.image.target.abi == Abi::Windows;
        let (first_argument, arguments, preserved) = match (self.word, windows) {
            (4, _) => (None, mask(&[AX, CX, DX]), mask(&[BX, BP, SI, DI])),
            (_, true) => (Some(CX), mask(&[CX, DX, 8, 9]), mask(&[BX, BP, SI, DI]) | span(12, 15)),
            (_, false) => (Some(DI), mask(&[DI, SI, DX, CX, 8, 9]), mask(&[BX, BP]) | span(12, 15)),
        };
        Convention {
            alignment: 1,
            stack_pointer: SP,
            first_argument,
            result: AX,
            arguments,
            preserved,
            reserved: 0,
            link: None,
            callee_pops: windows && self.word == 4,
        }
    }

    fn lift(&mut self, bytes: &[u8], address: u64, _thumb: bool, out: &mut Lifted) {
        let mut instruction = Instruction::default();
        if !self.seek(address) {
            return;
        }
        self.decoder.decode_out(&mut instruction);
        if instruction.is_invalid() {
            return;
        }
        out.length = instruction.len() as u8;
        out.immediate = immediate(&instruction, instruction.op_count().saturating_sub(1));
        if !self.lift_common(&instruction, out) {
            match instruction.flow_control() {
                FlowControl::Next => self.lift_other(&instruction, out),
                _ => self.lift_flow(&instruction, bytes, out),
            }
        }
        if bytes.starts_with(&[0, 0]) {
            out.role = Role::Odd;
        }
    }

    fn enter(&self, image: &Image, entry: u64, set: &mut dyn FnMut(Register, u64)) {
        // A position-independent PLT expects the GOT in ebx.
        if self.word == 4
            && let Some(got) = image.global_pointer()
            && (image.section_at(Address(entry)).is_some_and(|section| section.kind == SectionKind::Stubs)
                || matches!(image.bytes_at(Address(entry)), [0xff, 0xa3, _, _, _, _, 0x66 | 0x68, ..]))
        {
            set(BX, got.0);
        }
    }
}

impl<'a> X86<'a> {
    pub fn new(image: &'a Image) -> Self {
        let decoder = Decoder::new(image.target.arch.bits(), &[], DecoderOptions::NONE);
        Self {
            image,
            decoder,
            window: 0..0,
            info: None,
            word: image.target.pointer_size() as u8,
            after_call: 0,
        }
    }

    fn seek(&mut self, address: u64) -> bool {
        if !self.window.contains(&address) {
            let Some(segment) = self.image.segment_at(Address(address)) else { return false };
            self.decoder = Decoder::new(self.decoder.bitness(), segment.bytes(), DecoderOptions::NONE);
            self.window = segment.range.start.0..segment.range.end.0;
        }
        self.decoder.set_ip(address);
        self.decoder.set_position((address - self.window.start) as usize).is_ok()
    }

    /// The instructions that move and compute addresses. False if this is none of them.
    fn lift_common(&self, instruction: &Instruction, out: &mut Lifted) -> bool {
        let word = i64::from(self.word);
        let first = whole_register(instruction, 0);
        match (instruction.mnemonic(), first) {
            (Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx | Mnemonic::Movsxd, Some(to)) => {
                return self.lift_move(instruction, to, out);
            }
            (Mnemonic::Mov, None) if instruction.op0_kind() == OpKind::Memory => {
                let from = source(instruction, 1, out);
                out.ops.extend(memory(instruction).map(|at| Op::Store { from, at, size: size(instruction) }));
            }
            (Mnemonic::Lea, Some(to)) => match memory(instruction) {
                Some(value) if value == Sum::based(to, 0) && self.word == 4 => out.role = Role::Padding,
                Some(value) => {
                    // With a result too narrow for an address, it is only arithmetic.
                    if self.word == 8 && instruction.op0_register().is_gpr32() && value.offset != 0 {
                        out.immediate = Some(u64::from(value.offset as u32));
                    }
                    out.push(Op::Set { to, value });
                }
                None => out.clobber(to),
            },
            (Mnemonic::Push, _) => {
                let from = source(instruction, 0, out);
                out.push(Op::Part { to: SP, value: Sum::based(SP, -word) });
                out.push(Op::Store { from, at: Sum::based(SP, 0), size: self.word });
                if instruction.op0_register().is_segment_register() {
                    out.role = Role::Odd;
                } else if matches!(first, Some(BX | BP | SI | DI | 12..)) {
                    out.role = Role::Prologue;
                }
            }
            (Mnemonic::Pop, Some(to)) => self.pop(to, out),
            (Mnemonic::Leave, _) => {
                out.push(Op::Part { to: SP, value: Sum::based(BP, 0) });
                self.pop(BP, out);
            }
            (Mnemonic::Add | Mnemonic::Sub | Mnemonic::And | Mnemonic::Shl | Mnemonic::Shr, Some(to)) => {
                lift_arithmetic(instruction, to, out);
            }
            (Mnemonic::Xor, Some(to)) if whole_register(instruction, 1) == first => {
                out.push(Op::Part { to, value: Sum::number(0) });
                out.clobber(FLAGS);
            }
            (Mnemonic::Cmp, _) => {
                let left = source(instruction, 0, out);
                let right = immediate(instruction, 1).map(Operand::Number);
                match (left, right.or_else(|| Some(Operand::Register(source(instruction, 1, out)?)))) {
                    (Some(left), Some(right)) => out.push(Op::Compare { to: FLAGS, left, right }),
                    _ => out.clobber(FLAGS),
                }
                mention_immediate(instruction, out);
            }
            (Mnemonic::Test, _) => {
                read_memory(instruction, out);
                out.clobber(FLAGS);
            }
            (Mnemonic::Cdqe, _) => out.push(Op::Extend { to: AX, from: AX, size: 4, signed: true }),
            (Mnemonic::Nop, _) => out.role = Role::Padding,
            (Mnemonic::Endbr32 | Mnemonic::Endbr64, _) => out.role = Role::Marker,
            _ => return false,
        }
        true
    }

    fn lift_move(&self, instruction: &Instruction, to: Register, out: &mut Lifted) -> bool {
        let signed = matches!(instruction.mnemonic(), Mnemonic::Movsx | Mnemonic::Movsxd);
        match instruction.op1_kind() {
            OpKind::Register => {
                let Some(from) = register(instruction.op1_register()) else { return false };
                let size = instruction.op1_register().size() as u8;
                if instruction.mnemonic() != Mnemonic::Mov {
                    out.push(Op::Extend { to, from, size, signed });
                } else if to == from && self.word == 4 {
                    // Windows starts functions that can be hot-patched with `mov edi, edi`.
                    out.role = if to == DI { Role::Marker } else { Role::Padding };
                } else {
                    out.push(Op::Part { to, value: Sum::based(from, 0) });
                }
            }
            OpKind::Memory => match memory(instruction) {
                Some(at) => out.push(Op::Load { to: Some(to), at, size: size(instruction), signed }),
                None => out.clobber(to),
            },
            _ => out.push(Op::Set { to, value: Sum::number(instruction.immediate(1) as i64) }),
        }
        true
    }

    fn pop(&self, to: Register, out: &mut Lifted) {
        out.push(Op::Load { to: Some(to), at: Sum::based(SP, 0), size: self.word, signed: false });
        out.push(Op::Part { to: SP, value: Sum::based(SP, self.word.into()) });
    }

    fn lift_other(&mut self, instruction: &Instruction, out: &mut Lifted) {
        if instruction.rflags_modified() != 0 {
            out.clobber(FLAGS);
        }
        if instruction.op0_register().is_vector_register() {
            return read_memory(instruction, out);
        }
        if instruction.mnemonic() == Mnemonic::Hlt && !self.is_system_code() {
            out.flow = Flow::Trap;
        } else if is_archaic(instruction) || instruction.is_privileged() && !self.is_system_code() {
            out.role = Role::Odd;
        }
        let info = self.info.get_or_insert_with(InstructionInfoFactory::new).info(instruction);
        for used in info.used_registers().iter().filter(|used| is_write(used.access())) {
            out.clobbers |= register(used.register().full_register()).map_or(0, |written| 1 << written);
        }
        match memory(instruction) {
            Some(at) if instruction.op0_kind() == OpKind::Memory && is_write(info.op0_access()) => {
                out.push(Op::Store { from: None, at, size: size(instruction) });
            }
            _ => read_memory(instruction, out),
        }
        let pushed = instruction.stack_pointer_increment();
        if pushed != 0 {
            out.clobbers &= !(1 << SP);
            out.push(Op::Part { to: SP, value: Sum::based(SP, pushed.into()) });
        }
    }

    fn is_system_code(&self) -> bool {
        self.image.format == Format::Raw || self.image.kind == Kind::Driver
    }

    fn lift_flow(&mut self, instruction: &Instruction, bytes: &[u8], out: &mut Lifted) {
        let (target, next) = (instruction.near_branch_target(), instruction.next_ip());
        let direct = matches!(instruction.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64);
        let mut destination = || match instruction.code() {
            _ if direct => Destination::Direct(target),
            Code::Call_rm32 | Code::Call_rm64 | Code::Jmp_rm32 | Code::Jmp_rm64 => {
                source(instruction, 0, out).map_or(Destination::Unknown, Destination::Register)
            }
            _ => {
                out.role = Role::Odd;
                Destination::Unknown
            }
        };
        match (instruction.mnemonic(), instruction.flow_control()) {
            (Mnemonic::Call, _) if direct && target == next && self.image.kind != Kind::Object => {
                self.push_address(next, out);
            }
            (Mnemonic::Call, _) => {
                out.flow = Flow::Call(destination());
                self.after_call = next;
                // `mov r32, [esp]; ret`
                if self.word == 4
                    && let [0x8b, operands, 0x24, 0xc3, ..] = self.image.bytes_at(Address(target))
                    && direct
                    && operands & 0xc7 == 4
                {
                    out.push(Op::Part { to: operands >> 3, value: Sum::address(next) });
                    out.transparent_call = true;
                }
            }
            (Mnemonic::Jmp, _) => {
                out.flow = Flow::Jump(destination());
                if direct && jumps_over_padding(bytes, target) {
                    out.role = Role::Padding;
                }
            }
            (Mnemonic::Xbegin, _) | (_, FlowControl::ConditionalBranch) => {
                out.flow = Flow::Jump(destination());
                out.condition = Some(Condition::on_flags(match instruction.condition_code() {
                    ConditionCode::a => Test::Above,
                    ConditionCode::ae => Test::AboveOrEqual,
                    ConditionCode::b => Test::Below,
                    ConditionCode::be => Test::BelowOrEqual,
                    _ => Test::Other,
                }));
                if instruction.is_loopcc() {
                    out.role = Role::Odd;
                }
            }
            (mnemonic, FlowControl::Return) => {
                out.flow = Flow::Return;
                if mnemonic != Mnemonic::Ret || immediate(instruction, 0).is_some_and(|n| n & !0xfc != 0) {
                    out.role = Role::Odd;
                }
            }
            (Mnemonic::Int3, _) => {
                // A lone one amid code is a breakpoint, after which the program goes on.
                if bytes.get(1) == Some(&INT3) || next % 16 == 0 || self.after_call == instruction.ip() {
                    out.flow = Flow::Trap;
                }
                out.role = Role::Padding;
            }
            // Windows' `__fastfail`.
            (Mnemonic::Int, _) if instruction.immediate8() == 0x29 => out.flow = Flow::Trap,
            (_, FlowControl::Exception) => out.flow = Flow::Trap,
            (mnemonic, flow) => {
                out.clobbers = mask(&[AX, CX, 11, FLAGS]);
                if flow == FlowControl::Interrupt
                    && (mnemonic != Mnemonic::Int || instruction.immediate8() != 0x80)
                {
                    out.role = Role::Odd;
                }
            }
        }
    }

    fn push_address(&self, address: u64, out: &mut Lifted) {
        out.push(Op::Part { to: SCRATCH, value: Sum::address(address) });
        out.push(Op::Part { to: SP, value: Sum::based(SP, -i64::from(self.word)) });
        out.push(Op::Store { from: Some(SCRATCH), at: Sum::based(SP, 0), size: self.word });
    }
}

fn lift_arithmetic(instruction: &Instruction, to: Register, out: &mut Lifted) {
    let narrow = instruction.op0_register().is_gpr32();
    let signed = |value: u64| if narrow { i64::from(value as i32) } else { value as i64 };
    match (instruction.mnemonic(), immediate(instruction, 1)) {
        (Mnemonic::Sub, Some(value)) => {
            if to == SP {
                out.role = Role::Prologue;
                out.clobber(FLAGS);
            } else {
                out.push(Op::Compare { to: FLAGS, left: to, right: Operand::Number(value) });
            }
            return out.push(Op::Part { to, value: Sum::based(to, signed(value).wrapping_neg()) });
        }
        (Mnemonic::Add, Some(value)) => {
            out.push(Op::Part { to, value: Sum::based(to, signed(value)) });
            mention_immediate(instruction, out);
        }
        (Mnemonic::Add, None) => match source(instruction, 1, out) {
            Some(other) => out.push(Op::Part { to, value: Sum::indexed(Some(to), other, 0) }),
            None => out.clobber(to),
        },
        (Mnemonic::And, Some(keep)) => out.push(Op::Mask { to, from: to, keep, set: 0 }),
        (Mnemonic::Shl, Some(count)) => {
            out.push(Op::Part { to, value: Sum::indexed(None, to, count as u8 & 63) });
        }
        (Mnemonic::Shr, Some(count)) => out.push(Op::ShiftRight { to, from: to, count: count as u8 & 63 }),
        _ => {
            read_memory(instruction, out);
            out.clobber(to);
        }
    }
    out.clobber(FLAGS);
}

/// The GNU assembler starts long padding with a jump to its end.
fn jumps_over_padding(bytes: &[u8], target: u64) -> bool {
    target.is_multiple_of(16)
        && matches!(
            bytes,
            [0xeb, 8..64, 0x90, 0x90, 0x90, ..] | [0xeb, 8..64, 0x8d, 0xb4, 0x26, 0, 0, 0, 0, ..]
        )
}

fn is_archaic(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    let decimal = matches!(instruction.mnemonic(), Aaa | Aad | Aam | Aas | Daa | Das | Salc);
    decimal
        || matches!(instruction.mnemonic(), Arpl | Bound | Cmc | Enter | Lds | Les | Xlatb | Lahf | Rcl | Rcr)
        || matches!(instruction.mnemonic(), Insb | Insw | Insd | Outsb | Outsw | Outsd)
        || matches!(instruction.code(), Code::Adc_AL_imm8 | Code::Adc_EAX_imm32 | Code::Sbb_EAX_imm32)
        || instruction.op0_register().is_segment_register()
}

fn is_write(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

//! x86 instructions as text.

use iced_x86::{Decoder, DecoderOptions, FastFormatter, FlowControl, Mnemonic, OpKind};
use regate_image::Address;

use super::{FlowKind, Instruction};

pub struct Printer {
    bits: u32,
    formatter: FastFormatter,
}

impl Printer {
    pub fn new(bits: u32) -> Self {
        let mut formatter = FastFormatter::new();
        let options = formatter.options_mut();
        options.set_space_after_operand_separator(true);
        options.set_use_hex_prefix(true);
        options.set_uppercase_hex(false);
        Self { bits, formatter }
    }

    pub fn decode(&self, bytes: &[u8], address: Address) -> iced_x86::Instruction {
        Decoder::with_ip(self.bits, bytes, address.0, DecoderOptions::NONE).decode()
    }

    pub fn print(&mut self, decoded: &iced_x86::Instruction, out: &mut Instruction) {
        if decoded.is_invalid() {
            out.length = 1;
            return;
        }
        out.length = decoded.len() as u8;
        self.formatter.format(decoded, &mut out.text);
        out.mnemonic_length = mnemonic_length(out.text.as_bytes());
        out.flow = match (decoded.mnemonic(), decoded.flow_control()) {
            (Mnemonic::Call, _) => FlowKind::Call,
            (Mnemonic::Jmp | Mnemonic::Xbegin, _) | (_, FlowControl::ConditionalBranch) => FlowKind::Jump,
            (_, FlowControl::Return) => FlowKind::Return,
            (Mnemonic::Int3 | Mnemonic::Hlt, _) | (_, FlowControl::Exception) => FlowKind::Trap,
            _ => FlowKind::Next,
        };
        out.conditional = out.flow == FlowKind::Jump && decoded.mnemonic() != Mnemonic::Jmp;
        for operand in 0..decoded.op_count() {
            let width = match decoded.op_kind(operand) {
                OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64 => {
                    out.set_target(Address(decoded.near_branch_target()), out.mnemonic_length + 1);
                    continue;
                }
                OpKind::Immediate8to16 => u16::MAX.into(),
                OpKind::Immediate8to32 => u32::MAX.into(),
                _ => u64::MAX,
            };
            out.constants.extend(decoded.try_immediate(operand).ok().map(|value| value & width));
        }
    }
}

/// Whether it is valid, and reads the same at any address.
#[inline]
pub fn is_movable(decoded: &iced_x86::Instruction) -> bool {
    let is_branch =
        matches!(decoded.op0_kind(), OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64);
    !is_branch && !decoded.is_invalid() && !decoded.is_ip_rel_memory_operand()
}

/// With its prefixes.
fn mnemonic_length(text: &[u8]) -> usize {
    let mut start = 0;
    for word in text.split(|byte| *byte == b' ') {
        match word {
            b"lock" | b"rep" | b"repe" | b"repne" | b"bnd" | b"notrack" | b"xacquire" | b"xrelease" => {}
            b"cs" | b"ds" | b"es" | b"fs" | b"gs" | b"ss" | b"wait" => {}
            _ => return start + word.len(),
        }
        start += word.len() + 1;
    }
    text.len()
}

//! Reads an instruction from its text, which serves for every processor but x86.

use std::hash::{Hash, Hasher};

use regate_analysis::{Instruction, Reference};
use regate_image::{Address, Image};
use rustc_hash::FxHasher;

use super::{Reading, hash, is_large};

/// `None` for padding.
pub fn read(image: &Image, instruction: &Instruction, references: &[Reference]) -> Option<Reading> {
    if instruction.mnemonic().ends_with("nop") {
        return None;
    }
    let targets = || references.iter().map(|reference| reference.to).chain(instruction.target);
    let is_target = |number: &str| {
        let value = u64::from_str_radix(number.strip_prefix("0x").unwrap_or(number), 16);
        value.is_ok_and(|value| targets().any(|target| target.0 == value))
    };
    let pieces = || split_numbers(instruction.operands());
    let has_targets = targets().next().is_some();
    let shows_target = has_targets && pieces().any(|(is_number, piece)| is_number && is_target(piece));
    // A reference that no operand shows is an offset from a register: the first number, if there are two.
    let mut hides_offset = has_targets || loads_upper_half(image, instruction);
    let mut hasher = FxHasher::default();
    instruction.mnemonic().hash(&mut hasher);
    for (is_number, piece) in pieces() {
        let moves =
            is_number && if shows_target { is_target(piece) } else { std::mem::take(&mut hides_offset) };
        if !moves {
            // An offset that becomes zero takes its sign or comma with it.
            let is_signal = |byte: &u8| !has_targets || !b"+-#, ".contains(byte);
            piece.bytes().filter(is_signal).for_each(|byte| hasher.write_u8(byte));
        }
    }
    Some(Reading {
        mnemonic: hash(instruction.mnemonic()),
        whole: hash(&instruction.text),
        without_addresses: hasher.finish(),
        large_constant: instruction
            .constants
            .iter()
            .find(|value| !has_targets && is_large(**value))
            .map(hash),
        target: instruction.target,
    })
}

/// Of an address. No reference is recorded for it.
fn loads_upper_half(image: &Image, instruction: &Instruction) -> bool {
    let is_upper =
        |value: &u64| (1..=0xffff).contains(value) && image.is_mapped(Address(value << 16 | 0x1000));
    match instruction.mnemonic() {
        "adrp" | "auipc" | "addis" => true,
        "lui" | "lis" | "movw" => instruction.constants.iter().any(is_upper),
        _ => false,
    }
}

/// The runs of `text`, each with whether it is a number.
fn split_numbers(mut text: &str) -> impl Iterator<Item = (bool, &str)> {
    std::iter::from_fn(move || {
        let first = text.bytes().next()?;
        let end = text.bytes().position(|byte| byte.is_ascii_alphanumeric() != first.is_ascii_alphanumeric());
        let (piece, rest) = text.split_at(end.unwrap_or(text.len()));
        text = rest;
        Some((first.is_ascii_digit(), piece))
    })
}

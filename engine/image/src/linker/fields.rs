//! The bits of data or of an instruction that a relocation fills.

use crate::builder::Builder;
use crate::{Address, Image};

/// Runs of the value's bits: where each starts in the value, its width, and where it goes.
type Runs = [(u8, u8, u8)];

const ADR: &Runs = &[(0, 2, 29), (2, 19, 5)];
const ARM_MOVE: &Runs = &[(0, 12, 0), (12, 4, 16)];
/// These two count the first halfword as the upper one.
const THUMB_MOVE: &Runs = &[(0, 8, 0), (8, 3, 12), (11, 1, 26), (12, 4, 16)];
const THUMB_BRANCH: &Runs = &[(1, 11, 0), (12, 10, 16), (22, 1, 11), (23, 1, 13), (24, 1, 26)];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Field {
    /// An integer of this many bytes.
    Data(usize),
    Add(usize),
    Subtract(usize),
    Bits {
        from: u8,
        width: u8,
        to: u8,
    },
    /// In an instruction of this many bytes.
    Scattered(usize, &'static Runs),
    Adr,
    /// The low 12 bits of an address in AArch64's `add`, or in a load or store, which scales them.
    PageOffset,
    /// `movw` or `movt`, which takes the value from this bit on.
    ArmMove(u8),
    ThumbMove(u8),
    ThumbBranch,
    /// `bl`, which becomes `blx` if the callee has the other instruction set.
    ArmCall,
    ThumbCall,
    /// Upper halves are rounded, because the lower half is added with its sign.
    MipsHigh,
    PowerPcHigh,
    RiscVHigh,
    /// `auipc` and `jalr`.
    RiscVCall,
}

fn scatter(instruction: u64, value: u64, runs: &Runs) -> u64 {
    runs.iter().fold(instruction, |instruction, (from, width, to)| {
        let mask = (1 << width) - 1;
        instruction & !(mask << to) | (value >> from & mask) << to
    })
}

/// The signed value whose bits `runs` place in an instruction.
fn gather(instruction: u64, runs: &Runs) -> i64 {
    let value = runs
        .iter()
        .fold(0, |value, (from, width, to)| value | (instruction >> to & ((1 << width) - 1)) << from);
    let unused = 64 - runs.iter().map(|(from, width, _)| from + width).max().unwrap_or(64);
    (value << unused) as i64 >> unused
}

/// A Thumb branch stores bits 22 and 23 inverted unless it is negative. Doing this twice undoes it.
fn flip_thumb_bits(value: u64) -> u64 {
    if value >> 24 & 1 == 0 { value ^ 3 << 22 } else { value }
}

fn page_offset(instruction: u64) -> [(u8, u8, u8); 1] {
    let scale = match instruction & 0x3b00_0000 {
        0x3900_0000 if instruction & 0x0480_0000 == 0x0480_0000 => 4,
        0x3900_0000 => (instruction >> 30) as u8,
        _ => 0,
    };
    [(scale, 12 - scale, 10)]
}

fn thumb_instruction(image: &Image, place: Address) -> Option<u64> {
    Some(image.read_uint(place, 2)? << 16 | image.read_uint(place + 2, 2)?)
}

fn patch(image: &mut Builder, place: Address, size: usize, value: u64, runs: &Runs) -> Option<()> {
    // An object's instructions may differ in byte order from its data, which `write` follows.
    let swap = |word: u64| match image.code_endian == image.target.endian {
        true => word,
        false => word.swap_bytes() >> (64 - 8 * size),
    };
    let patched = swap(scatter(swap(image.read_uint(place, size)?), value, runs));
    image.write(place, size, patched)
}

fn patch_thumb(image: &mut Builder, place: Address, value: u64, runs: &Runs) -> Option<()> {
    let patched = scatter(thumb_instruction(image, place)?, value, runs);
    image.write(place, 2, patched >> 16)?;
    image.write(place + 2, 2, patched)
}

impl Field {
    pub const WORD: Self = Self::Data(4);

    /// `width` bits of the value from bit `from` on, put at bit `to` of an instruction.
    pub const fn bits(from: u8, width: u8, to: u8) -> Self {
        Self::Bits { from, width, to }
    }

    pub fn is_high(self) -> bool {
        matches!(self, Self::MipsHigh | Self::RiscVHigh)
    }

    /// The addend in the field, for the processors whose relocations do not carry one.
    pub fn read(self, image: &Image, place: Address) -> Option<i64> {
        let word = || image.read_uint(place, 4);
        Some(match self {
            Self::Data(8) => image.read_uint(place, 8)? as i64,
            Self::Data(4) => i64::from(word()? as i32),
            Self::Bits { from, width, to } => gather(word()?, &[(from, width, to)]),
            Self::Adr => gather(word()?, ADR),
            Self::PageOffset => gather(word()?, &page_offset(word()?)),
            Self::MipsHigh => i64::from(word()? as i16),
            Self::ArmMove(_) => gather(word()?, ARM_MOVE),
            Self::ThumbMove(_) => gather(thumb_instruction(image, place)?, THUMB_MOVE),
            Self::ArmCall => gather(word()?, &[(2, 24, 0)]),
            Self::ThumbBranch | Self::ThumbCall => {
                flip_thumb_bits(gather(thumb_instruction(image, place)?, THUMB_BRANCH) as u64) as i64
            }
            _ => 0,
        })
    }

    pub fn write(self, image: &mut Builder, place: Address, value: u64) -> Option<()> {
        match self {
            Self::Data(size) => image.write(place, size, value),
            Self::Add(size) => image.write(place, size, image.read_uint(place, size)?.wrapping_add(value)),
            Self::Subtract(size) => {
                image.write(place, size, image.read_uint(place, size)?.wrapping_sub(value))
            }
            Self::Bits { from, width, to } => patch(image, place, 4, value, &[(from, width, to)]),
            Self::Scattered(size, runs) => patch(image, place, size, value, runs),
            Self::Adr => patch(image, place, 4, value, ADR),
            Self::PageOffset => patch(image, place, 4, value, &page_offset(image.read_uint(place, 4)?)),
            Self::ArmMove(from) => patch(image, place, 4, value >> from, ARM_MOVE),
            Self::ThumbMove(from) => patch_thumb(image, place, value >> from, THUMB_MOVE),
            Self::ThumbBranch => patch_thumb(image, place, flip_thumb_bits(value), THUMB_BRANCH),
            Self::ArmCall if value & 1 == 0 => patch(image, place, 4, value, &[(2, 24, 0)]),
            Self::ArmCall => {
                patch(image, place, 4, 0xfa, &[(0, 8, 24)])?;
                patch(image, place, 4, value, &[(2, 24, 0), (1, 1, 24)])
            }
            Self::ThumbCall => {
                // `blx` counts from the word that holds it.
                let offset = if value & 1 == 1 { value } else { value.wrapping_add(place.0 & 2) };
                Self::ThumbBranch.write(image, place, offset)?;
                patch_thumb(image, place, value, &[(0, 1, 12)])
            }
            Self::MipsHigh => patch(image, place, 4, value.wrapping_add(0x8000), &[(16, 16, 0)]),
            Self::PowerPcHigh => image.write(place, 2, value.wrapping_add(0x8000) >> 16),
            Self::RiscVHigh => patch(image, place, 4, value.wrapping_add(0x800), &[(12, 20, 12)]),
            Self::RiscVCall => {
                Self::RiscVHigh.write(image, place, value)?;
                patch(image, place + 4, 4, value, &[(0, 12, 20)])
            }
        }
    }
}

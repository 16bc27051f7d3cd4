//! Reads the instructions of a whole program, for work that needs a summary of each one's text.
//!
//! Printing costs many times as much as decoding, and compiled code is mostly the same few thousand
//! instructions. So a summary is kept by the instruction's bytes, unless its text depends on where it lies.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions};
use regate_image::{Address, Arch, Image};
use rustc_hash::FxHashMap;

use super::{Disassembler, Instruction, Unsupported, x86};

/// More would no longer fit the processor's cache.
const MOST_KEPT: usize = 28_000;
/// Moves an address to another word, page and region.
const ELSEWHERE: u64 = 0x5555_5554;

/// Make one for each thread, and keep it for as much code as possible.
pub struct Scanner<'a, T> {
    image: &'a Image,
    /// For ordinary code, and for Thumb.
    disassemblers: [Disassembler; 2],
    /// With its last instruction. Making one costs more than decoding, so it serves a whole range.
    x86: Option<(Decoder<'a>, iced_x86::Instruction)>,
    summaries: FxHashMap<u128, T>,
    range: Range<Address>,
    thumb: bool,
    /// From the start of `range`.
    bytes: &'a [u8],
    offset: usize,
}

impl<'a, T: Copy> Scanner<'a, T> {
    pub fn new(image: &'a Image) -> Result<Self, Unsupported> {
        Ok(Self {
            image,
            disassemblers: [Disassembler::for_image(image, false)?, Disassembler::for_image(image, true)?],
            x86: None,
            summaries: FxHashMap::default(),
            range: Range::default(),
            thumb: false,
            bytes: &[],
            offset: 0,
        })
    }

    /// Turns to the instructions that start in `range`.
    pub fn seek(&mut self, range: Range<Address>, thumb: bool) {
        let arch = self.image.target.arch;
        (self.bytes, self.offset) = (self.image.bytes_at(range.start), 0);
        (self.range, self.thumb) = (range, thumb);
        if matches!(arch, Arch::X86 | Arch::X86_64) {
            self.x86 =
                Some((Decoder::new(arch.bits(), self.bytes, DecoderOptions::NONE), Default::default()));
        }
    }

    /// Where the next instruction starts, if one is left.
    #[inline]
    pub fn position(&self) -> Option<Address> {
        Some(self.address()).filter(|address| self.offset < self.bytes.len() && self.range.contains(address))
    }

    /// Reads the next instruction.
    pub fn instruction(&mut self) -> &Instruction {
        self.decode_x86();
        self.print()
    }

    /// Reads the next instruction. `summarize` must not depend on its address, save through its target or text.
    #[inline]
    pub fn summary(&mut self, summarize: impl FnOnce(&Instruction) -> T) -> T {
        self.decode_x86();
        let bytes = &self.bytes[self.offset..];
        let length = match (&self.x86, self.image.target.arch) {
            (Some((_, decoded)), _) => x86::is_movable(decoded).then(|| decoded.len()),
            // An IT block changes the text of what follows it.
            (None, _) if self.thumb => None,
            (None, Arch::RiscV32 | Arch::RiscV64) if bytes[0] & 3 != 3 => Some(2),
            (None, _) => Some(4),
        };
        let Some((length, key)) = length.and_then(|length| Some((length, key(bytes, length)?))) else {
            return summarize(self.print());
        };
        if let Some(summary) = self.summaries.get(&key) {
            self.offset += length;
            return *summary;
        }
        let instruction = self.print();
        let summary = summarize(instruction);
        let is_plain = usize::from(instruction.length) == length && instruction.target.is_none();
        if is_plain && (self.x86.is_some() || self.reads_the_same_elsewhere(bytes)) {
            if self.summaries.len() == MOST_KEPT {
                self.summaries.clear();
            }
            self.summaries.insert(key, summary);
        }
        summary
    }

    #[inline]
    fn address(&self) -> Address {
        Address(self.range.start.0.wrapping_add(self.offset as u64))
    }

    #[inline]
    fn decode_x86(&mut self) {
        let address = self.address();
        if let Some((decoder, decoded)) = &mut self.x86 {
            decoder.set_ip(address.0);
            decoder.set_position(self.offset).expect("no instruction is longer than its bytes");
            decoder.decode_out(decoded);
        }
    }

    fn print(&mut self) -> &Instruction {
        let (address, disassembler) = (self.address(), &mut self.disassemblers[usize::from(self.thumb)]);
        let decoded = self.x86.as_ref().map(|(_, decoded)| decoded);
        let instruction = disassembler.print(&self.bytes[self.offset..], address, decoded);
        self.offset += usize::from(instruction.length);
        instruction
    }

    /// Of the instruction that was just printed. Capstone does not say which operands are relative.
    fn reads_the_same_elsewhere(&mut self, bytes: &[u8]) -> bool {
        let disassembler = &mut self.disassemblers[0];
        let (text, address) = (disassembler.current.text.clone(), disassembler.current.address);
        disassembler.decode(bytes, Address(address.0 ^ ELSEWHERE)).text == text
    }
}

/// The first `length` bytes. They decide the length, so no two instructions share a key.
#[inline]
fn key(bytes: &[u8], length: usize) -> Option<u128> {
    Some(u128::from_le_bytes(*bytes.first_chunk()?) & (u128::MAX >> (8 * (16 - length))))
}

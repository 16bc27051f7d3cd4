//! Finds strings in data, and in the parts of code that hold no instructions.
//!
//! Less is asked of text that something refers to. Go and Rust pack their strings end to end with no
//! terminator, so in their programs a run of text is cut wherever a reference or a stated length ends one.

use std::ops::Range;

use memchr::memmem;
use rayon::prelude::*;
use regate_image::{Abi, Address, Endian, Image, SectionKind, SymbolSource};

use super::{Encoding, StringLiteral};
use crate::layout::RangeSet;
use crate::{Reference, ReferenceKind};

/// The fewest characters of a string that nothing refers to, if it is terminated and lies in data.
const SHORTEST: usize = 4;
/// The same if it is not, where chance makes more runs.
const SHORTEST_STRAY: usize = 6;
/// A run of this many bytes is kept or passed over whole, and never read again from its middle.
const LONG_RUN: usize = 48;
const CHUNK: usize = 1 << 16;

struct Finder<'a> {
    image: &'a Image,
    /// The addresses that code computes or data holds, sorted.
    referred: Vec<u64>,
    /// Where packed strings start and end, sorted. Empty if the program has none.
    cuts: Vec<u64>,
}

struct Piece<'a> {
    start: u64,
    bytes: &'a [u8],
    in_code: bool,
}

pub fn find(image: &Image, code: &RangeSet, references: &[Reference]) -> Vec<StringLiteral> {
    let takes_address =
        |found: &&Reference| matches!(found.kind, ReferenceKind::Address | ReferenceKind::Pointer);
    let mut referred: Vec<_> = references.par_iter().filter(takes_address).map(|found| found.to.0).collect();
    referred.par_sort_unstable();
    referred.dedup();
    let pieces = pieces(image, code);
    let mut cuts = Vec::new();
    if packs_strings(image, &pieces) {
        let slots = references.iter().filter(|found| found.kind == ReferenceKind::Pointer);
        let ends = slots.filter_map(|pointer| {
            let length = image.read_pointer(pointer.from + image.target.pointer_size() as u64)?.0;
            (length < 1 << 12).then(|| (pointer.to + length).0)
        });
        cuts = ends.chain(referred.iter().copied()).collect();
        cuts.par_sort_unstable();
        cuts.dedup();
    }
    let finder = Finder { image, referred, cuts };
    pieces.par_iter().flat_map_iter(|piece| finder.scan(piece)).collect()
}

/// The bytes to search, in address order, cut only where no string can go on.
fn pieces<'a>(image: &'a Image, code: &RangeSet) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    for section in image.sections() {
        let in_code = section.kind == SectionKind::Code;
        if !in_code
            && !matches!(section.kind, SectionKind::Data | SectionKind::ReadOnlyData)
            && section.name != ".interp"
        {
            continue;
        }
        for Range { mut start, end } in code.holes(section.range.start.0..section.range.end.0) {
            let mut rest = image.bytes_in(Address(start)..Address(end));
            while !rest.is_empty() {
                let zeros = rest.get(CHUNK..).and_then(|tail| memmem::find(tail, &[0; 4]));
                let (bytes, tail) = rest.split_at(zeros.map_or(rest.len(), |at| CHUNK + at + 4));
                pieces.push(Piece { start, bytes, in_code });
                (start, rest) = (start + bytes.len() as u64, tail);
            }
        }
    }
    pieces
}

fn packs_strings(image: &Image, pieces: &[Piece]) -> bool {
    let rust = memmem::Finder::new("/rustc/");
    image.symbols().iter().any(|symbol| symbol.source == SymbolSource::Pclntab)
        || image.section_named(".gopclntab").is_some()
        || pieces.par_iter().any(|piece| {
            let is_commit = |at: usize| {
                piece.bytes.get(at + 7..at + 47).is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit))
            };
            !piece.in_code && rust.find_iter(piece.bytes).any(is_commit)
        })
}

#[inline]
fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r' | 0x1b)
}

/// Whether a character past ASCII is likely in text: a letter, or a common sign.
fn is_likely(character: char) -> bool {
    matches!(character, '\u{4e00}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
        || character.is_alphabetic()
        || matches!(character, '\u{a0}'..='\u{ff}' | '\u{300}'..='\u{36f}' | '\u{900}'..='\u{e7f}' | '\u{2000}'..='\u{27bf}')
        || matches!(character, '\u{3000}'..='\u{30ff}' | '\u{fe0f}' | '\u{ff01}'..='\u{ff65}' | '\u{1f300}'..='\u{1faff}')
}

/// The length in bytes of the UTF-8 text at the start of `bytes`, and how many of its characters are not ASCII.
#[inline]
fn narrow_run(bytes: &[u8]) -> (usize, usize) {
    let (mut length, mut foreign) = (0, 0);
    loop {
        length += bytes[length..].iter().take_while(|byte| is_printable(**byte)).count();
        let [lead @ 0xc2..=0xf4, 0x80..=0xbf, ..] = bytes[length..] else { return (length, foreign) };
        let sequence = bytes.get(length..length + lead.leading_ones() as usize);
        match sequence
            .and_then(|sequence| str::from_utf8(sequence).ok())
            .filter(|text| text.chars().all(is_likely))
        {
            Some(text) => (length, foreign) = (length + text.len(), foreign + 1),
            None => return (length, foreign),
        }
    }
}

impl Finder<'_> {
    fn scan(&self, piece: &Piece) -> Vec<StringLiteral> {
        let mut strings = Vec::new();
        let mut referred = &self.referred[self.referred.partition_point(|address| *address < piece.start)..];
        let mut offset = 0;
        while let Some(rest) = piece.bytes.get(offset..).filter(|rest| !rest.is_empty()) {
            let address = piece.start + offset as u64;
            while referred.first().is_some_and(|next| *next < address) {
                referred = &referred[1..];
            }
            let is_referred = referred.first() == Some(&address);
            if !is_referred
                && !is_printable(rest[0])
                && rest[0] < 0xc2
                && self.image.target.endian == Endian::Little
            {
                let until = referred
                    .first()
                    .map_or(rest.len(), |next| (next - address).min(rest.len() as u64) as usize);
                offset +=
                    rest[..until].iter().take_while(|byte| !is_printable(**byte) && **byte < 0xc2).count();
                continue;
            }
            let (length, foreign) = narrow_run(rest);
            let is_terminated = rest.get(length) == Some(&0);
            if length < if is_terminated { 2 } else { SHORTEST }
                && let Some((length, is_text)) = self.wide_run(rest, address, is_referred)
                && (is_text || length >= LONG_RUN)
            {
                strings.extend(is_text.then_some(StringLiteral {
                    address: Address(address),
                    length: length as u32,
                    encoding: Encoding::Utf16,
                }));
                offset += length;
                continue;
            }
            let shortest = if is_terminated && !piece.in_code { SHORTEST } else { SHORTEST_STRAY };
            let is_long =
                length >= shortest + 2 * foreign || is_terminated && length >= 8 || length >= LONG_RUN;
            // One character and more zeros is a small integer.
            let is_short_literal = is_referred
                && length > 0
                && (is_terminated || !self.cuts.is_empty() && length > 1)
                && (length >= SHORTEST || self.is_constant(address) && !rest[1..].starts_with(&[0; 3]));
            if is_long || is_short_literal {
                self.push_narrow(address, &rest[..length.min(u32::MAX as usize)], &mut strings);
                offset += length;
            } else {
                // Its last character may be the first of a wide string, and one within it may be referred to.
                let next_referred =
                    referred.get(usize::from(is_referred)).map_or(u64::MAX, |next| next - address);
                offset += next_referred.min(length.saturating_sub(1) as u64).max(1) as usize;
            }
        }
        strings
    }

    fn is_constant(&self, address: u64) -> bool {
        let address = Address(address);
        self.image.is_read_only(address) && self.image.pointer_at(address).is_none()
            || self.image.is_code(address)
    }

    fn push_narrow(&self, start: u64, text: &[u8], strings: &mut Vec<StringLiteral>) {
        let cuts = self.cuts[self.cuts.partition_point(|cut| *cut <= start)..].iter();
        let cuts = cuts.map(|cut| (cut - start) as usize).take_while(|cut| *cut < text.len());
        let mut from = 0;
        for to in cuts.filter(|cut| text[*cut] & 0xc0 != 0x80).chain([text.len()]) {
            let encoding = if text[from..to].is_ascii() { Encoding::Ascii } else { Encoding::Utf8 };
            strings.push(StringLiteral {
                address: Address(start + from as u64),
                length: (to - from) as u32,
                encoding,
            });
            from = to;
        }
    }

    /// The length in bytes of the UTF-16 characters at the start of `bytes`, and whether they read as text.
    fn wide_run(&self, bytes: &[u8], address: u64, is_referred: bool) -> Option<(usize, bool)> {
        let endian = self.image.target.endian;
        let units = || bytes.chunks_exact(2).take(u32::MAX as usize / 2).map(|unit| endian.read(unit) as u16);
        let is_ascii = |unit: u16| u8::try_from(unit).is_ok_and(is_printable);
        let is_aligned = address.is_multiple_of(2);
        if is_referred
            && is_aligned
            && let Some(length) = any_script_length(units())
        {
            return Some((2 * length, true));
        }
        if !is_aligned && endian == Endian::Big || !units().next().is_some_and(is_ascii) {
            return None;
        }
        let (mut count, mut accented) = (0, 0);
        for unit in
            units().take_while(|unit| is_ascii(*unit) || matches!(unit, 0xc0..=0x17f | 0x2013..=0x2026))
        {
            accented += usize::from(!is_ascii(unit));
            if accented > 1 + count / 3 {
                break;
            }
            count += 1;
        }
        let is_terminated = units().nth(count) == Some(0);
        let shortest = if is_terminated && is_aligned { SHORTEST } else { SHORTEST_STRAY };
        // Tables of 16-bit numbers read as punctuation, or as the alphabet.
        let text = || units().take(count);
        let is_wordy = |unit: &u16| {
            u8::try_from(*unit).is_ok_and(|byte| byte.is_ascii_alphanumeric() || b" .\\/%".contains(&byte))
        };
        let is_text = count >= shortest + 2 * accented
            && (self.image.target.abi == Abi::Windows && is_terminated
                || 3 * text().filter(is_wordy).count() >= 2 * count && !text().is_sorted());
        Some((2 * count, is_text))
    }
}

/// The units of a terminated string in one script besides ASCII. Almost any pair of bytes is a character
/// of some script, so this is asked only where something refers to.
fn any_script_length(units: impl Iterator<Item = u16>) -> Option<usize> {
    const LONGEST: usize = 512;
    let (mut length, mut script, mut foreign, mut ascending, mut last) = (0, None, 0, true, 0);
    let mut binary = 0;
    for character in char::decode_utf16(units.take(LONGEST)) {
        let character = character.ok()?;
        let code = u32::from(character);
        if code == 0 {
            let is_text = if foreign == 0 {
                length >= 2
            } else {
                length + foreign >= 5 && !ascending && 4 * binary >= foreign
            };
            return is_text.then_some(length);
        }
        if !u8::try_from(code).is_ok_and(is_printable) {
            let own = match code {
                0xa0..=0x17f => Some(0),
                0x370..=0x6ff => Some(code >> 8),
                0x3000..=0x30ff | 0x4e00..=0x9fff | 0xff01..=0xff65 => Some(0x4e),
                0xac00..=0xd7a3 => Some(0xac),
                0x2010..=0x27bf | 0x1f300..=0x1faff => None,
                _ => return None,
            };
            if !is_likely(character) || own.is_some_and(|own| *script.get_or_insert(own) != own) {
                return None;
            }
            foreign += 1;
            // Two ASCII characters together read as a Chinese one.
            binary += usize::from(code.to_le_bytes().iter().any(|byte| *byte != 0 && !is_printable(*byte)));
        }
        (ascending, last) = (ascending && code >= last, code);
        length += character.len_utf16();
    }
    None
}

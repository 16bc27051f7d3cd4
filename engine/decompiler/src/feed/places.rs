//! What lies at an address.

use regate_analysis::{Encoding, ReferenceKind, StringLiteral};
use regate_image::{Address, Arch, Format, SectionKind, SymbolKind as FileSymbolKind};

use super::{Feed, literal_at};
use crate::protocol::{Place, Symbol, SymbolKind};
use crate::types::{Class, Type};

/// Templates and Rust generics make names of thousands of characters.
const LONGEST_NAME: usize = 160;
/// How far back to look for the variable that an address lies in, past labels within it.
const NEAREST_SYMBOLS: usize = 8;
const LONGEST_WITH_ARGUMENTS: usize = 64;
/// A longer string that has a name is shown by it.
const LONGEST_NAMED_TEXT: u64 = 80;
const WIDEST_ACCESS: u64 = 16;
const HEADERS_SIZE: u64 = 0x1000;
const FILE_HEADER_SIZE: u64 = 0x40;
const TEXT_IN_NAME: usize = 24;

/// Keeps a name short and on its line. Template arguments go first, because the end of a name says most.
pub(super) fn tame(name: &str) -> String {
    let (mut tamed, mut depth) = (String::new(), 0);
    let elides = name.len() > LONGEST_WITH_ARGUMENTS;
    for character in name.chars() {
        let is_operator = tamed.trim_end_matches('<').ends_with("operator");
        match character {
            '<' if elides && (depth > 0 || !is_operator) && !tamed.is_empty() => {
                tamed += if depth == 0 { "<...>" } else { "" };
                depth += 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => tamed.push(if character.is_control() { '_' } else { character }),
        }
    }
    tamed.chars().take(LONGEST_NAME).collect()
}

impl Feed<'_> {
    pub(super) fn place(&self, address: Address) -> Place {
        let symbol = self.callee(address).or_else(|| self.typed(address)).or_else(|| self.untyped(address));
        Place { read_only: self.is_constant(address), symbol }
    }

    /// Whether it is a variable of the program's own, which merely starts as an import's address.
    pub(super) fn is_variable_slot(&self, address: Address) -> bool {
        let image = self.image;
        let is_table = image.section_at(address).is_none_or(|section| section.kind == SectionKind::Got);
        image.import_at(address).is_some_and(|import| import.slots.contains(&address))
            && !(is_table
                || image.format == Format::Pe
                || image.is_read_only(address)
                || image.is_code(address))
    }

    fn is_constant(&self, address: Address) -> bool {
        let image = self.image;
        if let Some(import) = image.import_at(address) {
            return import.address != Some(address)
                && import.slots.contains(&address)
                && !self.is_variable_slot(address);
        }
        let is_written =
            || self.analysis.references_to(address).any(|found| found.kind == ReferenceKind::Write);
        // Firmware has no permissions to tell its literal pools and messages by.
        let is_literal = || {
            (image.target.arch == Arch::Arm && image.is_code(address))
                || (image.format == Format::Raw && self.analysis.string_containing(address).is_some())
        };
        // Where a program is linked at zero, a null pointer would read as the file's header.
        let is_header = || {
            let is_table =
                image.section_at(address).is_none_or(|section| section.kind == SectionKind::Metadata);
            image.format != Format::Raw && address.0 < if is_table { HEADERS_SIZE } else { FILE_HEADER_SIZE }
        };
        // It stands in for a buffer on paths that are never taken.
        let is_empty_text = || literal_at(image, self.analysis, address).is_some_and(|text| text.length == 0);
        match image.section_at(address).map(|section| section.kind) {
            Some(SectionKind::Extern) => false,
            Some(SectionKind::Got) => true,
            _ if is_header() => false,
            _ => (image.is_read_only(address) || is_literal()) && (!is_written() || is_empty_text()),
        }
    }

    fn variable(&self, address: Address, kind: SymbolKind) -> Symbol {
        let name = self.notes.name(address).map_or_else(|| format!("data_{address:x}"), |name| tame(&name));
        Symbol { address: address.0, name, kind }
    }

    fn typed(&self, address: Address) -> Option<Symbol> {
        let types = self.notes.types();
        let declared = self
            .notes
            .data(address)
            .and_then(|(start, text)| Some((start, Type::from_c(types, &types.parse_type(text).ok()?))));
        let known = || {
            let import = self.import_standing_at(address)?;
            Some((address, self.facts.library.variable(&import.name)?))
        };
        let (start, ctype) =
            declared.or_else(|| self.facts.debug.variable_containing(address)).or_else(known)?;
        Some(self.variable(start, SymbolKind::Typed(ctype)))
    }

    fn untyped(&self, address: Address) -> Option<Symbol> {
        let symbols = self.image.symbols();
        let before = &symbols[..symbols.partition_point(|symbol| symbol.address <= address)];
        let mut nearest = before.iter().rev().take(NEAREST_SYMBOLS);
        let sized = nearest
            .find(|symbol| symbol.kind == FileSymbolKind::Data && address - symbol.address < symbol.size)
            // An address within a variable would show as a bare number.
            .filter(|symbol| symbol.address == address || self.image.role_at(address).is_none());
        // A table may have a stretch that reads as text.
        let fills_symbol = |string: &StringLiteral| {
            sized.is_none_or(|symbol| {
                symbol.address == address
                    && symbol.size <= (u64::from(string.length) + 2).min(LONGEST_NAMED_TEXT)
            })
        };
        if let Some(string) = literal_at(self.image, self.analysis, address).filter(fills_symbol) {
            return Some(self.string(string));
        }
        if let Some(symbol) = sized {
            return Some(self.variable(symbol.address, SymbolKind::Sized(symbol.size)));
        }
        if let Some(import) = self.import_standing_at(address) {
            return Some(Symbol {
                address: address.0,
                name: self.import_name(import),
                kind: SymbolKind::Unsized(8),
            });
        }
        let is_instruction =
            self.analysis.function_containing(address).is_some_and(|function| function.contains(address));
        if is_instruction {
            return self.notes.name(address).map(|_| self.variable(address, SymbolKind::Label));
        }
        let is_used = self.image.is_mapped(address) && self.analysis.references_to(address).len() > 0;
        (is_used || self.notes.name(address).is_some()).then(|| {
            let next = self.analysis.references_into(address + 1..address + WIDEST_ACCESS).next();
            self.variable(address, SymbolKind::Unsized(next.map_or(WIDEST_ACCESS, |next| next.to - address)))
        })
    }

    fn string(&self, string: StringLiteral) -> Symbol {
        let (unit, length) =
            (if string.encoding == Encoding::Utf16 { 2 } else { 1 }, u64::from(string.length));
        let is_terminated = self.image.read(string.range().end, unit as usize).iter().all(|byte| *byte == 0);
        let kind = if is_terminated {
            SymbolKind::Typed(Type::Scalar(Class::Character, unit).array(length / unit + 1))
        } else {
            SymbolKind::Sized(length.max(1))
        };
        let mut symbol = self.variable(string.address, kind);
        // Shown where the text may change, or has no end.
        if self.notes.name(string.address).is_none() {
            let text = string.text(self.image);
            let words = text
                .chars()
                .take(TEXT_IN_NAME)
                .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' });
            symbol.name = format!("s_{}_{:x}", String::from_iter(words), string.address);
        }
        symbol
    }
}

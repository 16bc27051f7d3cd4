//! The text at an address that code takes.

use regate_analysis::{Analysis, Encoding, ReferenceKind, StringLiteral};
use regate_image::{Address, Image};

/// Any longer text is found by looking.
const SHORT_TEXT: usize = 3;
/// Compilers align a literal to at most a word.
const MOST_PADDING: u64 = 8;

/// A string, the tail of one, or text such as `"r"` and `""`, which only its use and its neighbours give away.
pub fn literal_at(image: &Image, analysis: &Analysis, address: Address) -> Option<StringLiteral> {
    let empty = StringLiteral { address, length: 0, encoding: Encoding::Ascii };
    let before = analysis.string_containing(Address(address.0.wrapping_sub(1)));
    let ends_string = before
        .is_some_and(|string| string.encoding != Encoding::Utf16 && string.range().end == address)
        && image.bytes_at(address).first() == Some(&0)
        && image.is_read_only(address)
        && is_taken(analysis, address);
    analysis.string_at(address).or(ends_string.then_some(empty)).or_else(|| {
        let literal = short_text(image, analysis, address)?;
        let end = literal.range().end + 1;
        let padding =
            image.bytes_at(end).iter().take(MOST_PADDING as usize).take_while(|byte| **byte == 0).count();
        let next = end + padding as u64;
        let precedes_text = analysis
            .string_at(next)
            .or_else(|| short_text(image, analysis, next))
            .is_some_and(|text| text.length > 0);
        let follows_text = (1..=MOST_PADDING)
            .map(|back| Address(address.0.wrapping_sub(back)))
            .find(|before| image.bytes_at(*before).first() != Some(&0))
            .is_some_and(|before| analysis.string_containing(before).is_some());
        // Zeros after it may be the high bytes of a number.
        let is_text = match (literal.length, padding) {
            (0, _) => precedes_text && (padding == 0 || follows_text),
            (_, 0) => true,
            _ => precedes_text || follows_text || is_taken(analysis, end),
        };
        is_text.then_some(literal)
    })
}

fn is_taken(analysis: &Analysis, address: Address) -> bool {
    analysis.references_to(address).any(|found| found.kind == ReferenceKind::Address)
}

fn short_text(image: &Image, analysis: &Analysis, address: Address) -> Option<StringLiteral> {
    let bytes = image.bytes_at(address);
    let is_printed = |byte: &&u8| byte.is_ascii_graphic() || b" \t\r\n\x07\x08\x1b".contains(byte);
    let length = bytes.iter().take(SHORT_TEXT).take_while(is_printed).count();
    (bytes.get(length) == Some(&0)
        && is_taken(analysis, address)
        // A number is read. So is `""`, by code that looks at its first character.
&& (length == 0 || !analysis.references_to(address).any(|found| found.kind == ReferenceKind::Read))
        && image.is_read_only(address)
        && !image.is_code(address))
    .then_some(StringLiteral { address, length: length as u32, encoding: Encoding::Ascii })
}

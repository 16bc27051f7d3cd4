//! Searches the bytes of a file of any kind.

use std::ops::Range;

use itertools::Itertools;
use regate_image::Endian;
use regate_kit::{Page, Paging, Result, anyhow, ensure, text};
use regate_program::Binary;
use regex::bytes::{Regex, RegexBuilder};

use super::{Hit, Kind, MOST_HITS, Patience};
use crate::hex_text::{self, Masked};

const SHOWN_BYTES: usize = 32;
/// How much of the text around a match is shown on each side.
const CONTEXT_BYTES: usize = 60;

pub(super) fn search(
    binary: &Binary,
    kind: Kind,
    pattern: &str,
    ignore_case: bool,
    paging: Paging,
    patience: &Patience,
) -> Result<Page<Hit>> {
    let program = binary.program().ok();
    let endian = program.as_ref().map_or(Endian::Little, |program| program.image().target.endian);
    let source = match kind {
        Kind::Bytes => {
            let bytes = hex_text::pattern(pattern)?;
            ensure!(bytes.iter().any(|byte| byte.mask != 0), "The pattern is all wildcards.");
            format!("(?s){}", bytes.iter().map(class).join(""))
        }
        Kind::Text => format!("(?u:{})|{}", regex::escape(pattern), utf16(pattern, endian)),
        // `\xff` is a byte, unless the pattern itself is not ASCII.
        _ if pattern.is_ascii() => pattern.to_owned(),
        _ => format!("(?u:{pattern})"),
    };
    let regex = RegexBuilder::new(&source)
        .unicode(false)
        .case_insensitive(ignore_case && kind != Kind::Bytes)
        .build();
    let regex =
        regex.map_err(|error| anyhow!("The regex is not valid. For plain text use kind=text.\n{error}"))?;
    let bytes = binary.patched_bytes();
    let found = matches(&regex, &bytes, kind == Kind::Bytes, patience);
    Ok(Page::of(found, paging, patience.call.budget(), |range| {
        let text =
            if kind == Kind::Bytes { as_hex(&bytes[range.clone()]) } else { in_context(&bytes, &range) };
        Hit::at_offset(program.as_ref(), range.start, text)
    }))
}

fn matches(regex: &Regex, bytes: &[u8], overlapping: bool, patience: &Patience) -> Vec<Range<usize>> {
    let (mut found, mut from) = (Vec::new(), 0);
    while from < bytes.len() && found.len() < MOST_HITS && patience.lasts() {
        let Some(next) = regex.find_at(bytes, from) else { break };
        from = if overlapping || next.is_empty() { next.start() + 1 } else { next.end() };
        found.extend((!next.is_empty()).then(|| next.range()));
    }
    found
}

pub fn literal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect()
}

fn class(byte: &Masked) -> String {
    match byte.mask {
        0 => ".".into(),
        0xff => literal(&[byte.value]),
        mask => format!("[{}]", literal(&(0..=255).filter(|other| other & mask == byte.value).collect_vec())),
    }
}

fn utf16(text: &str, endian: Endian) -> String {
    let order = if endian == Endian::Big { u16::to_be_bytes } else { u16::to_le_bytes };
    literal(&text.encode_utf16().flat_map(order).collect_vec())
}

fn as_hex(bytes: &[u8]) -> String {
    let shown = bytes.iter().take(SHOWN_BYTES).map(|byte| format!("{byte:02x}")).join(" ");
    if bytes.len() > SHOWN_BYTES { shown + " …" } else { shown }
}

/// The match with the text around it, or as hex if it is not text.
pub fn in_context(bytes: &[u8], found: &Range<usize>) -> String {
    let is_text = |byte: &u8| (b' '..=b'~').contains(byte);
    let is_wide = |pair: &[u8]| matches!(pair, [byte, 0] | [0, byte] if is_text(byte));
    let matched = &bytes[found.clone()];
    let wide = matched.len() >= 2 && matched.chunks(2).all(is_wide);
    if !wide
        && !str::from_utf8(matched)
            .is_ok_and(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
    {
        return as_hex(matched);
    }
    let unit = if wide { 2 } else { 1 };
    let goes_on = |character: &&[u8]| if wide { is_wide(character) } else { is_text(&character[0]) };
    let before = bytes[..found.start].rchunks(unit).take(CONTEXT_BYTES).take_while(goes_on).count() * unit;
    let after = bytes[found.end..].chunks(unit).take(CONTEXT_BYTES).take_while(goes_on).count() * unit;
    let whole = bytes[found.start - before..found.end + after].iter().take(8 * CONTEXT_BYTES);
    let whole = whole.copied().filter(|byte| *byte != 0).collect_vec();
    format!(
        "{}{}",
        if wide { "L" } else { "" },
        text::literal(&String::from_utf8_lossy(&whole), 4 * CONTEXT_BYTES)
    )
}

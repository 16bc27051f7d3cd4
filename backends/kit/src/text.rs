//! Makes text from a binary safe and short enough to show.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::LazyLock;

use regex::Regex;

/// Controls, and the invisible characters that reorder text or hide a message in it.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

fn escape(text: &str, wanted: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&wanted) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        match character {
            _ if !wanted(character) => escaped.push(character),
            '\n' | '\r' | '\t' | '"' | '\\' => escaped.extend(character.escape_default()),
            '\0'..='\x7f' => escaped.push_str(&format!("\\x{:02x}", character as u8)),
            _ => escaped.extend(character.escape_unicode()),
        }
    }
    escaped.into()
}

/// Escapes all that a terminal would act on, but keeps lines and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |character| is_unsafe(character) && !matches!(character, '\n' | '\t'))
}

/// Drops the sequences with which an engine colours its output or sets up a terminal.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    SEQUENCE.replace_all(text, "")
}

/// A program's output as printable text, with `\xff` for what is not UTF-8.
pub fn of_bytes(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks.map(|chunk| format!("{}{}", printable(chunk.valid()), chunk.invalid().escape_ascii())).collect()
}

/// Escapes line breaks too, so that a name cannot pose as further rows.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

/// A string literal of at most `longest` characters, followed by `…` if it was cut.
pub fn literal(text: &str, longest: usize) -> String {
    let kept = prefix(text, longest);
    let escaped = escape(kept, |character| is_unsafe(character) || matches!(character, '"' | '\\'));
    format!("\"{escaped}\"{}", if kept.len() < text.len() { "…" } else { "" })
}

/// The caller's own input, for an error message.
pub fn quote(text: &str) -> String {
    literal(text, 120)
}

pub fn prefix(text: &str, characters: usize) -> &str {
    text.char_indices().nth(characters).map_or(text, |(end, _)| &text[..end])
}

pub fn shorten(text: &str, longest: usize) -> Cow<'_, str> {
    let kept = prefix(text, longest);
    if kept.len() == text.len() { text.into() } else { format!("{kept}…").into() }
}

/// So that an echo of a huge argument does not crowd out the rest of a message.
pub(crate) fn with_short_words(text: &str) -> String {
    const LONGEST_WORD: usize = 400;
    let short = |piece: &str| {
        let word = piece.trim_end();
        format!("{}{}", shorten(word, LONGEST_WORD), &piece[word.len()..])
    };
    text.split_inclusive(char::is_whitespace).map(short).collect()
}

/// How many characters of an answer `item` takes.
pub fn width(item: &impl Display) -> usize {
    printable(&item.to_string()).chars().count()
}

/// `512 B`, `1.5 KB`, `104.2 MB`.
pub fn size(bytes: u64) -> String {
    let unit = [("GB", 30), ("MB", 20), ("KB", 10)].into_iter().find(|(_, shift)| bytes >> shift > 0);
    match unit {
        Some((name, shift)) => format!("{:.1} {name}", bytes as f64 / (1_u64 << shift) as f64),
        None => format!("{bytes} B"),
    }
}

/// `1 caller`, `2 callers`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items with commas between, then how many more there are.
pub fn list(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = Vec::from_iter(items.by_ref().take(most).map(|item| item.to_string())).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} (+{more} more)"),
    }
}

/// What the reader must know before an answer, a line each.
pub fn write_notes(f: &mut fmt::Formatter<'_>, notes: impl IntoIterator<Item = impl Display>) -> fmt::Result {
    notes.into_iter().try_for_each(|note| writeln!(f, "Note: {note}"))
}

/// ` Did you mean "a" or "b"?`, or nothing if no candidate is close. Equally close ones keep their order.
pub fn did_you_mean(given: &str, candidates: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let given = prefix(given.trim(), 200).to_lowercase();
    let allowed = (given.len() / 3).clamp(1, 5);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let surplus = candidate.len().abs_diff(given.len());
        let is_part = given.len() >= 3 && candidate.contains(&given);
        if is_part || (surplus < candidate.len() && given.contains(&candidate)) {
            return Some(surplus.div_ceil(4));
        }
        (surplus <= allowed)
            .then(|| strsim::osa_distance(&given, &candidate))
            .filter(|edits| *edits <= allowed)
    };
    let scored =
        candidates.into_iter().filter_map(|name| Some((distance(name.as_ref())?, quote(name.as_ref()))));
    let mut close = Vec::from_iter(scored);
    close.sort_by_key(|(distance, _)| *distance);
    let Some(&(least, _)) = close.first() else { return String::new() };
    let mut seen = HashSet::new();
    let best = close.iter().filter(|(distance, name)| *distance <= least + 1 && seen.insert(name));
    format!(" Did you mean {}?", Vec::from_iter(best.take(3).map(|(_, name)| name.as_str())).join(" or "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_act_on() {
        assert_eq!(printable("a\x1b[2J\n\t密\u{202e}\u{9b}\r"), "a\\x1b[2J\n\t密\\u{202e}\\u{9b}\\r");
        assert_eq!(one_line("a\nb"), "a\\nb");
        assert_eq!(literal("say \"密\\\" twice", 8), r#""say \"密\\\""…"#);
    }

    #[test]
    fn suggests_what_was_meant_and_nothing_else() {
        let tools =
            ["native__functions", "native__sections", "native__decompile", "ghidra__decompile", "url"];
        for (given, meant) in [
            (" Native__Functoins", r#""native__functions""#),
            ("native__list_functions", r#""native__functions""#),
            ("native__decompile_function", r#""native__decompile""#),
            ("decompile", r#""native__decompile" or "ghidra__decompile""#),
            ("ulr", r#""url""#),
        ] {
            assert_eq!(did_you_mean(given, tools), format!(" Did you mean {meant}?"));
        }
        assert_eq!(did_you_mean("curl_easy_perform", tools), "");
    }

    #[test]
    fn a_huge_word_leaves_room_for_the_cause() {
        let shown = with_short_words(&format!("the type\n`{}` is unknown", "密".repeat(9999)));
        assert_eq!(shown, format!("the type\n`{}… is unknown", "密".repeat(399)));
    }
}

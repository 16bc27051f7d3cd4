//! Makes constants readable that the compiler has cut into pieces.

use itertools::Itertools;

use crate::Line;

const SHORTEST_RUN: usize = 4;
const SHORTEST_TEXT: usize = 4;

/// The text that a hexadecimal number spells in memory, as a string literal.
pub fn spelled(number: &str, big_endian: bool) -> Option<String> {
    let value = u64::from_str_radix(number.strip_prefix("0x")?.trim_end_matches(['U', 'L']), 16).ok()?;
    let mut bytes = value.to_be_bytes().into_iter().skip_while(|byte| *byte == 0).collect_vec();
    if !big_endian {
        bytes.reverse();
    }
    let letters = bytes.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
    let is_text = bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) && 2 * letters > bytes.len();
    // A mask such as 0x55555555 is not.
    (is_text && bytes.len() >= SHORTEST_TEXT && !bytes.iter().all_equal())
        .then(|| format!("\"{}\"", bytes.escape_ascii()))
}

/// `array[index] = value;`, where the index and the value are constants.
struct Store<'a> {
    /// With the line's indentation.
    array: &'a str,
    index: u64,
    value: &'a str,
    line: &'a Line,
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

fn character(value: &str) -> Option<&str> {
    value.strip_prefix('\'')?.strip_suffix('\'')
}

fn store(line: &Line) -> Option<Store<'_>> {
    let (element, value) = line.text.strip_suffix(';')?.split_once("] = ")?;
    let (array, index) = element.split_once('[')?;
    let is_name = array.trim_start().chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter));
    let is_constant = character(value).is_some_and(|inner| inner.len() <= 4)
        || number(value.trim_start_matches('-')).is_some();
    (is_name && is_constant).then_some(Store { array, index: number(index)?, value, line })
}

fn joined(run: &[Store]) -> Line {
    let values = || run.iter().map(|store| store.value);
    // After `\x1` or `\0`, a digit would become part of the escape.
    let in_string = |value| {
        character(value).filter(|inner| !inner.starts_with("\\x")).map(|inner| match inner {
            "\"" => "\\\"",
            "\\0" => "\\000",
            _ => inner,
        })
    };
    let value = match values().map(in_string).collect::<Option<String>>() {
        _ if values().all_equal() => run[0].value.into(),
        Some(text) => format!("\"{text}\""),
        None => format!("{{{}}}", values().join(",")),
    };
    Line {
        text: format!("{}[{:#x} ... {:#x}] = {value};", run[0].array, run[0].index, run[run.len() - 1].index),
        addresses: run.iter().flat_map(|store| &store.line.addresses).copied().unique().collect(),
        ops: run.iter().flat_map(|store| &store.line.ops).copied().collect(),
    }
}

/// Joins the stores of constants to neighbouring elements, which one vector instruction makes by the dozen.
pub fn join_stores(lines: &[Line]) -> Vec<Line> {
    let mut result = Vec::new();
    for group in lines.chunk_by(|a, b| store(a).zip(store(b)).is_some_and(|(a, b)| a.array == b.array)) {
        let stores = group.iter().filter_map(store).sorted_by_key(|store| store.index).collect_vec();
        // Only stores to different elements may change places.
        if stores.len() < SHORTEST_RUN || !stores.iter().map(|store| store.index).all_unique() {
            result.extend_from_slice(group);
            continue;
        }
        for run in stores.chunk_by(|a, b| a.index + 1 == b.index) {
            if run.len() < SHORTEST_RUN {
                result.extend(run.iter().map(|store| store.line.clone()));
            } else {
                result.push(joined(run));
            }
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::{self, seeded};

    use super::*;

    fn join(text: &str) -> String {
        let lines = text.split('|').map(|text| Line { text: text.into(), ..Line::default() }).collect_vec();
        join_stores(&lines).iter().map(|line| &line.text).join("|")
    }

    #[test]
    fn joins_neighbouring_elements_only() {
        assert_eq!(
            join("a[2] = 0;|a[3] = 0;|a[0] = 0;|a[1] = 0;|a[9] = 1;|f();"),
            "a[0x0 ... 0x3] = 0;|a[9] = 1;|f();"
        );
        assert_eq!(
            join(r#"s[0] = 'h';|s[1] = '"';|s[2] = '\0';|s[3] = '7';"#),
            r#"s[0x0 ... 0x3] = "h\"\0007";"#
        );
        assert_eq!(join("k[4] = 1;|k[5] = -2;|k[6] = 0x30;|k[7] = 4;"), "k[0x4 ... 0x7] = {1,-2,0x30,4};");
        for kept in
            ["a[0] = 0;|a[1] = 0;|a[2] = 0;|a[3] = 0;|a[1] = 5;", "a[0] = 0;|a[1] = 0;|a[2] = x;|a[3] = 0;"]
        {
            assert_eq!(join(kept), kept);
        }
    }

    #[test]
    fn spells_text_and_no_masks() {
        assert_eq!(spelled("0x67616c66", false).unwrap(), "\"flag\"");
        assert_eq!(spelled("0x666c6167", true).unwrap(), "\"flag\"");
        assert_eq!(
            [spelled("0x55555555", false), spelled("0x9e3779b9", false), spelled("0x4142", false)],
            [None, None, None]
        );
    }

    #[test]
    fn damaged_stores_are_joined_or_kept() {
        let samples = [r"s[0] = 'h';|s[1] = '\0';|s[2] = -7;|s[3] = 0x30;|s[4] = 1;"];
        proptest!(seeded(500), |(text in damage::text(&samples))| {
            let joined = join(&text);
            prop_assert!(joined.contains(" ... ") || joined.split('|').sorted().eq(text.split('|').sorted()));
        });
    }
}

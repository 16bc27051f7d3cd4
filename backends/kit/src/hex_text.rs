//! Bytes written as hex, in the ways that people and tools write them.

use anyhow::{Result, anyhow, ensure};

use crate::text;

/// Bytes in a line of a hex dump.
pub const ROW: usize = 16;
const MOST_BYTES: usize = 1 << 20;

/// The bytes of whichever of a pair of arguments is given.
pub fn text_or_hex(text: Option<&str>, hex: Option<&str>) -> Result<Option<Vec<u8>>> {
    ensure!(text.is_none() || hex.is_none(), "Give the input as text or as hex, not both.");
    Ok(hex.map(bytes).transpose()?.or(text.map(Vec::from)))
}

/// A byte matches if `byte & mask == value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Masked {
    pub value: u8,
    pub mask: u8,
}

/// `48 8b ?? 4?`, `488b..`, `\x48\x8b`, `{ 0x48, 0x8B, 0x5 }`; a lone `?` is any byte, as in IDA.
pub fn pattern(given: &str) -> Result<Vec<Masked>> {
    ensure!(given.len() <= 6 * MOST_BYTES, "The hex is over the limit of 1 MB of bytes.");
    let spaced = given.to_ascii_lowercase().replace("\\x", " 0x");
    let unquoted = spaced.trim().trim_start_matches("b\"").trim_start_matches("b'");
    let mut bytes = Vec::new();
    for word in unquoted.split(|c: char| c.is_whitespace() || ",:;-{}[]\"'\u{feff}".contains(c)) {
        let digits = match word.strip_prefix("0x") {
            Some(digit) if digit.len() == 1 => &format!("0{digit}"),
            None if word == "?" => "??",
            // `0x1234` could be two bytes in this order, or a little-endian number.
            Some(digits) => {
                ensure!(
                    digits.len() == 2,
                    "{} is a number, not a byte. Write its bytes in order, like `34 12`.",
                    text::quote(word)
                );
                digits
            }
            None => word,
        };
        let nibble = |digit: char| match digit {
            '?' | '.' => Ok((0, 0)),
            _ => digit
                .to_digit(16)
                .map(|value| (value as u8, 0xf))
                .ok_or_else(|| anyhow!("{} is not hex. Write bytes like `48 8b 05`.", text::quote(word))),
        };
        let nibbles = digits.chars().map(nibble).collect::<Result<Vec<_>>>()?;
        ensure!(nibbles.len() % 2 == 0, "{} has an odd number of hex digits.", text::quote(word));
        let pairs = nibbles.chunks(2);
        bytes.extend(
            pairs.map(|pair| Masked { value: pair[0].0 << 4 | pair[1].0, mask: pair[0].1 << 4 | pair[1].1 }),
        );
    }
    ensure!(!bytes.is_empty(), "No bytes were given. Write them like `48 8b 05`.");
    Ok(bytes)
}

pub fn bytes(given: &str) -> Result<Vec<u8>> {
    let pattern = pattern(given)?;
    ensure!(pattern.iter().all(|byte| byte.mask == 0xff), "Wildcards make sense only in a search.");
    Ok(pattern.iter().map(|byte| byte.value).collect())
}

/// One line of a hex dump, without its address.
pub fn row(bytes: &[u8]) -> String {
    let bytes = &bytes[..bytes.len().min(ROW)];
    let digits = Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
    format!("{} |{}|", digits.join(" "), letters(bytes))
}

/// Printable ASCII, and dots for the rest.
pub fn letters(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| if (b' '..=b'~').contains(byte) { *byte as char } else { '.' }).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::*;

    #[test]
    fn wildcards_cover_a_byte_or_half_of_one() {
        let masks =
            pattern("48 ? ?? 4? .b").unwrap().iter().map(|byte| (byte.value, byte.mask)).collect_vec();
        assert_eq!(masks, [(0x48, 0xff), (0, 0), (0, 0), (0x40, 0xf0), (0x0b, 0x0f)]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn every_spelling_gives_the_same_bytes(expected in prop::collection::vec(any::<u8>(), 1..20)) {
            let spell = |one: fn(&u8) -> String, between| expected.iter().map(one).join(between);
            for text in [
                hex::encode(&expected),
                spell(|byte| format!("{byte:02X}"), " \r\n"),
                format!("b'{}'", spell(|byte| format!("\\x{byte:02x}"), "")),
                format!("{{ {} }}", spell(|byte| format!("{byte:#x}"), ", ")),
            ] {
                prop_assert_eq!(&bytes(&text).unwrap(), &expected);
            }
        }

        #[test]
        fn any_text_gives_bytes_or_an_error(text in "(0x|\\\\x|[0-9a-f?. ,]|\\PC){0,12}") {
            prop_assert!(pattern(&text).map_or(true, |bytes| !bytes.is_empty()));
        }
    }
}

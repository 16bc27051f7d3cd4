//! `ctype.h`, and the tables that glibc's macros read.

use super::Modelled;
use crate::Stop;
use crate::machine::Machine;

type Class = (&'static str, fn(&u8) -> bool);

/// In the order of glibc's bits.
const CLASSES: [Class; 12] = [
    ("isupper", u8::is_ascii_uppercase),
    ("islower", u8::is_ascii_lowercase),
    ("isalpha", u8::is_ascii_alphabetic),
    ("isdigit", u8::is_ascii_digit),
    ("isxdigit", u8::is_ascii_hexdigit),
    ("isspace", |byte| matches!(byte, 9..=13 | b' ')),
    ("isprint", |byte| matches!(byte, b' '..=b'~')),
    ("isgraph", u8::is_ascii_graphic),
    ("isblank", |byte| matches!(byte, b'\t' | b' ')),
    ("iscntrl", u8::is_ascii_control),
    ("ispunct", u8::is_ascii_punctuation),
    ("isalnum", u8::is_ascii_alphanumeric),
];
/// The tables also have entries for negative `char`s.
const TABLE: std::ops::Range<i32> = -128..256;

fn recased(name: &str, character: i32) -> u32 {
    let change = if name.contains("upper") { u8::to_ascii_uppercase } else { u8::to_ascii_lowercase };
    u8::try_from(character).map_or(character as u32, |byte| change(&byte).into())
}

impl Machine<'_> {
    pub(super) fn model_characters(&mut self, name: &str, [character, ..]: [u64; 3]) -> Modelled {
        let is_in = |character: i32, (_, test): &Class| u8::try_from(character).is_ok_and(|byte| test(&byte));
        Ok(Some(match name {
            "toupper" | "tolower" | "towupper" | "towlower" => recased(name, character as i32).into(),
            "__ctype_toupper_loc" | "__ctype_tolower_loc" => {
                self.table(name, 4, |each| recased(name, each))?
            }
            "__ctype_b_loc" => {
                let big_endian = self.convention.big_endian;
                self.table(name, 2, |each| {
                    let bits =
                        CLASSES.iter().rev().fold(0, |bits, class| bits << 1 | u16::from(is_in(each, class)));
                    if big_endian { bits } else { bits.swap_bytes() }.into()
                })?
            }
            _ => match CLASSES.iter().find(|(known, _)| *known == name) {
                Some(class) => is_in(character as i32, class).into(),
                None => return Ok(None),
            },
        }))
    }

    /// The address of a pointer to the table's entry for zero.
    fn table(&mut self, name: &str, unit: usize, entry: impl Fn(i32) -> u32) -> Result<u64, Stop> {
        const POINTER_ROOM: u64 = 8;
        self.variable(name, POINTER_ROOM + (TABLE.len() * unit) as u64, |machine, address| {
            let zero = address + POINTER_ROOM + u64::from(TABLE.start.unsigned_abs()) * unit as u64;
            machine.set(machine.word_at(address), zero.into())?;
            machine.write_characters(address + POINTER_ROOM, unit, &Vec::from_iter(TABLE.map(entry)))
        })
    }
}

//! Sound input, changed a little: what seeded property tests give a parser.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, contextualize_config};

/// The same cases in every run, unless `scripts/fuzz` gives another seed.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    contextualize_config(ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() })
}

const AWKWARD_TEXT: &[&str] = &[
    "",
    " ",
    "\n",
    "\r\n",
    "\0",
    "\u{feff}",
    "é",
    "🔑",
    "\"",
    "'",
    "\\",
    "-",
    "0",
    "-1",
    "0x",
    "4294967296",
    "18446744073709551615",
    "0xffffffffffffffff",
    "99999999999999999999999999999999999999999",
];

/// Words and numbers, and each other character by itself.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c: char| !c.is_alphanumeric() && c != '_';
    let split = move |piece| match str::strip_suffix(piece, is_mark) {
        Some(word) => [word, &piece[word.len()..]],
        None => [piece, ""],
    };
    text.split_inclusive(is_mark).flat_map(split).filter(|piece| !piece.is_empty())
}

/// One of `samples` with a few pieces dropped, repeated, or exchanged for awkward ones or those of any sample.
pub fn text(samples: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    let known = Vec::from_iter(samples.iter().flat_map(|sample| pieces(sample)));
    let edit = (any::<Index>(), 0..6_u8, prop_oneof![2 => select(known), 1 => select(AWKWARD_TEXT)]);
    (select(samples.to_vec()), prop::collection::vec(edit, 1..4)).prop_map(|(sample, edits)| {
        let mut pieces = Vec::from_iter(pieces(sample).map(String::from));
        for (place, action, other) in edits {
            let piece = place.get_mut(&mut pieces);
            match action {
                0 => piece.clear(),
                1 => *piece = piece.repeat(70),
                2 => piece.push_str(other),
                _ => *piece = other.into(),
            }
        }
        pieces.concat()
    })
}

/// A change to one integer field of a file.
#[derive(Clone, Copy, Debug)]
pub struct Edit {
    offset: usize,
    size: usize,
    big_endian: bool,
    change: Change,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Set(u64),
    Add(i8),
    /// To the value of the field at this offset, which makes tables overlap and point at each other.
    CopyFrom(usize),
}

/// A few changes to `file`. Each of `tables` is as likely to be hit, however small it is.
pub fn edits(
    file: &[u8],
    tables: &[Range<usize>],
    big_endian: bool,
) -> impl Strategy<Value = Vec<Edit>> + use<> {
    let holds_something = |at: &usize| file.get(*at..at + 8).is_some_and(|bytes| bytes != [0; 8]);
    let fields = tables.iter().map(|table| Vec::from_iter(table.clone().step_by(2).filter(holds_something)));
    let fields = Vec::from_iter(fields.filter(|fields| !fields.is_empty()));
    let extremes = select(&[0, 1, 0x7fff_ffff, 0x8000_0000, u64::MAX, u64::MAX - 7, 1 << 63][..]);
    let value = prop_oneof![extremes, any::<u64>(), 0..0x4000_u64];
    let edit = (any::<[Index; 3]>(), 0..4_u32, 0..4_u8, value).prop_map(
        move |([table, at, other], size, how, value)| {
            let (fields, size) = (table.get(&fields), 1 << size);
            let field = |index: Index| index.get(fields) / size * size;
            let change = match how {
                0 => Change::Add(value as i8),
                1 => Change::CopyFrom(field(other)),
                _ => Change::Set(value),
            };
            Edit { offset: field(at) + usize::from(size == 1 && value % 2 == 1), size, big_endian, change }
        },
    );
    prop::collection::vec(edit, 1..8)
}

pub fn apply(file: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut file = file.to_vec();
    for &Edit { offset, size, big_endian, change } in edits {
        let shifts = || (0..size).map(move |index| 8 * if big_endian { size - 1 - index } else { index });
        let read =
            |at: usize| file[at..].iter().zip(shifts()).map(|(byte, by)| u64::from(*byte) << by).sum::<u64>();
        let value = match change {
            Change::Set(value) => value,
            Change::Add(step) => read(offset).wrapping_add_signed(step.into()),
            Change::CopyFrom(other) => read(other),
        };
        file[offset..].iter_mut().zip(shifts()).for_each(|(byte, by)| *byte = (value >> by) as u8);
    }
    file
}

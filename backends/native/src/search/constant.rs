//! Searches for a number in instructions and in data.

use itertools::Itertools;
use regate_analysis::Function;
use regate_image::Address;
use regate_kit::{Explain, Page, Paging, Result};
use regate_program::Program;

use super::code::{in_functions, shown};
use super::{Hit, Kind, MOST_HITS, Patience};
use crate::listing::Lister;

/// Smaller values are all over any data by chance.
const SMALLEST_IN_DATA: u64 = 0x100;

fn parse_constant(given: &str) -> Option<u64> {
    let text = given.trim().trim_start_matches(['#', '$']);
    if let [b'\'', character, b'\''] = text.as_bytes() {
        return Some((*character).into());
    }
    let tidy = text.to_ascii_lowercase().replace('_', "");
    let digits = tidy.strip_prefix(['-', '+']).unwrap_or(&tidy).trim_end_matches(['u', 'l']);
    let binary = digits.strip_prefix("0b").and_then(|bits| u64::from_str_radix(bits, 2).ok());
    // Listings pad hex with zeros, and nothing pads a decimal number.
    let is_decimal = !digits.starts_with('0') && digits.bytes().all(|digit| digit.is_ascii_digit());
    let magnitude = if is_decimal {
        digits.parse().ok()?
    } else {
        binary.or(digits.parse().ok().map(|Address(hex)| hex))?
    };
    Some(if tidy.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

pub(super) fn search(
    program: &Program,
    pattern: &str,
    paging: Paging,
    patience: &Patience,
) -> Result<Page<Hit>> {
    let value =
        parse_constant(pattern).context("A constant is a number such as 0xdeadbeef, 1337 or -1, or 'A'.")?;
    let mut lister = Lister::new(program)?;
    let (image, analysis) = (program.image(), program.analysis());
    let mut found = in_functions(program, (Kind::Constant, pattern.into()), patience, || {
        |function: &Function| analysis.uses_of_constant(image, function, value)
    });

    let is_narrow = u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
    let mut needle = vec![0; if is_narrow { 4 } else { 8 }];
    image.target.endian.write(&mut needle, value);
    let is_instruction =
        |address| analysis.function_containing(address).is_some_and(|function| function.contains(address));
    if value >= SMALLEST_IN_DATA && value.wrapping_neg() >= SMALLEST_IN_DATA {
        let in_data = image.segments().iter().flat_map(|segment| {
            memchr::memmem::find_iter(segment.bytes(), &needle)
                .map(|offset| segment.range.start + offset as u64)
        });
        found.extend(in_data.filter(|address| !is_instruction(*address)).take(MOST_HITS));
        found.extend(analysis.references_to(Address(value)).map(|reference| reference.from));
    }
    let found = found.into_iter().sorted().dedup().take(MOST_HITS).collect_vec();
    let reading = found.is_empty().then(|| format!("the constant was read as {value:#x}."));
    let page = Page::of(found, paging, patience.call.budget(), |address| {
        let text = if is_instruction(address) { shown(&mut lister, address, 1) } else { "data".into() };
        Hit::at_address(program, address, text)
    });
    Ok(page.noting(reading).noting(program.caveats()))
}

//! Searches for a sequence of instructions, each by a regex.

use itertools::Itertools;
use regate_analysis::{Function, Scanner};
use regate_image::Address;
use regate_kit::{Page, Paging, Result, anyhow, ensure};
use regate_program::Program;
use regex::{Regex, RegexBuilder};

use super::code::{in_functions, shown};
use super::{Hit, Kind, Patience};
use crate::listing::Lister;

/// A bit for each of a sequence's regexes that an instruction matches.
type Fits = u32;
const LONGEST_SEQUENCE: usize = Fits::BITS as usize;

pub(super) fn search(
    program: &Program,
    pattern: &str,
    paging: Paging,
    patience: &Patience,
) -> Result<Page<Hit>> {
    let mut lister = Lister::new(program)?;
    let parts = pattern.split([';', '\n']).map(str::trim).filter(|part| !part.is_empty());
    let sequence: Vec<_> = parts.map(instruction_regex).try_collect()?;
    ensure!(
        (1..=LONGEST_SEQUENCE).contains(&sequence.len()),
        "Give 1 to {LONGEST_SEQUENCE} instructions, with `;` between them."
    );
    let found = in_functions(program, (Kind::Instruction, pattern.into()), patience, || {
        // Threads that share a regex contend for its scratch space.
        let (sequence, mut scanner) = (sequence.clone(), Scanner::new(program.image()).ok());
        move |function: &Function| {
            scanner.as_mut().map(|scanner| sequence_starts(scanner, function, &sequence)).unwrap_or_default()
        }
    });
    let page = Page::of(found, paging, patience.call.budget(), |start| {
        Hit::at_address(program, start, shown(&mut lister, start, sequence.len()))
    });
    Ok(page.noting(program.caveats()))
}

/// As a regex, or as the instruction itself, spaced in any way: `mov eax,[rbp-4]` has brackets.
fn instruction_regex(part: &str) -> Result<Regex> {
    let spaced =
        |text: &str| text.split(',').map(|piece| piece.split_whitespace().join(r"\s+")).join(r",\s*");
    let literal = spaced(&regex::escape(part));
    let compile = |source: &str| RegexBuilder::new(source).case_insensitive(true).build();
    let has_counts = part.contains('{');
    compile(&format!("{}|{literal}", if has_counts { part.into() } else { spaced(part) })).or_else(|error| {
        let is_plain = !part.contains(['(', ')', '\\', '|']);
        compile(&literal).ok().filter(|_| is_plain).ok_or_else(|| anyhow!("The regex is not valid.\n{error}"))
    })
}

fn sequence_starts(scanner: &mut Scanner<Fits>, function: &Function, sequence: &[Regex]) -> Vec<Address> {
    let (mut found, last) = (Vec::new(), sequence.len() - 1);
    let mut recent = [Address(0); LONGEST_SEQUENCE];
    for range in &function.ranges {
        scanner.seek(range.clone(), function.thumb);
        // Bit n is set while the last n + 1 instructions match the start of the sequence.
        let (mut begun, mut count): (Fits, _) = (0, 0);
        while let Some(address) = scanner.position() {
            let fits = scanner.summary(|instruction| {
                sequence
                    .iter()
                    .rfold(0, |fits, regex| fits << 1 | Fits::from(regex.is_match(&instruction.text)))
            });
            begun = (begun << 1 | 1) & fits;
            recent[count % LONGEST_SEQUENCE] = address;
            if begun >> last == 1 {
                found.push(recent[(count - last) % LONGEST_SEQUENCE]);
            }
            count += 1;
        }
    }
    found
}

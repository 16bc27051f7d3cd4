//! Searches the instructions of every function.

use itertools::Itertools;
use rayon::prelude::*;
use regate_analysis::{Function, Scanner};
use regate_image::Address;
use regate_kit::{Explain, Page, Paging, Result, anyhow, ensure};
use regate_program::Program;
use regex::{Regex, RegexBuilder};

use super::{Hit, MOST_HITS, Patience};
use crate::listing::Lister;

const FUNCTIONS_A_JOB: usize = 64;
const JOBS_A_WAVE: usize = 256;
/// One for each bit of a [`Fits`].
const LONGEST_SEQUENCE: usize = Fits::BITS as usize;
/// Smaller values are all over any data by chance.
const SMALLEST_IN_DATA: u64 = 0x100;

/// A bit for each of a sequence's regexes that an instruction matches.
type Fits = u32;

/// What is found in all functions, sorted, and at most [`MOST_HITS`]. Each thread makes finders of its own.
fn in_functions<F: FnMut(&Function) -> Vec<Address>>(
    program: &Program,
    patience: &Patience,
    finder: impl Fn() -> F + Sync,
) -> Vec<Address> {
    let functions = program.analysis().functions();
    let (mut found, mut done) = (Vec::new(), 0);
    // In waves, so that the hits kept at the limit are always the first ones.
    program.in_parallel(|| {
        for wave in functions.chunks(JOBS_A_WAVE * FUNCTIONS_A_JOB) {
            let jobs = wave.par_chunks(FUNCTIONS_A_JOB).filter(|_| patience.lasts());
            let hits = jobs.map_init(&finder, |find, job| job.iter().flat_map(find).collect_vec());
            found.par_extend(hits.flatten_iter());
            done += wave.len();
            patience.call.progress(done as f64, Some(functions.len() as f64), "searching functions");
            if found.len() >= MOST_HITS {
                break;
            }
        }
    });
    found.into_iter().sorted().dedup().take(MOST_HITS).collect()
}

fn shown(lister: &mut Lister, start: Address, count: usize) -> String {
    let rows = lister.starts(start..Address(u64::MAX), count).into_iter().map(|address| lister.row(address));
    let texts =
        rows.map(|row| row.comment.into_iter().fold(row.text, |text, comment| format!("{text} ({comment})")));
    regate_kit::text::one_line(&texts.collect_vec().join("; ")).into()
}

pub fn instructions(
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
    let found = in_functions(program, patience, || {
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

fn parse_constant(given: &str) -> Option<u64> {
    let text = given.trim().trim_start_matches(['#', '$']);
    if let [b'\'', character, b'\''] = text.as_bytes() {
        return Some((*character).into());
    }
    let digits = text.trim_start_matches('-');
    let magnitude = digits.parse().ok().or_else(|| Some(digits.parse::<Address>().ok()?.0))?;
    Some(if digits.len() < text.len() { magnitude.wrapping_neg() } else { magnitude })
}

pub fn constant(program: &Program, pattern: &str, paging: Paging, patience: &Patience) -> Result<Page<Hit>> {
    let value =
        parse_constant(pattern).context("A constant is a number such as 0xdeadbeef, 1337 or -1, or 'A'.")?;
    let mut lister = Lister::new(program)?;
    let (image, analysis) = (program.image(), program.analysis());
    let mut found = in_functions(program, patience, || {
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
    let page = Page::of(found, paging, patience.call.budget(), |address| {
        let text = if is_instruction(address) { shown(&mut lister, address, 1) } else { "data".into() };
        Hit::at_address(program, address, text)
    });
    Ok(page.noting(program.caveats()))
}

//! The functions worth reading first, and why. A heuristic: each piece of evidence adds to a score.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use regate_analysis::{Disassembler, Function};
use regate_image::{Address, EntryKind, Format, Kind};
use regate_kit::text;
use regate_program::Program;
use regex::bytes::RegexBuilder;

use super::capabilities;
use super::notable::Notable;
use crate::constants;
use crate::search::file::literal;

const MOST: usize = 12;
/// Decoders and checks are short; in a long function an XOR means little.
const LONGEST_DECODER: u32 = 200;
const LONGEST_XOR_LOOP: u64 = 160;
const MOST_CONSTANT_HITS: usize = 10_000;
/// Code often points a little before the word that gave its table away.
const TABLE_SLACK: i64 = 64;
const MINGW_MESSAGES: [&[u8]; 2] = [b"  VirtualQuery failed for", b"  Unknown pseudo relocation"];
const COMPARISONS: &[&str] = &["strcmp", "strncmp", "memcmp", "wcscmp", "lstrcmpA", "lstrcmpW", "bcmp"];

#[derive(Clone, Default)]
pub struct Lead {
    score: u32,
    pub reasons: Vec<String>,
}

#[derive(Default)]
struct Evidence(BTreeMap<Address, Lead>);

impl Evidence {
    fn add(&mut self, function: Address, score: u32, reason: String) {
        let lead = self.0.entry(function).or_default();
        if !lead.reasons.contains(&reason) {
            // Of many reasons, the later ones count for less, or the largest functions would always win.
            lead.score += 4 * score / (1 + lead.reasons.len() as u32 / 2);
            lead.reasons.push(reason);
        }
    }
}

pub fn functions(
    program: &Program,
    near_start: &[(Address, usize)],
    strings: &[Notable],
) -> Vec<(Address, Lead)> {
    let analysis = program.analysis();
    let mut evidence = Evidence::default();
    roles(program, &mut evidence);
    for found in strings.iter().filter(|found| found.weight > 0) {
        let reason = format!("uses {}", text::literal(&found.string.text(program.image()), 32));
        found.users.iter().for_each(|user| evidence.add(*user, found.weight, reason.clone()));
    }
    known_algorithms(program, &mut evidence);
    imports(program, &mut evidence);
    for (entry, distance) in near_start {
        let Some(function) = analysis.function_at(*entry).filter(|function| function.thunk.is_none()) else {
            continue;
        };
        if function.instruction_count <= LONGEST_DECODER {
            let values = program.analysis().constants(program.image(), function);
            if has_xor_loop(program, function) {
                let counts_bytes = values.iter().any(|(_, value)| *value == 0x100);
                evidence.add(
                    *entry,
                    6,
                    format!(
                        "XOR in a loop{}",
                        if counts_bytes { ", and a count of 256, as in RC4" } else { "" }
                    ),
                );
            }
            for name in values.iter().filter_map(|(_, value)| constants::algorithm(*value)) {
                evidence.add(*entry, 6, format!("constants of {name}"));
            }
            let callees = analysis.callees(function).into_iter().filter_map(|callee| program.import(callee));
            if let Some(compare) =
                callees.map(|import| &import.name).find(|name| COMPARISONS.contains(&name.as_str()))
            {
                evidence.add(*entry, 1, format!("compares with {compare}"));
            }
        }
        if *distance == 1 && function.instruction_count > 8 && analysis.main().is_some() {
            evidence.add(*entry, 1, "called by main".into());
        }
        // What the program's own start reaches soon is less likely to be a library's code.
        evidence.0.entry(*entry).and_modify(|lead| lead.score += lead.score * 2 / (1 + *distance as u32));
    }
    let real = |entry: &Address| analysis.function_at(*entry).filter(|function| function.thunk.is_none());
    if let Some(largest) = analysis.functions().iter().max_by_key(|function| function.instruction_count) {
        evidence.add(largest.entry, 1, "the largest function".into());
    }
    let is_library = program.library_test();
    let runtime = mingw_runtime(program);
    let leads = evidence
        .0
        .into_iter()
        .filter(|(entry, _)| real(entry).is_some() && !is_library(*entry) && !runtime.contains(entry));
    leads.sorted_by_key(|(_, lead)| Reverse(lead.score)).take(MOST).collect()
}

/// The functions with which MinGW's start-up code relocates, and so calls `VirtualProtect`.
fn mingw_runtime(program: &Program) -> Vec<Address> {
    let (image, analysis) = (program.image(), program.analysis());
    let strings = analysis.strings().iter().filter(|_| image.format == Format::Pe);
    let messages = strings
        .filter(|string| MINGW_MESSAGES.iter().any(|text| image.bytes_at(string.address).starts_with(text)));
    let uses = messages.flat_map(|string| analysis.references_to(string.address));
    uses.filter_map(|reference| Some(analysis.function_containing(reference.from)?.entry)).collect()
}

fn roles(program: &Program, evidence: &mut Evidence) {
    let (image, analysis) = (program.image(), program.analysis());
    match (analysis.main(), image.entry) {
        (Some(main), _) => evidence.add(main.entry, 1000, "main".into()),
        (None, Some(entry)) => evidence.add(entry, 1000, "entry point".into()),
        _ => {}
    }
    for point in image.entry_points() {
        // Every C runtime brings initialisers, but they do next to nothing.
        let does_work = analysis.function_at(point.address).is_some_and(|function| {
            !analysis.callees(function).is_empty() && function.instruction_count > 20
        });
        match point.kind {
            EntryKind::TlsCallback => {
                evidence.add(point.address, 2, "TLS callback, runs before the entry point".into())
            }
            EntryKind::Initializer if does_work => evidence.add(point.address, 3, "runs before main".into()),
            _ => {}
        }
    }
    if matches!(image.kind, Kind::SharedLibrary | Kind::Driver) {
        let score = if image.exports().len() <= MOST { 6 } else { 1 };
        let exported = image.exports().iter().filter_map(|export| export.address);
        exported.for_each(|address| evidence.add(address, score, "exported".into()));
    }
}

fn imports(program: &Program, evidence: &mut Evidence) {
    let analysis = program.analysis();
    let mut used: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for import in program.image().imports() {
        let Some(capability) = capabilities::find(&import.name) else { continue };
        for reference in analysis.references_to_import(import) {
            let Some(user) = analysis.function_containing(reference.from) else { continue };
            used.entry((user.entry, Reverse(capability.weight), capability.name))
                .or_default()
                .push(&import.name);
        }
    }
    for ((user, Reverse(weight), name), imports) in used {
        let imports = imports
            .into_iter()
            .unique()
            .map(|name| text::one_line(&text::shorten(name, 40)).into_owned())
            .collect_vec();
        evidence.add(
            user,
            weight + imports.len().min(4) as u32 - 1,
            format!("{name} ({})", text::list(imports, 3)),
        );
    }
}

fn known_algorithms(program: &Program, evidence: &mut Evidence) {
    let (image, analysis) = (program.image(), program.analysis());
    let known = constants::fingerprints(image.target.endian);
    let any =
        RegexBuilder::new(&known.iter().map(|(bytes, _)| literal(bytes)).join("|")).unicode(false).build();
    let any = any.expect("escaped bytes are a valid regex");
    let hits = image.segments().iter().flat_map(|segment| {
        any.find_iter(segment.bytes()).map(|hit| (segment.range.start + hit.start() as u64, hit.as_bytes()))
    });
    for (address, bytes) in hits.take(MOST_CONSTANT_HITS) {
        let Some((_, name)) = known.iter().find(|(known, _)| known == bytes) else { continue };
        let nearby = analysis.references_into(address.offset(-TABLE_SLACK)..address + 1).last();
        let readers = nearby
            .into_iter()
            .flat_map(|table| analysis.references_to(table.to))
            .map(|reference| reference.from);
        let sources = if image.is_code(address) { vec![address] } else { readers.collect() };
        for user in sources.into_iter().filter_map(|from| analysis.function_containing(from)) {
            evidence.add(user.entry, 6, format!("constants of {name}"));
        }
    }
}

/// Whether a short backward branch spans an XOR that does more than clear a register.
fn has_xor_loop(program: &Program, function: &Function) -> bool {
    let Ok(mut disassembler) = Disassembler::for_image(program.image(), function.thumb) else { return false };
    let mut found = false;
    for range in &function.ranges {
        let mut last_xor = None;
        disassembler.visit(program.image(), range.clone(), |instruction| {
            let is_xor = ["xor", "eor", "pxor"].iter().any(|name| instruction.mnemonic().starts_with(name));
            if is_xor && !instruction.operands().split(',').map(str::trim).all_equal() {
                last_xor = Some(instruction.address);
            }
            let head = instruction.target.filter(|_| instruction.conditional);
            found |= head
                .zip(last_xor)
                .is_some_and(|(head, xor)| head <= xor && instruction.address - head <= LONGEST_XOR_LOOP);
        });
    }
    found
}

//! The strings that an analyst would stop at.

use std::cmp::Reverse;
use std::sync::LazyLock;

use itertools::Itertools;
use rayon::prelude::*;
use regate_analysis::StringLiteral;
use regate_image::{Address, SectionKind};
use regate_program::Program;
use regex::bytes::{Regex, RegexBuilder};

const LONGEST: u32 = 4096;
const MOST_OF_A_KIND: usize = 4;
const MOST: usize = 24;

/// Each kind's name, its weight, and its pattern. The first that fits counts.
const KINDS: &[(&str, u32, &str)] = &[
    ("flag", 9, r"(?i:flag|ctf|htb)\{"),
    ("key", 9, r"-----BEGIN [A-Z ]+-----|^ssh-(rsa|ed25519) A|AKIA[0-9A-Z]{16}"),
    ("ransom", 9, r"(?i)\.onion\b|bitcoin|monero|ransom|your files|vssadmin|stratum\+"),
    ("url", 7, r"(?i)\b(https?|ftp|wss?|tcp)://[a-z0-9%]"),
    (
        "address",
        7,
        r"(^|[ /@=])[1-9]\d{1,2}(\.\d{1,3}){3}($|[ :/])|^([a-z0-9-]{2,}\.)+(com|net|org|ru|cn|io|xyz|top|info|biz|example)(:\d+)?$",
    ),
    (
        "persistence",
        8,
        r"(?i)CurrentVersion\\Run|schtasks|crontab|/etc/(cron|rc\.local|init\.d|ld\.so\.preload)|LaunchAgents|authorized_keys",
    ),
    (
        "command",
        7,
        r"(?i)\bcmd(\.exe| /c)|powershell|/bin/(ba)?sh\b|\b(wget|curl|chmod|nc|rm) [-+h]|rundll32|regsvr32",
    ),
    (
        "evasion",
        6,
        r"(?i)vmware|vbox|virtualbox|ollydbg|x64dbg|wireshark|TracerPid|debugger (is )?(detected|present)",
    ),
    (
        "verdict",
        6,
        r"(?i)^\W*(correct(ly)?\b|wrong|incorrect|nope|congrat|well done|good job|you win|try again|success)|access (granted|denied)",
    ),
    (
        "secret",
        5,
        r"(?i)pass(word|phrase)|\bsecret\b|api[_ -]?key|licen[sc]e key|serial (key|number)|/etc/(passwd|shadow)",
    ),
    ("registry", 4, r"(?i)^(HKEY_|HK(LM|CU)\\|SOFTWARE\\|SYSTEM\\Current)"),
    ("http", 4, r"^(GET|POST) [/%]|User-Agent|^Mozilla/"),
    ("sql", 3, r"^(SELECT .+ FROM|INSERT INTO|CREATE TABLE) "),
    (
        "path",
        2,
        r"(?i)^([a-z]:\\\w|\\\\\.\\|\\Device\\|%\w{3,}%|(Global|Local)\\|/(tmp|etc|proc|dev|var|home|root)/\w)",
    ),
    ("encoded", 3, r"^[A-Za-z0-9+/]{22,}==?$|^[0-9a-f]{32,}$"),
];
/// Licences, toolchains and schemas, which nearly every program names.
const BOILERPLATE: &str = r"(?i)gnu\.org|w3\.org|schemas\.|translationproject|bugs\.|apache\.org|openssl\.org|go\.dev|golang\.org|rust-lang|digicert|verisign|microsoft\.com/pki|^0123456789|^00010203|^Success$|^Wrong medium type$|^/dev/(null|tty|std)";

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid regex")
}

/// As one `RegexSet` they are slower: its automaton has too many states.
static PATTERNS: LazyLock<(Vec<Regex>, Regex)> =
    LazyLock::new(|| (KINDS.iter().map(|(_, _, pattern)| compile(pattern)).collect(), compile(BOILERPLATE)));

#[derive(Clone)]
pub struct Notable {
    pub string: StringLiteral,
    pub kind: &'static str,
    pub weight: u32,
    pub users: Vec<Address>,
}

/// The best few of each kind, then what the functions in `near_start` use.
pub fn strings(program: &Program, near_start: &[(Address, usize)]) -> Vec<Notable> {
    let (image, analysis) = (program.image(), program.analysis());
    let notable = |string: &StringLiteral, kind, weight| Notable {
        string: *string,
        kind,
        weight,
        users: crate::strings::users(program, string.address..string.address + 1),
    };
    let is_library = program.library_test();
    let batches = analysis.strings().par_chunks(64 * 1024).flat_map_iter(|strings| {
        // Threads that share a regex contend for its scratch space.
        let (patterns, boilerplate) = PATTERNS.clone();
        strings.iter().filter(|string| string.length <= LONGEST).filter_map(move |string| {
            let text = string.text(image);
            let (kind, weight, _) =
                KINDS[patterns.iter().position(|pattern| pattern.is_match(text.as_bytes()))?];
            let is_loaders =
                image.section_at(string.address).is_some_and(|section| section.kind == SectionKind::Metadata);
            (!is_loaders && !boilerplate.is_match(text.as_bytes())).then(|| notable(string, kind, weight))
        })
    });
    let distance = |found: &Notable| {
        let near = near_start.iter().find(|(function, _)| found.users.contains(function));
        (near.map_or(usize::MAX, |(_, distance)| *distance), found.users.is_empty())
    };
    let mut chosen: Vec<Notable> = Vec::new();
    let ranked = batches
        .collect::<Vec<_>>()
        .into_iter()
        .filter(|found| found.users.is_empty() || !found.users.iter().all(|user| is_library(*user)))
        .sorted_by_cached_key(|found| (Reverse(found.weight), distance(found)));
    for found in ranked.unique_by(|found| found.string.text(image)) {
        if chosen.iter().filter(|other| other.kind == found.kind).count() < MOST_OF_A_KIND {
            chosen.push(found);
        }
    }
    let first_functions = near_start.iter().filter(|(entry, distance)| *distance <= 2 && !is_library(*entry));
    let functions = first_functions.filter_map(|(entry, _)| analysis.function_at(*entry));
    let used = functions.flat_map(|function| analysis.references_of(function));
    let used = used
        .filter_map(|reference| analysis.string_at(crate::listing::string_behind(program, reference.to)?.0));
    let used =
        used.filter(|string| string.length >= 4 && !PATTERNS.1.is_match(string.text(image).as_bytes()));
    // They matter most in a small program, which has little else to show.
    let room = (MOST / 2).saturating_sub(chosen.len() / 2);
    let used = used.unique_by(|string| string.address).sorted_by_key(|string| string.length < 12);
    let used = used.map(|string| notable(&string, "near start", 0)).take(room);
    chosen.into_iter().chain(used).unique_by(|found| found.string.address).take(MOST).collect()
}

//! `search`: bytes, text, instructions and ROP gadgets.

use std::fmt;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Filter, Page, Paging, Result, Tool, anyhow, ensure, hex_text, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Radare;
use crate::gadgets::Gadget;
use crate::load::Depth;

const MOST_HITS: usize = 100_000;
const LONGEST_PATTERN: usize = 1024;

pub fn tool() -> Tool<Radare> {
    let description = "Search mapped memory. Kinds: text (default), bytes (`48 8b ?? 4?`), instruction (parts of \
        consecutive ones: `mov eax; call`), gadgets (ROP; pattern optional, text or regex: `pop rdi; ret`), \
        all_gadgets (also ending in a jump or call).";
    Tool::new("search", description, Effect::Reads, search)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Text,
    Bytes,
    Instruction,
    Gadgets,
    AllGadgets,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    #[serde(default)]
    kind: Kind,
    #[serde(default)]
    pattern: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    #[serde(alias = "addr")]
    address: Address,
    /// The instructions, or the bytes in hex.
    #[serde(alias = "code", alias = "data")]
    text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    label: Option<String>,
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, text::one_line(&text::shorten(&self.text, 200)))?;
        self.label.iter().try_for_each(|label| write!(f, " ({label})"))
    }
}

fn search(radare: &Radare, call: &Call, arguments: Arguments) -> Result<Page<Hit>> {
    let Arguments { kind, pattern, paging, .. } = &arguments;
    let subject = radare.subject(&arguments.binary)?;
    ensure!(
        pattern.len() <= 4 * LONGEST_PATTERN,
        "The pattern is too long. native__search takes longer ones."
    );
    let (findings, fingerprint) =
        (radare.findings.of(subject.binary.id()), subject.binary.notes().load_fingerprint());
    if let Kind::Gadgets | Kind::AllGadgets = kind {
        let filter = Filter::new(&tidy_assembly(pattern)).map_err(|error| anyhow!(error))?;
        let all = *kind == Kind::AllGadgets;
        let gadgets =
            findings.gadgets.get(call, (fingerprint, all), || radare.gadgets(call, &subject, all))?;
        let chosen = Vec::from_iter(gadgets.iter().filter(|gadget| filter.matches(&gadget.text)));
        let hit =
            |Gadget { address, text }: &Gadget| Hit { address: *address, text: text.clone(), label: None };
        return Ok(Page::of(chosen, *paging, call.budget(), hit).noting(subject.caveats()));
    }
    ensure!(!pattern.is_empty(), "Missing argument `pattern`.");
    let command = command(*kind, pattern)?;
    let hits = findings.search.get(call, (fingerprint, command.clone()), || {
        radare.job(call, &subject, Depth::Memory, |session| {
            let maps = if *kind == Kind::Instruction { "io.maps.x" } else { "io.maps" };
            session.channel.ask(format_args!("e search.in={maps}"))?;
            session.channel.ask(format_args!("e search.maxhits={MOST_HITS}"))?;
            let hits: Vec<Hit> = session.channel.json(&command)?;
            Ok(hits
                .into_iter()
                .sorted_by_key(|hit| hit.address)
                .dedup_by(|a, b| a.address == b.address)
                .collect())
        })
    })?;
    let page = Page::of(hits.iter(), *paging, call.budget(), |hit| Hit {
        address: hit.address,
        text: if *kind == Kind::Text { pattern.clone() } else { hit.text.clone() },
        label: subject.native().and_then(|program| program.label(hit.address)),
    });
    let cut =
        (hits.len() >= MOST_HITS).then(|| format!("stopped after {MOST_HITS} hits. Narrow the pattern."));
    Ok(page.noting(cut).noting(subject.caveats()))
}

/// Spaced as radare2 prints instructions.
fn tidy_assembly(pattern: &str) -> String {
    let instructions = pattern.split([';', '\n']).map(|instruction| {
        instruction.split(',').map(|operand| operand.split_whitespace().join(" ")).join(", ")
    });
    instructions.filter(|instruction| !instruction.is_empty()).join("; ")
}

/// Text goes in as hex, and assembly only with the characters that assembly has.
fn command(kind: Kind, pattern: &str) -> Result<String> {
    if kind == Kind::Instruction {
        let assembly = tidy_assembly(pattern).to_ascii_lowercase().replace("; ", ";");
        let odd = assembly.chars().find(|c| !c.is_ascii_alphanumeric() && !" ;,[]{}()+-*:._#!".contains(*c));
        ensure!(
            odd.is_none() && !assembly.is_empty(),
            "{} is not assembly. Write it like `mov eax, 1; ret`.",
            text::quote(pattern)
        );
        return Ok(format!("/adj {assembly}"));
    }
    let (values, masks): (Vec<u8>, Vec<u8>) = match kind {
        Kind::Bytes => hex_text::pattern(pattern)?.iter().map(|byte| (byte.value, byte.mask)).unzip(),
        _ => pattern.bytes().map(|byte| (byte, 0xff)).unzip(),
    };
    ensure!(
        values.len() <= LONGEST_PATTERN,
        "A pattern has at most {LONGEST_PATTERN} bytes. native__search takes more."
    );
    Ok(format!("/xj {}:{}", hex::encode(values), hex::encode(masks)))
}

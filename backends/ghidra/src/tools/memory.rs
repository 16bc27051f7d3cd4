//! `read` and `search`.

use std::fmt;

use regate_image::Address;
use regate_kit::number::integer;
use regate_kit::{Call, Many, Page, Paging, Result, ensure, hex_text, text};
use regate_program::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Ghidra;
use crate::open::Need;

const DEFAULT_BYTES: usize = 64;
const MOST_BYTES: usize = 1 << 20;
const MOST_HITS: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct ReadArguments {
    binary: String,
    at: Many<At>,
    count: Option<usize>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Dump {
    address: Address,
    /// Hex.
    bytes: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// The type and value that Ghidra has there.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<String>,
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = Vec::from_iter(self.label.iter().chain(&self.data).map(|part| text::shorten(part, 200)));
        let heading = (!known.is_empty()).then(|| text::one_line(&known.join(": ")).into_owned());
        let bytes = hex::decode(&self.bytes).unwrap_or_default();
        let addresses = (0..).step_by(hex_text::ROW).map(|offset| self.address + offset);
        let rows = addresses
            .zip(bytes.chunks(hex_text::ROW))
            .map(|(address, row)| format!("{address} {}", hex_text::row(row)));
        f.write_str(&Vec::from_iter(heading.into_iter().chain(rows)).join("\n"))
    }
}

pub fn read(ghidra: &Ghidra, call: &Call, arguments: ReadArguments) -> Result<Page<Dump>> {
    let size = arguments.count.unwrap_or(DEFAULT_BYTES);
    ensure!(
        (1..=MOST_BYTES).contains(&size.saturating_mul(arguments.at.len())),
        "`count` must come to 1 byte to 1 MB."
    );
    ghidra.with(call, &arguments.binary, Need::Anything, |view| {
        let dumps = arguments
            .at
            .iter()
            .map(|at| view.ask("read", json!({ "address": view.resolve(at)?, "size": size })));
        let dumps = dumps.collect::<Result<Vec<Dump>>>()?;
        let short = dumps.iter().find(|dump| dump.bytes.len() < 2 * size);
        let note = short.map(|dump| {
            format!("the file has no bytes from {} on.", dump.address + dump.bytes.len() as u64 / 2)
        });
        // The caller has said how much it wants, and what does not fit the answer is cut there.
        Ok(Page::of(dumps, Paging::default().or_all(), usize::MAX, |dump| dump)
            .noting(view.notes())
            .noting(note))
    })
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Bytes,
    Text,
    Constant,
    Instruction,
}

#[derive(Deserialize, JsonSchema)]
pub struct SearchArguments {
    binary: String,
    kind: Kind,
    pattern: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    address: Address,
    /// The function, symbol or block that holds it.
    place: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    instruction: Option<String>,
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, text::one_line(&text::shorten(&self.place, 200)))?;
        self.instruction.iter().try_for_each(|instruction| write!(f, ": {instruction}"))
    }
}

pub fn search(
    ghidra: &Ghidra,
    call: &Call,
    SearchArguments { binary, kind, pattern, paging }: SearchArguments,
) -> Result<Page<Hit>> {
    ensure!(!pattern.trim().is_empty(), "`pattern` is empty.");
    let exactly = |bytes: Vec<u8>| json!({ "bytes": hex::encode(&bytes), "mask": "ff".repeat(bytes.len()) });
    let queries: Vec<Value> = match kind {
        Kind::Bytes => {
            let (bytes, mask): (Vec<_>, Vec<_>) =
                hex_text::pattern(&pattern)?.iter().map(|byte| (byte.value, byte.mask)).unzip();
            vec![json!({ "bytes": hex::encode(bytes), "mask": hex::encode(mask) })]
        }
        Kind::Text => {
            let wide = pattern.encode_utf16().flat_map(u16::to_le_bytes).collect();
            vec![exactly(pattern.into_bytes()), exactly(wide)]
        }
        Kind::Constant => vec![json!({ "value": Address(integer(&pattern)? as u64) })],
        Kind::Instruction => vec![json!({ "instruction": pattern.trim() })],
    };
    let need = if matches!(kind, Kind::Bytes | Kind::Text) { Need::Anything } else { Need::Analysis };
    ghidra.with(call, &binary, need, |view| {
        let mut hits: Vec<Hit> = Vec::new();
        for mut query in queries {
            query["most"] = MOST_HITS.into();
            hits.extend(view.ask::<Vec<Hit>>("search", query)?);
        }
        hits.sort_by_key(|hit| hit.address);
        let note = (hits.len() >= MOST_HITS).then(|| {
            format!("partial result, the search stopped at {MOST_HITS} hits. Make the pattern more specific.")
        });
        Ok(view.page(hits, paging).noting(note))
    })
}

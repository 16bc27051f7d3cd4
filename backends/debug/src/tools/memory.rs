//! `memory`: reads and writes the process's.

use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Effect, Many, Page, Paging, Result, Tool, ensure, hex_text, text};
use regate_program::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Debugger;
use crate::inspect::Word;

const MOST_BYTES: usize = 1 << 20;

pub fn tool() -> Tool<Debugger> {
    let description = "Read the process's memory, after writing hex `write`. `at` may also be like $sp+8.";
    Tool::new("memory", description, Effect::RunsCode, memory)
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Hex,
    String,
    Pointer,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    at: Many<At>,
    #[serde(default)]
    format: Format,
    /// Bytes, or pointers
    count: Option<usize>,
    write: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    address: Address,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Content {
    Hex(String),
    String(String),
    Pointer(Word),
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.address)?;
        match &self.content {
            Content::Hex(digits) => f.write_str(&hex_text::row(&hex::decode(digits).unwrap_or_default())),
            Content::String(string) => write!(f, "\"{}\"", text::one_line(string)),
            Content::Pointer(word) => word.fmt(f),
        }
    }
}

fn memory(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    let Arguments { session, at, format, count, write, paging } = arguments;
    let written = write.as_deref().map(hex_text::bytes).transpose()?;
    debugger.with_stopped(call, &session, |debuggee| {
        let (length, step) = match (format, debuggee.convention.word as usize) {
            (Format::Hex, _) => {
                let length = count.or(written.as_ref().map(Vec::len)).unwrap_or(64);
                (length, if call.wants_json() { usize::MAX } else { hex_text::ROW })
            }
            (Format::String, _) => (count.unwrap_or(1024), usize::MAX),
            (Format::Pointer, word) => (count.unwrap_or(8).saturating_mul(word), word),
        };
        ensure!(
            (1..=MOST_BYTES).contains(&length.saturating_mul(at.len())),
            "Read 1 byte to 1 MB at a time."
        );
        let mut pieces = Vec::new();
        for at in at.iter() {
            let running = debuggee.locate(at)?;
            if let Some(bytes) = &written {
                debuggee.gdb.ask(&format!("-data-write-memory-bytes {running:#x} {}", hex::encode(bytes)))?;
            }
            let (start, bytes) =
                (debuggee.to_file(running).unwrap_or(Address(running)), debuggee.read(running, length)?);
            pieces.extend(
                bytes
                    .chunks(step)
                    .enumerate()
                    .map(|(index, piece)| (start + (index * step) as u64, piece.to_vec())),
            );
        }
        let endian = debuggee.program.image().target.endian;
        Ok(Page::of(pieces, paging, call.budget(), |(address, bytes)| {
            let content = match format {
                Format::Hex => Content::Hex(hex::encode(bytes)),
                Format::String => {
                    Content::String(text::of_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()))
                }
                Format::Pointer => Content::Pointer(debuggee.word(endian.read(&bytes))),
            };
            Row { address, content }
        }))
    })
}

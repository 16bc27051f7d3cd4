//! `hexdump`: bytes as radare2 maps them.

use std::fmt;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Explain, Many, Page, Paging, Result, Tool, ensure, hex_text};
use regate_program::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Radare;
use crate::channel::Channel;

const DEFAULT_LENGTH: u64 = 256;
const LONGEST: u64 = 1 << 20;

pub fn tool() -> Tool<Radare> {
    Tool::new("hexdump", "Show `count` bytes (default 256) as hex and ASCII.", Effect::Reads, hexdump)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: Many<At>,
    count: Option<u64>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    address: Address,
    hex: String,
    /// Printable ASCII, and dots for the rest.
    text: String,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups =
            (0..self.hex.len()).step_by(8).map(|start| &self.hex[start..self.hex.len().min(start + 8)]);
        write!(f, "{} {} |{}|", self.address, groups.format(" "), self.text)
    }
}

/// `length` bytes, `width` in a row.
pub fn rows(channel: &mut Channel, start: Address, length: u64, width: usize) -> Result<Vec<Row>> {
    let digits = channel.ask_at(start, format_args!("p8 {length}"))?;
    let bytes = hex::decode(digits.trim()).context("radare2's bytes are not hex")?;
    let row = |(bytes, offset)| Row {
        address: start + offset,
        hex: hex::encode(bytes),
        text: hex_text::letters(bytes),
    };
    Ok(bytes.chunks(width).zip((0..).step_by(width)).map(row).collect())
}

fn hexdump(radare: &Radare, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    let (subject, length) = (radare.subject(&arguments.binary)?, arguments.count.unwrap_or(DEFAULT_LENGTH));
    let in_all = length.saturating_mul(arguments.at.len() as u64);
    ensure!((1..=LONGEST).contains(&in_all), "`count` must come to 1 to {LONGEST} bytes.");
    let space = radare.space(call, &subject)?;
    let span = |at| space.resolve(at).and_then(|start| Ok((start, space.readable(start, length)?)));
    let spans: Vec<_> = arguments.at.iter().map(span).try_collect()?;
    let cut = spans.iter().filter(|(_, readable)| *readable < length);
    let notes =
        cut.map(|(start, readable)| format!("nothing is mapped from {}.", *start + *readable)).collect_vec();
    radare.question(call, &subject, |session| {
        let read = |(start, length)| rows(&mut session.channel, start, length, hex_text::ROW);
        let rows: Vec<_> = spans.into_iter().map(read).flatten_ok().try_collect()?;
        Ok(Page::of(rows, arguments.paging.or_all(), call.budget(), |row| row).noting(notes))
    })
}

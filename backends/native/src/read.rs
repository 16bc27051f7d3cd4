//! `read`: memory as hex, numbers, pointers or strings.

use std::fmt;

use regate_image::{Address, Endian};
use regate_kit::{Call, Effect, Explain, Many, Page, Paging, Result, Tool, ensure, hex_text, text};
use regate_program::{At, Binary, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::notebook::typed;
use crate::{Native, listing};

const DEFAULT_POINTERS: u64 = 8;
const DEFAULT_BYTES: u64 = 64;
/// A whole variable is shown unasked only up to this size.
const LARGEST_DEFAULT: u64 = 1024;
const MOST_BYTES: u64 = 1 << 20;
const LONGEST_STRING: usize = 8192;

pub fn tool() -> Tool<Native> {
    Tool::new("read", "Read memory, with relocations and patches applied.", Effect::Reads, read)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Hex,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Pointer,
    String,
    Utf16,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: Many<At>,
    format: Option<Format>,
    /// A C type to show it as; by default the one that the notebook gives it
    #[serde(rename = "type")]
    ctype: Option<String>,
    /// Items; bytes for hex
    count: Option<u64>,
    /// `at` is an offset in the file, which may be of any kind
    #[serde(default)]
    in_file: bool,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    pub address: Address,
    /// Hex, text, or a number; 64-bit numbers are strings.
    pub value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(flatten)]
    pub member: Option<typed::Member>,
    #[serde(skip)]
    pub shown: String,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, self.shown)?;
        self.label.iter().try_for_each(|label| write!(f, " ; {label}"))
    }
}

/// The address space, or with `in_file` the file.
struct Source<'a> {
    binary: &'a Binary,
    memory: Option<&'a Program>,
    endian: Endian,
    pointer_size: usize,
}

impl Source<'_> {
    fn locate(&self, at: &At) -> Result<Address> {
        if let Some(program) = self.memory {
            return program.resolve(at);
        }
        let (given, length) = (at.to_string(), self.binary.original_bytes().len() as u64);
        let offset = given.trim().parse().map(Address).or_else(|_| given.parse());
        let offset = offset.ok().context("With `in_file`, `at` is a number such as 4096 or \"0x1000\".")?;
        ensure!(offset.0 < length, "Offset {offset} is past the end of the file ({length:#x} bytes).");
        Ok(offset)
    }

    fn bytes(&self, address: Address, length: usize) -> Vec<u8> {
        match self.memory {
            Some(program) => program.image().read(address, length),
            None => {
                self.binary.patched_bytes().iter().skip(address.0 as usize).take(length).copied().collect()
            }
        }
    }
}

fn read(native: &Native, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    let binary = native.library.binary(&arguments.binary)?;
    let program = if arguments.in_file { binary.program().ok() } else { Some(binary.program()?) };
    let target = program.as_ref().map(|program| program.image().target);
    let source = Source {
        binary: &binary,
        memory: program.as_ref().filter(|_| !arguments.in_file),
        endian: target.map_or(Endian::Little, |target| target.endian),
        pointer_size: target.map_or(8, |target| target.pointer_size()),
    };
    let is_plain = arguments.format.is_some() || arguments.in_file;
    ensure!(arguments.ctype.is_none() || !is_plain, "`type` goes with neither `format` nor `in_file`.");
    if let Some(program) = source.memory.filter(|_| !is_plain)
        && let Some(places) =
            typed::places(program, &arguments.at, arguments.ctype.as_deref(), arguments.count)?
    {
        return typed::page(program, &places, arguments.paging.or_all(), call.budget());
    }
    let format = arguments.format.unwrap_or_default();
    let unit = format.unit(source.pointer_size);
    let is_text = matches!(format, Format::String | Format::Utf16);
    let (mut pieces, mut notes, mut room) = (Vec::new(), Vec::new(), MOST_BYTES);
    for at in arguments.at.iter() {
        let start = source.locate(at)?;
        let variable = source.memory.map(|program| regate_program::references::extent(program, start));
        let variable = variable.filter(|size| (2..=LARGEST_DEFAULT).contains(size));
        let default_bytes = match format {
            Format::Hex => DEFAULT_BYTES,
            Format::Pointer => DEFAULT_POINTERS * unit as u64,
            _ => 1,
        };
        let length = match (is_text, arguments.count) {
            (true, count) => count.unwrap_or(1).saturating_mul(LONGEST_STRING as u64).min(MOST_BYTES),
            (_, Some(count)) => count.saturating_mul(unit as u64),
            _ => variable.unwrap_or(default_bytes).max(unit as u64),
        };
        ensure!(is_text || length <= room, "That is over 1 MB. Read less at a time, or use the shell.");
        let bytes = source.bytes(start, length as usize);
        if !is_text && (bytes.len() as u64) < length {
            notes.push(format!("nothing is mapped from {} on.", start + bytes.len() as u64));
        }
        // A program wants one hex string; a reader wants rows.
        let step = if format != Format::Hex {
            unit
        } else {
            if call.wants_json() { usize::MAX } else { hex_text::ROW }
        };
        let mut address = start;
        let items = if is_text {
            terminated(&bytes, unit, arguments.count.unwrap_or(1))
        } else {
            bytes.chunks(step).collect()
        };
        for item in items.into_iter().filter(|item| item.len() >= unit) {
            pieces.push((address, item.to_vec()));
            address += item.len() as u64;
        }
        room = room.saturating_sub(address - start);
        ensure!(room > 0 || !is_text, "That is over 1 MB. Read less at a time, or use the shell.");
    }
    let page = Page::of(pieces, arguments.paging.or_all(), call.budget(), |(address, bytes)| {
        row(&source, format, address, &bytes)
    });
    Ok(page.noting(notes.into_iter().take(2)))
}

/// The first `count` strings, each with its terminator.
fn terminated(mut bytes: &[u8], unit: usize, count: u64) -> Vec<&[u8]> {
    let mut strings = Vec::new();
    while !bytes.is_empty() && (strings.len() as u64) < count {
        let end = bytes.chunks(unit).position(|character| character.iter().all(|byte| *byte == 0));
        let length = end.map_or(usize::MAX, |end| (end + 1) * unit).min(LONGEST_STRING).min(bytes.len());
        strings.extend(bytes.split_off(..length));
    }
    strings
}

impl Format {
    fn unit(self, pointer_size: usize) -> usize {
        match self {
            Self::Hex | Self::U8 | Self::I8 | Self::String => 1,
            Self::U16 | Self::I16 | Self::Utf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
            Self::Pointer => pointer_size,
        }
    }
}

fn row(source: &Source, format: Format, address: Address, bytes: &[u8]) -> Row {
    let number = || source.endian.read(bytes);
    let signed = || (number() as i64) << (64 - 8 * bytes.len()) >> (64 - 8 * bytes.len());
    let string = |decoded: String| {
        let whole = decoded.strip_suffix('\0');
        let shown = text::literal(whole.unwrap_or(&decoded), LONGEST_STRING)
            + if whole.is_some() { "" } else { "…" };
        (whole.unwrap_or(&decoded).into(), shown)
    };
    let (value, shown): (Value, String) = match format {
        Format::Hex => (hex::encode(bytes).into(), hex_text::row(bytes)),
        Format::U8 | Format::U16 | Format::U32 => (number().into(), format!("{0:#x} ({0})", number())),
        Format::U64 => (format!("{:#x}", number()).into(), format!("{0:#x} ({0})", number())),
        Format::I8 | Format::I16 | Format::I32 => (signed().into(), signed().to_string()),
        Format::I64 => (signed().to_string().into(), signed().to_string()),
        Format::F32 => {
            (f32::from_bits(number() as u32).into(), format!("{:?}", f32::from_bits(number() as u32)))
        }
        Format::F64 => (f64::from_bits(number()).into(), format!("{:?}", f64::from_bits(number()))),
        Format::Pointer => (format!("{:#x}", number()).into(), format!("{:#x}", number())),
        Format::String => string(String::from_utf8_lossy(bytes).into()),
        Format::Utf16 => {
            let units = Vec::from_iter(bytes.chunks_exact(2).map(|unit| source.endian.read(unit) as u16));
            string(String::from_utf16_lossy(&units))
        }
    };
    let label = source.memory.and_then(|program| {
        let pointed = (format == Format::Pointer && number() != 0).then(|| {
            let (target, _) = program.image().target.code_address(Address(number()));
            let target = if program.image().is_code(target) { target } else { Address(number()) };
            listing::describe_target(program, target).map(|target| format!("-> {target}"))
        });
        let name = program.name(address).and_then(|_| program.label(address));
        let comment = program
            .notes()
            .comment(address)
            .map(|comment| text::one_line(&text::shorten(comment, 300)).into());
        [name, pointed.flatten(), comment]
            .into_iter()
            .flatten()
            .reduce(|first, next| format!("{first} {next}"))
    });
    Row { address, value, label, member: None, shown }
}

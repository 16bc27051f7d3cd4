//! Arguments as the caller writes them.

use regate_decompiler::emulator::Argument;
use regate_image::Endian;
use regate_kit::{Explain, Result, bail, ensure, text};
use regate_program::{At, Program};
use serde::Deserialize;
use serde_json::Value;

const LARGEST_BUFFER: u64 = 16 << 20;
pub const MOST_ARGUMENTS: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Described {
    text: Option<String>,
    utf16: Option<String>,
    hex: Option<String>,
    at: Option<At>,
    float: Option<f32>,
    double: Option<f64>,
    size: Option<Value>,
}

/// A number, or one that is written as text.
fn number(given: &Value) -> Option<i128> {
    let Value::String(text) = given else {
        return given.as_bool().map(i128::from).or_else(|| given.as_number()?.as_i128());
    };
    regate_kit::number::integer(text).ok().filter(|_| !text.contains('_'))
}

pub fn integer(program: &Program, given: &Value) -> Result<u64> {
    let value =
        number(given).with_context(|| format!("{} is no integer.", text::shorten(&given.to_string(), 60)))?;
    let bits = program.image().target.arch.bits();
    ensure!(
        (-1 << (bits - 1)..1 << bits).contains(&value),
        "{value} does not fit in {bits} bits. Pass a wider integer as the words that the calling convention splits it into."
    );
    Ok(value as u64 & u64::MAX >> (64 - bits))
}

pub fn argument(program: &Program, given: &Value) -> Result<Argument> {
    match given {
        Value::Null => Ok(Argument::Integer(0)),
        Value::String(text) if number(given).is_none() => buffer(program, terminated(text), None),
        Value::Number(number) if number.is_f64() => Ok(double(number.as_f64().unwrap_or_default())),
        Value::Object(_) => described(program, Described::deserialize(given)?),
        Value::Array(items) => {
            ensure!(
                items.len() <= MOST_ARGUMENTS && !items.iter().any(Value::is_array),
                "a list has at most {MOST_ARGUMENTS} items, and no list among them."
            );
            items.iter().map(|item| argument(program, item)).collect::<Result<_>>().map(Argument::List)
        }
        _ => integer(program, given).map(Argument::Integer),
    }
}

fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn double(value: f64) -> Argument {
    Argument::Float { bits: value.to_bits(), size: 8 }
}

fn described(program: &Program, given: Described) -> Result<Argument> {
    let Described { text, utf16, hex, at, float, double: wide, size } = given;
    let bytes = match (text, utf16, hex, at, float, wide, &size) {
        (Some(text), None, None, None, None, None, _) => terminated(&text),
        (None, Some(text), None, None, None, None, _) => {
            let big = program.image().target.endian == Endian::Big;
            text.encode_utf16()
                .chain([0])
                .flat_map(if big { u16::to_be_bytes } else { u16::to_le_bytes })
                .collect()
        }
        (None, None, Some(hex), None, None, None, _) if hex.is_empty() => Vec::new(),
        (None, None, Some(hex), None, None, None, _) => crate::hex_text::bytes(&hex)?,
        (None, None, None, None, None, None, Some(_)) => Vec::new(),
        (None, None, None, Some(at), None, None, None) => {
            return pointer(program, &at).map(Argument::Integer);
        }
        (None, None, None, None, Some(value), None, None) => {
            return Ok(Argument::Float { bits: value.to_bits().into(), size: 4 });
        }
        (None, None, None, None, None, Some(value), None) => return Ok(double(value)),
        _ => bail!(
            "give one of `text`, `utf16` and `hex`, with `size` if you like, or only `size`, `at`, `float` or `double`."
        ),
    };
    buffer(program, bytes, size)
}

fn buffer(program: &Program, bytes: Vec<u8>, size: Option<Value>) -> Result<Argument> {
    let size = size.map_or(Ok(bytes.len() as u64), |size| integer(program, &size))?;
    ensure!(size >= bytes.len() as u64, "`size` is {size}, but the content takes {} bytes.", bytes.len());
    ensure!(size <= LARGEST_BUFFER, "a buffer has at most {}.", text::size(LARGEST_BUFFER));
    Ok(Argument::Buffer { bytes, size })
}

fn pointer(program: &Program, at: &At) -> Result<u64> {
    let address = program.resolve(at)?;
    Ok(address.0 + u64::from(program.analysis().function_at(address).is_some_and(|function| function.thumb)))
}

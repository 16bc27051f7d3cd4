//! Arguments as the caller writes them.

use regate_decompiler::emulator::Argument;
use regate_image::{Endian, Target};
use regate_kit::{Explain, Result, bail, ensure, text};
use regate_program::At;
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

fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn double(value: f64) -> Argument {
    Argument::Float { bits: value.to_bits(), size: 8 }
}

pub struct Reader<'a> {
    pub target: Target,
    /// Gives the value of a pointer to a place in the program.
    pub pointer: &'a dyn Fn(&At) -> Result<u64>,
}

impl Reader<'_> {
    pub fn integer(&self, given: &Value) -> Result<u64> {
        let value = number(given)
            .with_context(|| format!("{} is no integer.", text::shorten(&given.to_string(), 60)))?;
        let bits = self.target.arch.bits();
        ensure!(
            (-1 << (bits - 1)..1 << bits).contains(&value),
            "{value} does not fit in {bits} bits. Pass a wider integer as the words that the calling convention splits it into."
        );
        Ok(value as u64 & u64::MAX >> (64 - bits))
    }

    pub fn argument(&self, given: &Value) -> Result<Argument> {
        match given {
            Value::Null => Ok(Argument::Integer(0)),
            Value::String(text) if number(given).is_none() => self.buffer(terminated(text), None),
            Value::Number(number) if number.is_f64() => Ok(double(number.as_f64().unwrap_or_default())),
            Value::Object(_) => self.described(Described::deserialize(given)?),
            Value::Array(items) => {
                ensure!(
                    items.len() <= MOST_ARGUMENTS && !items.iter().any(Value::is_array),
                    "a list has at most {MOST_ARGUMENTS} items, and no list among them."
                );
                items.iter().map(|item| self.argument(item)).collect::<Result<_>>().map(Argument::List)
            }
            _ => self.integer(given).map(Argument::Integer),
        }
    }

    fn described(&self, given: Described) -> Result<Argument> {
        let Described { text, utf16, hex, at, float, double: wide, size } = given;
        let bytes = match (text, utf16, hex, at, float, wide, &size) {
            (Some(text), None, None, None, None, None, _) => terminated(&text),
            (None, Some(text), None, None, None, None, _) => {
                let big = self.target.endian == Endian::Big;
                text.encode_utf16()
                    .chain([0])
                    .flat_map(if big { u16::to_be_bytes } else { u16::to_le_bytes })
                    .collect()
            }
            (None, None, Some(hex), None, None, None, _) if hex.is_empty() => Vec::new(),
            (None, None, Some(hex), None, None, None, _) => crate::hex_text::bytes(&hex)?,
            (None, None, None, None, None, None, Some(_)) => Vec::new(),
            (None, None, None, Some(at), None, None, None) => {
                return (self.pointer)(&at).map(Argument::Integer);
            }
            (None, None, None, None, Some(value), None, None) => {
                ensure!(value.is_finite(), "the number is too large for a `float`; pass it as a `double`.");
                return Ok(Argument::Float { bits: value.to_bits().into(), size: 4 });
            }
            (None, None, None, None, None, Some(value), None) => return Ok(double(value)),
            _ => bail!(
                "give one of `text`, `utf16` and `hex`, with `size` if you like, or only `size`, `at`, `float` or `double`."
            ),
        };
        self.buffer(bytes, size)
    }

    fn buffer(&self, bytes: Vec<u8>, size: Option<Value>) -> Result<Argument> {
        let size = size.map_or(Ok(bytes.len() as u64), |size| self.integer(&size))?;
        ensure!(size >= bytes.len() as u64, "`size` is {size}, but the content takes {} bytes.", bytes.len());
        ensure!(size <= LARGEST_BUFFER, "a buffer has at most {}.", text::size(LARGEST_BUFFER));
        Ok(Argument::Buffer { bytes, size })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use regate_image::{Abi, Arch};
    use serde_json::json;

    use super::*;

    fn read(given: &Value) -> Result<Argument> {
        let target = Target { arch: Arch::Mips, endian: Endian::Big, abi: Abi::SysV };
        Reader { target, pointer: &|_| Ok(0x1000) }.argument(given)
    }

    fn content(given: &Value) -> Option<(Vec<u8>, u64)> {
        if let Ok(Argument::Buffer { bytes, size }) = read(given) { Some((bytes, size)) } else { None }
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (0..40).prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            "-?(0x)?[0-9a-f_ ]{0,40}|.{0,8}".prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 16, 3, |inner| {
            let fields =
                prop::collection::vec(("text|utf16|hex|at|float|double|size|x", inner.clone()), 0..3);
            prop_oneof![
                prop::collection::vec(inner, 0..3).prop_map(Value::from),
                fields.prop_map(Value::from_iter)
            ]
        })
    }

    fn is_passable(argument: &Argument) -> bool {
        match argument {
            Argument::Integer(value) => value >> 32 == 0,
            Argument::Float { bits, size } => *size == 8 || f32::from_bits(*bits as u32).is_finite(),
            Argument::Buffer { bytes, size } => (bytes.len() as u64..=LARGEST_BUFFER).contains(size),
            Argument::List(items) => {
                items.iter().all(|item| is_passable(item) && !matches!(item, Argument::List(_)))
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_json_is_refused_or_can_be_passed(given in any_json()) {
            prop_assert!(read(&given).as_ref().map_or(true, is_passable));
        }

        #[test]
        fn an_integer_is_the_same_however_it_is_written(value in -1_i64 << 32..1 << 33) {
            let expected = (i64::from(i32::MIN)..=u32::MAX.into()).contains(&value).then_some(u64::from(value as u32));
            let hex = format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.abs());
            for given in [json!(value), json!(value.to_string()), json!(hex)] {
                let found = if let Ok(Argument::Integer(found)) = read(&given) { Some(found) } else { None };
                prop_assert_eq!(found, expected);
            }
        }

        #[test]
        fn buffers_hold_what_was_given(bytes: Vec<u8>, text in "[ -~]{0,20}", spare in 0_u64..9) {
            let size = bytes.len() as u64 + spare;
            prop_assert_eq!(content(&json!({ "hex": hex::encode(&bytes), "size": size })), Some((bytes, size)));
            let wide = Vec::from_iter(text.bytes().chain([0]).flat_map(|letter| [0, letter]));
            prop_assert_eq!(content(&json!({ "utf16": text })).map(|found| found.0), Some(wide));
            prop_assert_eq!(content(&json!({ "text": text })).map(|found| found.0), Some(format!("{text}\0").into_bytes()));
        }
    }
}

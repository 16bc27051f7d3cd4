//! Memory as the value of a type.

use regate_image::{Address, Endian};

use crate::{Bits, Body, Class, Enumerator, MAX_NESTING, Scalar, Type, Types, abi};

/// How many numbers of an array share a row.
const NUMBERS_IN_ROW: u64 = 16;
/// How many characters of an array share a row.
const CHARACTERS_IN_ROW: u64 = 256;

/// One scalar, or a run of an array's scalars.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub address: Address,
    /// Like `[2].origin.x`; empty for the value itself.
    pub path: String,
    pub ctype: String,
    /// The value for a reader, with the names of enumerators.
    pub text: String,
    pub datum: Datum,
}

/// A value for a program.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Integer(i128),
    Float(f64),
    Pointer(Address),
    /// Characters up to the first zero, or the hex of bytes.
    Text(String),
    List(Vec<Datum>),
}

type Reading = (String, Datum);

struct Viewer<'a> {
    types: &'a Types,
    bytes: &'a [u8],
    base: Address,
    limit: usize,
    /// Bounds the work on types that hold many things of no size.
    steps_left: usize,
    rows: Vec<Shown>,
}

impl Types {
    /// The first `limit` rows of the `ctype` that `bytes` hold at `address`. What lies past them is left out.
    pub fn show(&self, ctype: &Type, bytes: &[u8], address: Address, limit: usize) -> Vec<Shown> {
        let steps_left = limit.saturating_mul(MAX_NESTING);
        let mut viewer = Viewer { types: self, bytes, base: address, limit, steps_left, rows: Vec::new() };
        viewer.visit(ctype, 0, "", 0);
        viewer.rows
    }
}

impl<'a> Viewer<'a> {
    fn slice(&self, offset: u64, size: u64) -> Option<&'a [u8]> {
        self.bytes.get(offset as usize..(offset + size) as usize)
    }

    fn push(&mut self, offset: u64, path: &str, ctype: &Type, (text, datum): Reading) -> Option<()> {
        let (address, path) = (self.base + offset, path.trim_start_matches('.').into());
        let row = Shown { address, path, ctype: ctype.to_string(), text, datum };
        (self.rows.len() < self.limit).then(|| self.rows.push(row))
    }

    /// `None` once there is no room for more.
    fn visit(&mut self, ctype: &Type, offset: u64, path: &str, depth: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1 + path.len() / 256)?;
        let types = self.types;
        let resolved = types.resolve(ctype);
        match (resolved, types.body_of(resolved)) {
            _ if depth > MAX_NESTING => self.push(offset, path, ctype, ("…".into(), Datum::List(Vec::new()))),
            (Type::Pointer { .. }, _) => {
                let bytes = self.slice(offset, types.target().pointer_size() as u64)?;
                let target = Address(types.target().endian.read(bytes));
                let text = if target.0 == 0 { "NULL".into() } else { target.to_string() };
                self.push(offset, path, ctype, (text, Datum::Pointer(target)))
            }
            (Type::Array { of, count }, _) => self.array(of, count.unwrap_or(0), offset, path, depth),
            (_, Some(Body::Record(record))) => record.fields.iter().try_for_each(|field| {
                let path = field.name.as_ref().map_or(path.into(), |name| format!("{path}.{name}"));
                let offset = offset + field.offset;
                match field.bits {
                    None => self.visit(&field.ctype, offset, &path, depth + 1),
                    Some(_) if field.name.is_none() => {
                        self.steps_left.checked_sub(1).map(|left| self.steps_left = left)
                    }
                    bits => {
                        let value = self.number(&field.ctype, self.slice(offset, field.size)?, bits)?;
                        self.push(offset, &path, &field.ctype, value)
                    }
                }
            }),
            _ => {
                let value = self.number(ctype, self.slice(offset, types.scalar_of(ctype)?.size)?, None)?;
                self.push(offset, path, ctype, value)
            }
        }
    }

    fn array(&mut self, of: &Type, count: u64, offset: u64, path: &str, depth: usize) -> Option<()> {
        let size = self.types.layout(of).ok()?.size;
        let Type::Scalar(scalar) = *self.types.resolve(of) else {
            let mut element =
                |index| self.visit(of, offset + index * size, &format!("{path}[{index}]"), depth + 1);
            return (0..count).try_for_each(&mut element);
        };
        let is_text = scalar.class == Class::Char
            || of.to_string().to_lowercase().contains("char") && matches!(size, 2 | 4);
        let row = if is_text { CHARACTERS_IN_ROW } else { NUMBERS_IN_ROW };
        for start in (0..count).step_by(row as usize) {
            let (length, offset) = (row.min(count - start), offset + start * size);
            let elements = self.slice(offset, length * size)?.chunks(size as usize);
            let value = if is_text {
                quoted(elements.map(|unit| self.types.target().endian.read(unit) as u32).collect(), size)
            } else if size == 1 && scalar.class == Class::Unsigned {
                let pairs: Vec<String> = elements.map(|byte| format!("{:02x}", byte[0])).collect();
                (pairs.join(" "), Datum::Text(pairs.concat()))
            } else {
                let numbers = elements.map(|bytes| self.number(of, bytes, None));
                let (texts, data): (Vec<String>, Vec<Datum>) = numbers.collect::<Option<_>>()?;
                (format!("{{{}}}", texts.join(", ")), Datum::List(data))
            };
            let path = if count > row { format!("{path}[{start}..{}]", start + length) } else { path.into() };
            self.push(offset, &path, &Type::Array { of: Box::new(of.clone()), count: Some(length) }, value)?;
        }
        Some(())
    }

    fn number(&self, ctype: &Type, bytes: &[u8], bits: Option<Bits>) -> Option<Reading> {
        let (target, scalar) = (self.types.target(), self.types.scalar_of(ctype)?);
        let Bits { offset, width } = bits.unwrap_or(Bits { offset: 0, width: bytes.len() as u64 * 8 });
        let bit = |index: u64| match target.endian {
            Endian::Little => bytes[((offset + index) / 8) as usize] >> ((offset + index) % 8) & 1,
            Endian::Big => {
                let position = offset + width - 1 - index;
                bytes[(position / 8) as usize] >> (7 - position % 8) & 1
            }
        };
        let raw = (0..width).fold(0u128, |raw, index| raw | u128::from(bit(index)) << index);
        let unused = (128 - width).min(127);
        let signed = abi::is_signed(target, scalar).then(|| (raw << unused) as i128 >> unused);
        let text = match (self.types.body_of(self.types.resolve(ctype)), scalar.class, signed) {
            (Some(Body::Enum { values, .. }), ..) => enumerated(values, raw, signed),
            (_, Class::Float, _) => return Some(float(scalar, raw)),
            (_, Class::Bool, _) if raw < 2 => (raw == 1).to_string(),
            (_, Class::Char, _) if bits.is_none() => format!("'{}'", (raw as u8).escape_ascii()),
            (.., Some(number)) => number.to_string(),
            _ if raw < 10 => raw.to_string(),
            _ => format!("{raw:#x}"),
        };
        Some((text, Datum::Integer(signed.unwrap_or(raw as i128))))
    }
}

fn float(scalar: Scalar, raw: u128) -> Reading {
    let (single, double) = (f32::from_bits(raw as u32), f64::from_bits(raw as u64));
    match scalar.size {
        4 => (format!("{single:?}"), Datum::Float(single.into())),
        8 => (format!("{double:?}"), Datum::Float(double)),
        _ => (format!("bits {raw:#x}"), Datum::Text(format!("{raw:#x}"))),
    }
}

/// The enumerator, or the flags, that make up a value.
fn enumerated(values: &[Enumerator], raw: u128, signed: Option<i128>) -> String {
    let number = signed.unwrap_or(raw as i128);
    if let Some(exact) = values.iter().find(|one| one.value == number || one.value == raw as i128) {
        return format!("{} ({number})", exact.name);
    }
    let are_flags = values.iter().all(|one| one.value.count_ones() <= 1);
    let set: Vec<&Enumerator> = values.iter().filter(|one| one.value & raw as i128 != 0).collect();
    if are_flags && !set.is_empty() && set.iter().fold(0, |all, one| all | one.value) == raw as i128 {
        return format!(
            "{} ({raw:#x})",
            set.iter().map(|one| one.name.as_str()).collect::<Vec<_>>().join(" | ")
        );
    }
    number.to_string()
}

/// Characters as a string literal, without the zeros that fill the array.
fn quoted(mut units: Vec<u32>, size: u64) -> Reading {
    while units.pop_if(|unit| *unit == 0).is_some() {}
    let (literal, text) = if size == 1 {
        let bytes: Vec<u8> = units.into_iter().map(|unit| unit as u8).collect();
        (format!("\"{}\"", bytes.escape_ascii()), String::from_utf8_lossy(&bytes).into_owned())
    } else {
        let characters =
            units.into_iter().map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER));
        let text: String = characters.collect();
        (format!("L{text:?}"), text)
    };
    (literal, Datum::Text(text.split('\0').next().unwrap_or_default().into()))
}

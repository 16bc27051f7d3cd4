//! `puts`, and the `printf` family for integers and strings.

use super::{Modelled, UNLIMITED};
use crate::Stop;
use crate::machine::Machine;

const MOST_OUTPUT: usize = 64 << 10;
const WIDEST_FIELD: usize = 4096;
const SIZES: [&str; 9] = ["hh", "h", "ll", "l", "I64", "j", "z", "t", ""];

/// What follows a `%`.
struct Directive {
    flags: String,
    width: usize,
    precision: Option<usize>,
    size: &'static str,
    kind: char,
}

/// A format as it is read, with its arguments.
struct Format<'a> {
    rest: &'a str,
    /// The size of a character.
    unit: usize,
    fixed: usize,
    used: usize,
}

impl<'a> Format<'a> {
    fn take(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|letter| !wanted(letter)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn skip(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }
}

fn letters(text: &str) -> Vec<u32> {
    text.chars().map(u32::from).collect()
}

impl Machine<'_> {
    pub(super) fn model_printing(&mut self, name: &str) -> Modelled {
        let first = self.argument(0)?;
        let (position, limit) = match name {
            "putchar" => {
                self.print(&[first as u32]);
                return Ok(Some(first & 0xff));
            }
            "puts" => {
                let line = [self.text(first, 1, UNLIMITED)?, letters("\n")].concat();
                self.print(&line);
                return Ok(Some(line.len() as u64));
            }
            "printf" => (0, None),
            "__printf_chk" => (1, None),
            "sprintf" | "wsprintfA" | "wsprintfW" => (1, Some(UNLIMITED)),
            "__sprintf_chk" => (3, Some(UNLIMITED)),
            "snprintf" | "sprintf_s" | "swprintf_s" | "_snwprintf" => (2, Some(self.argument(1)?)),
            "__snprintf_chk" => (4, Some(self.argument(1)?)),
            _ => return Ok(None),
        };
        let unit = if name.ends_with('W') || name.contains("wprintf") { self.wide() } else { 1 };
        let text = self.format(position, unit)?;
        match limit {
            None => self.print(&text),
            Some(0) => {}
            Some(limit) => {
                self.write_text(first, unit, &text[..(text.len() as u64).min(limit - 1) as usize])?
            }
        }
        Ok(Some(text.len() as u64))
    }

    fn print(&mut self, text: &[u32]) {
        self.output.extend(text.iter().map(|each| *each as u8).take(MOST_OUTPUT - self.output.len()));
    }

    /// `position` is that of the format among the arguments.
    fn format(&mut self, position: usize, unit: usize) -> Result<Vec<u32>, Stop> {
        let address = self.argument(position)?;
        let whole = self.text(address, unit, UNLIMITED)?;
        let whole = String::from_iter(whole.into_iter().map(|each| char::from_u32(each).unwrap_or('?')));
        let (mut format, mut text) =
            (Format { rest: &whole, unit, fixed: position + 1, used: 0 }, Vec::new());
        loop {
            text.extend(letters(format.take(|letter| letter != '%')));
            if !format.skip("%") {
                return Ok(text);
            }
            let directive = self.directive(&mut format)?;
            text.extend(self.convert(&directive, &mut format)?);
            self.spend(1 + directive.width as u64 / super::BYTES_PER_STEP)?;
        }
    }

    fn next(&mut self, format: &mut Format) -> Result<u64, Stop> {
        format.used += 1;
        self.variadic(format.fixed, format.used - 1)
    }

    fn directive(&mut self, format: &mut Format) -> Result<Directive, Stop> {
        let mut number = |format: &mut Format| {
            let value = match format.skip("*") {
                true => self.next(format)? as u32 as usize,
                false => format.take(|letter| letter.is_ascii_digit()).parse().unwrap_or(0),
            };
            if value <= WIDEST_FIELD { Ok(value) } else { Err(format!("a field of {value} is not modelled")) }
        };
        let flags = format.take(|letter| "-+ #0".contains(letter)).to_owned();
        let width = number(format)?;
        let precision = if format.skip(".") { Some(number(format)?) } else { None };
        let size = SIZES.into_iter().find(|size| format.skip(size)).unwrap_or_default();
        let kind = format.rest.chars().next().unwrap_or_default();
        format.skip(&kind.to_string());
        Ok(Directive { flags, width, precision, size, kind })
    }

    fn convert(&mut self, directive: &Directive, format: &mut Format) -> Result<Vec<u32>, Stop> {
        let Directive { flags, width, precision, size, kind } = directive;
        let bits = match *size {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            "l" => self.long_bits(),
            "z" | "t" => 8 * self.convention.word,
            _ => 64,
        };
        let mut text = match kind {
            '%' => return Ok(letters("%")),
            'c' => vec![self.next(format)? as u32],
            's' | 'S' => {
                // In Microsoft's wide functions, `s` is wide and `S` is narrow.
                let is_wide = *size == "l" || (*size != "h" && (*kind == 'S') != (format.unit == 2));
                let address = self.next(format)?;
                let most = precision.map_or(UNLIMITED, |most| most as u64);
                self.text(address, if is_wide { self.wide() } else { 1 }, most)?
            }
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' if bits <= 8 * self.convention.word => {
                letters(&integer(directive, self.next(format)? << (64 - bits), 64 - bits))
            }
            _ => {
                return Err(format!(
                    "the conversion %{size}{kind} is not modelled; give the function a result in `stubs`"
                ));
            }
        };
        let at = if flags.contains('-') { text.len() } else { 0 };
        text.splice(at..at, vec![u32::from(' '); width.saturating_sub(text.len())]);
        Ok(text)
    }
}

/// `topmost` has the number in its high bits, above `spare` others.
fn integer(Directive { flags, width, precision, kind, .. }: &Directive, topmost: u64, spare: u64) -> String {
    let (unsigned, signed) = (topmost >> spare, topmost as i64 >> spare);
    let marked = |mark| if flags.contains('#') && unsigned != 0 { mark } else { "" };
    let (prefix, digits) = match kind {
        'u' => ("", unsigned.to_string()),
        'o' => (marked("0"), format!("{unsigned:o}")),
        'x' => (marked("0x"), format!("{unsigned:x}")),
        'X' => (marked("0X"), format!("{unsigned:X}")),
        _ if signed < 0 => ("-", signed.unsigned_abs().to_string()),
        _ => {
            (["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or_default(), signed.to_string())
        }
    };
    let fills = flags.contains('0') && !flags.contains('-');
    let least = precision.unwrap_or(if fills { width.saturating_sub(prefix.len()) } else { 0 });
    format!("{prefix}{digits:0>least$}")
}

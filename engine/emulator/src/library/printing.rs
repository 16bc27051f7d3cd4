//! `puts`, and the `printf` family.

use super::numerals::Directive;
use super::{Modelled, UNLIMITED};
use crate::Stop;
use crate::machine::Machine;
use crate::passing::Taken;

const MOST_OUTPUT: usize = 64 << 10;
const WIDEST_FIELD: usize = 4096;
const SIZES: [&str; 9] = ["hh", "h", "ll", "l", "I64", "j", "z", "t", ""];

/// A format as it is read, with its arguments.
struct Format<'a> {
    rest: &'a str,
    /// The size of a character.
    unit: usize,
    taken: Taken,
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
            (Format { rest: &whole, unit, taken: self.after_fixed(position + 1) }, Vec::new());
        loop {
            text.extend(letters(format.take(|letter| letter != '%')));
            if !format.skip("%") {
                return Ok(text);
            }
            let directive = self.directive(&mut format)?;
            let converted = self.convert(&directive, &mut format)?;
            self.spend(1 + converted.len() as u64 / super::BYTES_PER_STEP)?;
            text.extend(converted);
        }
    }

    fn directive(&mut self, format: &mut Format) -> Result<Directive, Stop> {
        let mut number = |format: &mut Format| {
            let value = match format.skip("*") {
                true => self.next_word(&mut format.taken)? as u32 as usize,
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
            'c' => vec![self.next_word(&mut format.taken)? as u32],
            's' | 'S' => {
                // In Microsoft's wide functions, `s` is wide and `S` is narrow.
                let is_wide = *size == "l" || (*size != "h" && (*kind == 'S') != (format.unit == 2));
                let address = self.next_word(&mut format.taken)?;
                let most = precision.map_or(UNLIMITED, |most| most as u64);
                self.text(address, if is_wide { self.wide() } else { 1 }, most)?
            }
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' if bits <= 8 * self.convention.word => {
                letters(&directive.integer(self.next_word(&mut format.taken)? << (64 - bits), 64 - bits))
            }
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' => {
                let is_old =
                    self.request.libraries.iter().any(|name| name.eq_ignore_ascii_case("msvcrt.dll"));
                letters(&directive.float(self.next_float(&mut format.taken, 8)?, if is_old { 3 } else { 2 }))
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

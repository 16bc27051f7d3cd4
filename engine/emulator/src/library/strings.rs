//! Functions on terminated strings. One model serves the narrow, the wide and Win32's form of each.

use super::{HEAP, Modelled, UNLIMITED, comparison};
use crate::Stop;
use crate::machine::Machine;

const CP_UTF8: u32 = 65001;

/// The name of the narrow C function, and whether this one is wide.
fn narrow_name(name: &str) -> (String, bool) {
    if let Some((stem, form)) =
        name.strip_prefix("lstr").and_then(|rest| rest.split_at_checked(rest.len().max(1) - 1))
    {
        return (format!("str{}", stem.replace("cmpi", "icmp")), form == "W");
    }
    match name.trim_start_matches('_') {
        "wtoi" => ("atoi".into(), true),
        name => (name.replacen("wcs", "str", 1), name.starts_with("wcs")),
    }
}

fn in_ascii(text: &mut [u32], change: fn(&u8) -> u8) {
    text.iter_mut().for_each(|each| *each = u8::try_from(*each).map_or(*each, |byte| change(&byte).into()));
}

/// The number that `text` starts with, and how many characters spell it.
fn parse_integer(text: &[u32], base: u32) -> (i128, usize) {
    let letter = |index: usize| text.get(index).and_then(|each| char::from_u32(*each)).unwrap_or_default();
    let sign = text.iter().take_while(|each| matches!(each, 9..=13 | 32)).count();
    let start = sign + usize::from(matches!(letter(sign), '-' | '+'));
    let is_marked = letter(start) == '0'
        && matches!(letter(start + 1), 'x' | 'X')
        && letter(start + 2).is_ascii_hexdigit();
    let (base, start) = match base {
        0 | 16 if is_marked => (16, start + 2),
        0 => (if letter(start) == '0' { 8 } else { 10 }, start),
        _ => (base.clamp(2, 36), start),
    };
    let digits = Vec::from_iter((start..).map_while(|index| letter(index).to_digit(base)));
    let value =
        digits.iter().fold(0, |value, digit| (value * i128::from(base) + i128::from(*digit)).min(1 << 65));
    (
        if letter(sign) == '-' { -value } else { value },
        if digits.is_empty() { 0 } else { start + digits.len() },
    )
}

impl Machine<'_> {
    pub(super) fn model_strings(&mut self, name: &str, [a, b, c]: [u64; 3]) -> Modelled {
        let (name, is_wide) = narrow_name(name);
        let unit = if is_wide { self.wide() } else { 1 };
        let at = |position: usize| a + (position * unit) as u64;
        let wanted = if is_wide { b as u32 } else { b as u32 & 0xff };
        let most = if name.starts_with("strn") { c } else { UNLIMITED };
        Ok(Some(match name.as_str() {
            "strlen" => self.text(a, unit, UNLIMITED)?.len() as u64,
            "strnlen" => self.text(a, unit, b)?.len() as u64,
            "strcpy" | "stpcpy" | "strcat" | "strncat" | "strcpy_s" | "strcat_s" => {
                let is_checked = name.ends_with("_s");
                let start = if name.contains("cat") { self.text(a, unit, UNLIMITED)?.len() } else { 0 };
                let text = self.text(if is_checked { c } else { b }, unit, most)?;
                self.write_text(at(start), unit, &text)?;
                if is_checked { 0 } else { at(if name == "stpcpy" { text.len() } else { 0 }) }
            }
            "strncpy" => {
                let text = self.text(b, unit, c)?;
                self.fill(a, 0, c.saturating_mul(unit as u64))?;
                self.write_characters(a, unit, &text).map(|()| a)?
            }
            "strcpyn" => {
                let text = self.text(b, unit, u64::from(c as u32).saturating_sub(1))?;
                self.write_text(a, unit, &text).map(|()| a)?
            }
            "strcmp" | "strncmp" | "strcasecmp" | "strncasecmp" | "stricmp" | "strnicmp" => {
                let mut sides = [self.text(a, unit, most)?, self.text(b, unit, most)?];
                if name.ends_with("casecmp") || name.ends_with("icmp") {
                    sides.iter_mut().for_each(|side| in_ascii(side, u8::to_ascii_lowercase));
                }
                comparison(sides[0].cmp(&sides[1]))
            }
            "strchr" | "strrchr" => {
                let text = [self.text(a, unit, UNLIMITED)?, vec![0]].concat();
                let mut places = (0..text.len()).filter(|index| text[*index] == wanted);
                if name == "strchr" { places.next() } else { places.next_back() }.map_or(0, at)
            }
            "strstr" => {
                let (text, wanted) = (self.text(a, unit, UNLIMITED)?, self.text(b, unit, UNLIMITED)?);
                (0..=text.len()).find(|start| text[*start..].starts_with(&wanted)).map_or(0, at)
            }
            "strspn" | "strcspn" => {
                let (text, set) = (self.text(a, unit, UNLIMITED)?, self.text(b, unit, UNLIMITED)?);
                text.iter().take_while(|each| set.contains(each) == (name == "strspn")).count() as u64
            }
            "strdup" | "strndup" => {
                let text = self.text(a, unit, if name == "strndup" { b } else { UNLIMITED })?;
                let copy = self.memory.allocate(HEAP, ((text.len() + 1) * unit) as u64)?;
                self.write_text(copy, unit, &text).map(|()| copy)?
            }
            "strlwr" | "strupr" | "strrev" => {
                let mut text = self.text(a, unit, UNLIMITED)?;
                match name.as_str() {
                    "strlwr" => in_ascii(&mut text, u8::to_ascii_lowercase),
                    "strupr" => in_ascii(&mut text, u8::to_ascii_uppercase),
                    _ => text.reverse(),
                }
                self.write_text(a, unit, &text).map(|()| a)?
            }
            "atoi" | "atol" => parse_integer(&self.text(a, unit, UNLIMITED)?, 10).0 as u64,
            "strtol" | "strtoul" | "strtoll" | "strtoull"
                if self.convention.word == 8 || !name.ends_with("ll") =>
            {
                let (value, length) = parse_integer(&self.text(a, unit, UNLIMITED)?, c as u32);
                if b != 0 {
                    self.set(self.word_at(b), at(length).into())?;
                }
                let limit = 1_i128 << if name.ends_with("ll") { 64 } else { self.long_bits() };
                match name.contains("tou") {
                    true if value.abs() >= limit => u64::MAX,
                    true => value as u64,
                    false => value.clamp(-limit / 2, limit / 2 - 1) as u64,
                }
            }
            "MultiByteToWideChar" | "WideCharToMultiByte" => {
                self.recode(name.starts_with('M'), a as u32, c)?
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn long_bits(&self) -> u64 {
        if self.request.windows { 32 } else { 8 * self.convention.word }
    }

    fn recode(&mut self, widens: bool, code_page: u32, source: u64) -> Result<u64, Stop> {
        let (count, destination, room) =
            (self.argument(3)? as i32, self.argument(4)?, self.argument(5)? as u32);
        let (from, to) = if widens { (1, 2) } else { (2, 1) };
        let text = match u64::try_from(count) {
            Ok(count) => {
                self.bytes(source, count * from as u64).map(|bytes| self.characters(&bytes, from))?
            }
            Err(_) => [self.text(source, from, UNLIMITED)?, vec![0]].concat(),
        };
        if code_page != CP_UTF8 && text.iter().any(|each| *each > 0x7f) {
            return Err(format!("code page {code_page} is modelled only for ASCII"));
        }
        let recoded: Vec<u32> = if widens {
            let bytes = Vec::from_iter(text.iter().map(|each| *each as u8));
            String::from_utf8_lossy(&bytes).encode_utf16().map(u32::from).collect()
        } else {
            let units = Vec::from_iter(text.iter().map(|each| *each as u16));
            String::from_utf16_lossy(&units).bytes().map(u32::from).collect()
        };
        match room as usize {
            0 => {}
            room if room < recoded.len() => return Ok(0),
            _ => self.write_characters(destination, to, &recoded)?,
        }
        Ok(recoded.len() as u64)
    }
}

//! How `printf` spells numbers.

const USUAL_PRECISION: usize = 6;

/// What follows a `%`.
pub struct Directive {
    pub flags: String,
    pub width: usize,
    pub precision: Option<usize>,
    pub size: &'static str,
    pub kind: char,
}

impl Directive {
    fn sign(&self, is_negative: bool) -> &'static str {
        let asked = ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
        if is_negative { "-" } else { asked.unwrap_or_default() }
    }

    /// How many characters zeros must make up after `prefix`.
    fn filled(&self, prefix: &str) -> usize {
        let fills = self.flags.contains('0') && !self.flags.contains('-');
        if fills { self.width.saturating_sub(prefix.len()) } else { 0 }
    }

    /// `topmost` has the number in its high bits, above `spare` others.
    pub fn integer(&self, topmost: u64, spare: u64) -> String {
        let (unsigned, signed) = (topmost >> spare, topmost as i64 >> spare);
        let marked = |mark| if self.flags.contains('#') && unsigned != 0 { mark } else { "" };
        let (prefix, digits) = match self.kind {
            'u' => ("", unsigned.to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            'x' => (marked("0x"), format!("{unsigned:x}")),
            'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let least = self.precision.unwrap_or(self.filled(prefix));
        format!("{prefix}{digits:0>least$}")
    }

    pub fn float(&self, value: f64, exponent_digits: usize) -> String {
        let sign = self.sign(value.is_sign_negative());
        let (digits, least) = match value.is_finite() {
            true => (self.magnitude(value.abs(), exponent_digits), self.filled(sign)),
            false => (if value.is_nan() { "nan" } else { "inf" }.into(), 0),
        };
        let text = format!("{sign}{digits:0>least$}");
        if self.kind.is_ascii_uppercase() { text.to_uppercase() } else { text }
    }

    fn magnitude(&self, value: f64, exponent_digits: usize) -> String {
        let (precision, kind) = (self.precision.unwrap_or(USUAL_PRECISION), self.kind.to_ascii_lowercase());
        let decimals = if kind == 'g' { precision.max(1) - 1 } else { precision };
        let scientific = format!("{value:.decimals$e}");
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
        let exponent: isize = exponent.parse().unwrap_or_default();
        let (mut digits, suffix) = match (kind, decimals.checked_add_signed(-exponent)) {
            ('f', _) => (format!("{value:.decimals$}"), String::new()),
            ('g', Some(decimals)) if exponent >= -4 => (format!("{value:.decimals$}"), String::new()),
            _ => (mantissa.into(), format!("e{exponent:+0width$}", width = exponent_digits + 1)),
        };
        match (self.flags.contains('#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if kind == 'g' => {
                digits = digits.trim_end_matches('0').trim_end_matches('.').into()
            }
            _ => {}
        }
        digits + &suffix
    }
}

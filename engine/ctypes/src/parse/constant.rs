//! Integer constant expressions, with C's conversions.

use super::{Mode, NODE_EFFORT, Parser};
use crate::lexer::TokenKind;
use crate::{Class, Layout, Result, Type, abi};

/// An integer with its type, which is at least as wide as `int`.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub number: i128,
    wide: bool,
    unsigned: bool,
}

impl Value {
    fn new(number: i128, wide: bool, unsigned: bool) -> Self {
        Self { number: wrap(number, if wide { 8 } else { 4 }, !unsigned), wide, unsigned }
    }

    /// `number` in the first type that holds it, given a literal's suffix.
    pub fn fitting(number: i128, suffix: &str) -> Self {
        let types = [(false, false), (false, true), (true, false)].into_iter();
        let allowed = types.filter(|(wide, unsigned)| {
            (*wide || !suffix.contains("ll")) && (*unsigned || !suffix.contains('u'))
        });
        let mut values = allowed.map(|(wide, unsigned)| Self::new(number, wide, unsigned));
        values.find(|value| value.number == number).unwrap_or(Self::new(number, true, true))
    }

    pub fn suffix(self) -> &'static str {
        [["", "u"], ["ll", "ull"]][usize::from(self.wide)][usize::from(self.unsigned)]
    }

    fn truth(holds: bool) -> Self {
        Self::new(holds.into(), false, false)
    }

    fn with(self, number: i128) -> Self {
        Self::new(number, self.wide, self.unsigned)
    }

    /// This value in the type that it shares with `other`.
    fn balanced(self, other: Self) -> Self {
        let wide = self.wide || other.wide;
        let unsigned = [self, other].iter().any(|value| value.unsigned && value.wide == wide);
        Self::new(self.number, wide, unsigned)
    }
}

/// Cuts a number to `size` bytes.
fn wrap(number: i128, size: u64, signed: bool) -> i128 {
    let unused = 128 - size.min(8) * 8;
    if signed { number << unused >> unused } else { ((number << unused) as u128 >> unused) as i128 }
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

/// `None` where C leaves the result undefined.
fn apply(left: Value, operator: &str, right: Value) -> Option<Value> {
    let common = left.balanced(right);
    let (a, b) = (common.number, right.balanced(left).number);
    let shift = || u32::try_from(right.number).ok().filter(|shift| *shift < if left.wide { 64 } else { 32 });
    Some(match operator {
        "||" => Value::truth(a != 0 || b != 0),
        "&&" => Value::truth(a != 0 && b != 0),
        "==" => Value::truth(a == b),
        "!=" => Value::truth(a != b),
        "<" => Value::truth(a < b),
        ">" => Value::truth(a > b),
        "<=" => Value::truth(a <= b),
        ">=" => Value::truth(a >= b),
        "<<" => left.with(left.number << shift()?),
        ">>" => left.with(left.number >> shift()?),
        "|" => common.with(a | b),
        "^" => common.with(a ^ b),
        "&" => common.with(a & b),
        "+" => common.with(a + b),
        "-" => common.with(a - b),
        "*" => common.with(a.wrapping_mul(b)),
        "/" => common.with(a.checked_div(b)?),
        _ => common.with(a.checked_rem(b)?),
    })
}

/// The value of `'a'`, `'\n'` or `'RIFF'`.
fn character(literal: &str) -> Option<i128> {
    let inside = literal.strip_prefix('\'')?.strip_suffix('\'')?;
    let Some(escape) = inside.strip_prefix('\\') else {
        let is_plain = (1..=4).contains(&inside.len()) && inside.is_ascii() && !inside.contains('\\');
        return is_plain.then(|| inside.bytes().fold(0, |value, byte| value << 8 | i128::from(byte)));
    };
    let byte = match escape.as_bytes() {
        [b'x', ..] => u8::from_str_radix(&escape[1..], 16).ok()?,
        [b'0'..=b'7', ..] => u8::from_str_radix(escape, 8).ok()?,
        [letter] => {
            b"abtnvfr".iter().position(|known| known == letter).map_or(*letter, |index| index as u8 + 7)
        }
        _ => return None,
    };
    Some(byte.into())
}

impl Parser<'_> {
    /// Reads all the text as the expression of an `#if`.
    pub fn condition(&mut self) -> Result<bool> {
        self.mode = Mode::Condition;
        let outcome = self.whole_constant();
        Ok(self.unless_exhausted(outcome)?.number != 0)
    }

    pub fn whole_constant(&mut self) -> Result<Value> {
        let value = self.constant()?;
        self.expect_end().map(|()| value)
    }

    pub(super) fn constant(&mut self) -> Result<Value> {
        let test = self.binary(1)?;
        if !self.eat("?") {
            return Ok(test);
        }
        let yes = self.nested(Self::constant)?;
        self.expect(":")?;
        let no = self.nested(Self::constant)?;
        Ok(if test.number != 0 { yes.balanced(no) } else { no.balanced(yes) })
    }

    fn binary(&mut self, weakest: u8) -> Result<Value> {
        let mut left = self.nested(Self::unary)?;
        while let Some(strength) = precedence(self.peek(0)).filter(|strength| *strength >= weakest) {
            let operator = self.advance();
            let right = self.binary(strength + 1)?;
            left = match apply(left, operator, right) {
                Some(value) => value,
                // It may stand on the side of `&&` that does not count.
                None if self.mode == Mode::Condition => Value::truth(false),
                None => {
                    return Err(
                        self.error(format!("`{} {operator} {}` is undefined", left.number, right.number))
                    );
                }
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value> {
        let token = self.token(0).ok_or_else(|| self.expected("a number"))?;
        if token.is("(") && self.mode != Mode::Condition && self.starts_type(1) {
            return self.cast();
        }
        let text = self.advance();
        let size = |number: u64, parser: &Self| {
            Value::new(number.into(), parser.types.target().pointer_size() == 8, true)
        };
        match (token.kind, text) {
            (_, "+") => self.nested(Self::unary),
            (_, "-") => self.nested(Self::unary).map(|value| value.with(-value.number)),
            (_, "~") => self.nested(Self::unary).map(|value| value.with(!value.number)),
            (_, "!") => self.nested(Self::unary).map(|value| Value::truth(value.number == 0)),
            (_, "(") => self.constant().and_then(|value| self.expect(")").map(|()| value)),
            (_, "sizeof") => Ok(size(self.layout_operand()?.size, self)),
            (_, "_Alignof" | "alignof" | "__alignof__" | "__alignof") => {
                Ok(size(self.layout_operand()?.align, self))
            }
            (TokenKind::Number, _) => {
                self.number(text).ok_or_else(|| self.error(format!("`{text}` is not an integer")))
            }
            (TokenKind::Character, _) => {
                let value =
                    character(text).ok_or_else(|| self.error(format!("cannot read the character {text}")))?;
                Ok(Value::fitting(value, ""))
            }
            (TokenKind::Word, _) => self.named_constant(text),
            _ => {
                self.position -= 1;
                Err(self.expected("a number"))
            }
        }
    }

    fn named_constant(&mut self, name: &str) -> Result<Value> {
        let well_known = match name {
            "true" | "TRUE" | "ANYSIZE_ARRAY" => Some(1),
            "false" | "FALSE" => Some(0),
            "MAX_PATH" => Some(260),
            _ => None,
        };
        match self.types.constant(name).or(well_known.map(|number| Value::fitting(number, ""))) {
            Some(value) => Ok(value),
            None if self.mode == Mode::Condition => self.skip_arguments().map(|()| Value::truth(false)),
            None => {
                Err(self.error(format!("the constant `{name}` is unknown; paste its `#define` or enum too")))
            }
        }
    }

    fn number(&self, text: &str) -> Option<Value> {
        let text = text.to_ascii_lowercase().replace("i64", "ll");
        let digits = text.trim_end_matches(['u', 'l']);
        let (radix, start) = match digits.as_bytes() {
            [b'0', b'x', ..] => (16, 2),
            [b'0', b'b', ..] => (2, 2),
            [b'0', ..] => (8, 0),
            _ => (10, 0),
        };
        let number = u64::from_str_radix(&digits[start..], radix).ok()?;
        let suffix = &text[digits.len()..];
        let is_wide = self.mode == Mode::Condition
            || suffix.contains('l') && abi::scalar(self.types.target(), "long").size == 8
            || radix == 10 && !suffix.contains('u') && number > i32::MAX as u64;
        Some(Value::fitting(number.into(), &format!("{suffix}{}", if is_wide { "ll" } else { "" })))
    }

    fn parenthesised_type(&mut self) -> Result<Type> {
        self.expect("(")?;
        let specifiers = self.specifiers()?;
        let ctype = self.declarator(&specifiers)?.ctype;
        self.expect(")").map(|()| ctype)
    }

    fn cast(&mut self) -> Result<Value> {
        let ctype = self.parenthesised_type()?;
        let number = self.nested(Self::unary)?.number;
        let scalar = self.types.scalar_of(&ctype).filter(|scalar| scalar.class != Class::Float);
        let scalar = scalar.ok_or_else(|| self.error(format!("a cast to `{ctype}` gives no integer")))?;
        let signed = abi::is_signed(self.types.target(), scalar);
        let number = if scalar.class == Class::Bool {
            (number != 0).into()
        } else {
            wrap(number, scalar.size, signed)
        };
        Ok(Value::new(number, scalar.size > 4, !signed && scalar.size >= 4))
    }

    /// The layout of the `(type)` here.
    pub(super) fn layout_operand(&mut self) -> Result<Layout> {
        let ctype = self.nested(Self::parenthesised_type)?;
        if !self.defined.is_empty() {
            let names: Vec<String> = ctype.names().into_iter().map(String::from).collect();
            let mut steps = 0;
            let outcome = self.types.to_mut().lay_out(&names, &mut steps);
            self.spend(NODE_EFFORT * steps);
            outcome.map_err(|(_, problem)| self.error(problem))?;
        }
        self.types.layout(&ctype).map_err(|error| self.error(error.message))
    }
}

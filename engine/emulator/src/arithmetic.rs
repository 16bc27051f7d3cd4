//! P-code's operations on integers.

use regate_sleigh::Opcode;

use crate::Stop;

/// An unsigned integer of 1 to 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub value: u128,
    pub size: u32,
}

impl Integer {
    fn spare_bits(self) -> u32 {
        128 - 8 * self.size
    }

    pub fn signed(self) -> i128 {
        (self.value << self.spare_bits()) as i128 >> self.spare_bits()
    }

    /// Moved to the top of 128 bits, where it overflows exactly when the real one does.
    fn topmost(self) -> u128 {
        self.value << self.spare_bits()
    }
}

/// The caller cuts the result to the output's size. An operation with one input ignores `b`.
pub fn evaluate(code: Opcode, a: Integer, b: Integer) -> Result<u128, Stop> {
    use Opcode::*;
    let (x, y) = (a.value, b.value);
    let shift = u32::try_from(y).unwrap_or(u32::MAX);
    if matches!(code, Div | SDiv | Rem | SRem) && y == 0 {
        return Err("it divides by zero".into());
    }
    Ok(match code {
        Copy | ZExt => x,
        SExt => a.signed() as u128,
        Equal => (x == y).into(),
        NotEqual => (x != y).into(),
        Less => (x < y).into(),
        LessEqual => (x <= y).into(),
        SLess => (a.signed() < b.signed()).into(),
        SLessEqual => (a.signed() <= b.signed()).into(),
        Add => x.wrapping_add(y),
        Sub => x.wrapping_sub(y),
        Mult => x.wrapping_mul(y),
        Div => x / y,
        Rem => x % y,
        SDiv => a.signed().wrapping_div(b.signed()) as u128,
        SRem => a.signed().wrapping_rem(b.signed()) as u128,
        Carry => a.topmost().checked_add(b.topmost()).is_none().into(),
        SCarry => (a.topmost() as i128).checked_add(b.topmost() as i128).is_none().into(),
        SBorrow => (a.topmost() as i128).checked_sub(b.topmost() as i128).is_none().into(),
        Minus => x.wrapping_neg(),
        Not => !x,
        BoolNot => x ^ 1,
        Xor | BoolXor => x ^ y,
        And | BoolAnd => x & y,
        Or | BoolOr => x | y,
        Left => x.unbounded_shl(shift),
        Right => x.unbounded_shr(shift),
        SRight => a.signed().unbounded_shr(shift) as u128,
        Piece => x.unbounded_shl(8 * b.size) | y,
        SubPiece => x.unbounded_shr(shift.saturating_mul(8)),
        PopCount => x.count_ones().into(),
        LzCount => (x.leading_zeros() - a.spare_bits()).into(),
        _ => return Err(format!("{} is not modelled", code.name())),
    })
}

/// The same for vectors of more than 16 bytes, given with their least significant byte first.
pub fn evaluate_wide(code: Opcode, a: &[u8], b: &[u8], size: usize) -> Result<Vec<u8>, Stop> {
    let bytewise = |combine: fn(u8, u8) -> u8| Vec::from_iter(a.iter().zip(b).map(|(x, y)| combine(*x, *y)));
    let mut result = match code {
        Opcode::Copy | Opcode::ZExt => a.to_vec(),
        Opcode::SubPiece => a.get(usize::from(b[0])..).unwrap_or_default().to_vec(),
        Opcode::Piece => [b, a].concat(),
        Opcode::Not => a.iter().map(|x| !x).collect(),
        Opcode::Xor => bytewise(|x, y| x ^ y),
        Opcode::And => bytewise(|x, y| x & y),
        Opcode::Or => bytewise(|x, y| x | y),
        _ => return Err(format!("{} on {} bytes is not modelled", code.name(), a.len().max(size))),
    };
    result.resize(size, 0);
    Ok(result)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_the_machine_on_one_byte(x: u8, y in 1..=u8::MAX) {
            let (i, j) = (x as i8, y as i8);
            for (code, expected) in [
                (Opcode::Carry, x.overflowing_add(y).1.into()),
                (Opcode::SCarry, i.overflowing_add(j).1.into()),
                (Opcode::SBorrow, i.overflowing_sub(j).1.into()),
                (Opcode::SLess, (i < j).into()),
                (Opcode::SDiv, i.wrapping_div(j) as u8),
                (Opcode::SRem, i.wrapping_rem(j) as u8),
                (Opcode::Left, x.unbounded_shl(y.into())),
                (Opcode::SRight, i.unbounded_shr(y.into()) as u8),
                (Opcode::LzCount, x.leading_zeros() as u8),
            ] {
                let [a, b] = [x, y].map(|value| Integer { value: value.into(), size: 1 });
                prop_assert_eq!(evaluate(code, a, b).unwrap() as u8, expected, "{:?}", code);
            }
        }
    }
}

//! P-code's operations on floats, for the processors whose specifications get them right.
//!
//! All is computed in doubles. That is exact for single and double precision, and loses the last bits of x87's
//! long doubles and of a fused multiply-add.

use regate_sleigh::{Opcode, Varnode};

use crate::machine::Machine;
use crate::{Floats, Stop};

const EXTENDED: u32 = 10;
const EXTENDED_BIAS: i32 = 16383;
/// AArch64's `fcvtzs` and `fcvtzu`, as mask and value. Its specification also truncates where others round.
const AARCH64_TRUNCATIONS: [(u32, u32); 3] =
    [(0x5f3e_fc00, 0x1e38_0000), (0x5f3e_0000, 0x1e18_0000), (0x8fbf_fc00, 0x0ea1_b800)];

pub fn is_float(code: Opcode) -> bool {
    (Opcode::FloatEqual as u8..=Opcode::Round as u8).contains(&(code as u8))
}

pub fn decode(bits: u128, size: u32) -> Result<f64, Stop> {
    Ok(match size {
        4 => f32::from_bits(bits as u32).into(),
        8 => f64::from_bits(bits as u64),
        EXTENDED => {
            let (fraction, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
            let magnitude = match (exponent, fraction << 1) {
                (0x7fff, 0) => f64::INFINITY,
                (0x7fff, _) => f64::NAN,
                _ => fraction as f64 / (1_u64 << 63) as f64 * f64::from(exponent - EXTENDED_BIAS).exp2(),
            };
            if bits >> 79 == 1 { -magnitude } else { magnitude }
        }
        _ => return Err(format!("floats of {size} bytes are not modelled")),
    })
}

pub fn encode(value: f64, size: u32) -> Result<u128, Stop> {
    Ok(match size {
        4 => (value as f32).to_bits().into(),
        8 => value.to_bits().into(),
        EXTENDED => {
            let (bits, sign) = (value.to_bits(), u128::from(value.is_sign_negative()) << 79);
            let (exponent, fraction) = ((bits >> 52) as i32 & 0x7ff, bits << 12 >> 1);
            let shift = fraction.leading_zeros();
            let (exponent, fraction) = match (exponent, fraction) {
                (0, 0) => (0, 0),
                (0, _) => (EXTENDED_BIAS - 1022 - shift as i32, fraction << shift),
                (0x7ff, _) => (0x7fff, 1 << 63 | fraction),
                _ => (EXTENDED_BIAS + exponent - 1023, 1 << 63 | fraction),
            };
            sign | (exponent as u128) << 64 | u128::from(fraction)
        }
        _ => return Err(format!("floats of {size} bytes are not modelled")),
    })
}

/// The whole part of `value`, which must fit so many bits with its sign.
pub fn integer(value: f64, bits: u32) -> Result<i128, Stop> {
    let limit = f64::from(bits - 1).exp2();
    if !(-limit..limit).contains(&value.trunc()) {
        return Err(format!("it makes an integer of {value}, where processors differ"));
    }
    Ok(value as i128)
}

impl Machine<'_> {
    pub fn expect_floats(&self) -> Result<(), Stop> {
        match self.request.floats {
            Floats::Unknown => Err("floating-point arithmetic is not modelled on this processor".into()),
            _ => Ok(()),
        }
    }

    pub fn compute_float(
        &mut self,
        code: Opcode,
        output: Varnode,
        a: Varnode,
        b: Varnode,
    ) -> Result<(), Stop> {
        use Opcode::*;
        self.expect_floats()?;
        let (bits, other) = (self.get(a)?, self.get(b)?);
        let value = if code == IntToFloat {
            let integer = crate::arithmetic::Integer { value: bits, size: a.size }.signed();
            match output.size {
                4 => (integer as f32).into(),
                EXTENDED if integer as f64 as i128 != integer => {
                    return Err("integers of over 53 bits in x87 registers are not modelled".into());
                }
                _ => integer as f64,
            }
        } else {
            let (x, y) = (decode(bits, a.size)?, decode(other, b.size)?);
            match code {
                FloatEqual => return self.set(output, (x == y).into()),
                FloatNotEqual => return self.set(output, (x != y).into()),
                FloatLess => return self.set(output, (x < y).into()),
                FloatLessEqual => return self.set(output, (x <= y).into()),
                FloatNan => return self.set(output, x.is_nan().into()),
                Trunc => return self.truncate(x, output),
                FloatAdd => x + y,
                FloatSub => x - y,
                FloatMult => x * y,
                FloatDiv => x / y,
                FloatNeg => -x,
                FloatAbs => x.abs(),
                FloatSqrt => x.sqrt(),
                Ceil => x.ceil(),
                Floor => x.floor(),
                Round => self.round(x, a.size)?,
                _ => x,
            }
        };
        self.last_float_size = Some(output.size);
        self.set(output, encode(value, output.size)?)
    }

    fn truncate(&mut self, value: f64, output: Varnode) -> Result<(), Stop> {
        if self.request.floats == Floats::Aarch64 {
            let mut word = [0; 4];
            self.memory.read(self.pc, &mut word)?;
            if !AARCH64_TRUNCATIONS.iter().any(|(mask, bits)| u32::from_le_bytes(word) & mask == *bits) {
                return Err("this way of rounding a float is not modelled".into());
            }
        }
        self.set(output, integer(value, 8 * output.size)? as u128)
    }

    /// In the current mode, which compiled code changes only for x87.
    fn round(&mut self, value: f64, size: u32) -> Result<f64, Stop> {
        if self.request.floats == Floats::Aarch64 {
            return Err("this way of rounding a float is not modelled".into());
        }
        Ok(match if size == EXTENDED { self.register("FPUControlWord")? >> 10 & 3 } else { 0 } {
            0 => value.round_ties_even(),
            1 => value.floor(),
            2 => value.ceil(),
            _ => value.trunc(),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn writes_long_doubles_as_x87_does() {
        assert_eq!(encode(1.0, EXTENDED), Ok(0x3fff_8000_0000_0000_0000));
        assert_eq!(encode(-2.5, EXTENDED), Ok(0xc000_a000_0000_0000_0000));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_double_survives_as_a_long_double(value: f64) {
            prop_assert_eq!(decode(encode(value, EXTENDED).unwrap(), EXTENDED).unwrap().to_bits(), value.to_bits());
        }
    }
}

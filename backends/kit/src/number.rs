//! Numbers among a tool's arguments.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use crate::text;

const LONGEST_SECONDS: f64 = 86_400.0;

/// Decimal, or hex with `0x`; either may be negative.
pub fn integer(given: &str) -> Result<i128> {
    let tidy = given.trim().to_ascii_lowercase().replace('_', "");
    let (sign, digits) = tidy.strip_prefix('-').map_or((1, tidy.as_str()), |digits| (-1, digits));
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    let magnitude = magnitude.ok().with_context(|| {
        format!("{} is not an integer of 64 bits, such as 42 or \"0x2a\".", text::quote(given))
    })?;
    Ok(sign * i128::from(magnitude))
}

/// A tool's `timeout` argument.
pub fn timeout(seconds: Option<f64>, default: Duration) -> Result<Duration> {
    let Some(seconds) = seconds else { return Ok(default) };
    ensure!(
        seconds > 0.0 && seconds <= LONGEST_SECONDS,
        "`timeout` is in seconds: over 0, up to {LONGEST_SECONDS}."
    );
    Ok(Duration::from_secs_f64(seconds))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::*;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn every_spelling_of_an_integer_agrees(magnitude: u64) {
            let value = i128::from(magnitude);
            prop_assert_eq!(integer(&format!(" {magnitude}\n")).unwrap(), value);
            prop_assert_eq!(integer(&format!("0X{magnitude:X}")).unwrap(), value);
            prop_assert_eq!(integer(&format!("-{magnitude:#x}")).unwrap(), -value);
        }
    }
}

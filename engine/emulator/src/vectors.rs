//! The vector operations of ARM's string functions, which the processors' specifications only name.

use regate_sleigh::{Op, Varnode};

use crate::Stop;
use crate::machine::Machine;

fn lanes(value: u128, size: u32, lane: u32) -> impl Iterator<Item = u128> {
    (0..size / lane).map(move |index| value >> (8 * lane * index) & u128::MAX >> (128 - 8 * lane))
}

impl Machine<'_> {
    /// `None` if it is not one of them.
    pub fn vector(&mut self, name: &str, op: &Op) -> Result<Option<u128>, Stop> {
        match (name, &op.inputs[..]) {
            // Only Thumb's `uqsub8` and its kin give it a value wide enough to have a sign.
            ("UnsignedSaturate", [_, value @ Varnode { size: 4, .. }, Varnode { offset: 8, .. }]) => {
                Ok(Some((self.get(*value)? as i32).clamp(0, 0xff) as u128))
            }
            _ => self.neon(name, op),
        }
    }

    /// The last input is the size of a lane.
    fn neon(&mut self, name: &str, op: &Op) -> Result<Option<u128>, Stop> {
        let (Some(name), [_, first, rest @ .., Varnode { offset: lane @ (1 | 2 | 4 | 8), .. }]) =
            (name.strip_prefix("NEON_"), &op.inputs[..])
        else {
            return Ok(None);
        };
        let (size, lane) = (first.size, *lane as u32);
        if size > 16 || rest.iter().any(|input| input.size > 16) {
            return Ok(None);
        }
        let (a, b) = (self.get(*first)?, self.get(*rest.first().unwrap_or(first))?);
        let both = Vec::from_iter(lanes(a, size, lane).chain(lanes(b, size, lane)));
        let (left, right) = both.split_at(both.len() / 2);
        let pick = if name.starts_with("umax") { u128::max } else { u128::min };
        let result: Vec<_> = match (name, rest) {
            ("umax" | "umin", [_]) => left.iter().zip(right).map(|(a, b)| pick(*a, *b)).collect(),
            ("umaxp" | "uminp", [_]) => both.chunks_exact(2).map(|pair| pick(pair[0], pair[1])).collect(),
            ("umaxv" | "uminv", []) => left.iter().copied().reduce(pick).into_iter().collect(),
            ("ext", [_, start]) => {
                both.iter().skip(start.offset as usize).take(left.len()).copied().collect()
            }
            _ => return Ok(None),
        };
        Ok(Some(result.into_iter().rev().fold(0, |whole, part| whole << (8 * lane) | part)))
    }
}

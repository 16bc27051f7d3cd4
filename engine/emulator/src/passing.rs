//! Where a call's arguments and its float result lie.

use regate_sleigh::Varnode;

use crate::floats::{decode, encode};
use crate::machine::Machine;
use crate::{Floats, Stop};

/// What the arguments so far have taken up.
#[derive(Default)]
pub struct Taken {
    integers: usize,
    floats: usize,
    slots: u64,
    variadic: bool,
}

impl Machine<'_> {
    /// What lies before the argument that follows so many words.
    pub fn after_words(&self, count: usize) -> Taken {
        let integers = count.min(self.convention.arguments.len());
        Taken { integers, slots: (count - integers) as u64, ..Taken::default() }
    }

    /// The same, where variadic arguments follow.
    pub fn after_fixed(&self, count: usize) -> Taken {
        Taken { variadic: true, ..self.after_words(count) }
    }

    /// An argument of the function that is being entered, if only words come before it.
    pub fn argument(&mut self, index: usize) -> Result<u64, Stop> {
        let mut taken = self.after_words(index);
        self.next_word(&mut taken)
    }

    pub fn next_word(&mut self, taken: &mut Taken) -> Result<u64, Stop> {
        let place = self.word_place(taken)?;
        Ok(self.get(place)? as u64)
    }

    pub fn next_float(&mut self, taken: &mut Taken, size: u32) -> Result<f64, Stop> {
        let place = self.float_place(taken, size)?;
        decode(self.get(place)?, size)
    }

    pub fn word_place(&mut self, taken: &mut Taken) -> Result<Varnode, Stop> {
        let convention = self.convention;
        match convention.arguments.get(taken.integers) {
            Some(register) if !(taken.variadic && convention.stacks_variadics) => {
                taken.integers += 1;
                self.named(register)
            }
            _ => self.stack_place(taken, convention.word as u32),
        }
    }

    pub fn float_place(&mut self, taken: &mut Taken, size: u32) -> Result<Varnode, Stop> {
        let (request, convention) = (self.request, self.convention);
        self.expect_floats()?;
        if taken.variadic && convention.word == 8 && (request.windows || convention.stacks_variadics) {
            return self.word_place(taken);
        }
        let is_positional = request.windows && request.floats == Floats::Sse;
        let next = if is_positional { &mut taken.integers } else { &mut taken.floats };
        let Some(register) = request.float_registers.get(*next) else { return self.stack_place(taken, size) };
        *next += 1;
        self.low_part(register, size)
    }

    fn stack_place(&mut self, taken: &mut Taken, size: u32) -> Result<Varnode, Stop> {
        let convention = self.convention;
        let offset = convention.stack_arguments + taken.slots * convention.word;
        taken.slots += u64::from(size).div_ceil(convention.word);
        let stack = self.register(&convention.stack_pointer)?;
        Ok(Varnode { size, ..self.word_at(stack.wrapping_add(offset)) })
    }

    fn low_part(&self, register: &str, size: u32) -> Result<Varnode, Stop> {
        let whole = self.named(register)?;
        let skipped = if self.convention.big_endian { whole.size.saturating_sub(size) } else { 0 };
        Ok(Varnode { offset: whole.offset + u64::from(skipped), size, ..whole })
    }

    fn float_result_place(&self, size: u32) -> Result<Varnode, Stop> {
        self.expect_floats()?;
        match self.request.float_registers.first() {
            Some(register) => self.low_part(register, size.min(8)),
            None => self.named("ST0"),
        }
    }

    /// What the register for float results holds, read in the size of the last float that was made.
    pub fn float_result(&mut self) -> Option<f64> {
        let place = self.float_result_place(self.last_float_size?).ok()?;
        decode(self.get(place).ok()?, place.size).ok()
    }

    pub fn give_float(&mut self, value: f64, size: u32) -> Result<(), Stop> {
        let place = self.float_result_place(size)?;
        if self.request.floats == Floats::X87 {
            for deeper in (1..8).rev() {
                let pushed = self.get(self.named(&format!("ST{}", deeper - 1))?)?;
                self.set(self.named(&format!("ST{deeper}"))?, pushed)?;
            }
        }
        self.last_float_size = Some(size);
        self.set(place, encode(value, place.size)?)
    }
}

//! What comes before the function's first instruction: a stack, constructors, and its arguments.

use crate::machine::Machine;
use crate::memory::PAGE_SIZE;
use crate::{Argument, Start, Stop};

pub const STACK: &str = "stack";
const STACK_SIZE: u64 = 8 << 20;
/// Above the stack pointer, for arguments, and for the frame of a function that is entered in its middle.
const STACK_ABOVE: u64 = 16 * PAGE_SIZE;
/// AArch64 cannot zero a cache line at once, and PowerPC never loses a reservation.
const PROCESSOR_STATE: [(&str, u64); 2] = [("dczid_el0", 0x10), ("RESERVE", 1)];
const STEPS_FOR_CONSTRUCTORS: u64 = 2_000_000;

impl Machine<'_> {
    pub fn enter(&mut self) -> Result<(), Stop> {
        let request = self.request;
        let top = self.power_on()?;
        if let Some((register, offset)) = &self.convention.thread {
            let word = self.memory.allocate_exactly(STACK, self.convention.word)?;
            self.set_register(register, word.wrapping_sub(*offset as u64))?;
        }
        self.run_constructors(top)?;
        self.begin(&request.start, top)?;
        self.pass_arguments()?;
        for (register, value) in &request.registers {
            let value = self.place(value, register)?;
            self.set_register(register, value)?;
        }
        for (address, bytes) in &request.memory {
            self.memory.write(*address, bytes)?;
        }
        self.memory.settle();
        self.until = request.until;
        Ok(())
    }

    /// Gives the first stack pointer.
    pub fn power_on(&mut self) -> Result<u64, Stop> {
        for (register, value) in PROCESSOR_STATE {
            if self.named(register).is_ok() {
                self.set_register(register, value)?;
            }
        }
        Ok(self.memory.allocate(STACK, STACK_SIZE)? + STACK_SIZE - STACK_ABOVE)
    }

    pub fn begin(&mut self, start: &Start, top: u64) -> Result<(), Stop> {
        let convention = self.convention;
        (self.pc, self.thumb) = (start.address, start.thumb);
        if let Some(link) = &convention.link {
            self.set_register(&convention.stack_pointer, top)?;
            self.set_register(link, self.exit)?;
        } else {
            self.set_register(&convention.stack_pointer, top - convention.word)?;
            self.set(self.word_at(top - convention.word), self.exit.into())?;
        }
        start.registers.iter().try_for_each(|(register, value)| self.set_register(register, *value))
    }

    /// One that stops leaves no trace in memory. None leaves a trace in the answer, but for its address.
    fn run_constructors(&mut self, top: u64) -> Result<(), Stop> {
        self.max_steps = STEPS_FOR_CONSTRUCTORS;
        for constructor in &self.request.constructors {
            self.begin(constructor, top)?;
            self.memory.settle();
            match self.run() {
                Ok(()) if self.changes().is_empty() => {}
                Ok(()) => self.prepared.push((constructor.address, None)),
                Err(reason) => {
                    self.memory.roll_back();
                    self.prepared.push((constructor.address, Some(reason)));
                }
            }
        }
        self.memory.clear_block_at(top);
        self.calls.clear();
        self.output.clear();
        (self.steps, self.max_steps) = (0, self.request.max_steps);
        (self.calls_left_out, self.last_float_size) = (0, None);
        Ok(())
    }

    fn pass_arguments(&mut self) -> Result<(), Stop> {
        let taken = &mut self.after_words(0);
        for (position, argument) in self.request.arguments.iter().enumerate() {
            let value = self.place(argument, &format!("argument {}", position + 1))?;
            let place = match *argument {
                Argument::Float { size, .. } => {
                    self.last_float_size = Some(size);
                    self.float_place(taken, size)?
                }
                _ => self.word_place(taken)?,
            };
            self.set(place, value.into())?;
        }
        Ok(())
    }

    /// Gives the word that stands for it.
    fn place(&mut self, argument: &Argument, name: &str) -> Result<u64, Stop> {
        match argument {
            Argument::Integer(value) | Argument::Float { bits: value, .. } => Ok(*value),
            Argument::Buffer { bytes, size } => {
                let address = self.memory.allocate(name, *size)?;
                self.memory.write(address, bytes).map(|()| address)
            }
            Argument::List(items) => {
                let word = self.convention.word;
                let table = self.memory.allocate(name, (items.len() as u64 + 1) * word)?;
                for (index, item) in items.iter().enumerate() {
                    let value = self.place(item, &format!("{name}[{index}]"))?;
                    self.set(self.word_at(table + index as u64 * word), value.into())?;
                }
                Ok(table)
            }
        }
    }
}

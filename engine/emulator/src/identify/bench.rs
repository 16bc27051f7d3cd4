//! A process whose C library has started, in which one call after another is tried and undone.

use super::Inquiry;
use super::specimen::Value;
use crate::kernel::{Kernel, Request};
use crate::machine::Machine;
use crate::{Start, Stop};

pub const ARGUMENTS: usize = 6;
const BUFFER_SIZE: u64 = 64;
/// So that the low bits of an address tell which argument it is, and `free` finds zeros before it.
const BUFFER_STRIDE: u64 = 0x100;
const STEPS_TO_START: u64 = 2_000_000;
const STEPS_FOR_A_CALL: u64 = 30_000;
const ENVIRONMENT: &[u8] = b"PQ=xyz\0";
const AT_PAGESZ: u64 = 6;
const AT_RANDOM: u64 = 25;

/// What a call did.
pub struct Trial {
    /// `None` if it did not return.
    pub result: Option<u64>,
    pub arguments: Vec<u64>,
    pub buffers: Vec<Vec<u8>>,
    /// What the result points to, unless that is an argument.
    pub pointee: Option<Vec<u8>>,
    pub written: Vec<u8>,
    /// What it changed in the library's own memory, where a stream's buffer is.
    pub kept: Vec<u8>,
    pub requests: Vec<Request>,
    pub steps: u64,
}

pub struct Bench<'a> {
    pub machine: Machine<'a>,
    /// Where and why the start-up code stopped before `main`.
    pub stopped: Option<(u64, Stop)>,
    inquiry: &'a Inquiry,
    top: u64,
    buffers: u64,
    ready: (Vec<u8>, Option<Kernel>),
}

impl<'a> Bench<'a> {
    pub fn new(mut machine: Machine<'a>, inquiry: &'a Inquiry) -> Result<Self, Stop> {
        let top = machine.power_on()?;
        let buffers = machine.memory.allocate("arguments", (ARGUMENTS as u64 + 1) * BUFFER_STRIDE)?;
        machine.install_kernel(&inquiry.system_registers)?;
        let text = machine.memory.allocate("environment", BUFFER_SIZE)?;
        machine.memory.write(text, ENVIRONMENT)?;
        let auxiliary = inquiry.auxiliary.iter().chain(&[AT_PAGESZ, crate::PAGE_SIZE, AT_RANDOM]);
        let words = [1, text, 0, text, 0].into_iter().chain(auxiliary.copied()).chain([text]);
        for (word, index) in words.zip(0..) {
            machine.set(machine.word_at(top + index * machine.convention.word), word.into())?;
        }
        machine.begin(&inquiry.run.start, top)?;
        machine.set_register(&machine.convention.stack_pointer, top)?;
        machine.max_steps = STEPS_TO_START;
        machine.until = inquiry.run.until;
        // One that stops early may still have set up enough.
        let stopped = machine.run().err().map(|reason| (machine.pc, reason));
        machine.memory.settle();
        machine.output.clear();
        machine.kernel.iter_mut().for_each(Kernel::forget);
        let ready = (machine.registers.clone(), machine.kernel.clone());
        Ok(Self { machine, inquiry, top: top / 16 * 16 - 0x1_0000, buffers, ready, stopped })
    }

    /// `None` if the program lacks a stream that the call needs.
    pub fn call(&mut self, function: &Start, values: &[Value]) -> Option<Trial> {
        let buffer = |index: usize| self.buffers + (index as u64 + 1) * BUFFER_STRIDE;
        let machine = &mut self.machine;
        machine.memory.roll_back();
        (machine.registers, machine.kernel) = self.ready.clone();
        (machine.steps, machine.max_steps) = (0, STEPS_FOR_A_CALL);
        machine.begin(function, self.top).ok()?;
        let mut arguments = Vec::new();
        for index in 0..ARGUMENTS {
            arguments.push(match values.get(index).unwrap_or(&Value::Number(0)) {
                Value::Number(number) => *number as u64,
                Value::Text(text) => {
                    machine.memory.write(buffer(index), text).map(|()| buffer(index)).ok()?
                }
                Value::Input => self.inquiry.input?,
                Value::Output => self.inquiry.output?,
            });
            let place = machine.word_place(&mut machine.after_words(index)).ok()?;
            machine.set(place, arguments[index].into()).ok()?;
        }
        let result = machine.run().and_then(|()| machine.register(&machine.convention.result)).ok();
        let is_argument = |address| (self.buffers..buffer(ARGUMENTS)).contains(&address);
        let mut kept = Vec::new();
        for (start, page) in machine.memory.pages.iter().filter(|(start, _)| !machine.is_stack(**start)) {
            if let Some(original) = page.original.as_ref().filter(|_| !is_argument(*start)) {
                kept.extend(
                    page.bytes.iter().zip(original).filter(|(now, then)| now != then).map(|(now, _)| *now),
                );
            }
        }
        let is_elsewhere = |address: &u64| *address >= crate::PAGE_SIZE && !is_argument(*address);
        Some(Trial {
            buffers: (0..ARGUMENTS)
                .filter_map(|index| machine.memory.bytes(buffer(index), BUFFER_SIZE).ok())
                .collect(),
            pointee: result.filter(is_elsewhere).and_then(|address| machine.memory.bytes(address, 8).ok()),
            written: std::mem::take(&mut machine.output),
            requests: machine.kernel.take()?.requests,
            steps: machine.steps,
            result,
            arguments,
            kept,
        })
    }
}

//! Calls one function of a program, by interpreting its p-code.
//!
//! Nothing reaches the real machine. What is not modelled, be it an instruction, a library function or
//! memory that only a running process would have, stops the run with a reason.

mod arithmetic;
mod calls;
mod entering;
mod floats;
mod identify;
mod kernel;
mod library;
mod machine;
mod memory;
mod passing;
mod report;
mod vectors;

use std::ops::Range;

use regate_image::Convention;
use regate_sleigh::Engine;
use serde::{Deserialize, Serialize};

pub use calls::ANY_IMPORT;
pub use identify::{Findings, Inquiry, identify};
pub use memory::PAGE_SIZE;
pub use report::{CallMade, Change, Outcome, Pointee};

/// Why a run cannot go on.
type Stop = String;

pub trait Program {
    /// The [`PAGE_SIZE`] bytes at `address`, and which addresses among them are mapped.
    fn page(&mut self, address: u64) -> (Vec<u8>, Vec<Range<u64>>);
    /// The function that starts at `address`.
    fn function(&mut self, address: u64) -> Option<Function>;
    /// The function that a library exports by this name.
    fn library_function(&mut self, name: &str) -> Function;
    /// What the kernel calls the system call with this number.
    fn system_call(&mut self, number: u64) -> Option<String>;
    /// What a variable at `address` is called.
    fn variable(&mut self, address: u64) -> Option<String>;
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Its standard name, if it is a library's function.
    pub library_name: Option<String>,
    /// False for an import.
    pub has_code: bool,
    pub no_return: bool,
    /// How many words it takes, if that is known.
    pub arguments: Option<usize>,
    /// The bytes of arguments that it takes off the stack, if that is known.
    pub pops: Option<u64>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub enum Argument {
    Integer(u64),
    /// Passed as a pointer to these bytes, padded with zeros to `size`.
    Buffer {
        bytes: Vec<u8>,
        size: u64,
    },
    /// Of 4 or 8 bytes.
    Float {
        bits: u64,
        size: u32,
    },
    /// Passed as a pointer to these words and a null, like `argv`.
    List(Vec<Argument>),
}

/// Whose floats these are, which decides how they are rounded and passed.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum Floats {
    X87,
    Sse,
    Aarch64,
    Unknown,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Start {
    pub address: u64,
    pub thumb: bool,
    /// Those that the code expects, such as `gp`.
    pub registers: Vec<(String, u64)>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Run {
    pub start: Start,
    /// Reaching it ends the run.
    pub until: Option<u64>,
    pub constructors: Vec<Start>,
    pub arguments: Vec<Argument>,
    /// Set before the start.
    pub registers: Vec<(String, Argument)>,
    /// Written before the start.
    pub memory: Vec<(u64, Vec<u8>)>,
    /// Functions to skip, by name, and what each returns.
    pub stubs: Vec<(String, u64)>,
    /// The start of [`SCRATCH_SIZE`] bytes that the program does not map.
    pub scratch: u64,
    pub max_steps: u64,
    pub floats: Floats,
    /// Those for arguments, in order. The first also takes the result.
    pub float_registers: Vec<String>,
    pub windows: bool,
    /// Those that the program links.
    pub libraries: Vec<String>,
}

/// Room for the stack, the arguments and the heap.
pub const SCRATCH_SIZE: u64 = 256 << 20;

pub fn run(engine: &mut Engine, convention: &Convention, program: &mut dyn Program, run: &Run) -> Outcome {
    let mut machine = machine::Machine::new(engine, convention, program, run);
    let ending = machine.enter().and_then(|()| machine.run());
    machine.report(ending)
}

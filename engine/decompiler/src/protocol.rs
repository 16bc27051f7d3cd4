//! What passes between a worker and its host, as one line of JSON each.
//!
//! The host sends a [`Language`](crate::Language) once, and then one [`Request`] at a time. The worker replies
//! with any number of [`Reply::Ask`], each of which gets a list of [`Answer`]s, and then with [`Reply::Done`].

use std::ops::Range;

use regate_emulator::{Findings, Inquiry, Outcome, Run};
use serde::{Deserialize, Serialize};

use crate::types::{Definition, Prototype, Type};
use crate::{Decompiled, Line};

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// While it stays the same, so do all answers.
    pub epoch: u64,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Decompile {
        job: Job,
        with_ssa: bool,
    },
    Lift {
        ranges: Vec<Range<u64>>,
        thumb: bool,
    },
    Emulate(Run),
    Identify(Inquiry),
    /// The parameters of the functions at these addresses.
    Recover(Vec<u64>),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ask(Vec<Question>),
    Done(Result<Product, String>),
}

#[derive(Serialize, Deserialize)]
pub enum Product {
    /// With the questions whose answers it rests on.
    Decompiled(Decompiled, Vec<Question>),
    /// One line for each operation.
    Lifted(Vec<Line>),
    Emulated(Box<Outcome>),
    Identified(Findings),
    Recovered(Vec<Option<Parameters>>),
}

/// What a function takes, in the order of its usual calling convention.
#[derive(Serialize, Deserialize)]
pub struct Parameters {
    pub each: Vec<Parameter>,
    /// If not, it is variadic, or may hand on more to code that cannot be read.
    pub are_all: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Parameter {
    Text,
    Float { size: u64 },
    Other { size: u64 },
}

/// An indirect jump, and the targets that the analysis knows.
pub type Switch = (u64, Vec<u64>);

/// Several jumps through one table.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Dispatch {
    pub(crate) table: u64,
    pub(crate) entry_size: u8,
    pub(crate) targets: Vec<u64>,
    /// Each load of an entry, with the jump to it.
    pub(crate) sites: Vec<(u64, u64)>,
}

/// One function to decompile.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Job {
    pub(crate) entry: u64,
    pub(crate) thumb: bool,
    pub(crate) ranges: Vec<Range<u64>>,
    pub(crate) registers: Vec<(String, u64)>,
    pub(crate) calls: Vec<Call>,
    /// A few calls of it: the caller, the instruction, and whether that is Thumb code.
    pub(crate) callers: Vec<(u64, u64, bool)>,
    pub(crate) hints: Vec<Hint>,
    /// What its code refers to, sorted.
    pub(crate) references: Vec<u64>,
    /// Whether a number that is not among `references` is no address. In a program that is linked at zero,
    /// any size or flag could pass for one.
    pub(crate) references_are_complete: bool,
    /// Each call with the string that would be its format, going by the order of the code alone.
    pub(crate) likely_formats: Vec<(u64, u64)>,
    pub(crate) switches: Vec<Switch>,
    pub(crate) dispatches: Vec<Dispatch>,
    pub(crate) locals: Vec<Local>,
    /// By the variable's key in the notebook.
    pub(crate) renames: Vec<(String, String)>,
    pub(crate) retypes: Vec<(String, Type)>,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub struct Call {
    pub(crate) at: u64,
    pub(crate) to: u64,
    pub(crate) tail: bool,
    /// It leads to `to` on every path, even if it is indirect.
    pub(crate) certain: bool,
    pub(crate) dead_end: bool,
}

/// What the instruction at an address is for, where its p-code would mislead.
#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub enum Hint {
    Returns(u64),
    /// On ARM, it pushes `r3` to align the stack, which looks like passing it on.
    Pads(u64),
    EntersKernel(u64),
}

/// A variable in the frame.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Local {
    pub(crate) name: String,
    /// From the stack pointer on entry.
    pub(crate) offset: i64,
    pub(crate) ctype: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Question {
    Bytes {
        address: u64,
        length: u64,
    },
    Place(u64),
    /// Those of the function at this address.
    Calls(u64),
    Switches(u64),
    Definition(String),
    /// A library's function that the program looks up while it runs.
    Exported(String),
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub enum Answer {
    Bytes { base64: String, mapped: Vec<Range<u64>> },
    Place(Place),
    Calls(Vec<Call>),
    Switches(Vec<Switch>),
    Definition(Option<Definition>),
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Place {
    pub(crate) read_only: bool,
    pub(crate) symbol: Option<Symbol>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Symbol {
    pub address: u64,
    pub name: String,
    pub kind: SymbolKind,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) enum SymbolKind {
    Function(Callee),
    Typed(Type),
    /// So many bytes of unknown type.
    Sized(u64),
    /// As wide as it is used, up to so many bytes.
    Unsized(u64),
    Label,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Callee {
    pub prototype: Option<Prototype>,
    /// Its standard name, if it is a library's function.
    pub library_name: Option<String>,
    /// The words of arguments that its mangled name shows.
    pub least_arguments: usize,
    /// The size of each float that it shows.
    pub floats: Vec<u64>,
    pub no_return: bool,
    /// The bytes of arguments that its `ret` takes off the stack.
    pub pops: Option<u64>,
    /// The p-code that replaces a call to it.
    pub fixup: Option<String>,
    pub has_code: bool,
    pub thumb: bool,
}

//! The arguments and results of the verbs that are the same on every engine.

mod code;
mod listing;
mod lists;

pub use code::{Code, CodeArguments, Form, FunctionCode, IlArguments};
pub use listing::{DisassembleArguments, InstructionRow};
pub use lists::{Direction, FunctionRow, ListArguments, XrefRow, XrefsArguments};

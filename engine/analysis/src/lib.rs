//! Finds the functions, references and strings of an image.
//!
//! [`analyze`] does no I/O, uses all cores, and gives the same result on any number of them.

mod analysis;
mod arch;
mod blocks;
mod discover;
mod function;
mod hints;
mod layout;
mod pipeline;
mod pointers;
mod references;
mod sorted;
mod strings;
mod text;
mod trace;

pub use analysis::Analysis;
pub use blocks::{Block, Edge, EdgeKind};
pub use function::{Function, JumpTable, Origin, Thunk};
pub use hints::Hints;
pub use pipeline::analyze;
pub use references::{Reference, ReferenceKind};
pub use strings::{Encoding, StringLiteral};
pub use text::{Disassembler, FlowKind, Instruction, Scanner, Unsupported};

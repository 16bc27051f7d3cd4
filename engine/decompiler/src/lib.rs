//! Decompiles, lifts and emulates functions.
//!
//! The work is done by a [`worker`] process, which holds Ghidra's C++ and nothing of any program. It is sent
//! a [`Task`](protocol::Task), and asks [`Question`](protocol::Question)s about bytes, symbols and types, which a
//! [`Feed`] answers. A result depends on nothing else, so it stays valid until one of those answers changes.

pub mod dataflow;
mod feed;
mod language;
mod listing;
pub mod protocol;
mod system_calls;
mod types;
pub mod worker;

pub use feed::{
    Facts, Feed, Notes, VariableEdit, is_resolver, is_stack_probe, is_standard_member, library_arity,
    library_signature, literal_at, standard_stream,
};
pub use language::Language;
pub use listing::{Argument, CallSite, Decompiled, Line};
pub use regate_emulator as emulator;
pub use regate_sleigh::Ssa;

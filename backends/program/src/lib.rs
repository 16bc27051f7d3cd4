//! A workspace binary as every backend sees it.
//!
//! A [`Library`] turns a path into a [`Binary`]: content, identity and the notebook's state. If the
//! native engine can load it, that gives a [`Program`], which knows its names and resolves an [`At`].
//! Both are views for one call; what is costly behind them is cached by content.

mod arity;
mod at;
mod binary;
mod builds;
pub mod constants;
mod library;
pub mod listing;
mod lookup;
mod names;
mod program;
pub mod references;
mod runner;
pub mod seeds;
mod startup;
pub mod verbs;

pub use arity::Arity;
pub use at::{AddressSpace, At, spelled_address};
pub use binary::{Binary, BinaryId};
pub use library::Library;
pub use program::Program;
pub use runner::Runner;

//! The tools that write the notebook and read it back.

mod annotate;
mod annotations;
mod archive;
mod export;
mod history;
mod patch;
mod query;
mod rows;
mod script;
pub mod typed;
mod types;

use regate_kit::Tool;

pub use rows::content;

use crate::Native;

pub fn tools() -> [Tool<Native>; 6] {
    [annotate::tool(), annotations::tool(), types::tool(), patch::tool(), history::tool(), export::tool()]
}

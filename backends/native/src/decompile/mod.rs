//! The tools that rest on the decompiler.

mod code;
mod dataflow;
mod emulate;
mod identify;
mod il;
pub mod whole;

use regate_kit::Tool;

pub use regate_decompiler::worker::serve as serve_worker;

use crate::Native;

pub fn tools() -> Vec<Tool<Native>> {
    vec![code::tool(), il::tool(), dataflow::tool(), emulate::tool(), identify::tool()]
}

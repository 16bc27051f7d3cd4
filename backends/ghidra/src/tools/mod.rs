//! The tools. Their descriptions are short because every client pays for them.

mod adopt;
mod api;
mod code;
mod emulate;
mod export;
mod function;
mod graphs;
mod import;
mod lists;
mod memory;
mod programs;
mod script;
pub mod server;

use regate_kit::Effect::{Edits, Explores, Overwrites, Prepares, Reads, RunsCode};
use regate_kit::Tool;

use crate::Ghidra;

pub fn all() -> Vec<Tool<Ghidra>> {
    vec![
        Tool::new(
            "decompile",
            "Ghidra's C for functions. Needs no import, and answers while analysis runs.",
            Reads,
            code::decompile,
        ),
        Tool::new("disassemble", "Ghidra's listing.", Reads, code::disassemble),
        Tool::new("pcode", "P-code: raw, of each instruction, or the decompiler's ssa.", Reads, code::pcode),
        Tool::new("functions", "Functions that Ghidra found. Waits for analysis.", Reads, lists::functions),
        Tool::new("function", "Signature, variables, callers and callees.", Reads, function::function),
        Tool::new("xrefs", "Ghidra's cross-references.", Reads, lists::xrefs),
        Tool::new("blocks", "A function's basic blocks.", Reads, graphs::blocks),
        Tool::new("callgraph", "Callees or callers, to a depth.", Reads, graphs::callgraph),
        Tool::new("strings", "Strings that Ghidra defined.", Reads, lists::strings),
        Tool::new("symbols", "Imports, exports, labels or memory blocks.", Reads, lists::symbols),
        Tool::new("types", "List data types, or show one by `name`.", Reads, lists::types),
        Tool::new(
            "search",
            "Find bytes (hex, ?? wildcards), text, a constant or instruction text.",
            Reads,
            memory::search,
        ),
        Tool::new("read", "Bytes of Ghidra's memory.", Reads, memory::read),
        Tool::new(
            "emulate",
            "Call a function in Ghidra's emulator, or go on with a `session`.",
            Explores,
            emulate::emulate,
        ),
        Tool::new(
            "script",
            "Run Java: a GhidraScript, or statements using currentProgram and println. Changes are kept unless it fails.",
            RunsCode,
            script::script,
        ),
        Tool::new(
            "api",
            "Search Ghidra's Java classes and methods. A class's name lists its members.",
            Reads,
            api::api,
        ),
        Tool::new(
            "import",
            "Only to choose how Ghidra loads a file, or to wait for analysis.",
            Prepares,
            import::import,
        ),
        Tool::new(
            "programs",
            "List programs and their analysis, or delete one.",
            Overwrites,
            programs::programs,
        ),
        Tool::new(
            "adopt",
            "Add Ghidra's functions, names and jump targets to the notebook.",
            Edits,
            adopt::adopt,
        ),
        Tool::new(
            "export",
            "Write a .gzf with the notebook applied, for Ghidra's GUI.",
            Overwrites,
            export::export,
        ),
        Tool::new(
            "server",
            "Use a Ghidra Server. open and checkout write `binary`; checkin sends its notebook and script edits.",
            Overwrites,
            server::server,
        ),
    ]
}

//! The native engine's tools.

mod decompile;
mod diff;
mod disassemble;
mod files;
mod filtering;
mod function;
mod functions;
mod graph;
mod linkage;
mod load;
mod notebook;
mod read;
mod report;
mod resources;
mod search;
mod sections;
mod strings;
mod triage;
mod xrefs;
mod yara;

use std::process::ExitCode;
use std::time::Duration;

use regate_decompiling::Decompiler;
use regate_kit::{Access, Backend, Context, Needs, hex_text};
use regate_program::{Library, constants, listing};

pub use decompile::serve_worker as serve_decompiler_worker;

const DEFAULT_MEMORY_MB: u64 = 2048;
const DEFAULT_TIMEOUT_SECONDS: u64 = 120;

struct Native {
    library: Library,
    /// For scans, whose cost the caller's pattern decides.
    timeout: Duration,
    rules: yara::RuleCache,
    decompiler: Decompiler,
}

pub fn serve(context: Context) -> ExitCode {
    regate_kit::serve_with_resources("native", context, Some(resources::RESOURCES), |context| {
        let confinement =
            context.confine("native", Needs { workspace: Access::Write, ..Library::needs(context)? })?;
        let state = Native {
            library: Library::new(context, context.settings.memory_bytes_or(DEFAULT_MEMORY_MB))?,
            timeout: context.settings.timeout_or(DEFAULT_TIMEOUT_SECONDS),
            rules: yara::RuleCache::default(),
            decompiler: Decompiler::new(confinement, &context.settings)?,
        };
        let tools = vec![
            files::binaries_tool(),
            files::upload_tool(),
            load::tool(),
            triage::tool(),
            functions::tool(),
            function::tool(),
            disassemble::tool(),
            xrefs::tool(),
            strings::tool(),
            linkage::imports::tool(),
            linkage::exports::tool(),
            linkage::symbols::tool(),
            sections::tool(),
            read::tool(),
            graph::cfg::tool(),
            graph::callgraph::tool(),
            search::tool(),
            yara::tool(),
            diff::tool(),
        ];
        Ok(Backend {
            state,
            tools: tools.into_iter().chain(decompile::tools()).chain(notebook::tools()).collect(),
        })
    })
}

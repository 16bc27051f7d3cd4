//! `export`: the program as a file for Ghidra's GUI.

use std::fmt;

use regate_kit::{Call, Result, ensure, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::open::Need;
use crate::session::LONG_TIMEOUT;
use crate::store::PACKED;
use crate::view::View;
use crate::{Ghidra, overlay};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    binary: String,
    path: Option<String>,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Exported {
    path: String,
    size: u64,
    notes: Vec<String>,
}

pub fn export(
    ghidra: &Ghidra,
    call: &Call,
    Arguments { binary, path, overwrite }: Arguments,
) -> Result<Exported> {
    let workspace = ghidra.library.workspace();
    let source = workspace.find(&binary)?;
    let path = path.unwrap_or_else(|| source.to_string());
    // Ghidra knows the format only by this ending.
    let is_packed = path.trim().to_lowercase().ends_with(".gzf");
    let destination =
        workspace.destination(&if is_packed { path } else { format!("{}.gzf", path.trim()) })?;
    ensure!(destination != source, "That would replace the binary itself. Give another `path`.");
    ghidra.with(call, &binary, Need::Analysis, |view| {
        let (bytes, warnings) = pack(view)?;
        workspace.write(&destination, &bytes, 0o666, overwrite)?;
        let notes = view.notes().into_iter().chain(warnings.into_iter().take(5)).collect();
        Ok(Exported { path: destination.to_string(), size: bytes.len() as u64, notes })
    })
}

/// The program with the whole notebook, and what Ghidra refused of that.
pub fn pack(view: &View) -> Result<(Vec<u8>, Vec<String>)> {
    let functions = overlay::edited_functions(view.subject).into_iter().map(|address| {
        Ok(json!({ "address": address, "variables": overlay::variables(view.subject, address)? }))
    });
    let (functions, handover) = (functions.collect::<Result<Vec<_>>>()?, view.jvm.handover()?);
    let request =
        json!({ "output": handover.path(PACKED), "name": view.subject.name(), "functions": functions });
    let warnings = view.tell("export", request, LONG_TIMEOUT)?;
    Ok((handover.read(PACKED)?, warnings))
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, &self.notes)?;
        write!(
            f,
            "Wrote {} ({}). In Ghidra, open it with File > Import File.",
            text::quote(&self.path),
            text::size(self.size)
        )
    }
}

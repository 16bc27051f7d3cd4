//! `adopt`: puts into the notebook what Ghidra found and the native engine did not.

use std::collections::HashSet;
use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Error, Explain, Result, text};
use regate_notebook::{Draft, Entry};
use regate_program::seeds::Seeds;
use regate_program::verbs::FunctionRow;
use regate_program::{Program, spelled_address};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Ghidra;
use crate::open::Need;

/// The tag on an indirect jump whose text lists its targets.
const JUMP_TAG: &str = "jump_targets";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    binary: String,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Adopted {
    functions: Vec<Address>,
    /// Where a function got Ghidra's name.
    names: Vec<Address>,
    jumps: Vec<Address>,
    dry_run: bool,
}

pub fn adopt(ghidra: &Ghidra, call: &Call, Arguments { binary, dry_run }: Arguments) -> Result<Adopted> {
    ghidra.with(call, &binary, Need::Analysis, |view| {
        let program =
            view.subject.native.as_ref().context("The other engines do not read this file as Ghidra does")?;
        let (seeds, rows) = (view.share_seeds()?, view.ask::<Vec<FunctionRow>>("functions", json!({}))?);
        let mut adopted = Adopted { dry_run, ..Adopted::default() };
        let edit = |draft: &mut Draft| {
            adopted.take(program, &seeds, &rows, draft);
            Ok::<_, Error>("adopt what Ghidra found".to_owned())
        };
        if dry_run { program.notebook().dry_run(edit).map(drop) } else { program.edit(edit).map(drop) }?;
        Ok(adopted)
    })
}

impl Adopted {
    /// What the notebook already says always stays.
    fn take(&mut self, program: &Program, seeds: &Seeds, rows: &[FunctionRow], draft: &mut Draft) {
        let add = |draft: &mut Draft, entry: Entry, list: &mut Vec<Address>| {
            if draft.get(&entry.key()).is_none() {
                list.extend(entry.address());
                draft.put(entry);
            }
        };
        let (image, analysis) = (program.image(), program.analysis());
        for function in &seeds.functions {
            let address = function.address;
            if image.is_code(address) && analysis.function_at(address).is_none() {
                add(
                    draft,
                    Entry::Function { address, defined: true, thumb: function.thumb },
                    &mut self.functions,
                );
            }
        }
        for FunctionRow { address, name, flags, .. } in rows {
            let is_made_up =
                name.contains("FUN_") || name.rsplit(':').next().and_then(spelled_address).is_some();
            let is_telling =
                !is_made_up && !name.starts_with('_') && !flags.iter().any(|flag| flag == "thunk");
            let is_free = program.given_name(*address).is_none() && draft.address_of(name).is_none();
            let is_inferred = image.role_at(*address).is_some()
                || analysis.function_at(*address).is_some_and(|function| function.name.is_some());
            if is_telling
                && is_free
                && !is_inferred
                && image.is_code(*address)
                && !name.contains(char::is_control)
            {
                add(draft, Entry::Name { address: *address, name: name.clone() }, &mut self.names);
            }
        }
        let resolved: HashSet<_> = analysis
            .functions()
            .iter()
            .flat_map(|function| &function.jump_tables)
            .map(|table| table.jump)
            .collect();
        for jump in
            seeds.jumps.iter().filter(|jump| !resolved.contains(&jump.from) && image.is_code(jump.from))
        {
            let text = text::list(&jump.targets, usize::MAX);
            add(draft, Entry::Tag { address: jump.from, tag: JUMP_TAG.into(), text }, &mut self.jumps);
        }
    }
}

impl fmt::Display for Adopted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("function", &self.functions), ("name", &self.names), ("jump", &self.jumps)];
        if parts.iter().all(|(_, list)| list.is_empty()) {
            return f.write_str("Ghidra found nothing that the native engine and the notebook lack.");
        }
        f.write_str(if self.dry_run {
            "It would adopt:"
        } else {
            "Adopted, as one edit that native__history can undo:"
        })?;
        let mut present = parts.iter().filter(|(_, list)| !list.is_empty());
        present.try_for_each(|(noun, list)| {
            write!(f, "\n{}: {}", text::count(list.len(), noun), text::list(*list, 20))
        })
    }
}

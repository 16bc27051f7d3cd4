//! `identify`: names what a stripped static program calls in its C library.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use regate_decompiler::standard_stream;
use regate_image::{Address, SectionKind};
use regate_kit::{Call, Effect, Error, Result, Tool, ensure, text};
use regate_notebook::{Draft, Entry};
use regate_program::Program;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Native;

const STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];
const MOST_SHOWN: usize = 300;

pub fn tool() -> Tool<Native> {
    let description = "Name the C library functions that a stripped static Linux program calls, by how they behave \
        in the emulator. The names go into the notebook, as one undo step.";
    Tool::new("identify", description, Effect::Edits, identify)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
struct Named {
    address: Address,
    name: String,
}

#[derive(Serialize, JsonSchema)]
struct Identified {
    named: Vec<Named>,
    /// Called library functions that are still nameless.
    unknown: Vec<Address>,
    /// Why some could not be tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    dry_run: bool,
}

/// The variables through which the program's own code reaches the standard streams.
fn streams(program: &Program) -> BTreeSet<(Address, String)> {
    let (image, analysis) = (program.image(), program.analysis());
    let used = program
        .own_functions()
        .flat_map(|function| analysis.references_of(function))
        .map(|reference| reference.to);
    let variables = used.flat_map(|to| [Some(to), image.read_pointer(to)]).flatten().filter(|at| {
        program.given_name(*at).is_none()
            && image.section_at(*at).is_some_and(|it| it.kind != SectionKind::Got)
    });
    variables
        .filter_map(|at| Some((at, STREAMS[standard_stream(image, image.read_pointer(at)?)?].into())))
        .collect()
}

fn identify(native: &Native, call: &Call, Arguments { binary, dry_run }: Arguments) -> Result<Identified> {
    let program = native.library.program(&binary)?;
    ensure!(
        program.library_start().is_some(),
        "No linked-in C library was found: this works on static ELF programs that have a `main`. For others, \
         r2__signatures matches the functions of a library that you have."
    );
    let mut unknown = program.nameless_library_callees();
    let found = native.decompiler.identify(call, &program, &unknown)?;
    unknown.retain(|address| !found.names.iter().any(|(known, _)| known == address));
    let mut named = Vec::new();
    let edit = |draft: &mut Draft| {
        for (address, stem) in found.names.iter().chain(&streams(&program)) {
            let mut names = [stem.clone()].into_iter().chain((2..).map(|count| format!("{stem}_{count}")));
            if draft.name(*address).is_none()
                && let Some(name) = names.find(|name| draft.address_of(name).is_none())
            {
                draft.put(Entry::Name { address: *address, name: name.clone() });
                named.push(Named { address: *address, name });
            }
        }
        Ok::<_, Error>("identify library functions".to_owned())
    };
    if dry_run { program.notebook().dry_run(edit).map(drop) } else { program.edit(edit).map(drop) }?;
    let note = found.stopped.map(|(at, reason)| {
        format!(
            "The program's start-up stopped at {at}, as {}.",
            reason.split(';').next().unwrap_or_default()
        )
    });
    Ok(Identified { named, unknown, note, dry_run })
}

impl fmt::Display for Identified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.named.iter().map(|each| format!("{} {}", each.address, each.name)).collect_vec();
        match (rows.is_empty(), self.dry_run) {
            (true, _) => write!(f, "Nothing more to name."),
            (_, true) => {
                write!(f, "Guessed from behaviour, and not saved: {}.", text::list(rows, MOST_SHOWN))
            }
            _ => write!(f, "Guessed from behaviour, and named: {}.", text::list(rows, MOST_SHOWN)),
        }?;
        if !self.unknown.is_empty() {
            write!(f, "\nUnknown: {}.", text::list(&self.unknown, 20))?;
        }
        self.note.iter().try_for_each(|note| write!(f, "\n{}", text::one_line(note)))
    }
}

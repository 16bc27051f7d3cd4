//! `annotate`: a batch of edits, all or nothing.

mod batch;
mod declarations;
mod definitions;
mod import;
mod labels;

use itertools::Itertools;
use regate_kit::{Call, Effect, Explain, Result, Tool, bail, ensure, text};
use regate_notebook::Draft;
use regate_program::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::batch::Batch;
pub(super) use self::labels::checked_name;
use super::rows::Written;
use crate::Native;
use crate::listing::word;

const MOST_EDITS: usize = 100_000;
const MOST_NOTES: usize = 8;

pub fn tool() -> Tool<Native> {
    let description =
        "Edit the notebook that every engine shares; all edits apply or none. Ops and their fields:
rename(at,name) comment(at,text) bookmark(at,text?) tag(at,name,text?) note(text,name?)
function(at,name?,type?=arm|thumb) data(at,type,name?) undefine(at)
types(text|file): C declarations or a whole header
prototype(at,text): like `int f(char *s)`
variable(at=function,variable,engine,name?,type?): one of that engine's decompilation
import(file): JSON from export.
remove=true deletes the op's entry (for types and notes, by name).";
    Tool::new("annotate", description, Effect::Edits, annotate)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    edits: Vec<Edit>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    op: Op,
    at: Option<At>,
    name: Option<String>,
    text: Option<String>,
    #[serde(rename = "type")]
    ctype: Option<String>,
    variable: Option<String>,
    engine: Option<Engine>,
    file: Option<String>,
    #[serde(default)]
    remove: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Rename,
    Comment,
    Bookmark,
    Tag,
    Note,
    Function,
    Data,
    Undefine,
    Types,
    Prototype,
    Variable,
    Import,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Engine {
    Native,
    R2,
    Ghidra,
    Angr,
}

impl Op {
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Rename => &["at", "name", "remove"],
            Self::Comment | Self::Bookmark => &["at", "text", "remove"],
            Self::Tag => &["at", "name", "text", "remove"],
            Self::Note => &["name", "text", "remove"],
            Self::Function | Self::Data => &["at", "name", "type", "remove"],
            Self::Undefine => &["at", "remove"],
            Self::Types => &["text", "file", "name", "remove"],
            Self::Prototype => &["at", "text", "type", "name", "remove"],
            Self::Variable => &["at", "variable", "engine", "name", "type", "remove"],
            Self::Import => &["file"],
        }
    }
}

impl Edit {
    /// A field that the op would ignore is a mistake, and its text would be lost.
    fn check_fields(&self) -> Result<()> {
        let filled = |field: &Option<String>| field.as_ref().is_some_and(|text| !text.is_empty());
        let given = [
            ("at", self.at.is_some()),
            ("name", filled(&self.name)),
            ("text", filled(&self.text)),
            ("type", filled(&self.ctype)),
            ("variable", filled(&self.variable)),
            ("engine", self.engine.is_some()),
            ("file", filled(&self.file)),
            ("remove", self.remove),
        ];
        match given.iter().find(|(field, is_given)| *is_given && !self.op.fields().contains(field)) {
            Some((field, _)) => bail!("it takes no `{field}`, only {}.", self.op.fields().join(", ")),
            None => Ok(()),
        }
    }

    fn title(&self) -> String {
        self.at.as_ref().map_or(word(&self.op), |at| format!("{} {at}", word(&self.op)))
    }
}

fn required<'a, T>(field: &'a Option<T>, name: &str) -> Result<&'a T> {
    field.as_ref().with_context(|| format!("it needs `{name}`."))
}

fn summary(edits: &[Edit]) -> String {
    match edits {
        [only] => only.title(),
        _ => {
            let counts = edits.iter().counts_by(|edit| edit.op);
            edits
                .iter()
                .map(|edit| edit.op)
                .unique()
                .map(|op| format!("{} {}", counts[&op], word(&op)))
                .join(", ")
        }
    }
}

fn annotate(native: &Native, call: &Call, arguments: Arguments) -> Result<Written> {
    let Arguments { binary, edits, dry_run } = arguments;
    ensure!((1..=MOST_EDITS).contains(&edits.len()), "Give 1 to {MOST_EDITS} edits, not {}.", edits.len());
    let binary = native.library.binary(&binary)?;
    let mut notes = Vec::new();
    let apply = |draft: &mut Draft| -> Result<String> {
        let variable_key =
            |program: &_, function, shown: &_| native.decompiler.variable_key(call, program, function, shown);
        let mut batch = Batch::new(&binary, native.library.workspace(), &variable_key, draft);
        for (index, edit) in edits.iter().enumerate() {
            call.check()?;
            let applied = edit.check_fields().and_then(|()| batch.apply(edit));
            applied.with_context(|| {
                format!("Nothing was changed. edits[{index}] ({}) is refused", edit.title())
            })?;
        }
        notes = batch.finish().context("Nothing was changed. The batch would break what the notebook has")?;
        Ok(summary(&edits))
    };
    let committed = if dry_run { binary.notebook().dry_run(apply) } else { binary.edit(apply) }?;
    let mut notes = Vec::from_iter(notes.into_iter().unique());
    if notes.len() > MOST_NOTES {
        let more = notes.split_off(MOST_NOTES).len();
        notes.push(format!("and {}.", text::count(more, "more note")));
    }
    Ok(Written::new(call, &committed, dry_run, notes))
}

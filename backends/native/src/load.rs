//! `load`: says how to read a file that does not say so itself.

use regate_image::LoadOptions;
use regate_kit::{Call, Effect, Error, Result, Tool};
use regate_notebook::{Entry, Key, Kind};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Native;
use crate::triage::Triage;

pub fn tool() -> Tool<Native> {
    let description = "Only for raw firmware, shellcode or a universal Mach-O: say how to read it. Every engine \
        remembers this. Answers with the triage.";
    Tool::new("load", description, Effect::Edits, load)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    #[serde(flatten)]
    options: LoadOptions,
}

fn load(native: &Native, _: &Call, Arguments { binary: path, options }: Arguments) -> Result<Triage> {
    let binary = native.library.binary(&path)?;
    if options == binary.notes().load_options().cloned().unwrap_or_default() {
        return binary.program().and_then(|program| Triage::of(&program));
    }
    let image = binary.load(&options, None)?;
    binary.notebook().commit::<Error>(|draft| {
        if options == LoadOptions::default() {
            draft.remove(&Key::named(Kind::Load, ""));
        } else {
            draft.put(Entry::Load { options });
        }
        Ok(format!("load as {} {} at {}", image.format, image.target.arch, image.base))
    })?;
    Triage::of(&binary.with_notes(binary.notebook().snapshot()?))
}

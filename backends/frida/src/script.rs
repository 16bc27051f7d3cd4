//! `script`: the caller's JavaScript, inside the process.

use std::collections::HashMap;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Explain, Result, Tool, ensure};
use regate_program::{AddressSpace, Program, spelled_address};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Frida;
use crate::messages::parse_json;
use crate::report::{Reading, Report};
use crate::session::Session;

pub const DEFAULT_NAME: &str = "script";
const MOST_BYTES: u64 = 16 << 20;

pub fn tool() -> Tool<Frida> {
    let description = "Load Frida 17 JavaScript (`source`, or a workspace `file`) in place of the script `name`. Gives \
        its last value. `regate.at(notebook name or file address)` is a pointer.";
    Tool::new("script", description, Effect::RunsCode, script)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    source: Option<String>,
    file: Option<String>,
    name: Option<String>,
    #[serde(default)]
    unload: bool,
}

fn script(frida: &Frida, call: &Call, arguments: Arguments) -> Result<Report> {
    let Arguments { session, source, file, name, unload } = arguments;
    let given = [source.is_some(), file.is_some(), unload].into_iter().filter(|given| *given).count();
    ensure!(given == 1, "Give one of `source`, `file` and `unload`.");
    let workspace = frida.library.workspace();
    let read = |file: String| {
        let bytes = workspace.read(&workspace.find(&file)?, MOST_BYTES)?;
        String::from_utf8(bytes).context("The script is not UTF-8. Save it as that")
    };
    let source = source.or(file.map(read).transpose()?);
    let (id, session) = frida.sessions.lease(call, &session)?;
    let name = name.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_NAME);
    let value = session.run_script(call, name, source.as_deref())?;
    Ok(session.report(call, id, Reading::within(Some(0.0))?)?.with(value, Vec::new()))
}

impl Session {
    /// With no `source`, unloads it.
    pub fn run_script(&self, call: &Call, name: &str, source: Option<&str>) -> Result<Option<Value>> {
        let source = source.map(|source| source.trim_start_matches('\u{feff}'));
        ensure!(
            source.is_none_or(|source| !source.contains('\0')),
            "The script holds a NUL byte. Save it as UTF-8."
        );
        let program = self.program()?;
        let names = program.zip(source).map(|(program, source)| names(&program, source)).unwrap_or_default();
        let request = json!({ "name": name, "source": source, "names": names });
        Ok(self.engine.ask::<Option<String>>(call, "script", request)?.as_deref().map(parse_json))
    }
}

/// For `regate.at`: the notebook's names, and those of the file that stand in quotes in `source`.
fn names(program: &Program, source: &str) -> HashMap<String, Address> {
    let quoted = source.contains("regate").then(|| source.split(['"', '\'', '`']).unique());
    let of_file = quoted.into_iter().flatten().filter_map(|name| {
        let named = program.named(name).ok()?.into_iter().unique().exactly_one().ok();
        Some((named.or_else(|| spelled_address(name))?, name))
    });
    of_file.chain(program.notes().names()).map(|(address, name)| (name.to_owned(), address)).collect()
}

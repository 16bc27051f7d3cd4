//! `registers`: reads and sets them.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use regate_kit::{Call, Effect, Page, Paging, Result, Tool, ensure, text};
use regate_program::At;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Debugger;
use crate::inspect::Register;
use crate::mi::{number, quote};
use crate::session::Debuggee;

pub fn tool() -> Tool<Debugger> {
    let description = "Read the general registers or those in `names`, after applying `set`.";
    Tool::new("registers", description, Effect::RunsCode, registers)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    set: BTreeMap<String, At>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Row {
    Word(Register),
    /// A vector or floating-point register, as gdb prints it.
    Wide {
        name: String,
        value: String,
    },
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(register) => register.fmt(f),
            Self::Wide { name, value } => write!(f, "{name} {value}"),
        }
    }
}

impl Debuggee {
    /// gdb would take a misspelt register for a new variable.
    fn register(&mut self, given: &str) -> Result<String> {
        let name = given.trim().trim_start_matches(['$', '%']).to_lowercase();
        let known = self
            .register_names()?
            .into_iter()
            .map(|(_, name)| name)
            .chain(["pc".into(), "sp".into()])
            .collect_vec();
        ensure!(
            known.contains(&name),
            "There is no register {}.{}",
            text::quote(given),
            text::did_you_mean(&name, &known)
        );
        Ok(name)
    }

    /// A name stands for its address in the process. A number is itself, except for the program counter.
    fn value_for(&mut self, register: &str, value: &At) -> Result<u64> {
        let given = value.to_string();
        let is_number = given.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '-');
        if is_number && !["pc", "rip", "eip"].contains(&register) {
            self.evaluate(&given)
        } else {
            self.locate(value)
        }
    }
}

fn registers(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    debugger.with_stopped(call, &arguments.session, |debuggee| {
        let mut names: Vec<_> = arguments.names.iter().map(|name| debuggee.register(name)).try_collect()?;
        for (name, value) in &arguments.set {
            let name = debuggee.register(name)?;
            let value = debuggee.value_for(&name, value)?;
            debuggee
                .gdb
                .ask(&format!("-data-evaluate-expression {}", quote(&format!("${name} = {value:#x}"))))?;
            names.push(name);
        }
        if names.is_empty() {
            names.extend(
                ["pc".into()].into_iter().chain(debuggee.general.iter().map(|(_, name)| name.clone())),
            );
        }
        let rows = names.into_iter().unique().map(|name| {
            let shown = debuggee.gdb.console(&format!("output/x ${name}"))?;
            Ok(match number(&shown.as_str().into()) {
                Some(value) => Row::Word(Register { word: debuggee.word(value), name }),
                None => Row::Wide { name, value: shown },
            })
        });
        Ok(Page::of(rows.collect::<Result<Vec<_>>>()?, Paging::default(), call.budget(), |row| row))
    })
}

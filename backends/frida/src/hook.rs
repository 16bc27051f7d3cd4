//! `hook`: reports the calls to a function, or the registers at an instruction.

use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Effect, Error, Explain, Many, Result, Tool, anyhow, bail, ensure, text};
use regate_program::{Arity, At, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Frida;
use crate::session::Session;

const MOST_CALLS: usize = 10_000;

pub fn tool() -> Tool<Frida> {
    let description = "Report the calls to functions, or the registers at instructions. `at` is a name or address \
        of the file or notebook, or an export (`open`, `libssl.so!SSL_write`).";
    Tool::new("hook", description, Effect::RunsCode, hook)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    #[serde(default)]
    at: Many<At>,
    #[serde(flatten)]
    manner: Manner,
    #[serde(default)]
    remove: Many<At>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Manner {
    /// How many to show
    arguments: Option<usize>,
    /// Replaces the result
    returns: Option<i64>,
    #[serde(default)]
    backtrace: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Hooks {
    hooks: Vec<String>,
    pub notes: Vec<String>,
}

impl fmt::Display for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, &self.notes)?;
        let hooks = if self.hooks.is_empty() { "none".into() } else { text::list(&self.hooks, 100) };
        write!(f, "Hooks: {}. frida__messages reads what they report.", text::one_line(&hooks))
    }
}

fn hook(frida: &Frida, call: &Call, arguments: Arguments) -> Result<Hooks> {
    let (_, session) = frida.sessions.lease(call, &arguments.session)?;
    session.hook(call, &arguments.at, &arguments.remove, &arguments.manner)
}

/// Where a hook goes: an address of the file, or else an exported symbol.
#[derive(Default)]
struct Site {
    name: String,
    address: Option<Address>,
    module: Option<String>,
    symbol: Option<String>,
    is_instruction: bool,
    /// Where the notebook would have its prototype.
    declared_at: Option<Address>,
    /// Why it is nothing in the file: the better message, if nothing exports it either.
    refusal: Option<Error>,
}

impl Site {
    fn find(program: Option<&Program>, at: &At) -> Result<Self> {
        // As an address, `libc.so.6!open` would mean the file's own `open`.
        let is_elsewhere = |program: &Program| {
            let own = program.path().relative().file_name().unwrap_or_default();
            let module = at.to_string().split_once('!').map(|(module, _)| module.trim().to_owned());
            module.is_some_and(|module| module.contains('.') && *own != *module)
        };
        let refusal = match program
            .filter(|program| !is_elsewhere(program))
            .map(|program| (program, program.resolve(at)))
        {
            Some((program, Ok(address))) => return Self::in_file(program, address),
            Some((_, Err(error))) => Some(error),
            None => None,
        };
        let name = match at {
            At::Text(name) if !name.trim().starts_with("0x") => name.trim(),
            _ => {
                return Err(
                    refusal.unwrap_or(anyhow!("An address needs the session's `binary`, and it has none."))
                );
            }
        };
        let (module, symbol) =
            name.rsplit_once('!').map_or((None, name), |(module, symbol)| (Some(module), symbol));
        Ok(Self {
            name: name.into(),
            module: module.map(String::from),
            symbol: Some(symbol.into()),
            refusal: refusal.filter(|_| module.is_none()),
            ..Self::default()
        })
    }

    fn in_file(program: &Program, address: Address) -> Result<Self> {
        let (name, declared_at) = (program.place(address), Some(address));
        if let Some(import) = program.import(address) {
            ensure!(!import.data, "{name} is a variable, so it cannot be hooked.");
            let name = name.replace("@got", "");
            return Ok(Self { name, symbol: Some(import.name.to_string()), declared_at, ..Self::default() });
        }
        let (address, _) = program.image().target.code_address(address);
        ensure!(program.image().is_code(address), "{name} is not code, so it cannot be hooked.");
        let function = program.function_around(address);
        let thumb = function.is_some_and(|function| function.thumb);
        let is_instruction = function.is_none_or(|function| function.entry != address);
        Ok(Self {
            name,
            address: Some(address + u64::from(thumb)),
            is_instruction,
            declared_at,
            ..Self::default()
        })
    }
}

#[derive(Deserialize)]
struct Changed {
    outcomes: Vec<Outcome>,
    hooks: Vec<String>,
}

#[derive(Deserialize)]
struct Outcome {
    error: Option<String>,
    /// A module that is not loaded yet.
    awaits: Option<String>,
}

impl Session {
    /// Changes all, or nothing.
    pub fn hook(&self, call: &Call, add: &[At], remove: &[At], manner: &Manner) -> Result<Hooks> {
        let Manner { arguments, returns, backtrace } = *manner;
        let arity = Arity::new(arguments)?;
        let program = self.program()?;
        let find =
            |all: &[At]| all.iter().map(|at| Site::find(program.as_ref(), at)).collect::<Result<Vec<_>>>();
        let (sites, removed) = (find(add)?, find(remove)?);
        if let Some(site) = sites.iter().find(|site| site.is_instruction && returns.is_some()) {
            bail!("`returns` needs the start of a function, and {} is not one.", site.name);
        }
        let add = Vec::from_iter(sites.iter().map(|site| {
            json!({
                "name": site.name,
                "address": site.address,
                "module": site.module,
                "symbol": site.symbol,
                "is_function": !site.is_instruction,
                "arguments": arity.of(program.as_ref(), site.declared_at, site.symbol.as_ref().unwrap_or(&site.name)),
                "returns": returns.map(|value| format!("{value:#x}")),
                "backtrace": backtrace,
                "most": MOST_CALLS,
            })
        }));
        let remove = Vec::from_iter(removed.iter().map(|site| &site.name));
        let changed: Changed = self.engine.ask(call, "hook", json!({ "add": add, "remove": remove }))?;

        let mut notes = Vec::new();
        for (Site { name, refusal, .. }, Outcome { error, awaits }) in sites.into_iter().zip(changed.outcomes)
        {
            let name = text::quote(&name);
            if let Some(error) = error {
                return Err(refusal.unwrap_or(anyhow!(error))).with_context(|| format!("Cannot hook {name}"));
            }
            notes.extend(
                awaits.map(|module| format!("{name} waits for a module named {}.", text::quote(&module))),
            );
        }
        Ok(Hooks { hooks: changed.hooks, notes })
    }
}

//! `function`: what Ghidra knows of one, short of its code.

use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Page, Result, text};
use regate_program::verbs::CodeArguments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ghidra;
use crate::open::Need;

const MOST_SHOWN: usize = 40;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Named {
    pub address: Address,
    pub name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Variable {
    name: String,
    #[serde(rename = "type")]
    ctype: String,
    storage: String,
    parameter: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Function {
    #[serde(flatten)]
    named: Named,
    size: u64,
    signature: String,
    convention: String,
    no_return: bool,
    thunk_of: Option<String>,
    comment: Option<String>,
    variables: Vec<Variable>,
    callers: Vec<Named>,
    callees: Vec<Named>,
    warnings: Vec<String>,
}

pub fn function(ghidra: &Ghidra, call: &Call, arguments: CodeArguments) -> Result<Page<Function>> {
    ghidra.with(call, &arguments.binary, Need::Analysis, |view| {
        let functions =
            arguments.at.iter().map(|at| view.ask("function", view.function_at(view.resolve(at)?)?));
        Ok(view.page(functions.collect::<Result<_>>()?, arguments.paging))
    })
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, text::one_line(&text::shorten(&self.name, 200)))
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::one_line(&format!("{} {} @ {}", self.ctype, self.name, self.storage)))
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let no_return = if self.no_return { ", never returns" } else { "" };
        writeln!(f, "{} ({} bytes, {}{no_return})", self.named, self.size, text::one_line(&self.convention))?;
        write!(f, "  {}", text::one_line(self.signature.trim()))?;
        let variables = |wanted| {
            text::list(self.variables.iter().filter(|variable| variable.parameter == wanted), MOST_SHOWN)
        };
        let parts = [
            ("thunk of", text::list(&self.thunk_of, 1)),
            ("comment", text::list(&self.comment, 1)),
            ("parameters", variables(true)),
            ("locals", variables(false)),
            ("callers", text::list(&self.callers, MOST_SHOWN)),
            ("callees", text::list(&self.callees, MOST_SHOWN)),
            ("warnings", text::list(&self.warnings, 3)),
        ];
        let mut present = parts.iter().filter(|(_, list)| !list.is_empty());
        present.try_for_each(|(title, list)| write!(f, "\n  {title}: {}", text::one_line(list)))
    }
}

//! `il`: functions as p-code.

use regate_decompiler::protocol::Product;
use regate_decompiling::Session;
use regate_kit::{Call, Effect, Result, Tool, bail};
use regate_program::verbs::{Code, CodeArguments, Form, IlArguments};

use super::code;
use crate::Native;

pub fn tool() -> Tool<Native> {
    let description = "P-code of functions: raw (each instruction's exact meaning) or ssa (simplified, with the C's variables).";
    Tool::new("il", description, Effect::Reads, il)
}

fn il(native: &Native, call: &Call, arguments: IlArguments) -> Result<Code> {
    let IlArguments { code: CodeArguments { binary, at, paging }, form } = arguments;
    let session = Session::new(&native.decompiler, call, native.library.program(&binary)?)?;
    code::window(&session, &at, paging, |function| {
        let lines = match form {
            Form::Ssa => session.decompile_with_ssa(function)?.ssa.unwrap_or_default().1,
            Form::Raw => match session.perform(session.feed().lifting(function))? {
                Product::Lifted(lines) => lines,
                _ => bail!("The decompiler answered something else."),
            },
        };
        Ok(code::text(&lines, true))
    })
}

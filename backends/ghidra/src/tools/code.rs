//! `decompile`, `pcode` and `disassemble`.

use regate_image::Address;
use regate_kit::{Call, Page, Result, ensure};
use regate_program::verbs::{
    Code, CodeArguments, DisassembleArguments, Form, FunctionCode, IlArguments, InstructionRow,
};
use serde::Deserialize;
use serde_json::Value;

use crate::Ghidra;
use crate::open::Need;
use crate::view::View;

const MOST_INSTRUCTIONS: usize = 100_000;

#[derive(Deserialize)]
struct Answer {
    address: Address,
    name: String,
    code: String,
    #[serde(default)]
    warnings: Vec<String>,
}

pub fn decompile(ghidra: &Ghidra, call: &Call, arguments: CodeArguments) -> Result<Code> {
    lines(ghidra, call, arguments, "decompile", |view, address| view.function_at(address))
}

pub fn pcode(ghidra: &Ghidra, call: &Call, IlArguments { code, form }: IlArguments) -> Result<Code> {
    match form {
        Form::Ssa => lines(ghidra, call, code, "high_pcode", |view, address| view.function_at(address)),
        Form::Raw => lines(ghidra, call, code, "pcode", |view, address| Ok(view.code_at(address))),
    }
}

fn lines(
    ghidra: &Ghidra,
    call: &Call,
    arguments: CodeArguments,
    method: &str,
    parameters: fn(&View, Address) -> Result<Value>,
) -> Result<Code> {
    ghidra.with(call, &arguments.binary, Need::Anything, |view| {
        let addresses = arguments.at.iter().map(|at| view.resolve(at)).collect::<Result<Vec<_>>>()?;
        let (mut functions, mut notes) = (Vec::new(), view.notes());
        for address in addresses {
            call.check()?;
            functions.push(
                match parameters(view, address).and_then(|parameters| view.ask(method, parameters)) {
                    Ok(Answer { address, name, code, warnings }) => {
                        notes.extend(warnings);
                        FunctionCode::new(address, name, Ok(code))
                    }
                    Err(error) => {
                        let name = view.subject.native.as_ref().and_then(|program| program.label(address));
                        FunctionCode::new(address, name.unwrap_or_default(), Err(error))
                    }
                },
            );
        }
        notes.truncate(8);
        Code::window(&functions, notes, arguments.paging, call.budget())
    })
}

pub fn disassemble(
    ghidra: &Ghidra,
    call: &Call,
    arguments: DisassembleArguments,
) -> Result<Page<InstructionRow>> {
    let in_all = arguments.count.unwrap_or(1).saturating_mul(arguments.at.len());
    ensure!(
        (1..=MOST_INSTRUCTIONS).contains(&in_all),
        "`count` must come to 1 to {MOST_INSTRUCTIONS} instructions."
    );
    ghidra.with(call, &arguments.binary, Need::Anything, |view| {
        let mut rows = Vec::new();
        for at in arguments.at.iter() {
            let mut parameters = view.code_at(view.resolve(at)?);
            parameters["count"] = arguments.count.into();
            rows.extend(view.ask::<Vec<InstructionRow>>("disassemble", parameters)?);
        }
        Ok(view.page(rows, arguments.paging.or_all()))
    })
}

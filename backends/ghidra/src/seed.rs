//! What the native engine tells Ghidra about a program.

use std::sync::Arc;

use itertools::Itertools;
use regate_analysis::{Encoding, Function, ReferenceKind, Thunk};
use regate_decompiler::protocol::Parameters;
use regate_decompiler::{is_resolver, is_stack_probe, is_standard_member, literal_at};
use regate_decompiling::Decompiler;
use regate_image::{Address, Arch};
use regate_kit::{Call, Result};
use regate_notebook::{Kind, Snapshot};
use regate_program::Program;
use serde_json::{Value, json};

/// What Ghidra's own analysis gets wrong. Functions and references it finds for itself, as a second opinion.
pub fn briefing(call: &Call, decompiler: &Decompiler, program: &Program) -> Result<Value> {
    let program = &unedited(program)?;
    let analysis = program.analysis();
    let functions = || analysis.functions().iter();
    let unusual = functions().filter(|function| {
        function.thunk.is_none() && (function.no_return || call_fixup(program, function).is_some())
    });
    let run_time_stubs = functions().filter(
        |function| matches!(function.thunk, Some(Thunk::Function(target)) if is_resolver(program.image(), target)),
    );
    let never_returning =
        functions().filter(|function| function.no_return).filter_map(|stub| program.import(stub.entry));
    let members = program.image().imports().iter().filter(|import| is_standard_member(&import.name));
    let taken = analysis.references().iter().filter(|reference| reference.kind == ReferenceKind::Address);
    Ok(json!({
        "unusual": Vec::from_iter(unusual.map(|function| describe(program, function, false))),
        "no_return_imports": Vec::from_iter(never_returning.map(|import| &import.name)),
        "member_imports": Vec::from_iter(members.map(|import| &import.name)),
        "signatures": signatures(call, decompiler, program),
        "variables": Vec::from_iter(written_constants(program)),
        "run_time_stubs": Vec::from_iter(run_time_stubs.map(|stub| stub.entry)),
        "strings": strings(program, taken.map(|reference| reference.to).sorted_unstable().dedup()),
    }))
}

/// The analysis is stored for good, so it must hold nothing that undo should take out.
fn unedited(program: &Program) -> Result<Program> {
    let mut notes = Snapshot::default().draft();
    program.notes().of_kind(Kind::Load).for_each(|entry| notes.put(entry.clone()));
    program.with_notes(Arc::new(notes.finish(0))).program()
}

fn signatures(call: &Call, decompiler: &Decompiler, program: &Program) -> Vec<Value> {
    let analysis = program.analysis();
    let is_called = |function: &&Function| {
        function.thunk.is_none() && analysis.references_to(function.entry).any(|found| found.kind.is_call())
    };
    let own = analysis.functions().iter().filter(is_called).map(|function| (function.entry, None));
    let imports =
        program.image().imports().iter().filter_map(|import| Some((*import.slots.first()?, Some(import))));
    let (addresses, imports): (Vec<_>, Vec<_>) = own.chain(imports).unzip();
    // Ghidra is also for the programs that the native decompiler fails on.
    let found = decompiler.parameters(call, program, &addresses).unwrap_or_default();
    let signatures = itertools::izip!(addresses, imports, found).filter_map(|(address, import, found)| {
        let Parameters { each, are_all } = found?;
        let import = import.map(|import| &import.name);
        Some(json!({ "address": address, "import": import, "parameters": each, "open": !are_all }))
    });
    signatures.collect()
}

/// What the native engine calls places that have no symbol, such as `Duck::vtable`.
pub fn names(program: &Program) -> Vec<Value> {
    let roles = program.image().roles().iter().map(|(address, _)| *address);
    let inferred = program.analysis().functions().iter().filter(|function| function.name.is_some());
    let named = roles.chain(inferred.map(|function| function.entry));
    named
        .filter_map(|address| Some(json!({ "address": address, "name": program.original_name(address)? })))
        .collect()
}

/// For where Ghidra has not analysed: the function that holds `address`, with its callees and strings.
pub fn around(program: &Program, address: Address) -> Option<Value> {
    let analysis = program.analysis();
    let function = program.function_around(address)?;
    let references = || analysis.references_of(function);
    let pointed_at =
        references().filter(|reference| reference.kind != ReferenceKind::Jump).map(|reference| reference.to);
    let others =
        pointed_at.filter(|target| *target != function.entry).sorted_unstable().dedup().collect_vec();
    let callees = others.iter().filter_map(|target| analysis.function_at(*target));
    let is_tail_call = |kind| kind == ReferenceKind::TailCall && function.thunk.is_none();
    Some(json!({
        "function": describe(program, function, true),
        // Of the callees, Ghidra looks only into stubs.
        "callees": Vec::from_iter(callees.map(|callee| describe(program, callee, callee.thunk.is_some()))),
        "tail_calls": Vec::from_iter(references().filter(|reference| is_tail_call(reference.kind)).map(|reference| reference.from)),
        "strings": strings(program, others.iter().copied()),
    }))
}

/// What code writes to although it is read-only once the program has started.
fn written_constants(program: &Program) -> impl Iterator<Item = Address> {
    let writes =
        program.analysis().references().iter().filter(|reference| reference.kind == ReferenceKind::Write);
    writes
        .map(|write| write.to)
        .filter(|to| program.image().is_read_only(*to) && !program.image().is_code(*to))
        .unique()
}

fn strings(program: &Program, targets: impl Iterator<Item = Address>) -> Vec<Value> {
    let data = targets.filter(|target| !program.image().is_code(*target));
    let found = data.filter_map(|target| literal_at(program.image(), program.analysis(), target));
    found
        .map(|string| json!({ "address": string.address, "wide": string.encoding == Encoding::Utf16 }))
        .collect()
}

fn describe(program: &Program, function: &Function, with_body: bool) -> Value {
    let ranges = function.ranges.iter().filter(|_| with_body);
    json!({
        "address": function.entry,
        "ranges": Vec::from_iter(ranges.map(|range| json!({ "address": range.start, "size": range.end - range.start }))),
        "thumb": function.thumb,
        "no_return": function.no_return,
        "fixup": call_fixup(program, function),
        "import": program.import(function.entry).map(|import| &import.name),
    })
}

/// Ghidra's name for what a call to one of the compiler's helpers does.
fn call_fixup(program: &Program, function: &Function) -> Option<&'static str> {
    if program.image().target.arch == Arch::X86_64 && is_stack_probe(program.image(), function.entry) {
        return Some("alloca_probe");
    }
    // By `mov register, [esp]; ret`, 32-bit code finds itself.
    let image = Some(program.image()).filter(|image| image.target.arch == Arch::X86)?;
    let [0x8b, operands, 0x24, 0xc3, ..] = image.bytes_at(function.entry) else { return None };
    Some(match operands {
        0x04 => "get_pc_thunk_ax",
        0x0c => "get_pc_thunk_cx",
        0x14 => "get_pc_thunk_dx",
        0x1c => "get_pc_thunk_bx",
        0x2c => "get_pc_thunk.bp",
        0x34 => "get_pc_thunk_si",
        0x3c => "get_pc_thunk_di",
        _ => return None,
    })
}

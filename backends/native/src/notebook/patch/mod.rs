//! `patch`: changes bytes of the binary, in the notebook only.

mod plan;

use std::fmt;
use std::sync::Arc;

use regate_analysis::Instruction;
use regate_image::{Address, Image, Section, SectionKind};
use regate_kit::{Call, Effect, Explain, Result, Tool, bail, ensure, text};
use regate_notebook::{Bytes, Draft, Entry, Patch};
use regate_patch::Site;
use regate_program::verbs::InstructionRow;
use regate_program::{At, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::plan::Plan;
use super::rows::Written;
use crate::Native;
use crate::listing::{bare_row, word};

const ROWS_SHOWN: usize = 40;
const BYTES_IN_ROW: usize = 16;

pub fn tool() -> Tool<Native> {
    let description = "Patch code or data, and see it before and after. Every engine sees the patch; the file is \
        untouched (export writes a copy). always, never and invert change a conditional branch; return makes the \
        function at `at` return `value`; restore takes a patch out.";
    Tool::new("patch", description, Effect::Edits, patch)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    at: At,
    op: Option<Op>,
    /// Hex
    bytes: Option<String>,
    /// As disassemble prints it, `;` between statements; names and addresses may be operands
    asm: Option<String>,
    value: Option<i128>,
    /// Instructions to nop
    count: Option<usize>,
    /// Allow overwriting more than the instruction at `at`
    #[serde(default)]
    overrun: bool,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Bytes,
    Asm,
    Nop,
    Always,
    Never,
    Invert,
    Return,
    Restore,
}

impl Arguments {
    fn op(&self) -> Result<Op> {
        let implied = [
            ("bytes", Op::Bytes, self.bytes.is_some()),
            ("asm", Op::Asm, self.asm.is_some()),
            ("value", Op::Return, self.value.is_some()),
            ("count", Op::Nop, self.count.is_some()),
        ];
        let mut given = implied.into_iter().filter(|(.., is_given)| *is_given);
        let op =
            self.op.or(given.clone().next().map(|(_, op, _)| op)).context("Give `op`, `bytes` or `asm`.")?;
        match given.find(|(_, owner, _)| *owner != op) {
            Some((field, owner, _)) => {
                bail!("`{field}` belongs to the op {}, not {}.", word(&owner), word(&op))
            }
            None => Ok(op),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Patched {
    address: Address,
    bytes: Bytes,
    before: Vec<InstructionRow>,
    after: Vec<InstructionRow>,
    #[serde(flatten)]
    written: Written,
}

impl fmt::Display for Patched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.written.headline())?;
        self.written.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))?;
        for (title, rows) in [("Before", &self.before), ("After", &self.after)] {
            writeln!(f, "{title}:")?;
            rows.iter().take(ROWS_SHOWN).try_for_each(|row| writeln!(f, "{row}"))?;
            if rows.len() > ROWS_SHOWN {
                writeln!(f, "[and more]")?;
            }
        }
        Ok(())
    }
}

fn code_rows(program: &Program, site: Site, length: usize) -> Result<Vec<InstructionRow>> {
    let row = |instruction: Instruction| InstructionRow {
        comment: instruction.target.and_then(|target| program.label(target)),
        show_bytes: true,
        ..bare_row(&instruction, &site.bytes[(instruction.address - site.address) as usize..])
    };
    Ok(site.instructions(length)?.into_iter().take(ROWS_SHOWN + 1).map(row).collect())
}

fn data_rows(start: Address, bytes: &[u8]) -> Vec<InstructionRow> {
    let row = |(index, bytes): (usize, &[u8])| InstructionRow {
        address: start + (index * BYTES_IN_ROW) as u64,
        bytes: hex::encode(bytes),
        text: format!("\"{}\"", bytes.escape_ascii()),
        show_bytes: true,
        ..InstructionRow::default()
    };
    bytes.chunks(BYTES_IN_ROW).enumerate().take(ROWS_SHOWN + 1).map(row).collect()
}

/// The rows before and after. Code is shown from the start of the instruction that the patch begins in.
fn listings(program: &Program, plan: &Plan) -> Result<[Vec<InstructionRow>; 2]> {
    const LONGEST_INSTRUCTION: usize = 15;
    let Plan { address, bytes, site, .. } = plan;
    let Some(site) = site else {
        return Ok([
            data_rows(*address, &program.image().read(*address, bytes.len())),
            data_rows(*address, bytes),
        ]);
    };
    let start = (*address - site.address) as usize;
    let end = start + bytes.len();
    let mut patched = site.bytes[..site.bytes.len().min(end + 2 * LONGEST_INSTRUCTION)].to_vec();
    patched[start..end].copy_from_slice(bytes);
    let old_end = site.instructions(end)?.last().map_or(end, |last| (last.end() - site.address) as usize);
    Ok([code_rows(program, *site, end)?, code_rows(program, site.holding(&patched), old_end)?])
}

/// Whether the loader neither reads nor writes here, so that a trial load of the whole file can be spared.
fn is_plain_code(image: &Image, address: Address) -> bool {
    let is_past_headers =
        |section: &Section| section.kind == SectionKind::Code && section.file_range.start > 0;
    image.section_at(address).is_some_and(is_past_headers)
        && image.segment_at(address).is_some_and(|segment| !segment.is_relocated())
}

/// Puts the plan into the draft, and makes sure that the loaded program will hold it.
fn record(program: &Program, plan: &Plan, draft: &mut Draft) -> Result<()> {
    let Plan { address, bytes, description, .. } = plan;
    let range = plan::file_range(program, *address, bytes.len())?;
    let original = program.original_bytes()[range.start as usize..range.end as usize].to_vec();
    if *bytes == original {
        draft.unpatch(range);
        return Ok(());
    }
    let description = text::shorten(description, 200).into_owned();
    let (bytes, original) = (Bytes(bytes.clone()), Bytes(original));
    draft.put(Entry::Patch(Patch { offset: range.start, address: *address, bytes, original, description }));
    if [*address, *address + (plan.bytes.len() - 1) as u64]
        .iter()
        .all(|end| is_plain_code(program.image(), *end))
    {
        return Ok(());
    }
    let options = draft.load_options().cloned().unwrap_or_default();
    let patched = program.with_notes(Arc::new((**draft).clone())).load(&options, None);
    let patched = patched.context("Nothing was changed, since the patch would break the file")?;
    ensure!(
        patched.read(*address, plan.bytes.len()) == plan.bytes,
        "Nothing was changed: a relocation overwrites these bytes when the file is loaded. Patch the code that uses them."
    );
    Ok(())
}

fn patch(native: &Native, call: &Call, arguments: Arguments) -> Result<Patched> {
    let (binary, op) = (native.library.binary(&arguments.binary)?, arguments.op()?);
    let mut outcome = None;
    let apply = |draft: &mut Draft| -> Result<String> {
        // Another client may have patched since the call began.
        let program = binary.with_notes(Arc::new((**draft).clone())).program()?;
        let plan = Plan::new(&program, op, &arguments)?;
        record(&program, &plan, draft)?;
        let summary =
            format!("patch {}: {}", program.place(plan.address), text::shorten(&plan.description, 80));
        outcome = Some((plan.address, listings(&program, &plan)?, plan.warnings(&program), plan.bytes));
        Ok(summary)
    };
    let committed = if arguments.dry_run { binary.notebook().dry_run(apply) } else { binary.edit(apply) }?;
    let (address, [before, after], notes, bytes) = outcome.context("a committed patch has an outcome")?;
    Ok(Patched {
        address,
        bytes: Bytes(bytes),
        before,
        after,
        written: Written::new(call, &committed, arguments.dry_run, notes),
    })
}

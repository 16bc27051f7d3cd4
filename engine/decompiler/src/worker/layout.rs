//! Lays tokens out for a reader who pays for each of them.

use itertools::Itertools;
use regate_sleigh::{Function, Token, TokenKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::anchors::Edits;
use super::literals;
use crate::Line;

const DECLARATIONS_WIDTH: usize = 110;
const MOST_BLOCKS: usize = 6;
/// Warnings about the decompiler's own workings.
const NOISE: &[&str] = &[
    "Globals starting with",
    "replaced with injection",
    "Restarted to delay",
    "Unknown calling convention",
    "Could not recover jumptable",
    "Switch is manually overridden",
    "Could not reconcile some variable overlaps",
    "Heritage AFTER dead removal",
    "This is an inlined function",
];

/// A stack variable's name without the letters for its type, so that it stays when the type changes.
pub fn plain_name(name: &str) -> String {
    let is_offset = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'_');
    match name.split_once("Stack_") {
        Some((letters, offset)) if letters.len() <= 6 && is_offset(offset) => format!("local_{offset}"),
        _ => name.into(),
    }
}

/// Gives variables the names that the reader sees. Returns their keys, and remarks on the edits that did not apply.
pub fn rename(function: &mut Function, edits: &Edits) -> (Vec<(String, String)>, Vec<String>) {
    let earlier = FxHashMap::from_iter(
        function.earlier_variables.iter().map(|variable| (variable.storage, &variable.name)),
    );
    let mut taken = FxHashSet::from_iter(earlier.values().map(|name| plain_name(name)));
    let (mut shown, mut variables, mut keys) = (FxHashMap::default(), Vec::new(), Vec::new());
    for variable in function.variables.iter().unique_by(|variable| &variable.name) {
        // New types renumber the variables. Each keeps the name that it had before, and a new one avoids those.
        let unedited = earlier.get(&variable.storage).map(|name| plain_name(name)).unwrap_or_else(|| {
            let candidates =
                std::iter::successors(Some(plain_name(&variable.name)), |name| Some(format!("{name}_")));
            candidates.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default()
        });
        let name = match edits.renames.iter().find(|(old, _)| *old == unedited) {
            Some((_, new)) => new.clone(),
            None if edits.renames.iter().any(|(_, new)| *new == unedited) => format!("{unedited}_"),
            None => unedited.clone(),
        };
        keys.extend(edits.key_of(&unedited).map(|key| (name.clone(), key.clone())));
        shown.insert(variable.name.clone(), name);
        variables.push(unedited);
    }
    let locals = function
        .tokens
        .iter_mut()
        .filter(|token| token.kind == TokenKind::Local)
        .map(|token| &mut token.text);
    let holders = function.ssa.values.values_mut().map(|value| &mut value.variable);
    for name in locals.chain(holders).chain(&mut function.refused) {
        // An underscore before a name marks an access that is wider than the variable.
        let wider = || Some(format!("_{}", shown.get(name.strip_prefix('_')?)?));
        if let Some(new) = shown.get(name).cloned().or_else(wider) {
            *name = new;
        }
    }
    let edited = edits.renames.iter().map(|(name, _)| name).chain(edits.retypes.iter().map(|(name, _)| name));
    let lost = edited
        .filter(|name| !variables.contains(name))
        .map(|name| format!("the notebook edits {name}, which is no variable here"));
    let refused = function.refused.iter().map(|name| format!("{name} cannot take a type of another size"));
    (keys, lost.chain(refused).collect())
}

#[derive(Default)]
struct Draft {
    line: Line,
    warnings: Vec<String>,
    is_declaration: bool,
}

fn draft(tokens: &[Token], addresses: &FxHashMap<u32, u64>) -> Draft {
    let (mut draft, mut comment) = (Draft::default(), None::<String>);
    for token in tokens {
        match (token.kind, &mut comment) {
            (TokenKind::Comment, None) => comment = Some(String::new()),
            (TokenKind::Comment, Some(_)) if token.text.trim() == "*/" => {
                draft.warnings.extend(comment.take())
            }
            (_, Some(comment)) => *comment += &token.text,
            (TokenKind::Line, _) => draft.line.text = " ".repeat(token.detail as usize),
            (TokenKind::Declaration, _) => draft.is_declaration = true,
            (TokenKind::Label, _) if token.text.starts_with("code_") => {
                draft.line.text += &format!("loc_{:x}", token.detail)
            }
            _ => draft.line.text += &token.text,
        }
        draft.line.ops.extend(token.op);
    }
    draft.line.ops = draft.line.ops.into_iter().unique().collect();
    draft.line.addresses =
        draft.line.ops.iter().filter_map(|op| addresses.get(op).copied()).unique().collect();
    draft
}

fn remark(warning: &str) -> Option<&str> {
    let text = warning.trim().trim_start_matches("WARNING").trim_start_matches([':', ' ']);
    match text {
        "Subroutine does not return" | "Does not return" => Some("does not return"),
        "Treating indirect jump as call" => Some("an indirect jump, shown as a call"),
        _ => Some(text).filter(|text| !NOISE.iter().any(|noise| text.contains(noise))),
    }
}

/// The decompiler warns once for each block that it drops, and a reader must know that there are such.
fn summary(remarks: Vec<String>) -> String {
    let block = |remark: &str| {
        let digits = remark.strip_prefix("Removing unreachable block")?.split_once("0x")?.1;
        u64::from_str_radix(digits.trim_end_matches(')'), 16).ok()
    };
    let blocks = remarks.iter().filter_map(|remark| block(remark)).sorted().dedup().collect_vec();
    let dropped = (!blocks.is_empty()).then(|| {
        let listed = blocks.iter().take(MOST_BLOCKS).map(|address| format!("{address:#x}")).join(", ");
        format!(
            "left out as unreachable: {listed}{}",
            if blocks.len() > MOST_BLOCKS { " and more" } else { "" }
        )
    });
    remarks.iter().filter(|remark| block(remark).is_none()).chain(&dropped).unique().join("; ")
}

pub fn lines(function: &Function, mut remarks: Vec<String>, with_ops: bool, big_endian: bool) -> Vec<Line> {
    let addresses = FxHashMap::from_iter(function.ssa.ops().map(|op| (op.id, op.address)));
    let mut lines = Vec::<Line>::new();
    let mut in_declarations = false;
    for tokens in function.tokens.chunk_by(|_, next| next.kind != TokenKind::Line) {
        let Draft { mut line, warnings, is_declaration } = draft(tokens, &addresses);
        remarks.extend(warnings.iter().filter_map(|warning| remark(warning)).map(String::from));
        let numbers = tokens.iter().filter(|token| token.kind == TokenKind::Literal);
        remarks.extend(numbers.filter_map(|number| literals::spelled(&number.text, big_endian)));
        if line.text.trim().is_empty() {
            continue;
        }
        if !remarks.is_empty() {
            line.text += &format!(" // {}", summary(std::mem::take(&mut remarks)));
        }
        if !with_ops {
            line.ops.clear();
        }
        let text = line.text.trim_start();
        let follows_declarations =
            std::mem::replace(&mut in_declarations, is_declaration && !lines.is_empty());
        let joins = |last: &&mut Line| {
            let fits = last.text.len() + text.len() < DECLARATIONS_WIDTH;
            (is_declaration && follows_declarations && fits)
                || (last.text.trim() == "}" && (text.starts_with("else ")))
        };
        match lines.last_mut().filter(joins) {
            Some(last) => *last = Line { text: format!("{} {text}", last.text), ..line },
            None => lines.push(line),
        }
    }
    literals::join_stores(&lines)
}

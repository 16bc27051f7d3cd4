//! The changes that any edit brings with it: the compiler picks other registers and stack slots, and reorders.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// How many lines away an instruction may have been moved.
const REACH: usize = 40;
/// So many equal lines in a row are a block that was moved.
const RUN: usize = 3;
const JUMPS: [&str; 4] = ["jmp", "b", "b.w", "j"];
/// What stands for each kind of place. Registers keep their width.
const PLACES: [(&str, &str); 6] = [
    (r"\[([re]?sp|x29|fp)(, #|[-+])?-?(0x)?[0-9a-f]*\]|\[[re]bp-0x[0-9a-f]+\]|-?\w+\(\$?(sp|r1)\)", "@stack"),
    (r"\b(r[abcd]x|r[sd]i|rbp|[rxatv]\d+|s[blp]?\d+|sb|sl|ip)\b", "@word"),
    (r"\b(e[abcd]x|e[sd]i|ebp|r\d+d|w\d+)\b", "@dword"),
    (r"\b([abcd]x|[sd]i|bp|r\d+w)\b", "@short"),
    (r"\b([abcd][lh]|[sd]il|bpl|r\d+b)\b", "@byte"),
    (r"\b([xyz]mm|[qdf])\d+\b", "@vector"),
];
const SHUFFLE: &str = r"^(mov(|e|q|[au]ps|dq[au])|m[rv]|(ld|st)[rpw]?|[ls][wd]) ([$, ]|\w+ ptr|@\w+)+$";

static PATTERNS: LazyLock<([Regex; 6], Regex)> = LazyLock::new(|| {
    let compile = |pattern| Regex::new(pattern).expect("a valid regex");
    (PLACES.map(|(pattern, _)| compile(pattern)), compile(SHUFFLE))
});

/// An instruction that only one build has.
pub struct Change {
    pub line: usize,
    pub is_added: bool,
    pub text: String,
    /// Then `text` is only its mnemonic.
    pub is_branch: bool,
}

fn outline(text: &str) -> String {
    let places = PATTERNS.0.iter().zip(PLACES);
    places.fold(text.into(), |text, (pattern, (_, name))| pattern.replace_all(&text, name).into())
}

/// Whether two comparisons differ by the order of their operands, which turns a check around.
fn is_reversed(old: &str, new: &str) -> bool {
    let operands =
        |text: &str| Some(Vec::from_iter(text.strip_prefix("cmp ")?.split(", ").map(String::from)));
    operands(old).zip(operands(new)).is_some_and(|(old, new)| old != new && old.iter().eq(new.iter().rev()))
}

/// The lines of runs that both builds have, however far apart: blocks that were laid out elsewhere.
fn moved(changes: &[(&Change, String)]) -> BTreeSet<usize> {
    let runs = |is_added| {
        let own = Vec::from_iter(changes.iter().filter(|(change, _)| change.is_added == is_added));
        let close = own.windows(RUN).filter(|run| run[RUN - 1].0.line - run[0].0.line <= REACH);
        close.map(|run| run.iter().map(|(change, outline)| (outline, change.line)).unzip()).into_group_map()
    };
    let (old, new): (HashMap<Vec<_>, Vec<Vec<_>>>, _) = (runs(false), runs(true));
    let pairs = old.iter().filter_map(|(run, places)| Some(places.iter().zip(new.get(run)?))).flatten();
    pairs.flat_map(|(old, new)| old.iter().chain(new)).copied().collect()
}

/// The lines that only move a value or jump, were moved, or have a twin nearby in the other build. `changes` are in order.
pub fn lines(changes: &[Change]) -> BTreeSet<usize> {
    let outlined = changes.iter().map(|change| (change, outline(&change.text)));
    let (shuffles, others): (Vec<_>, Vec<_>) =
        outlined.partition(|(_, outline)| PATTERNS.1.is_match(outline) || JUMPS.contains(&outline.as_str()));
    let mut found = moved(&others);
    found.extend(shuffles.iter().map(|(change, _)| change.line));
    // A branch that is left may lead elsewhere, whatever its text.
    let others = Vec::from_iter(
        others.iter().filter(|(change, _)| !change.is_branch && !found.contains(&change.line)),
    );
    let mut twins = Vec::new();
    for (index, (first, outline)) in others.iter().enumerate() {
        let near = others[index + 1..].iter().take_while(|(other, _)| other.line - first.line <= REACH);
        let alike = near.filter(|(other, its)| {
            other.is_added != first.is_added && its == outline && !is_reversed(&first.text, &other.text)
        });
        twins.extend(alike.map(|(other, _)| [first.line, other.line]));
    }
    twins.sort_by_key(|[first, second]| second - first);

    for pair in twins {
        if !pair.iter().any(|line| found.contains(line)) {
            found.extend(pair);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_block_is_left_out_but_for_what_changed_in_it() {
        let block = |bound| ["add eax, 0x3", "shl eax, 0x2", "test ebx, ebx", "je", "sub ecx, 0x1", bound];
        let change = |is_added, (line, text): (usize, &str)| Change {
            line,
            is_added,
            text: text.into(),
            is_branch: text == "je",
        };
        let old = (0..).zip(block("cmp eax, 0x10")).map(|line| change(false, line));
        let new = (500..).zip(block("cmp eax, 0x11")).map(|line| change(true, line));
        assert_eq!(lines(&Vec::from_iter(old.chain(new))), (0..5).chain(500..505).collect());
    }

    #[test]
    fn keeps_constants_widths_fields_and_operations() {
        for (old, new, is_incidental) in [
            ("and edx, 0x2", "and ecx, 0x2", true),
            ("cmp byte ptr [rsp+0x18], 0x0", "cmp byte ptr [rsp+0x10], 0x0", true),
            ("mov [rsp+0x68], rax", "mov r12d, r11d", true),
            ("ldr w1, [x19, #0x10]", "ldr w2, [x20, #0x10]", true),
            ("cmp edx, 0x2", "cmp ecx, 0x3", false),
            ("cmp edx, eax", "cmp rdx, rax", false),
            ("cmp edx, eax", "cmp eax, edx", false),
            ("mov eax, [rbx+0x8]", "mov eax, [rbx+0xc]", false),
            ("movzx eax, al", "movsx eax, al", false),
            ("mov dword ptr [rsp], 0x1", "mov dword ptr [rsp], 0x0", false),
        ] {
            let change =
                |line, text: &str| Change { line, is_added: line == 1, text: text.into(), is_branch: false };
            assert_eq!(
                lines(&[change(0, old), change(1, new)]).len(),
                2 * usize::from(is_incidental),
                "{old}"
            );
        }
    }
}

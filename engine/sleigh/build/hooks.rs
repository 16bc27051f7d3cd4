//! The only changes to Ghidra's source: calls to the functions of `shim/guards.hh` and `shim/aliases.hh`.

use std::fs;
use std::path::{Path, PathBuf};

const DECLARATIONS: &str = r#"#include "funcdata.hh"
namespace regate {
void surveyCalls(const ghidra::Funcdata &);
void noteAccesses(const ghidra::MemRange &, const std::vector<ghidra::Varnode *> &reads,
                  const std::vector<ghidra::Varnode *> &writes);
bool needsGuard(const ghidra::PcodeOp *);
void noteResolvedStore(ghidra::Funcdata &, ghidra::Varnode *);
bool overwrites(const ghidra::PcodeOp *store, const ghidra::PcodeOp *load);
}
"#;

/// A file, text that it has once, and the statement to put before that.
const HOOKS: &[(&str, &str, &str)] = &[
    ("heritage.cc", "TaskList::iterator iter;\n  vector<Varnode *> readvars;", "regate::surveyCalls(*fd);"),
    ("heritage.cc", "guard(memrange.addr,", "regate::noteAccesses(memrange, readvars, writevars);"),
    (
        "heritage.cc",
        "// We do not guard the call if",
        "if (effecttype == EffectRecord::unknown_effect && !regate::needsGuard(fc->getOp())) continue;",
    ),
    (
        "heritage.cc",
        "indop = fd->newIndirectOp(op,addr,size,PcodeOp::indirect_store);",
        "if (!regate::needsGuard(op)) continue;",
    ),
    ("ruleaction.cc", "op->getOut()->setStackStore();", "regate::noteResolvedStore(data, op->getOut());"),
    (
        "coreaction.cc",
        "if (isPossibleAlias(storeop->getIn(1),",
        "if (regate::overwrites(storeop, op)) return false;",
    ),
];

/// What to include for `file` of `folder`: itself, or a copy with hooks, which is written to `out`.
pub fn apply(folder: &Path, file: &str, out: &Path) -> PathBuf {
    let hooks = Vec::from_iter(HOOKS.iter().filter(|(hooked, ..)| *hooked == file));
    if hooks.is_empty() {
        return folder.join(file);
    }
    let mut source = fs::read_to_string(folder.join(file)).expect("the crate ships this file");
    for (_, anchor, statement) in hooks {
        assert_eq!(source.matches(anchor).count(), 1, "{file} has changed at `{anchor}`");
        source = source.replace(anchor, &format!("{statement}\n{anchor}"));
    }
    fs::write(out.join(file), format!("{DECLARATIONS}{source}")).expect("OUT_DIR is writable");
    file.into()
}

//! A function as C.

use regate_sleigh::Ssa;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    /// The instructions that it stands for; the first is the statement's own.
    pub addresses: Vec<u64>,
    /// The ids of its SSA operations, if those were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ops: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    pub text: String,
    /// A number or an address that is the same on every path.
    pub constant: Option<u64>,
}

/// A direct call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallSite {
    pub address: u64,
    pub target: u64,
    pub name: String,
    pub arguments: Vec<Argument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decompiled {
    pub lines: Vec<Line>,
    pub calls: Vec<CallSite>,
    /// The name of each variable whose name may not last, and its key in the notebook.
    pub keys: Vec<(String, String)>,
    /// The SSA form, and the same as text.
    pub ssa: Option<(Ssa, Vec<Line>)>,
}

impl Decompiled {
    /// Roughly how many bytes it holds, without its SSA form.
    pub fn memory_size(&self) -> usize {
        // Calls repeat the text at most once.
        self.lines.iter().map(|line| size_of::<Line>() + 2 * line.text.len() + 8 * line.addresses.len()).sum()
    }

    /// The line of the instruction at `address`, or else of the next one that has a line.
    pub fn line_of(&self, address: u64) -> Option<usize> {
        let candidates = self.lines.iter().enumerate().flat_map(|(index, line)| {
            line.addresses.iter().enumerate().map(move |(rank, at)| (*at, rank, index))
        });
        let nearest = candidates.min_by_key(|(at, rank, _)| (*at < address, at.abs_diff(address), *rank));
        nearest.map(|(.., index)| index)
    }
}

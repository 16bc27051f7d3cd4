//! `blocks` and `callgraph`.

use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Page, Paging, Result, text};
use regate_program::At;
use regate_program::verbs::CodeArguments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::function::Named;
use crate::Ghidra;
use crate::open::Need;

const DEFAULT_DEPTH: u8 = 2;
const MOST_EDGES_SHOWN: usize = 100;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Block {
    address: Address,
    size: u64,
    successors: Vec<Address>,
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.address, self.size, text::list(&self.successors, MOST_EDGES_SHOWN))
    }
}

pub fn blocks(ghidra: &Ghidra, call: &Call, arguments: CodeArguments) -> Result<Page<Block>> {
    ghidra.with(call, &arguments.binary, Need::Analysis, |view| {
        let mut blocks = Vec::new();
        for at in arguments.at.iter() {
            blocks.extend(view.ask::<Vec<Block>>("blocks", view.code_at(view.resolve(at)?))?);
        }
        Ok(view.page(blocks, arguments.paging).headed("address size successors"))
    })
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    #[default]
    Callees,
    Callers,
}

#[derive(Deserialize, JsonSchema)]
pub struct GraphArguments {
    binary: String,
    at: At,
    #[serde(default)]
    direction: Direction,
    depth: Option<u8>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Node {
    #[serde(flatten)]
    function: Named,
    /// Its callees, or its callers.
    edges: Vec<Named>,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edges =
            text::list(self.edges.iter().map(|edge| text::shorten(&edge.name, 100)), MOST_EDGES_SHOWN);
        write!(f, "{}: {}", self.function, text::one_line(&edges))
    }
}

pub fn callgraph(ghidra: &Ghidra, call: &Call, arguments: GraphArguments) -> Result<Page<Node>> {
    ghidra.with(call, &arguments.binary, Need::Analysis, |view| {
        let callers = arguments.direction == Direction::Callers;
        let mut parameters = view.code_at(view.resolve(&arguments.at)?);
        parameters["callers"] = callers.into();
        parameters["depth"] = arguments.depth.unwrap_or(DEFAULT_DEPTH).max(1).into();
        let mut nodes: Vec<Node> = view.ask("calls", parameters)?;
        let root = nodes.first().map(|node| node.function.address);
        nodes.retain(|node| !node.edges.is_empty() || Some(node.function.address) == root);
        Ok(view.page(nodes, arguments.paging).headed(if callers {
            "function: its callers"
        } else {
            "function: its callees"
        }))
    })
}

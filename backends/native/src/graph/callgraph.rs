//! `callgraph`: what lies below or above a function, or between two.

use std::fmt;

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Call, Effect, Explain, Many, Paging, Result, Tool, text};
use regate_program::{At, Program};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::calls::{self, Link, Node};
use super::mermaid::{Chart, Drawn, Format, Graph};
use super::paths;
use crate::Native;

const DEFAULT_DEPTH: usize = 2;
const DEFAULT_PATH_DEPTH: usize = 32;
const MOST_PATHS: usize = 20;
const SHOWN_LINKS: usize = 100;

pub fn tool() -> Tool<Native> {
    let description = "The call graph around `at` (default main), or with `to` the shortest call paths to there. \
        `&f`: its address is taken.";
    Tool::new("callgraph", description, Effect::Reads, callgraph)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Callees,
    Callers,
    Both,
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    #[serde(default)]
    at: Many<At>,
    #[serde(default)]
    direction: Direction,
    depth: Option<usize>,
    to: Option<At>,
    #[serde(default)]
    format: Format,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Step {
    #[serde(flatten)]
    node: Node,
    /// Linked only by taking the callee's address.
    by_address: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Row {
    Callees {
        #[serde(flatten)]
        node: Node,
        depth: usize,
        callees: Vec<Step>,
    },
    Callers {
        #[serde(flatten)]
        node: Node,
        depth: usize,
        callers: Vec<Step>,
    },
    Path {
        path: Vec<Step>,
    },
}

fn steps(program: &Program, links: Vec<Link>) -> Vec<Step> {
    links
        .iter()
        .map(|link| Step { node: Node::at(program, link.other), by_address: link.by_address })
        .collect()
}

pub fn callees_row(program: &Program, address: Address, depth: usize, links: Vec<Link>) -> Row {
    Row::Callees { node: Node::at(program, address), depth, callees: steps(program, links) }
}

pub fn start_of(program: &Program) -> Option<Address> {
    program.analysis().main().map(|main| main.entry).or(program.image().entry)
}

fn node(program: &Program, at: &At) -> Result<Address> {
    let address = program.resolve(at)?;
    Ok(if program.import(address).is_some() {
        calls::canonical(program, address)
    } else {
        program.function(at)?.entry
    })
}

fn callgraph(native: &Native, call: &Call, arguments: Arguments) -> Result<Graph<Row>> {
    let Arguments { binary, at, direction, depth, to, format, paging } = arguments;
    let program = &native.library.program(&binary)?;
    let mut roots: Vec<_> = at.iter().map(|at| node(program, at)).try_collect()?;
    if roots.is_empty() {
        roots.push(start_of(program).context("This file has no main or entry point, so give `at`.")?);
    }
    if let Some(goal) = to {
        let paths = paths::shortest(
            program,
            &roots,
            node(program, &goal)?,
            depth.unwrap_or(DEFAULT_PATH_DEPTH),
            MOST_PATHS,
        );
        let note = match paths.len() {
            0 => Some(
                "calls through computed pointers and tables are not followed; try direction=callers.".into(),
            ),
            MOST_PATHS => Some(format!("these are the {MOST_PATHS} shortest.")),
            _ => None,
        };
        let graph =
            Graph::new(paths, format, paging, call.budget(), |path| Row::Path { path: steps(program, path) });
        return Ok(graph.noting(note).noting(program.caveats()));
    }
    // The nodes at the last level appear in the rows of the level before.
    let rows_to = depth.unwrap_or(DEFAULT_DEPTH).saturating_sub(1);
    let sides = [Direction::Callees, Direction::Callers].into_iter();
    let nodes = sides.filter(|side| direction == *side || direction == Direction::Both).flat_map(|side| {
        let next = if side == Direction::Callees { calls::callees } else { calls::callers };
        let reached = calls::reach(&roots, rows_to, usize::MAX, |node| next(program, node)).into_iter();
        let with_links = reached.filter(move |(node, depth)| *depth == 0 || !next(program, *node).is_empty());
        with_links.map(move |(node, depth)| (side, node, depth))
    });
    let graph =
        Graph::new(nodes.collect(), format, paging, call.budget(), |(side, address, depth)| match side {
            Direction::Callees => callees_row(program, address, depth, calls::callees(program, address)),
            _ => {
                let callers = steps(program, calls::callers(program, address));
                Row::Callers { node: Node::at(program, address), depth, callers }
            }
        });
    Ok(graph.noting(program.caveats()))
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.by_address { "&" } else { "" }, self.node)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (node, arrow, others) = match self {
            Self::Callees { node, callees, .. } => (node, "->", callees),
            Self::Callers { node, callers, .. } => (node, "<-", callers),
            Self::Path { path } => return write!(f, "{}", path.iter().format(" -> ")),
        };
        write!(
            f,
            "{node} {arrow} {}",
            if others.is_empty() { "none".into() } else { text::list(others, SHOWN_LINKS) }
        )
    }
}

impl Drawn for Row {
    fn draw(&self, chart: &mut Chart) {
        let (first, edges): (_, Vec<_>) = match self {
            Self::Callees { node, callees, .. } => {
                (node, callees.iter().map(|to| (node, &to.node, to)).collect())
            }
            Self::Callers { node, callers, .. } => {
                (node, callers.iter().map(|by| (&by.node, node, by)).collect())
            }
            Self::Path { path } => {
                (&path[0].node, path.iter().tuple_windows().map(|(a, b)| (&a.node, &b.node, b)).collect())
            }
        };
        chart.node(first.address, &first.name);
        for (from, to, step) in edges.into_iter().take(SHOWN_LINKS) {
            chart.node(step.node.address, &step.node.name);
            chart.edge(from.address, to.address, "", step.by_address);
        }
    }
}

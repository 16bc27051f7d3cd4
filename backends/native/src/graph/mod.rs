//! Control flow and call graphs, as lists or as Mermaid.

pub mod callgraph;
pub mod calls;
pub mod cfg;
pub mod mermaid;
pub mod paths;

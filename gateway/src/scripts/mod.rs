//! Code mode: runs JavaScript in a process of its own, and keeps saved scripts.

mod processes;
mod runner;
mod skills;

pub use runner::{Run, Runner, Script};
pub use skills::{Skill, Skills};

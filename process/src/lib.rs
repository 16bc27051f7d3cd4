//! Child processes that leave nothing behind, and the sandbox that confines them.
//!
//! Each child runs under a keeper: a second copy of our executable that adopts the child's orphans
//! and holds one end of a socket. When the child exits, or the socket closes because its owner
//! dropped the [`Child`] or died in any way, the keeper kills and reaps the whole tree.

mod child;
mod command;
mod control;
mod footprint;
mod keeper;
mod policy;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub mod sandbox;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[path = "sandbox/unsupported.rs"]
pub mod sandbox;
mod terminal;
mod tree;

pub use child::{Child, exit_code};
pub use command::{Command, Streams};
pub use footprint::release_code_pages;
pub use keeper::keeper_main_if_asked;
pub use policy::{Policy, UnixSockets};
pub use terminal::Terminal;
pub use tree::ProcessTable;

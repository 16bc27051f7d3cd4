//! What backends share. A backend is a state and a list of [`Tool`]s, handed to [`serve`].
//!
//! A tool is one argument struct, one result type and one blocking function. Its schema comes from
//! the first; its text (`Display`) and its JSON (`Serialize`) come from the second.

mod arguments;
mod call;
mod confinement;
mod console;
mod context;
mod filter;
pub mod hex_text;
mod many;
mod no_follow;
pub mod number;
mod page;
mod resource;
mod schema;
mod scratch;
mod server;
pub mod text;
mod tool;
mod transport;
pub mod user_folders;
pub mod workers;
mod workspace;

pub use anyhow::{Context as Explain, Error, Result, anyhow, bail, ensure};
pub use arguments::read_arguments;
pub use call::Call;
pub use confinement::{Access, Confinement, Needs};
pub use console::Console;
pub use context::{Context, Settings};
pub use filter::Filter;
pub use many::Many;
pub use page::{Page, Paging};
pub use regate_process::{Command, ProcessTable, Streams, Terminal, UnixSockets, exit_code};
pub use resource::{Resources, Template, Variables};
pub use scratch::Scratch;
pub use server::{Backend, NOT_INSTALLED, NotInstalled, serve, serve_handler, serve_with_resources};
pub use tool::{Effect, Tool};
pub use workspace::{Workspace, WorkspacePath};

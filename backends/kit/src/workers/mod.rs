//! Engines that run in processes of their own: started on first use, stopped at a deadline, when idle
//! or when too large, and replaced when they die.

mod folders;
mod handover;
mod pool;
mod process;
mod python;
mod rpc;
mod sessions;
mod synced;

pub use folders::Folder;
pub use handover::Handover;
pub use pool::{Lease, Limits, Pool, Worker};
pub use process::{Pipes, Process};
pub use python::Python;
pub use rpc::Rpc;
pub use sessions::{Session, SessionArguments, Sessions};
pub use synced::{Change, Synced};

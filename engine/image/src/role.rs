//! Names for places that have no symbol, from what the file uses them for.

use std::fmt;
use std::sync::Arc;

use crate::classes::ClassName;

/// It shows as the name.
#[derive(Clone, Debug)]
pub enum Role {
    /// Counted from 0 in the order in which they run, as Ghidra does.
    TlsCallback(usize),
    /// The first slot of the table, where objects point.
    Vtable { class: Arc<ClassName> },
    /// `offset` is that of its slot, as a virtual call has it.
    Method { class: Arc<ClassName>, offset: u64 },
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TlsCallback(number) => write!(f, "tls_callback_{number}"),
            Self::Vtable { class } => write!(f, "{class}::vtable"),
            Self::Method { class, offset } => write!(f, "{class}::virtual_{offset:#x}"),
        }
    }
}

//! The debugger backend: gdb through its machine interface, in the file's own addresses.

mod breakpoints;
mod emulator;
mod inspect;
mod invocation;
mod mi;
mod motion;
mod places;
mod session;
mod start;
mod stop;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use regate_kit::workers::{Limits, Sessions};
use regate_kit::{Access, Backend, Confinement, Context, Needs, NotInstalled, Terminal, UnixSockets};
use regate_program::Library;

use crate::session::Session;

const LIBRARY_BYTES: u64 = 1 << 30;

struct Debugger {
    library: Library,
    confinement: Confinement,
    gdb: PathBuf,
    network: bool,
    sessions: Sessions<Session>,
}

pub fn serve(context: Context) -> ExitCode {
    regate_kit::serve("debug", context, |context| {
        let mut needs = Library::needs(context)?;
        needs.write.extend(Terminal::DEVICES.map(PathBuf::from));
        let needs = Needs { workspace: Access::Write, unix_sockets: UnixSockets::Connect, ..needs };
        let confinement = context.confine("debug", needs)?;
        let gdb = confinement.find_program("gdb-multiarch").or_else(|| confinement.find_program("gdb"));
        let advice = "gdb is not installed. Install the package gdb-multiarch (or gdb), and qemu-user for other processors.";
        let state = Debugger {
            gdb: gdb.ok_or(NotInstalled(advice.into()))?,
            library: Library::new(context, LIBRARY_BYTES)?,
            network: context.settings.network || context.settings.unconfined,
            sessions: Sessions::new("debug", "gdb", Limits::new(&context.settings, 16, 1800, 4096)),
            confinement,
        };
        Ok(Backend { state, tools: tools::all() })
    })
}

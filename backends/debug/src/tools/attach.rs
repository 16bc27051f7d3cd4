//! `attach`: joins a gdbserver, or a process that a session started.

use regate_image::Address;
use regate_kit::{Call, Effect, Explain, ProcessTable, Result, Tool, bail, ensure, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Debugger;
use crate::motion::Outcome;
use crate::session::Link;
use crate::stop::Stop;

pub fn tool() -> Tool<Debugger> {
    let description = "Attach to a gdbserver (`binary`, `remote`), or to a `session`'s detached program or its child `pid`.";
    Tool::new("attach", description, Effect::RunsCode, attach)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: Option<String>,
    /// host:port
    remote: Option<String>,
    /// Where the image is loaded, if the server does not say
    base: Option<Address>,
    session: Option<String>,
    pid: Option<u32>,
}

fn attach(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Stop> {
    match (arguments.session, arguments.binary.zip(arguments.remote)) {
        (Some(id), None) => attach_within(debugger, call, &id, arguments.pid),
        (None, Some((binary, remote))) => {
            let base = arguments.base.map(|base| base.0);
            let start = |id: &str| debugger.connect(call, id, &binary, &remote, base);
            debugger.open(call, start, |debuggee| debuggee.report(call, Outcome::Stopped))
        }
        _ => bail!(
            "Give `binary` and `remote`, or a `session`. Only processes that a session started can be attached to."
        ),
    }
}

fn attach_within(debugger: &Debugger, call: &Call, id: &str, pid: Option<u32>) -> Result<Stop> {
    debugger.with(call, id, |debuggee| {
        ensure!(
            matches!(debuggee.link, Link::Native),
            "Only a program for this machine's own processor can be attached to."
        );
        let family = ProcessTable::read().started_by(debuggee.gdb.process.pid());
        let own = debuggee.gdb.target.pid.filter(|pid| family.contains(pid));
        let pid =
            pid.or(own).or(family.first().copied()).context("All of this session's processes have ended.")?;
        ensure!(
            family.contains(&pid),
            "This session did not start process {pid}. Its own: {}.",
            text::list(&family, 20)
        );
        if debuggee.ensure_present().is_ok() {
            debuggee.detach()?;
        }
        debuggee.gdb.target.stop = None;
        debuggee.gdb.ask(&format!("-target-attach {pid}"))?;
        (debuggee.gdb.target.running, debuggee.is_detached, debuggee.ending) =
            (debuggee.gdb.target.stop.is_none(), false, None);
        debuggee.settle(call, None)?;
        if !debuggee.runs_own_file() {
            debuggee.bias = None;
        }
        debuggee.report(call, Outcome::Stopped)
    })
}

//! `sessions`: lists and closes them.

use std::cell::LazyCell;
use std::fmt;

use regate_kit::workers::{Session, SessionArguments, Worker};
use regate_kit::{Call, Effect, Page, ProcessTable, Result, Tool, text};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Debugger;

pub fn tool() -> Tool<Debugger> {
    Tool::new(
        "sessions",
        "List debug sessions and their processes, or `close` some.",
        Effect::Overwrites,
        sessions,
    )
}

#[derive(Serialize, JsonSchema)]
struct Row {
    session: String,
    binary: String,
    ended: bool,
    pids: Vec<u32>,
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.session, self.binary, if self.ended { " (ended)" } else { "" })?;
        if self.pids.is_empty() { Ok(()) } else { write!(f, " pids {}", text::list(&self.pids, 20)) }
    }
}

fn sessions(debugger: &Debugger, call: &Call, arguments: SessionArguments) -> Result<Page<Row>> {
    let table = LazyCell::new(ProcessTable::read);
    debugger.sessions.close_and_list(call, arguments, |id, session| Row {
        session: id,
        binary: session.binary.clone(),
        ended: session.has_ended(),
        pids: table.started_by(session.process().pid()),
    })
}

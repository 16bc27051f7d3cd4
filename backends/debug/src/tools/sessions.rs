//! `sessions`: lists and closes them.

use std::fmt;

use regate_kit::workers::{Session, Worker};
use regate_kit::{Call, Effect, Page, Paging, ProcessTable, Result, Tool, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Debugger;

pub fn tool() -> Tool<Debugger> {
    Tool::new(
        "sessions",
        "List debug sessions and their processes, or `close` some.",
        Effect::Overwrites,
        sessions,
    )
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    #[serde(default)]
    close: Vec<String>,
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

fn sessions(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Page<Row>> {
    arguments.close.iter().try_for_each(|id| debugger.close(call, id))?;
    let (open, table) = (debugger.sessions.all(), ProcessTable::read());
    let page = Page::of(open, Paging::default(), call.budget(), |(id, session)| Row {
        session: id,
        binary: session.binary.clone(),
        ended: session.has_ended(),
        pids: table.started_by(session.process().pid()),
    });
    Ok(page.noting(
        (!arguments.close.is_empty())
            .then(|| format!("closed {}.", text::count(arguments.close.len(), "session"))),
    ))
}

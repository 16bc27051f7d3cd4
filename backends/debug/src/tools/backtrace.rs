//! `backtrace`: the call stack.

use itertools::Itertools;
use regate_kit::{Call, Effect, Explain, Page, Paging, Result, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Debugger;
use crate::mi::{items, number};
use crate::places::Place;

const MOST_FRAMES: usize = 1000;

pub fn tool() -> Tool<Debugger> {
    Tool::new("backtrace", "The call stack.", Effect::Prepares, backtrace)
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    session: String,
    #[serde(flatten)]
    paging: Paging,
}

fn backtrace(debugger: &Debugger, call: &Call, arguments: Arguments) -> Result<Page<Place>> {
    debugger.with_stopped(call, &arguments.session, |debuggee| {
        let answer = debuggee
            .gdb
            .ask(&format!("-stack-list-frames 0 {}", MOST_FRAMES - 1))
            .context("The stack cannot be walked")?;
        let mut frames =
            items(&answer["stack"]).iter().filter_map(|frame| number(&frame["addr"])).collect_vec();
        // With no symbols or unwind tables gdb cannot tell that a function has only just begun.
        let at_entry =
            frames.first().and_then(|here| debuggee.program.analysis().function_at(debuggee.to_file(*here)?));
        if let Some(link) =
            debuggee.convention.link.clone().filter(|_| frames.len() == 1 && at_entry.is_some())
        {
            frames.push(debuggee.evaluate(&format!("${}", link.to_lowercase()))?);
        }
        let cut =
            (frames.len() == MOST_FRAMES).then(|| format!("these are the innermost {MOST_FRAMES} frames."));
        Ok(Page::of(frames, arguments.paging, call.budget(), |running| debuggee.place(running)).noting(cut))
    })
}

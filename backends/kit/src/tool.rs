//! Declares a tool from its function's types.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Call, arguments, schema, text};

/// What a tool does to the world, which decides its hints and whether a read-only view has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing but caches.
    Reads,
    /// The same, but a second call may go on from where the first stopped, as in an emulator.
    Explores,
    /// Changes an engine's state, and a second call changes nothing more.
    Prepares,
    /// Changes something in a way that can be undone, or adds something.
    Edits,
    /// May replace or delete files.
    Overwrites,
    /// Runs a sample or the caller's code.
    RunsCode,
}

type Run<S> = dyn Fn(&S, &Call, Value) -> Result<CallToolResult> + Send + Sync;

pub struct Tool<S> {
    pub(crate) listing: model::Tool,
    pub(crate) result_schema: fn() -> JsonObject,
    run: Box<Run<S>>,
}

impl<S: 'static> Tool<S> {
    /// The doc comments of `A`'s fields become the schema's descriptions, so keep them short.
    pub fn new<A, R>(
        name: &'static str,
        description: impl Into<Cow<'static, str>>,
        effect: Effect,
        run: fn(&S, &Call, A) -> Result<R>,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + JsonSchema + Display + 'static,
    {
        let schema = Arc::new(schema::of_arguments::<A>());
        Self {
            listing: model::Tool::new(name, description, schema).with_annotations(effect.hints()),
            result_schema: schema::of_result::<R>,
            run: Box::new(move |state, call, given| {
                let result = run(state, call, arguments::parse(given)?)?;
                Ok(if call.wants_json() {
                    as_json(serde_json::to_value(result)?)
                } else {
                    as_text(call, &result)
                })
            }),
        }
    }

    pub(crate) fn call(&self, state: &S, call: &Call, given: JsonObject) -> CallToolResult {
        arguments::conform(given, &self.listing.input_schema)
            .and_then(|given| (self.run)(state, call, given))
            .unwrap_or_else(|error| failure(&format!("{error:#}"), call.max_output))
    }
}

impl Effect {
    fn hints(self) -> ToolAnnotations {
        ToolAnnotations::new()
            .read_only(matches!(self, Self::Reads | Self::Explores))
            .destructive(matches!(self, Self::Overwrites | Self::RunsCode))
            .idempotent(matches!(self, Self::Reads | Self::Prepares))
    }
}

fn as_json(value: Value) -> CallToolResult {
    let mut result = CallToolResult::success(Vec::new());
    result.structured_content = Some(value);
    result
}

fn as_text(call: &Call, result: &dyn Display) -> CallToolResult {
    CallToolResult::success(content(&result.to_string(), call.max_output))
}

pub(crate) fn failure(message: &str, max_output: usize) -> CallToolResult {
    CallToolResult::error(content(&text::with_short_words(message), max_output))
}

/// The one place where text leaves a backend: no terminal escape and no flood gets past it.
fn content(raw: &str, max_output: usize) -> Vec<ContentBlock> {
    const NOTICE_ROOM: usize = 160;
    let safe = text::printable(raw.trim_end());
    let length = safe.chars().count();
    if length <= max_output {
        return vec![ContentBlock::text(safe)];
    }
    let kept = text::prefix(&safe, max_output - NOTICE_ROOM);
    let cut = length - kept.chars().count();
    let notice = format!("[{cut} more characters left out. Ask for less at a time, or raise max_output.]");
    vec![ContentBlock::text(format!("{kept}\n{notice}"))]
}

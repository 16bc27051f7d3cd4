//! The part of the catalogue that a client has chosen in its URL.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use regate_kit::text::did_you_mean;
use serde_json::json;

use super::{BackendId, Entry};
use crate::backend::Backend;
use crate::protocol::{Json, List};

const USAGE: &str =
    "The URL takes `view=code`, `view=read-only`, `view=code,read-only` and `backends=NAME,NAME`.";

/// The default is everything.
#[derive(Clone, Default)]
pub struct View {
    /// Only the gateway's own tools are listed. The others are reached through them.
    pub code_only: bool,
    pub read_only: bool,
    backends: Option<Vec<BackendId>>,
}

impl View {
    /// Anything unknown is refused: a typo must not grant more than was meant.
    pub fn from_query(query: &str, backends: &[Arc<Backend>]) -> Result<Self, String> {
        let mut view = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let pair = percent_decode_str(pair).decode_utf8_lossy().to_lowercase();
            let (key, values) = pair.split_once('=').unwrap_or((pair.as_str(), ""));
            for value in values.split(',').map(|value| value.trim_matches([' ', '+'])) {
                match (key, value) {
                    ("view", "all") => {}
                    ("view", "code") => view.code_only = true,
                    ("view", "read-only" | "read_only" | "readonly") => view.read_only = true,
                    ("backends", name) => view.backends.get_or_insert_default().push(find(backends, name)?),
                    _ => return Err(format!("`{pair:.100}` is not a view. {USAGE}")),
                }
            }
        }
        Ok(view)
    }

    pub fn has_backend(&self, backend: BackendId) -> bool {
        self.backends.as_ref().is_none_or(|chosen| chosen.contains(&backend))
    }

    pub fn has(&self, entry: &Entry) -> bool {
        entry.backend.is_none_or(|backend| self.has_backend(backend))
    }

    /// Why a tool cannot be called, to follow its name. The gateway's own tools keep to the view themselves.
    pub fn refusal(&self, tool: &Entry) -> Option<&'static str> {
        if !self.has(tool) {
            Some("is not in this view: add its backend to `backends=` in the URL.")
        } else if self.read_only && !tool.read_only && tool.backend.is_some() {
            Some(
                "can change things or run code, and this view is read-only. gateway__search finds the tools that read.",
            )
        } else {
            None
        }
    }

    pub fn lists(&self, list: List, entry: &Entry) -> bool {
        if list != List::Tools {
            return self.has(entry);
        }
        self.refusal(entry).is_none() && (entry.backend.is_none() || !(self.code_only || entry.search_only))
    }

    /// In a read-only view the gateway's own tools can only read, and their hints say so.
    pub fn present(&self, entry: &Entry, definition: Json) -> Json {
        if !self.read_only || entry.backend.is_some() {
            return definition;
        }
        let hints = json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true});
        definition.as_object().unwrap_or_default().with("annotations", hints).into()
    }
}

fn find(backends: &[Arc<Backend>], name: &str) -> Result<BackendId, String> {
    let found = backends.iter().find(|backend| backend.name().eq_ignore_ascii_case(name));
    found.map(|backend| backend.id).ok_or_else(|| {
        let names = Vec::from_iter(backends.iter().map(|backend| backend.name()));
        let hint = did_you_mean(name, &names);
        format!("There is no backend `{name:.100}`.{hint} There are: {}.", names.join(", "))
    })
}

//! `gateway__search`.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Own, fit, render, skills};
use crate::backend::State;
use crate::catalogue::Entry;
use crate::catalogue::ranking::{Keywords, rank};
use crate::protocol::{Object, text_result};
use crate::signature;

const DEFAULT_LIMIT: usize = 5;
/// Further matches that are only named.
const MAX_NAMED: usize = 20;
const MAX_SKILLS: usize = 2;

pub fn definition() -> Value {
    json!({
        "name": "search",
        "description": "Finds tools and skills by keywords, and gives signatures with result types. With no query, names all tools.",
        "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}, "limit": {"type": "integer"}}},
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true},
    })
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    query: String,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Match {
    name: String,
    signature: String,
}

#[derive(Serialize)]
struct Found {
    tools: Vec<Match>,
    /// The names of further matches.
    more: Vec<String>,
    skills: Vec<Value>,
    /// Backends whose tools could not be searched.
    down: Vec<String>,
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tools.iter().try_for_each(|tool| writeln!(f, "{}\n", tool.signature))?;
        for skill in &self.skills {
            let about = signature::prose(&skill["description"], usize::MAX);
            writeln!(f, "Skill {}, for gateway__run_skill: {about}", skill["name"])?;
        }
        if !self.down.is_empty() {
            writeln!(f, "Not running, so not searched: {}. See gateway__status.", self.down.join(", "))?;
        }
        match (self.tools.is_empty(), self.more.join(" ")) {
            (true, more) if more.is_empty() => writeln!(f, "No tool matches. With no query, all are named."),
            (false, more) if more.is_empty() => Ok(()),
            (true, more) => writeln!(f, "{more}"),
            (false, more) => writeln!(f, "Also: {more}"),
        }
    }
}

pub(super) async fn call(own: Own<'_>) -> Result<Object> {
    let Arguments { query, limit } = own.read(&definition())?;
    let skills = skills::on_disk(own.gateway, |skills| Ok(skills.list())).await?;
    let catalogue = own.gateway.fresh_catalogue().await;
    let tools = catalogue.tools_in(&own.caller.view);
    let in_view = own.gateway.backends.iter().filter(|backend| own.caller.view.has_backend(backend.id));
    let down = in_view.filter(|backend| matches!(backend.status().state, State::Unavailable | State::Failed));
    let down = down.map(|backend| backend.name().to_owned()).collect();
    let found = if query.trim().is_empty() {
        Found {
            tools: Vec::new(),
            more: tools.iter().map(|(name, _)| (*name).into()).collect(),
            skills: Vec::new(),
            down,
        }
    } else {
        let skills = Vec::from_iter(
            skills.into_iter().map(|(name, about)| json!({"name": name, "description": about})),
        );
        let describe = |(name, tool): &(&str, &Entry)| {
            let definition = tool.typed_definition().decode().unwrap_or_default();
            Match { name: (*name).into(), signature: signature::of_tool(&definition) }
        };
        let mut ranked = rank(&query, &tools, |(_, tool)| tool.keywords()).into_iter();
        let best = ranked.by_ref().take(limit.unwrap_or(DEFAULT_LIMIT));
        Found {
            tools: best.map(describe).collect(),
            more: ranked.take(MAX_NAMED).map(|(name, _)| (*name).into()).collect(),
            skills: rank(&query, &skills, Keywords::of).into_iter().take(MAX_SKILLS).cloned().collect(),
            down,
        }
    };
    if own.as_json {
        return Ok(render(&found, true));
    }
    Ok(text_result(&fit(own.gateway, &[found.to_string()], "Use more exact words, or a lower limit.")))
}

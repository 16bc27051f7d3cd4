//! `gateway__call`.

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{Own, anything_hints, fit, take_object, take_raw};
use crate::catalogue::Entry;
use crate::protocol::{Era, Json, List, Object, Outcome, meta, result, text_result, with_meta};

const OWN_NAME: &str = "gateway__call";
const MAX_CALLS: usize = 100;

pub fn definition() -> Value {
    json!({
        "name": "call",
        "description": "Calls any tool by `name`, or up to 100 `calls` of {name, arguments} in order.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "arguments": {"type": "object"},
                "calls": {"type": "array", "items": {"type": "object"}},
            },
        },
        "annotations": anything_hints(),
    })
}

/// The name and the arguments in `{name, arguments}`.
pub fn read_call(mut given: Object) -> Result<(String, Json)> {
    let arguments = take_object(&mut given, "arguments")?;
    let name = given.remove("name").and_then(|name| Some(name.as_str()?.trim().to_owned()));
    if let Some((key, _)) = given.members().find(|(_, value)| !value.is_null()) {
        bail!(
            "`{key:.100}` has no place here. A call is {{name, arguments}}; the tool's own arguments go in `arguments`."
        );
    }
    let name = name.context("`name` is missing. gateway__search finds tools.")?;
    ensure!(name != OWN_NAME, "{OWN_NAME} cannot call itself. Put all the calls in one `calls`.");
    Ok((name, arguments))
}

pub(super) async fn call(mut own: Own<'_>) -> Result<Outcome> {
    let Some(calls) = take_raw(&mut own.arguments, "calls") else {
        let (name, arguments) = read_call(own.arguments)?;
        // The rest of the request goes with it, so progress and questions work as in a direct call.
        let params = own.params.clone().with("name", name.as_str()).with("arguments", arguments);
        return Ok(Ok(own
            .gateway
            .call_tool(own.caller, params)
            .await
            .map_err(|error| anyhow::anyhow!(error.message()))?));
    };
    ensure!(
        own.arguments.members().all(|(_, value)| value.is_null()),
        "Give either `calls`, or `name` and `arguments`."
    );
    let calls = calls.as_array().context("`calls` must be a list of {name, arguments}.")?;
    ensure!(
        (1..=MAX_CALLS).contains(&calls.len()),
        "`calls` takes 1 to {MAX_CALLS} calls. For more, use gateway__execute."
    );
    let mut checked = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let call = read_call(call.as_object().unwrap_or_default());
        checked.push(call.with_context(|| format!("No call was run, because of call {}", index + 1))?);
    }
    let ends = run_in_order(&own, &checked).await;
    Ok(Ok(report(&own, &checked, &ends)))
}

/// Neighbours that only read run side by side, which nobody can tell from one after the other.
async fn run_in_order(own: &Own<'_>, calls: &[(String, Json)]) -> Vec<Result<Object, String>> {
    let catalogue = own.gateway.fresh_catalogue().await;
    let reads = |name: &str| {
        // An emulator only reads too, but each call goes on from the one before.
        let is_repeatable = |tool: &Entry| {
            tool.definition(Era::Modern)
                .find(&["annotations", "idempotentHint"])
                .and_then(|hint| hint.decode())
                != Some(false)
        };
        catalogue.list(List::Tools).get(name).is_some_and(|tool| tool.read_only && is_repeatable(tool))
    };
    let groups = Vec::from_iter(calls.chunk_by(|a, b| reads(&a.0) && reads(&b.0)));
    let mut ends = Vec::new();
    for group in groups {
        let mut running = Vec::new();
        for (name, arguments) in group {
            let params = Object::default().with("name", name.as_str()).with("arguments", arguments.clone());
            let params = if own.as_json { with_meta(params, meta::FORMAT, "json") } else { params };
            running.push(own.gateway.call_tool(own.caller, params));
        }
        ends.extend(join_all(running).await.into_iter().map(result::succeeded));
    }
    ends
}

/// It is an error only if every call failed.
fn report(own: &Own<'_>, calls: &[(String, Json)], ends: &[Result<Object, String>]) -> Object {
    let rows = calls.iter().map(|(name, _)| name).zip(ends);
    let all_failed = ends.iter().all(Result::is_err);
    let report = if own.as_json && !all_failed {
        let rows = Vec::from_iter(rows.map(|(name, end)| {
            let row = Object::default().with("name", name.as_str());
            Json::from(match end {
                Ok(done) => row.with("result", result::value_of(done)),
                Err(why) => row.with("error", why.as_str()),
            })
        }));
        text_result("").with("structuredContent", Object::default().with("results", Json::array(&rows)))
    } else {
        let parts = Vec::from_iter(rows.zip(1..).map(|((name, end), number)| match end {
            Ok(done) => format!("[{number}] {name:.100}\n{}", result::text_of(done)),
            Err(why) => format!("[{number}] {name:.100} failed: {why}"),
        }));
        text_result(&fit(
            own.gateway,
            &parts,
            "Repeat a call that ends in … by itself, or use gateway__execute.",
        ))
    };
    if all_failed { report.with("isError", Json::of(&true)) } else { report }
}

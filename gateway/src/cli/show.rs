//! `regate tools` and `regate describe`.

use regate_kit::text::printable;
use serde_json::{Value, json};

use super::link::{Link, Purpose};
use super::{Common, Ended, Exit, Failure, flags, print};
use crate::catalogue::ranking::{Keywords, rank};
use crate::signature::{self, prose};

const LONGEST_SUMMARY: usize = 80;

pub async fn tools(query: &str, common: Common) -> Ended {
    let all = common.reach.using(Purpose::Look, async |link: &Link| link.tools().await).await?;
    let chosen = if query.trim().is_empty() { all.iter().collect() } else { rank(query, &all, Keywords::of) };
    if common.json {
        return print(&json!(chosen).to_string());
    }
    if chosen.is_empty() {
        return Err(Failure(Exit::ToolFailed, "no tool matches. `regate tools` lists them all.".into()));
    }
    let name = |tool: &Value| prose(&tool["name"], usize::MAX);
    let width = chosen.iter().map(|tool| name(tool).len()).max().unwrap_or_default();
    let line =
        |tool: &Value| format!("{:width$}  {}", name(tool), prose(&tool["description"], LONGEST_SUMMARY));
    print(&Vec::from_iter(chosen.into_iter().map(line)).join("\n"))
}

pub async fn describe(name: &str, common: Common) -> Ended {
    let tool = common.reach.using(Purpose::Look, async |link: &Link| link.tool(name).await).await?;
    if common.json {
        return print(&tool.to_string());
    }
    let hints = &tool["annotations"];
    let effect = match (hints["readOnlyHint"].as_bool(), hints["destructiveHint"].as_bool()) {
        (Some(true), _) => "only reads",
        (_, Some(false)) => "changes things, and destroys nothing",
        _ => "may overwrite things or run code",
    };
    let about = tool["description"].as_str().unwrap_or_default().trim();
    let mut lines = vec![format!("{} ({effect})\n\n{about}\n", name.trim())];
    for flag in flags::of_tool(&tool) {
        let kind = if flag.is_switch() {
            String::new()
        } else {
            signature::of_type(flag.schema, &tool["inputSchema"])
        };
        let default = flag.schema.get("default").filter(|default| !default.is_null());
        let notes = [
            Some(kind),
            flag.required.then(|| "(required)".into()),
            default.map(|default| format!("(default {default})")),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten()).join(" ");
        lines.push(format!("  {} {notes}", flag.long).trim_end().into());
        let about = prose(&flag.schema["description"], usize::MAX);
        lines.extend((!about.is_empty()).then(|| format!("      {about}")));
    }
    lines.push(format!("\nWith --json: {}", signature::of_result(&tool)));
    print(&printable(&lines.join("\n")))
}

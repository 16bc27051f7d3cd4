//! Resources: a URI that stands for a call of a reading tool.

use std::collections::HashMap;

use anyhow::Result;
use percent_encoding::percent_decode_str;
use regex::Regex;
use rmcp::model::{CompletionInfo, JsonObject};

/// Its `{variables}`, and whatever follows `?` in a URI, become the tool's arguments.
pub struct Template {
    pub uri: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub tool: &'static str,
}

/// The variables that the user has already filled in.
pub type Variables = HashMap<String, String>;

pub struct Resources<S> {
    pub templates: &'static [Template],
    /// Every value that the named variable can take.
    pub choices: fn(&S, &str, &Variables) -> Result<Vec<String>>,
}

impl Template {
    pub(crate) fn has_variables(&self) -> bool {
        self.uri.contains('{')
    }

    /// `value` is the pattern of one variable.
    fn arguments(&self, path: &str, value: &str) -> Option<JsonObject> {
        let pattern = regex::escape(self.uri).replace(r"\{", "(?<").replace(r"\}", &format!(">{value})"));
        let pattern = Regex::new(&format!("^{pattern}$")).ok()?;
        let found = pattern.captures(path)?;
        let argument = |name: &str| (name.to_owned(), decoded(&found[name]).into());
        Some(pattern.capture_names().flatten().map(argument).collect())
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The tool behind `uri`, and its arguments.
pub(crate) fn resolve(templates: &[Template], uri: &str) -> Option<(&'static str, JsonObject)> {
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let matching = |value| templates.iter().find_map(|own| Some((own.tool, own.arguments(path, value)?)));
    // A slash in a value should be escaped, but people who type a path do not do that.
    let (tool, mut arguments) = matching("[^/]+").or_else(|| matching(".+"))?;
    for (name, value) in query.split('&').filter(|pair| !pair.is_empty()).map(split_pair) {
        arguments.entry(decoded(name)).or_insert_with(|| decoded(value).into());
    }
    Some((tool, arguments))
}

fn split_pair(pair: &str) -> (&str, &str) {
    pair.split_once('=').unwrap_or((pair, "true"))
}

/// The choices that contain what was typed, first those that start with it.
pub(crate) fn completion(mut choices: Vec<String>, typed: &str) -> CompletionInfo {
    let typed = typed.trim().to_lowercase();
    choices.retain(|choice| choice.to_lowercase().contains(&typed));
    choices.sort_by_cached_key(|choice| !choice.to_lowercase().starts_with(&typed));
    let total = choices.len();
    choices.truncate(CompletionInfo::MAX_VALUES);
    CompletionInfo::with_pagination(choices, total.try_into().ok(), total > CompletionInfo::MAX_VALUES)
        .expect("the values were cut to the limit")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::*;

    const TEMPLATES: &[Template] =
        &[Template { uri: "regate://binary/{binary}/info", name: "", description: "", tool: "t" }];

    #[test]
    fn any_text_in_a_uri_comes_back_whole() {
        proptest!(seeded(64), |(binary in r"([/?&=%a]|\PC){1,8}", filter in r"([/?&=%a]|\PC){0,8}")| {
            let escaped = |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC);
            let uri = format!("regate://binary/{}/info?filter={}&binary=other", escaped(&binary), escaped(&filter));
            let (_, arguments) = resolve(TEMPLATES, &uri).unwrap();
            prop_assert_eq!(serde_json::Value::from(arguments), serde_json::json!({"binary": binary, "filter": filter}));
        });
    }
}

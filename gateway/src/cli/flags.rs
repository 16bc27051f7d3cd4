//! A tool's flags, derived from the schema of its arguments.

use indexmap::IndexMap;
use regate_kit::text::did_you_mean;
use serde_json::Value;

use super::{Ended, usage};
use crate::protocol::{Json, Object, result};
use crate::signature::{branches, referred, strings};

/// `regate call`'s own flags, wherever they stand. A tool's argument of such a name is `--arg-NAME`.
pub const OWN_SWITCHES: [&str; 3] = ["--json", "--read-only", "--help"];
pub const OWN_WITH_VALUE: [&str; 5] = ["--workspace", "--state", "--config", "--server", "--arguments"];
const MAX_SCHEMA_DEPTH: usize = 4;

pub struct Flag<'a> {
    /// The argument's.
    pub name: &'a str,
    /// With its dashes.
    pub long: String,
    pub schema: &'a Value,
    pub required: bool,
    root: &'a Value,
}

pub fn of_tool(tool: &Value) -> Vec<Flag<'_>> {
    let root = &tool["inputSchema"];
    let required = strings(&root["required"]);
    let flags = root["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let long = format!("--{}", name.replace('_', "-"));
        let is_taken = OWN_SWITCHES.iter().chain(&OWN_WITH_VALUE).any(|own| *own == long);
        let long = if is_taken { format!("--arg{}", &long[1..]) } else { long };
        Flag { name, long, schema, required: required.contains(&name.as_str()), root }
    });
    flags.collect()
}

pub fn find<'a, 'b>(flags: &'a [Flag<'b>], typed: &str) -> Option<&'a Flag<'b>> {
    flags.iter().find(|flag| flag.long.eq_ignore_ascii_case(&typed.replace('_', "-")))
}

/// `schema`, and all that it refers to or offers as a choice.
fn forms<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<&'a Value> {
    let inner = branches(schema).iter().chain(referred(schema, root)).filter(|_| depth < MAX_SCHEMA_DEPTH);
    [schema].into_iter().chain(inner.flat_map(|inner| forms(inner, root, depth + 1))).collect()
}

fn types<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a str> {
    let types = forms(schema, root, 0).into_iter().flat_map(|form| strings(&form["type"]));
    types.filter(|name| *name != "null").collect()
}

fn boolean(text: &str) -> Option<bool> {
    text.trim().to_lowercase().parse().ok()
}

/// Text stays text wherever the schema allows that, so `--at 401000` is for the tool to read.
fn convert(text: &str, types: &[&str]) -> Option<Json> {
    let allows = |name| types.is_empty() || types.contains(&name);
    let tidy = text.trim();
    let hexadecimal = || u128::from_str_radix(tidy.to_lowercase().strip_prefix("0x")?, 16).ok();
    match result::parse(tidy) {
        Some(json) if types.is_empty() || (json.is_object() && allows("object")) => Some(json),
        _ if allows("string") => Some(text.into()),
        _ if allows("boolean") && boolean(tidy).is_some() => Some(Json::of(&boolean(tidy))),
        json if allows("integer") || allows("number") => {
            let decimal = tidy.parse::<i128>().ok().map(|integer| Json::of(&integer));
            let fraction = json.filter(|json| allows("number") && json.decode::<f64>().is_some());
            decimal.or_else(|| Some(Json::of(&hexadecimal()?))).or(fraction)
        }
        _ => None,
    }
}

impl<'a> Flag<'a> {
    pub fn is_switch(&self) -> bool {
        types(self.schema, self.root) == ["boolean"]
    }

    fn item_schema(&self) -> &'a Value {
        forms(self.schema, self.root, 0)
            .into_iter()
            .find_map(|form| form.get("items"))
            .unwrap_or(&Value::Null)
    }

    /// The words that it takes, if it takes only some.
    pub fn choices(&self) -> Vec<&'a str> {
        let all =
            [self.schema, self.item_schema()].into_iter().flat_map(|schema| forms(schema, self.root, 0));
        all.flat_map(|form| strings(&form["enum"])).collect()
    }

    /// A list is given as JSON, or by repeating the flag.
    fn value(&self, given: &[String]) -> Ended<Json> {
        let own = types(self.schema, self.root);
        let one = |text: &str, types: &[&str]| {
            convert(text, types).ok_or_else(|| {
                usage(format!("{} takes {}, not `{text:.100}`", self.long, types.join(" or ")))
            })
        };
        let as_list = |text: &str| result::parse(text)?.as_array();
        let takes_list = own.contains(&"array");
        match given {
            [only] if !takes_list => one(only, &own),
            [only] if own.len() > 1 && as_list(only).is_none() => one(only, &own),
            _ if !takes_list => Err(usage(format!("{} is given more than once", self.long))),
            _ => {
                let (mut items, item_types) = (Vec::new(), types(self.item_schema(), self.root));
                for text in given {
                    items.extend(
                        as_list(text).map_or_else(|| one(text, &item_types).map(|item| vec![item]), Ok)?,
                    );
                }
                Ok(Json::array(&items))
            }
        }
    }
}

pub fn read_file(path: &str) -> Ended<String> {
    let read =
        if path == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    let text = read.map_err(|error| usage(format!("cannot read {path}: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// The arguments that `words` give, on top of those in `base`.
pub fn arguments(tool: &Value, words: &[String], mut base: Object) -> Ended<Object> {
    let (flags, name) = (of_tool(tool), tool["name"].as_str().unwrap_or_default());
    let mistake = |what: String| usage(format!("{what} `regate describe {name}` shows its flags."));
    let mut given: IndexMap<&str, Vec<String>> = IndexMap::new();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        let (typed, attached) =
            word.split_once('=').map_or((word.as_str(), None), |(typed, value)| (typed, Some(value)));
        let negated =
            || find(&flags, &format!("--{}", typed.strip_prefix("--no-")?)).filter(|flag| flag.is_switch());
        let from_file = || find(&flags, typed.strip_suffix("-file")?);
        let mut value = |is_switch: bool| {
            let next = || words.next_if(|next| !is_switch || boolean(next).is_some()).map(String::as_str);
            let value = attached.or_else(next).or(is_switch.then_some("true"));
            value.map(String::from).ok_or_else(|| mistake(format!("{typed} needs a value.")))
        };
        let (flag, text) = if let Some(flag) = find(&flags, typed) {
            (flag, value(flag.is_switch())?)
        } else if let Some(flag) = negated().filter(|_| attached.is_none()) {
            (flag, "false".into())
        } else if let Some(flag) = from_file() {
            (flag, read_file(&value(false)?)?)
        } else {
            let hint = did_you_mean(typed, flags.iter().map(|flag| flag.long.as_str()));
            return Err(mistake(format!("{name} has no flag `{typed:.100}`.{hint}")));
        };
        given.entry(flag.name).or_default().push(text);
    }
    let mut members = Vec::new();
    for flag in &flags {
        match given.get(flag.name) {
            Some(texts) => {
                base.remove(flag.name);
                members.push((flag.name.to_owned(), flag.value(texts)?));
            }
            None if flag.required && !base.has(flag.name) => {
                return Err(mistake(format!("{name} needs {}.", flag.long)));
            }
            None => {}
        }
    }
    Ok(base.members().map(|(key, value)| (key.into_owned(), value.clone())).chain(members).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::{self, seeded};

    use super::*;

    #[test]
    fn damaged_command_lines_give_typed_arguments_or_a_usage_error() {
        let tool = serde_json::json!({"name": "t", "inputSchema": {"required": ["at"], "properties": {
            "at": {"type": ["string", "array"], "items": {"type": "string"}},
            "limit": {"type": "integer"},
            "dry_run": {"type": "boolean"},
        }}});
        let samples = ["--at main --at=[\"b\"] --limit 0x10 --dry-run", "--no-dry_run --at 1 --limit=-3"];
        proptest!(seeded(500), |(line in damage::text(&samples))| {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            if let Ok(given) = arguments(&tool, &words, Object::default()) {
                prop_assert!(given.has("at"));
                prop_assert!(given.get("limit").is_none_or(|limit| limit.decode::<f64>().is_some()));
                prop_assert!(given.get("dry_run").is_none_or(|switch| switch.decode::<bool>().is_some()));
            }
        });
    }
}

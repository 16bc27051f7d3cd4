//! Takes arguments as clients really send them, and explains those that make no sense.

use anyhow::{Result, anyhow, bail};
use rmcp::model::JsonObject;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use crate::schema::types_of;
use crate::text;

/// For a tool that is not a [`Tool`](crate::Tool): the same leniency, and the same messages.
pub fn read_arguments<A: DeserializeOwned>(given: JsonObject, schema: &JsonObject) -> Result<A> {
    parse(conform(given, schema)?)
}

pub(crate) fn parse<A: DeserializeOwned>(given: Value) -> Result<A> {
    serde_path_to_error::deserialize(&given).map_err(|error| {
        let cause = error.inner().to_string();
        let path = error.path().iter().next().map(|_| error.path().to_string());
        let shown = text::shorten(&cause, 400);
        match path.or_else(|| culprit::<A>(&given, &cause)) {
            Some(name) => anyhow!("Bad argument `{name}`: {shown}."),
            None => anyhow!("Bad arguments: {shown}."),
        }
    })
}

/// serde does not say which field of a flattened struct failed: it is the one without which `cause` goes away.
fn culprit<A: DeserializeOwned>(given: &Value, cause: &str) -> Option<String> {
    let fields = given.as_object()?;
    let is_cause = |name: &&String| {
        let others = MapDeserializer::new(
            fields.iter().filter(|(key, _)| key != name).map(|(key, value)| (&**key, value)),
        );
        let error = A::deserialize(others).err().map(|error: serde_json::Error| error.to_string());
        error.is_none_or(|error| error != cause && !error.starts_with("missing field"))
    };
    fields.keys().find(is_cause).cloned()
}

/// Brings `given` into the shape that `schema` asks for, wherever its meaning is plain.
pub(crate) fn conform(given: JsonObject, schema: &JsonObject) -> Result<Value> {
    conform_value(given.into(), schema, "")
}

fn conform_value(value: Value, schema: &JsonObject, path: &str) -> Result<Value> {
    let schema = variant_for(&value, schema).unwrap_or(schema);
    let types = types_of(schema);
    let allows = |name| types.is_empty() || types.contains(&name);
    let value = match value {
        Value::String(text) if !types.is_empty() => unquoted(&text, &types).unwrap_or(Value::String(text)),
        Value::Number(number) if types == ["string"] => number.to_string().into(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15 => {
                (float as i64).into()
            }
            _ => number.into(),
        },
        other => other,
    };
    match value {
        Value::Array(items) if allows("array") => {
            let Some(Value::Object(item_schema)) = schema.get("items") else { return Ok(items.into()) };
            let conform = |(index, item)| conform_value(item, item_schema, &format!("{path}[{index}]"));
            items.into_iter().enumerate().map(conform).collect()
        }
        Value::Array(mut items) if items.len() == 1 => conform_value(items.remove(0), schema, path),
        one if types == ["array"] => conform_value(vec![one].into(), schema, path),
        Value::Object(fields) if allows("object") => conform_fields(fields, schema, path),
        Value::String(word) => conform_word(word, schema, path),
        value => {
            let actual = match &value {
                Value::Bool(_) => "boolean",
                Value::Number(number) if number.is_f64() || allows("number") => "number",
                Value::Number(_) => "integer",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
                _ => "null",
            };
            if allows(actual) { Ok(value) } else { Err(mistyped(&value, &types, path)) }
        }
    }
}

fn mistyped(value: &Value, types: &[&str], path: &str) -> anyhow::Error {
    let given = value.to_string();
    anyhow!("Bad argument `{path}`: expected {}, got {}.", types.join(" or "), text::shorten(&given, 80))
}

/// The branch of a tagged enum that `value` names.
fn variant_for<'a>(value: &Value, schema: &'a JsonObject) -> Option<&'a JsonObject> {
    let is_named = |(key, field): (&String, &Value)| match (&field["const"], &value[key]) {
        (Value::String(tag), Value::String(given)) => same_word(tag, given),
        _ => false,
    };
    let mut branches = schema.get("oneOf")?.as_array()?.iter();
    branches.find(|branch| branch["properties"].as_object().into_iter().flatten().any(is_named))?.as_object()
}

/// A number, boolean, list or object that was sent as a string.
fn unquoted(text: &str, types: &[&str]) -> Option<Value> {
    let text = text.trim();
    let wants = |name| types.contains(&name);
    if (wants("array") || wants("object")) && text.starts_with(['[', '{']) {
        let value = serde_json::from_str::<Value>(text).ok()?;
        return (value.is_array() || !wants("string")).then_some(value);
    }
    if wants("string") || wants("array") {
        return None;
    }
    let text = text.to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Value::from),
        None => text.parse::<i64>().map(Value::from).or_else(|_| serde_json::from_str(&text)).ok(),
    }
}

fn same_word(word: &str, given: &str) -> bool {
    word.eq_ignore_ascii_case(&given.trim().replace(['-', ' '], "_"))
        || word.eq_ignore_ascii_case(given.trim())
}

fn conform_word(given: String, schema: &JsonObject, path: &str) -> Result<Value> {
    let types = types_of(schema);
    if !types.is_empty() && !types.contains(&"string") {
        return Err(mistyped(&given.into(), &types, path));
    }
    let words: Vec<&str> = match (schema.get("enum"), schema.get("const")) {
        (Some(Value::Array(words)), _) => words.iter().filter_map(Value::as_str).collect(),
        (_, Some(Value::String(word))) => vec![word],
        _ => return Ok(given.into()),
    };
    match words.iter().find(|word| same_word(word, &given)) {
        Some(word) => Ok((*word).into()),
        None => bail!("Bad argument `{path}`: {} is not one of {}.", text::quote(&given), words.join(", ")),
    }
}

fn conform_fields(fields: JsonObject, schema: &JsonObject, path: &str) -> Result<Value> {
    let Some(Value::Object(known)) = schema.get("properties") else { return Ok(fields.into()) };
    let path_of = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let names = || known.keys().map(String::as_str);
    let takes = || Vec::from_iter(names()).join(", ");
    let mut conformed = JsonObject::new();
    for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        let value = match known.get(&key) {
            Some(Value::Object(field)) => conform_value(value, field, &path_of(&key))?,
            Some(_) => value,
            // Flattened variants list their fields elsewhere.
            None if schema.contains_key("oneOf") || schema.contains_key("anyOf") => value,
            None => bail!(
                "Unknown argument {}.{} Known: {}.",
                text::quote(&path_of(&key)),
                text::did_you_mean(&key, names()),
                if known.is_empty() { "none".into() } else { takes() }
            ),
        };
        conformed.insert(key, value);
    }
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    if let Some(missing) = required.filter_map(Value::as_str).find(|key| !conformed.contains_key(*key)) {
        bail!("Missing argument `{}`. Known: {}.", path_of(missing), takes());
    }
    Ok(conformed.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;
    use schemars::JsonSchema;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::Many;

    #[derive(Debug, Deserialize, JsonSchema, PartialEq)]
    #[serde(tag = "op", rename_all = "snake_case")]
    enum Edit {
        SetSize { size: u32 },
        Comment { text: String },
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    struct Window {
        offset: Option<usize>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    struct Arguments {
        name: String,
        limit: Option<usize>,
        #[serde(default)]
        exact: bool,
        #[serde(default)]
        at: Many<String>,
        #[serde(default)]
        edits: Vec<Edit>,
        #[serde(flatten)]
        window: Window,
    }

    fn read(given: Value) -> Result<Arguments> {
        let Value::Object(given) = given else { panic!("arguments are an object") };
        parse(conform(given, &crate::schema::of_arguments::<Arguments>())?)
    }

    #[test]
    fn accepts_values_sent_as_strings() {
        let edits = r#"[{"op": "Set-Size", "size": "0x10"}, {"op": "comment", "text": "[1]"}]"#;
        let given = json!({"name": 7, "limit": " 20 ", "offset": "3", "exact": "True", "at": "[\"a\", \"b\"]", "edits": edits});
        let read = read(given).unwrap();
        assert_eq!((read.name.as_str(), read.limit, read.exact), ("7", Some(20), true));
        assert_eq!(read.window.offset, Some(3));
        assert_eq!(*read.at, ["a", "b"]);
        assert_eq!(read.edits, [Edit::SetSize { size: 16 }, Edit::Comment { text: "[1]".into() }]);
    }

    #[test]
    fn one_item_stands_for_a_list_and_null_for_nothing() {
        let given = json!({"name": "x", "limit": null, "at": "-[View draw]", "edits": {"op": "set_size", "size": 2.0}});
        let read = read(given).unwrap();
        assert_eq!((read.limit, &*read.at), (None, &["-[View draw]".to_owned()][..]));
        assert_eq!(read.edits, [Edit::SetSize { size: 2 }]);
    }

    #[test]
    fn errors_name_the_argument() {
        for (given, expected) in [
            (json!({}), "Missing argument `name`"),
            (json!({"name": "x", "limt": 1}), "Did you mean \"limit\"?"),
            (json!({"name": "x", "limit": "ten"}), "`limit`: expected integer, got \"ten\""),
            (json!({"name": "x", "limit": -1}), "`limit`: invalid value"),
            (json!({"name": "x", "limit": 1, "offset": -1}), "`offset`: invalid value"),
            (json!({"name": "x", "at": []}), "`at`: give 1 to 1000 items"),
            (json!({"name": "x", "edits": [{"op": "comment"}]}), "Missing argument `edits[0].text`"),
        ] {
            let message = read(given).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn text_stays_text_and_numbers_keep_their_value(name in ".*", limit: usize, hex: bool) {
            let spelled = if hex { format!("{limit:#X}") } else { limit.to_string() };
            let read = read(json!({"name": name, "limit": spelled})).unwrap();
            prop_assert_eq!((read.name, read.limit), (name, Some(limit)));
        }
    }
}

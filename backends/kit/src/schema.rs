//! JSON Schemas, cut down to what a model needs to read.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub fn of_arguments<T: JsonSchema>() -> JsonObject {
    let mut schema =
        generate::<T>(SchemaSettings::draft2020_12().with_transform(RecursiveTransform(compact)));
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| JsonObject::new().into());
    schema
}

pub fn of_result<T: JsonSchema>() -> JsonObject {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

pub fn types_of(schema: &JsonObject) -> Vec<&str> {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        name => name.and_then(Value::as_str).into_iter().collect(),
    }
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> JsonObject {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    std::mem::take(schema.ensure_object())
}

fn compact(schema: &mut Schema) {
    let Some(object) = schema.as_object_mut() else { return };
    // An optional argument is simply left out, so `null` needs no mention.
    if let Some(Value::Array(branches)) = object.get_mut("anyOf") {
        branches.retain(|branch| branch["type"] != "null");
        if let [Value::Object(only)] = branches.as_mut_slice() {
            let only = std::mem::take(only);
            object.shift_remove("anyOf");
            only.into_iter().for_each(|(key, value)| _ = object.entry(key).or_insert(value));
        }
    }
    if let Some(Value::Array(types)) = object.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            object["type"] = only.clone();
        }
    }
    if let Some(words) = object.get("oneOf").and_then(words_of) {
        object.shift_remove("oneOf");
        object.insert("type".into(), "string".into());
        object.insert("enum".into(), words.into());
    }
    if let Some(Value::Array(words)) = object.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::String(description)) = object.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    object.retain(|key, value| match key.as_str() {
        "format" | "title" => false,
        "minimum" => *value != 0,
        "default" => !is_empty(value),
        _ => true,
    });
}

/// The names of an enum whose variants have doc comments, which schemars lists one schema each.
fn words_of(branches: &Value) -> Option<Vec<Value>> {
    let words = branches.as_array()?.iter().map(|branch| match (&branch["const"], &branch["enum"]) {
        (word @ Value::String(_), _) => Some(vec![word.clone()]),
        (_, Value::Array(words)) => Some(words.clone()),
        _ => None,
    });
    Some(words.collect::<Option<Vec<_>>>()?.concat())
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || *value == false
        || *value == 0
        || *value == ""
        || value.as_array().is_some_and(Vec::is_empty)
}

//! An argument that takes one value or a list.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::schema::types_of;

const MOST_ITEMS: usize = 1000;

/// One value, or a list of 1 to 1,000 of them.
#[derive(Clone, Debug)]
pub struct Many<T>(pub Vec<T>);

impl<T> Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            one => vec![one],
        };
        if !(1..=MOST_ITEMS).contains(&items.len()) {
            return Err(de::Error::custom(format!("give 1 to {MOST_ITEMS} items, not {}", items.len())));
        }
        items.into_iter().map(T::deserialize).collect::<Result<_, _>>().map(Self).map_err(de::Error::custom)
    }
}

impl<T: JsonSchema> JsonSchema for Many<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Many{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut item = T::json_schema(generator);
        item.remove("description");
        let types = Vec::from_iter(item.as_object().into_iter().flat_map(types_of).chain(["array"]));
        json_schema!({ "type": types, "items": item })
    }
}

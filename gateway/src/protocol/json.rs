//! JSON kept as the text it arrived as.
//!
//! Decoding and re-encoding loses data: integers past 64 bits, lone surrogates, the spelling of a
//! float. So only the members that the gateway must read are decoded, and the rest are slices of
//! the original bytes.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

/// One valid JSON value on one line.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(Bytes);

impl Json {
    pub const EMPTY_OBJECT: Json = Json::literal("{}");

    /// `text` must be valid JSON without line breaks.
    pub const fn literal(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }

    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(serde_json::to_vec(value).expect("the gateway's own types have string keys").into())
    }

    pub fn array<'a>(items: impl IntoIterator<Item = &'a Json>) -> Self {
        let items: Vec<&[u8]> = items.into_iter().map(Json::bytes).collect();
        Self([b"[".as_slice(), &items.join(&b','), b"]"].concat().into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    /// A copy that does not keep alive the message that this value is a part of.
    pub fn detached(&self) -> Self {
        Self(Bytes::copy_from_slice(&self.0))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.0).ok()
    }

    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        let inner = self.0.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
        if inner.contains(&b'\\') {
            self.decode().map(Cow::Owned)
        } else {
            std::str::from_utf8(inner).ok().map(Cow::Borrowed)
        }
    }

    pub fn is_str(&self, text: &str) -> bool {
        // Escapes only ever make a string longer.
        self.0.len() >= text.len() + 2 && self.as_str().is_some_and(|own| own == text)
    }

    pub fn is_null(&self) -> bool {
        self.bytes() == b"null"
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with(b"{")
    }

    pub fn as_object(&self) -> Option<Object> {
        let (object, verdict) = Object::split(&self.0);
        verdict.ok().map(|()| object)
    }

    pub fn as_array(&self) -> Option<Vec<Json>> {
        split_array(&self.0).ok()
    }

    /// The value that a chain of keys leads to.
    pub fn find<K: AsRef<str>>(&self, path: &[K]) -> Option<Json> {
        path.iter().try_fold(self.clone(), |value, key| value.as_object()?.get(key.as_ref()).cloned())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::of(text)
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self(number.to_string().into())
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        object.to_json()
    }
}

/// The items of the JSON array in `text`.
pub fn split_array(text: &Bytes) -> serde_json::Result<Vec<Json>> {
    let items: Vec<&RawValue> = serde_json::from_slice(text)?;
    Ok(items.into_iter().map(|item| slice(text, item)).collect())
}

/// Valid JSON has line breaks only between tokens, and both stdio and SSE frame messages by line.
fn slice(text: &Bytes, part: &RawValue) -> Json {
    let part = part.get().as_bytes();
    if memchr::memchr2(b'\n', b'\r', part).is_some() {
        Json(part.iter().copied().filter(|byte| !matches!(byte, b'\n' | b'\r')).collect())
    } else {
        Json(text.slice_ref(part))
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Key {
    /// Written in our source, and in no need of escapes.
    Own(&'static str),
    Received(Json),
}

impl Key {
    fn is(&self, name: &str) -> bool {
        match self {
            Key::Own(own) => *own == name,
            Key::Received(key) => key.is_str(name),
        }
    }

    fn bytes(&self) -> [&[u8]; 3] {
        match self {
            Key::Own(own) => [b"\"", own.as_bytes(), b"\""],
            Key::Received(key) => [b"", key.bytes(), b""],
        }
    }
}

/// A JSON object split one level deep, its members in their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object(Vec<(Key, Json)>);

impl Object {
    /// The members of the object in `text`. After an error they are those that came before it.
    pub fn split(text: &Bytes) -> (Self, serde_json::Result<()>) {
        let mut object = Object(Vec::with_capacity(6));
        let mut parser = serde_json::Deserializer::from_slice(text);
        let verdict = parser.deserialize_map(Members { text, object: &mut object });
        (object, verdict.and_then(|()| parser.end()))
    }

    /// Of repeated keys the last counts, as in nearly every parser.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().rev().find(|(own, _)| own.is(key)).map(|(_, value)| value)
    }

    pub fn str(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.as_str()
    }

    pub fn object(&self, key: &str) -> Option<Object> {
        self.get(key)?.as_object()
    }

    /// Whether `key` is there and not null.
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !value.is_null())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes every repeat too, so that a child cannot read another value than we did.
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.0.extract_if(.., |(own, _)| own.is(key)).last().map(|(_, value)| value)
    }

    pub fn set(&mut self, key: &'static str, value: impl Into<Json>) {
        let place = self.0.iter().position(|(own, _)| own.is(key)).unwrap_or(self.0.len());
        self.remove(key);
        self.0.insert(place, (Key::Own(key), value.into()));
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    /// Sets `key` unless it has a value.
    pub fn or(self, key: &'static str, value: impl Into<Json>) -> Self {
        if self.has(key) { self } else { self.with(key, value) }
    }

    /// Members whose key is text. One with a lone surrogate in its key is left out.
    pub fn members(&self) -> impl Iterator<Item = (Cow<'_, str>, &Json)> {
        self.0.iter().filter_map(|(key, value)| match key {
            Key::Own(own) => Some((Cow::Borrowed(*own), value)),
            Key::Received(key) => Some((key.as_str()?, value)),
        })
    }

    pub fn to_json(&self) -> Json {
        let mut parts: Vec<&[u8]> = Vec::with_capacity(self.0.len() * 6 + 2);
        parts.push(b"{");
        for (index, (key, value)) in self.0.iter().enumerate() {
            let [open, name, close] = key.bytes();
            parts.extend([
                if index == 0 { b"".as_slice() } else { b"," },
                open,
                name,
                close,
                b":",
                value.bytes(),
            ]);
        }
        parts.push(b"}");
        Json(parts.concat().into())
    }
}

impl FromIterator<(String, Json)> for Object {
    fn from_iter<I: IntoIterator<Item = (String, Json)>>(members: I) -> Self {
        Self(members.into_iter().map(|(key, value)| (Key::Received(Json::of(&key)), value)).collect())
    }
}

struct Members<'a> {
    text: &'a Bytes,
    object: &'a mut Object,
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.object.0.push((Key::Received(slice(self.text, key)), slice(self.text, value)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;
    use serde_json::Value;

    use super::*;

    fn object(text: &str) -> Object {
        let (object, verdict) = Object::split(&Bytes::copy_from_slice(text.as_bytes()));
        verdict.unwrap();
        object
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![any::<i64>().prop_map(Value::from), "(?s).{0,8}".prop_map(Value::from)];
        leaf.prop_recursive(3, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((".{0,4}", inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    #[test]
    fn what_a_decoder_would_change_survives_an_edit() {
        let kept = r#""big":18446744073709551617,"\udc80":["\udc80",1.10,1e999]"#;
        let edited = object(&format!(r#"{{"name":"a",{kept}}}"#)).with("name", "b");
        assert_eq!(edited.to_json().to_string(), format!(r#"{{"name":"b",{kept}}}"#));
    }

    #[test]
    fn a_repeated_or_escaped_key_cannot_smuggle_a_second_value() {
        let params = object(r#"{"name":"hidden","n\u0061me":"shown"}"#);
        assert_eq!(params.str("name").unwrap(), "shown");
        assert_eq!(params.with("name", "x").to_json().to_string(), r#"{"name":"x"}"#);
    }

    #[test]
    fn members_before_an_error_are_kept() {
        let (object, verdict) = Object::split(&Bytes::from_static(br#"{"id":7,"result":NaN}"#));
        assert!(verdict.is_err());
        assert_eq!(object.get("id"), Some(&Json::from(7)));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn pretty_text_becomes_one_line_of_the_same_value(members in prop::collection::vec((".{0,4}", values()), 0..5)) {
            let value = Value::from_iter(members);
            let line = object(&serde_json::to_string_pretty(&value).unwrap().replace('\n', "\r\n")).to_json();
            prop_assert!(!line.bytes().contains(&b'\n') && !line.bytes().contains(&b'\r'));
            prop_assert_eq!(line.decode::<Value>(), Some(value));
        }

        #[test]
        fn only_valid_json_is_accepted(text in r#"\{("a":|[\[\]{}",:1\\ ]|null){0,10}\}"#) {
            let accepted = Object::split(&Bytes::from(text.clone())).1.is_ok();
            prop_assert_eq!(accepted, serde_json::from_str::<Value>(&text).is_ok());
        }
    }
}

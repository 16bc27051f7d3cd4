//! The HTTP headers that mirror parts of a request's body.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Json, Object, RpcError, code};

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

const MAX_SCHEMA_DEPTH: usize = 16;

/// A tool argument that its schema marks with `x-mcp-header`.
#[derive(Clone, Debug, PartialEq)]
pub struct MirroredArgument {
    header: HeaderName,
    path: Vec<String>,
}

impl MirroredArgument {
    pub fn all_in(schema: &Json) -> Vec<Self> {
        let mut found = Vec::new();
        if memchr::memmem::find(schema.bytes(), b"x-mcp-header").is_some() {
            Self::collect(schema, &mut Vec::new(), &mut found);
        }
        found
    }

    fn collect(schema: &Json, path: &mut Vec<String>, found: &mut Vec<Self>) {
        let Some(schema) = schema.as_object().filter(|_| path.len() <= MAX_SCHEMA_DEPTH) else { return };
        if let Some(name) = schema.str("x-mcp-header").filter(|name| !name.is_empty() && !path.is_empty())
            && let Ok(header) = HeaderName::try_from(format!("mcp-param-{name}"))
        {
            found.push(Self { header, path: path.clone() });
        }
        for (key, property) in schema.object("properties").unwrap_or_default().members() {
            path.push(key.into_owned());
            Self::collect(property, path, found);
            path.pop();
        }
    }
}

/// Each header that a modern request must carry, with the value in the body that it repeats.
fn mirrored(
    method: &str,
    params: &Object,
    arguments: &[MirroredArgument],
) -> Vec<(HeaderName, Option<Json>)> {
    let mut headers = vec![(METHOD, Some(method.into()))];
    match method {
        "tools/call" | "prompts/get" => headers.push((NAME, params.get("name").cloned())),
        "resources/read" => headers.push((NAME, params.get("uri").cloned())),
        _ => {}
    }
    for argument in arguments {
        let value = params.get("arguments").and_then(|given| given.find(&argument.path));
        headers.push((argument.header.clone(), value.filter(|value| !value.is_null())));
    }
    headers
}

pub fn for_request(method: &str, params: &Object, arguments: &[MirroredArgument]) -> HeaderMap {
    let text = |value: Json| value.as_str().map_or_else(|| value.to_string(), String::from);
    let headers = mirrored(method, params, arguments).into_iter();
    headers.filter_map(|(name, value)| Some((name, encode(&text(value?))))).collect()
}

pub fn verify(
    headers: &HeaderMap,
    method: &str,
    params: &Object,
    arguments: &[MirroredArgument],
) -> Result<(), RpcError> {
    for (name, in_body) in mirrored(method, params, arguments) {
        let problem = match (headers.get(&name), in_body) {
            (None, None) => continue,
            (Some(header), Some(value)) if decode(header).is_some_and(|text| spells(&text, &value)) => {
                continue;
            }
            (None, Some(_)) => "is missing",
            (Some(_), _) => "does not match the body",
        };
        return Err(RpcError::new(code::HEADER_MISMATCH, format!("The {name} header {problem}.")));
    }
    Ok(())
}

fn spells(text: &str, value: &Json) -> bool {
    match value.as_str() {
        Some(string) => string == text,
        None => {
            text.as_bytes() == value.bytes() || value.decode::<f64>().is_some_and(|n| text.parse() == Ok(n))
        }
    }
}

fn base64_part(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn encode(text: &str) -> HeaderValue {
    let printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let value = if printable && text.trim() == text && base64_part(text).is_none() {
        HeaderValue::from_str(text)
    } else {
        HeaderValue::try_from(format!("=?base64?{}?=", BASE64_STANDARD.encode(text)))
    };
    value.expect("printable ASCII is a valid header value")
}

fn decode(header: &HeaderValue) -> Option<String> {
    let text = header.to_str().ok()?;
    match base64_part(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_encoded_as_in_the_specification() {
        for (text, header) in [
            ("us-west1", "us-west1"),
            ("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="),
            (" padded ", "=?base64?IHBhZGRlZCA=?="),
            ("line1\nline2", "=?base64?bGluZTEKbGluZTI=?="),
            ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
        ] {
            assert_eq!(encode(text), header);
            assert_eq!(decode(&encode(text)).unwrap(), text);
        }
    }

    #[test]
    fn a_nested_argument_is_mirrored_and_checked() {
        let schema = json!({"properties": {"at": {"properties": {"zone": {"x-mcp-header": "Zone"}}}}});
        let arguments = MirroredArgument::all_in(&schema.into());
        let params = Object::default().with("name", "t").with("arguments", json!({"at": {"zone": 42}}));
        let mut headers = for_request("tools/call", &params, &arguments);
        assert_eq!(headers["mcp-param-zone"], "42");
        for (value, accepted) in [("42", true), ("42.0", true), ("43", false)] {
            headers.insert("mcp-param-zone", HeaderValue::from_static(value));
            assert_eq!(verify(&headers, "tools/call", &params, &arguments).is_ok(), accepted, "{value}");
        }
    }

    #[test]
    fn any_text_survives_as_a_header() {
        proptest!(seeded(256), |(text in r"(=\?base64\?|\?=|[ a\t\n]|\PC){0,6}")| {
            prop_assert_eq!(decode(&encode(&text)), Some(text));
        });
    }
}

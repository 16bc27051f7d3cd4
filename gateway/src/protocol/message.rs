//! JSON-RPC messages, with their payloads left as raw JSON.

use bytes::Bytes;

use super::{Json, Object};

/// JSON-RPC and MCP error codes.
pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub(super) const INTERNAL_ERROR: i64 = -32603;
    pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
}

/// The `error` member of a response.
#[derive(Clone, Debug)]
pub struct RpcError(Object);

impl RpcError {
    pub fn new(code: i64, message: impl AsRef<str>) -> Self {
        Self(Object::default().with("code", Json::of(&code)).with("message", message.as_ref()))
    }

    pub fn invalid_params(message: impl AsRef<str>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl AsRef<str>) -> Self {
        Self::new(code::INTERNAL_ERROR, message)
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(code::METHOD_NOT_FOUND, format!("Method not found: {method:.100}"))
    }

    pub fn with_code(self, code: i64) -> Self {
        Self(self.0.with("code", Json::of(&code)))
    }

    pub fn with_data(self, data: impl Into<Json>) -> Self {
        Self(self.0.with("data", data))
    }

    pub fn code(&self) -> Option<i64> {
        self.0.get("code")?.decode()
    }

    pub fn message(&self) -> String {
        self.0.str("message").map_or_else(|| self.0.to_json().to_string(), String::from)
    }
}

/// How a request ended.
pub type Outcome = Result<Object, RpcError>;

#[derive(Debug)]
pub struct Request {
    pub id: Json,
    pub method: String,
    pub params: Object,
}

#[derive(Debug)]
pub enum Message {
    Request(Request),
    Notification { method: String, params: Object },
    Response { id: Json, outcome: Outcome },
}

/// Text that is not a message.
#[derive(Debug)]
pub struct Malformed {
    /// Known if it came before the mistake.
    pub id: Option<Json>,
    pub has_method: bool,
    pub error: RpcError,
}

impl Message {
    pub fn parse(text: &Bytes) -> Result<Self, Malformed> {
        let (envelope, verdict) = Object::split(text);
        let id = envelope.get("id").filter(|id| matches!(id.bytes(), [b'"' | b'-' | b'0'..=b'9', ..]));
        let malformed = |code, why: &str| Malformed {
            id: id.cloned(),
            has_method: envelope.has("method"),
            error: RpcError::new(code, why),
        };
        let invalid = |why| malformed(code::INVALID_REQUEST, why);
        match verdict {
            Err(error) if error.is_data() => return Err(invalid("a JSON-RPC message must be an object")),
            Err(error) => return Err(malformed(code::PARSE_ERROR, &format!("invalid JSON: {error}"))),
            Ok(()) => {}
        }
        if !envelope.get("jsonrpc").is_some_and(|version| version.is_str("2.0")) {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        if !envelope.has("method") {
            let outcome = match (envelope.object("error"), envelope.object("result")) {
                (Some(error), _) => Err(RpcError(error)),
                (None, Some(result)) => Ok(result),
                (None, None) => {
                    return Err(invalid("a message needs a `method`, or a `result` or `error` object"));
                }
            };
            return Ok(Self::Response { id: id.cloned().unwrap_or(Json::literal("null")), outcome });
        }
        let method = envelope.str("method").ok_or_else(|| invalid("`method` must be a string"))?.into_owned();
        let params = match envelope.object("params") {
            None if envelope.has("params") => return Err(invalid("`params` must be an object")),
            params => params.unwrap_or_default(),
        };
        match id {
            Some(id) => Ok(Self::Request(Request { id: id.detached(), method, params })),
            None if envelope.get("id").is_some() => Err(invalid("`id` must be a string or a number")),
            None => Ok(Self::Notification { method, params }),
        }
    }
}

fn envelope() -> Object {
    Object::default().with("jsonrpc", Json::literal("\"2.0\""))
}

pub fn request(id: impl Into<Json>, method: &str, params: &Object) -> Json {
    envelope().with("id", id).with("method", method).with("params", params.to_json()).into()
}

pub fn notification(method: &str, params: &Object) -> Json {
    envelope().with("method", method).with("params", params.to_json()).into()
}

/// `id` is absent only in an error about a message whose id could not be read.
pub fn response(id: Option<&Json>, outcome: &Outcome) -> Json {
    let envelope = id.into_iter().fold(envelope(), |envelope, id| envelope.with("id", id.clone()));
    match outcome {
        Ok(result) => envelope.with("result", result.to_json()).into(),
        Err(error) => envelope.with("error", error.0.to_json()).into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::{self, seeded};

    use super::*;

    #[test]
    fn mistakes_get_their_code_and_keep_the_id() {
        for (text, code, id) in [
            (r#"{"id":1,"method":"#, code::PARSE_ERROR, Some("1")),
            ("", code::PARSE_ERROR, None),
            ("7", code::INVALID_REQUEST, None),
            (r#"{"id":"a","method":"ping"}"#, code::INVALID_REQUEST, Some("\"a\"")),
            (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, code::INVALID_REQUEST, None),
            (r#"{"jsonrpc":"2.0","id":2,"method":"ping","params":[]}"#, code::INVALID_REQUEST, Some("2")),
            (r#"{"jsonrpc":"2.0","id":3,"result":4}"#, code::INVALID_REQUEST, Some("3")),
        ] {
            let malformed = Message::parse(&Bytes::from_static(text.as_bytes())).unwrap_err();
            assert_eq!((malformed.error.code(), malformed.id), (Some(code), id.map(Json::literal)), "{text}");
        }
    }

    #[test]
    fn damaged_messages_get_a_well_formed_answer() {
        let samples = [
            r#"{"jsonrpc":"2.0","id":"a\u0062","method":"tools/call","params":{"name":"t","arguments":[1e3,null]}}"#,
            r#"{"jsonrpc":"2.0","id":-7,"error":{"code":-32000,"message":"no"}}"#,
            r#"{"jsonrpc":"2.0","method":"ping"}"#,
        ];
        proptest!(seeded(1000), |(text in damage::text(&samples))| {
            let answer = match Message::parse(&Bytes::from(text)) {
                Ok(Message::Request(Request { id, params, .. })) => response(Some(&id), &Ok(params)),
                Ok(Message::Notification { method, params }) => notification(&method, &params),
                Ok(Message::Response { id, outcome }) => response(Some(&id), &outcome),
                Err(Malformed { id, error, .. }) => response(id.as_ref(), &Err(error)),
            };
            prop_assert!(!answer.bytes().contains(&b'\n'));
            prop_assert!(Message::parse(&answer.into_bytes()).is_ok());
        });
    }
}

//! The names in a file's tables.

pub mod exports;
pub mod imports;
pub mod symbols;

use std::fmt;

use regate_image::{Address, demangle};
use regate_kit::text;
use schemars::JsonSchema;
use serde::Serialize;

const SHOWN_CHARACTERS: usize = 200;

/// A name as the file has it, and readable if it is mangled.
#[derive(Serialize, JsonSchema)]
struct Name {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    demangled: Option<String>,
}

impl Name {
    fn new(name: &str) -> Self {
        Self { name: name.into(), demangled: demangle(name).map(|names| names.full) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::one_line(&text::shorten(
            self.demangled.as_ref().unwrap_or(&self.name),
            SHOWN_CHARACTERS,
        )))
    }
}

fn or_dash(address: Option<Address>) -> String {
    address.map_or("-".into(), |address| address.to_string())
}

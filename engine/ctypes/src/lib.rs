//! C declarations, laid out by a target's ABI.
//!
//! [`Types`] is a set of named definitions. It reads headers as people paste them, and gives them back as a
//! resolved model or as plain C. Qualifiers such as `const` change no layout and are dropped.

mod abi;
mod layout;
mod lexer;
mod model;
mod order;
mod parse;
mod preprocess;
mod print;
mod show;
mod types;

pub use model::{
    Bits, Body, Class, Convention, Definition, Enumerator, Field, Layout, Parameter, Prototype, Record,
    Scalar, Signature, Type,
};
pub use show::{Datum, Shown};
pub use types::{Declared, Types};

/// Why C text was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    pub line: Option<u32>,
    pub message: String,
}

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }

    fn at(line: u32, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    fn unknown_type(name: &str, alike: Option<&Definition>) -> Self {
        let advice = match alike {
            Some(alike) => format!("did you mean `{}`?", alike.name),
            None => "declare it too (`#include` is not followed)".into(),
        };
        Self::new(format!("the type `{name}` is unknown; {advice}"))
    }
}

type Result<T> = std::result::Result<T, Error>;

/// How deeply braces, parentheses, declarators and macro calls may nest.
const MAX_NESTING: usize = 48;

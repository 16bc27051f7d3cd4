//! `decompile`, and any other verb that gives lines of text for each function.

use std::fmt;

use regate_image::Address;
use regate_kit::{Many, Page, Paging, Result, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::At;

#[derive(Deserialize, JsonSchema)]
pub struct CodeArguments {
    pub binary: String,
    pub at: Many<At>,
    // Counts lines.
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Raw,
    #[default]
    Ssa,
}

#[derive(Deserialize, JsonSchema)]
pub struct IlArguments {
    #[serde(flatten)]
    pub code: CodeArguments,
    /// Default: ssa
    #[serde(default)]
    pub form: Form,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FunctionCode {
    pub address: Address,
    pub name: String,
    /// The lines that fall in the window.
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl FunctionCode {
    /// Drops blank lines, which cost a model tokens and tell it nothing.
    pub fn new(address: Address, name: impl Into<String>, code: Result<String>) -> Self {
        let (code, error) = match code {
            Ok(code) => {
                let lines = code.lines().map(str::trim_end).filter(|line| !line.is_empty());
                (Vec::from_iter(lines).join("\n"), None)
            }
            Err(error) => (String::new(), Some(format!("{error:#}"))),
        };
        Self { address, name: name.into(), code, error }
    }

    fn heading(&self) -> String {
        let name = text::shorten(&self.name, 200);
        let failure = self.error.as_ref().map(|error| format!(" failed: {error}")).unwrap_or_default();
        format!("// {} {}{failure}", self.address, text::one_line(&name))
    }
}

/// A window on the lines of several functions, each under a one-line heading.
#[derive(Serialize, JsonSchema)]
pub struct Code {
    pub functions: Vec<FunctionCode>,
    /// Lines.
    pub total: usize,
    pub next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    text: String,
}

struct Line<'a> {
    function: usize,
    text: &'a str,
    is_heading: bool,
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text)
    }
}

impl Code {
    /// A function that failed is shown as such among the others; if all failed, so does the call.
    pub fn window(all: &[FunctionCode], notes: Vec<String>, paging: Paging, budget: usize) -> Result<Self> {
        if let [first, ..] = all
            && all.iter().all(|function| function.error.is_some())
        {
            regate_kit::bail!("{}", first.heading().trim_start_matches("// "));
        }
        let headings = Vec::from_iter(all.iter().map(FunctionCode::heading));
        let lines = all.iter().zip(&headings).enumerate().flat_map(|(function, (source, heading))| {
            let body = source.code.lines().map(move |text| Line { function, text, is_heading: false });
            [Line { function, text: heading, is_heading: true }].into_iter().chain(body)
        });
        let room =
            budget.saturating_sub(if budget == usize::MAX { 0 } else { notes.iter().map(text::width).sum() });
        let page = Page::of(Vec::from_iter(lines), paging.or_all(), room, |line| line).noting(notes);
        let shown = page.items.chunk_by(|a, b| a.function == b.function).map(|lines| {
            let body = lines.iter().filter(|line| !line.is_heading).map(|line| line.text);
            FunctionCode { code: Vec::from_iter(body).join("\n"), ..all[lines[0].function].clone() }
        });
        let (functions, text) = (shown.collect(), page.to_string());
        Ok(Self { functions, total: page.total, next_offset: page.next_offset, notes: page.notes, text })
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

//! `functions`, `xrefs`, `strings`, `symbols` and `types`.

use std::fmt;

use regate_image::Address;
use regate_kit::{Call, Page, Result, bail, text};
use regate_program::verbs::{Direction, FunctionRow, ListArguments, XrefRow, XrefsArguments};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Ghidra;
use crate::open::Need;

const LONGEST_SHOWN: usize = 300;

pub fn functions(ghidra: &Ghidra, call: &Call, arguments: ListArguments) -> Result<Page<FunctionRow>> {
    ghidra.with(call, &arguments.binary, Need::Analysis, |view| {
        let mut rows: Vec<FunctionRow> = view.ask("functions", json!({}))?;
        rows.retain(|row| arguments.filter.matches(&row.name));
        Ok(view.page(rows, arguments.paging).headed(FunctionRow::HEADING))
    })
}

pub fn xrefs(ghidra: &Ghidra, call: &Call, arguments: XrefsArguments) -> Result<Page<XrefRow>> {
    ghidra.with(call, &arguments.binary, Need::Analysis, |view| {
        let mut rows = Vec::new();
        for at in arguments.at.iter() {
            let parameters =
                json!({ "address": view.resolve(at)?, "from": arguments.direction == Direction::From });
            rows.extend(view.ask::<Vec<XrefRow>>("xrefs", parameters)?);
        }
        Ok(view.page(rows, arguments.paging))
    })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StringRow {
    address: Address,
    text: String,
    references: usize,
}

impl fmt::Display for StringRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.address, self.references, text::literal(&self.text, LONGEST_SHOWN))
    }
}

pub fn strings(ghidra: &Ghidra, call: &Call, arguments: ListArguments) -> Result<Page<StringRow>> {
    ghidra.with(call, &arguments.binary, Need::Analysis, |view| {
        let mut rows: Vec<StringRow> = view.ask("strings", json!({}))?;
        rows.retain(|row| arguments.filter.matches(&row.text));
        Ok(view.page(rows, arguments.paging).headed("address references text"))
    })
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum SymbolKind {
    #[default]
    All,
    Imports,
    Exports,
    Blocks,
}

#[derive(Deserialize, JsonSchema)]
pub struct SymbolArguments {
    #[serde(flatten)]
    list: ListArguments,
    #[serde(default)]
    kind: SymbolKind,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SymbolRow {
    /// For an import, its stub or slot.
    address: Option<Address>,
    name: String,
    /// `function` or `label`; for a block, its permissions.
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

impl fmt::Display for SymbolRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.address.map_or("-".into(), |address| address.to_string());
        write!(f, "{address} {} {}", self.kind, text::one_line(&text::shorten(&self.name, LONGEST_SHOWN)))?;
        self.size.iter().try_for_each(|size| write!(f, " ({size:#x} bytes)"))
    }
}

pub fn symbols(
    ghidra: &Ghidra,
    call: &Call,
    SymbolArguments { list, kind }: SymbolArguments,
) -> Result<Page<SymbolRow>> {
    let need = if matches!(kind, SymbolKind::Blocks) { Need::Anything } else { Need::Analysis };
    ghidra.with(call, &list.binary, need, |view| {
        let mut rows: Vec<SymbolRow> = view.ask("symbols", json!({ "kind": kind }))?;
        rows.retain(|row| list.filter.matches(&row.name));
        Ok(view.page(rows, list.paging))
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct TypeArguments {
    #[serde(flatten)]
    list: ListArguments,
    name: Option<String>,
}

/// A type or, when one is asked for by name, also each of its members.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum TypeRow {
    Type { name: String, kind: String, size: u64, category: String },
    Member { member: String },
}

impl fmt::Display for TypeRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Type { name, kind, size, category } => {
                format!("{kind} {name} ({size} bytes) in {category}")
            }
            Self::Member { member } => format!("  {member}"),
        };
        f.write_str(&text::one_line(&text::shorten(&line, 2 * LONGEST_SHOWN)))
    }
}

pub fn types(
    ghidra: &Ghidra,
    call: &Call,
    TypeArguments { list, name }: TypeArguments,
) -> Result<Page<TypeRow>> {
    ghidra.with(call, &list.binary, Need::Analysis, |view| {
        let names = |row: &TypeRow| match row {
            TypeRow::Type { name, .. } | TypeRow::Member { member: name } => name.clone(),
        };
        let wanted = name.as_deref().map(|name| {
            ["struct ", "union ", "enum "]
                .iter()
                .fold(name.trim(), |name, keyword| name.trim_start_matches(keyword))
                .trim()
        });
        let mut rows: Vec<TypeRow> = view.ask("types", json!({ "name": wanted }))?;
        if let Some(wanted) = wanted.filter(|_| rows.is_empty()) {
            let all: Vec<TypeRow> = view.ask("types", json!({}))?;
            bail!(
                "The program has no type {}.{}",
                text::quote(wanted),
                text::did_you_mean(wanted, all.iter().map(names))
            );
        }
        rows.retain(|row| list.filter.matches(&names(row)));
        Ok(view.page(rows, list.paging))
    })
}

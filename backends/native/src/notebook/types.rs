//! `types`: the declared C types, with their layout.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use regate_ctypes::{Body, Definition, Types};
use regate_kit::{Call, Effect, Explain, Many, Page, Result, Tool, text};
use regate_notebook::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::query::{AtRevision, Query};
use crate::Native;

pub fn tool() -> Tool<Native> {
    Tool::new(
        "types",
        "The notebook's C types and constants, with sizes and field offsets.",
        Effect::Reads,
        types,
    )
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    binary: String,
    /// These, and the types they use
    #[serde(default)]
    name: Many<String>,
    #[serde(flatten)]
    query: Query,
}

#[derive(Serialize, JsonSchema)]
struct TypeRow {
    name: String,
    size: Option<u64>,
    align: Option<u64>,
    /// C, with offsets in comments.
    declaration: String,
    /// With those of anonymous members.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<FieldRow>,
    /// Enumerators, or the constant itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    values: BTreeMap<String, i128>,
}

#[derive(Serialize, JsonSchema)]
struct FieldRow {
    name: String,
    #[serde(rename = "type")]
    ctype: String,
    offset: u64,
    size: u64,
    /// For a bit-field, its first bit within the byte at `offset`, and its width.
    #[serde(skip_serializing_if = "Option::is_none")]
    bits: Option<[u64; 2]>,
}

fn field_rows(types: &Types, name: &str, start: u64) -> Vec<FieldRow> {
    let Some(Body::Record(record)) = types.get(name).map(|found| &found.body) else { return Vec::new() };
    let rows = record.fields.iter().flat_map(|field| {
        let (offset, bits) = (start + field.offset, field.bits.map(|bits| [bits.offset, bits.width]));
        let row = |name: &str| FieldRow {
            name: name.into(),
            ctype: field.ctype.to_string(),
            offset,
            size: field.size,
            bits,
        };
        let inner = field.ctype.to_string();
        match &field.name {
            Some(name) => vec![row(name)],
            None if types.get(&inner).is_some_and(|found| found.anonymous) => {
                field_rows(types, &inner, offset)
            }
            None => vec![row("")],
        }
    });
    rows.collect()
}

impl TypeRow {
    fn new(types: &Types, definition: &Definition) -> Self {
        let Definition { name, layout, body, .. } = definition;
        let values = match body {
            Body::Enum { values, .. } => values.iter().map(|one| (one.name.clone(), one.value)).collect(),
            Body::Constant { value, .. } => BTreeMap::from([(name.clone(), *value)]),
            _ => BTreeMap::new(),
        };
        Self {
            name: name.clone(),
            size: layout.map(|layout| layout.size),
            align: layout.map(|layout| layout.align),
            declaration: types.annotated(definition),
            fields: field_rows(types, name, 0),
            values,
        }
    }
}

impl fmt::Display for TypeRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.declaration)
    }
}

/// The definition that a name means, with or without its keyword.
pub fn find_definition<'a>(types: &'a Types, given: &str) -> Result<&'a Definition> {
    let name = Vec::from_iter(given.split_whitespace()).join(" ");
    let own = types.get(&name).filter(|found| !found.builtin);
    own.or(types.tagged(&name)).or(types.get(&name)).with_context(|| {
        let hint = text::did_you_mean(&name, types.declared().map(|found| &found.name));
        format!("No type is named {}.{hint} native__annotate declares types.", text::quote(given))
    })
}

fn types(native: &Native, call: &Call, arguments: Arguments) -> Result<AtRevision<TypeRow>> {
    let program = native.library.program(&arguments.binary)?;
    let (revision, types) = (program.notes().revision(), program.notes().types(program.image().target)?);
    let asked =
        arguments.name.iter().map(|name| find_definition(&types, name)).collect::<Result<Vec<_>>>()?;
    let mut listed = if asked.is_empty() {
        let mut all = Vec::from_iter(types.declared());
        all.sort_by_key(|found| matches!(found.body, Body::Constant { .. }));
        all
    } else {
        let used = types.ordered(asked.iter().map(|found| found.name.as_str())).into_iter().rev();
        let is_worth_showing = |found: &&Definition| {
            !found.anonymous
                && !asked.contains(found)
                && (!found.builtin || matches!(found.body, Body::Record(_)))
        };
        asked.iter().copied().chain(used.filter(is_worth_showing)).collect()
    };
    let mut notes = Vec::new();
    if let Some(mut changes) = arguments.query.changes(&program)? {
        changes.retain(|change| change.key.kind == Kind::Type);
        let changed = HashSet::<&String>::from_iter(changes.iter().map(|change| &change.key.label));
        listed.retain(|found| changed.contains(&found.name));
        let removed = Vec::from_iter(
            changes.iter().filter(|change| change.new.is_none()).map(|change| &change.key.label),
        );
        notes.extend(
            (!removed.is_empty()).then(|| format!("removed since then: {}.", text::list(removed, 20))),
        );
    }
    let Query { filter, paging, .. } = arguments.query;
    listed.retain(|found| {
        filter.matches_all() || filter.matches(found.identifier()) || filter.matches(&types.source(found))
    });
    let page = Page::of(listed, paging, call.budget(), |found| TypeRow::new(&types, found));
    Ok(AtRevision { revision, page: page.noting(notes) })
}

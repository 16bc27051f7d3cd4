//! A set of definitions for one target.

use std::collections::BTreeMap;
use std::sync::Arc;

use regate_image::Target;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::is_record_name;
use crate::parse::{Mode, Parser, Value};
use crate::preprocess::preprocess;
use crate::{Body, Definition, Error, Layout, Prototype, Result, Scalar, Type};

/// The most text that one call declares.
const MAX_TEXT: usize = 8 << 20;
/// Real typedefs rest on a few others. While a header is being read, they may still form a circle.
const LONGEST_TYPEDEF_CHAIN: usize = 64;

/// Every definition in it is laid out, and every name that one uses is defined or an opaque struct or union.
#[derive(Clone, Debug)]
pub struct Types {
    target: Target,
    definitions: BTreeMap<Arc<str>, Arc<Definition>>,
    enumerators: FxHashMap<Arc<str>, i128>,
}

/// What a header adds.
#[derive(Debug)]
pub struct Declared {
    /// The earlier definitions and the header's, which replace those of the same name.
    pub types: Types,
    /// What the header defines, in its order, without anonymous members.
    pub names: Vec<String>,
    pub functions: Vec<Prototype>,
    /// What was passed over.
    pub warnings: Vec<String>,
}

impl Types {
    /// Only the built-in names: those of `stdint.h`, POSIX, Win32, Ghidra and IDA.
    pub fn new(target: Target) -> Self {
        let empty = Self { target, definitions: BTreeMap::new(), enumerators: FxHashMap::default() };
        let declared = empty.read(include_str!("builtin.h"), Mode::Stored);
        let mut types = declared.expect("the built-in header is valid for every target").types;
        types.definitions.values_mut().for_each(|definition| Arc::make_mut(definition).builtin = true);
        types
    }

    /// Reads back what [`source`](Self::source) printed, in any order.
    pub fn from_sources<'a>(target: Target, sources: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        // Constants go last, where they cannot replace a field of the same name.
        let mut sources: Vec<&str> = sources.into_iter().collect();
        sources.sort_by_key(|source| source.starts_with("#define"));
        let text = sources.join("\n");
        let declared =
            Self::new(target).read(&text, Mode::Stored).map_err(|error| Error::new(error.message))?;
        Ok(declared.types)
    }

    /// Reads a header.
    pub fn declare(&self, text: &str) -> Result<Declared> {
        if text.len() > MAX_TEXT {
            return Err(Error::new(format!("the text is over {} MiB; declare it in parts", MAX_TEXT >> 20)));
        }
        self.read(text, Mode::Pasted)
    }

    fn read(&self, text: &str, mode: Mode) -> Result<Declared> {
        let source = preprocess(text, self)?;
        let mut parser = Parser::new(&source.tokens, self);
        let outcome = parser.header(mode).map(|()| parser.constants(&source.macros));
        parser.unless_exhausted(outcome)?;
        let Parser { types, defined, mut functions, warnings, .. } = parser;
        let (mut types, mut warnings) = (types.into_owned(), [source.warnings.clone(), warnings].concat());
        types.settle().map_err(|(culprit, message)| Error {
            line: defined.iter().rfind(|(name, _)| *name == culprit).map(|(_, line)| *line),
            message,
        })?;
        functions.retain(|function| {
            let problem =
                types.first_unknown(function.signature.names()).map(|name| Error::unknown_type(name, None));
            let name = function.name.as_deref().unwrap_or_default();
            problem
                .map(|problem| warnings.push(format!("skipped the function `{name}`: {problem}")))
                .is_none()
        });
        let mut warned = FxHashSet::default();
        warnings.retain(|warning| warned.insert(warning.clone()));
        let mut seen = FxHashSet::default();
        let mut names: Vec<String> = defined.into_iter().map(|(name, _)| name).collect();
        names.retain(|name| {
            seen.insert(name.clone()) && types.get(name).is_some_and(|found| !found.anonymous)
        });
        Ok(Declared { types, names, functions, warnings })
    }

    /// Checks and lays out everything, since a new definition moves the fields of all that contain it.
    fn settle(&mut self) -> std::result::Result<(), (String, String)> {
        for definition in self.definitions.values() {
            let name = &definition.name;
            let used = definition.parts().into_iter().flat_map(Type::names);
            self.check_names(used).map_err(|error| (name.clone(), format!("in `{name}`, {error}")))?;
        }
        self.lay_out(&self.definitions.keys().map(|name| name.to_string()).collect::<Vec<_>>(), &mut 0)
    }

    fn first_unknown<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let is_type = |found: &Definition| !matches!(found.body, Body::Constant { .. });
        names.into_iter().find(|name| !is_record_name(name) && !self.get(name).is_some_and(is_type))
    }

    fn check_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let Some(name) = self.first_unknown(names) else { return Ok(()) };
        let is_alike =
            |found: &&Definition| found.name != name && found.identifier().eq_ignore_ascii_case(name);
        Err(Error::unknown_type(name, self.definitions.values().map(Arc::as_ref).find(is_alike)))
    }

    fn parse_declaration(&self, text: &str) -> Result<(Option<String>, Type)> {
        let tokens = preprocess(text, self).map(|source| source.tokens);
        let parsed = tokens.and_then(|tokens| Parser::new(&tokens, self).whole_declaration());
        let (name, ctype) = parsed.map_err(|error| Error::new(error.message))?;
        self.check_names(ctype.names())?;
        Ok((name, ctype))
    }

    /// Reads a type such as `struct point *[4]`. A variable's name in it, as in `char key[16]`, is ignored.
    pub fn parse_type(&self, text: &str) -> Result<Type> {
        Ok(self.parse_declaration(text)?.1)
    }

    /// Reads a function's declaration, with or without its name, or the name of a function type.
    pub fn parse_prototype(&self, text: &str) -> Result<Prototype> {
        let (name, ctype) = self.parse_declaration(text)?;
        let function = match self.resolve(&ctype) {
            Type::Pointer { to } => self.resolve(to),
            other => other,
        };
        match function {
            Type::Function(signature) => Ok(Prototype { name, signature: (**signature).clone() }),
            _ => Err(Error::new(format!(
                "`{ctype}` is not a function; write it like `int f(char *path, int mode)`"
            ))),
        }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.definitions.get(name).map(Arc::as_ref)
    }

    /// The struct, union or enum with this tag.
    pub fn tagged(&self, tag: &str) -> Option<&Definition> {
        ["struct", "union", "enum"].iter().find_map(|keyword| self.get(&format!("{keyword} {tag}")))
    }

    /// What the user declared, by name, without the types of anonymous members.
    pub fn declared(&self) -> impl Iterator<Item = &Definition> {
        self.definitions.values().map(Arc::as_ref).filter(|found| !found.builtin && !found.anonymous)
    }

    /// The type behind any typedefs.
    pub fn resolve<'a>(&'a self, mut ctype: &'a Type) -> &'a Type {
        for _ in 0..LONGEST_TYPEDEF_CHAIN {
            let Some(Body::Typedef { ctype: inner, .. }) = self.body_of(ctype) else { break };
            ctype = inner;
        }
        ctype
    }

    pub(crate) fn body_of(&self, ctype: &Type) -> Option<&Body> {
        let Type::Named { name } = ctype else { return None };
        self.get(name).map(|found| &found.body)
    }

    /// The scalar behind any typedefs and enum.
    pub fn scalar_of(&self, ctype: &Type) -> Option<Scalar> {
        let ctype = self.resolve(ctype);
        match (ctype, self.body_of(ctype)) {
            (Type::Scalar(scalar), _) | (_, Some(Body::Enum { base: scalar, .. })) => Some(*scalar),
            _ => None,
        }
    }

    pub(crate) fn constant(&self, name: &str) -> Option<Value> {
        match self.get(name).map(|found| &found.body) {
            Some(Body::Constant { value, suffix }) => Some(Value::fitting(*value, suffix)),
            _ => self.enumerators.get(name).map(|value| Value::fitting(*value, "")),
        }
    }

    pub(crate) fn insert(&mut self, definition: Definition) {
        self.definitions.insert(definition.name.as_str().into(), Arc::new(definition));
    }

    pub(crate) fn insert_enumerator(&mut self, name: &str, value: i128) {
        self.enumerators.insert(name.into(), value);
    }

    pub(crate) fn set_layout(&mut self, name: &str, body: Body, layout: Option<Layout>) {
        if let Some(found) =
            self.definitions.get_mut(name).filter(|found| found.layout != layout || found.body != body)
        {
            let found = Arc::make_mut(found);
            (found.body, found.layout) = (body, layout);
        }
    }
}

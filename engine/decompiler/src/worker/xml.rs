//! Types and symbols in the form that regate-sleigh reads.

use std::fmt::{self, Display};

use itertools::Itertools;

use super::remote::Remote;
use crate::Language;
use crate::protocol::{Callee, Symbol, SymbolKind};
use crate::types::{Class, Definition, Field, Prototype, Type};

/// The decompiler keeps sizes in 32 bits.
const LARGEST_TYPE: u64 = 1 << 30;
const SIGNATURE: &str = "signature ";

/// Text within an attribute. Ghidra's parser takes a reference for one byte.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.bytes().try_for_each(|byte| match byte {
            b' '..=b'~' if !b"\"&'<>".contains(&byte) => write!(f, "{}", byte as char),
            _ => write!(f, "&#{byte};"),
        })
    }
}

/// The name of a built-in type, with its attributes. `long` has eight bytes if `wide_long`.
fn core(class: Class, size: u64, wide_long: bool) -> Option<(&'static str, &'static str)> {
    let (int, uint, float) = (r#"metatype="int""#, r#"metatype="uint""#, r#"metatype="float""#);
    let unknown = [
        "undefined1",
        "undefined2",
        "undefined3",
        "undefined4",
        "undefined5",
        "undefined6",
        "undefined7",
        "undefined8",
    ];
    Some(match (class, size) {
        (Class::Signed, 1) => ("sbyte", int),
        (Class::Signed, 2) => ("short", int),
        (Class::Signed, 4) => ("int", int),
        (Class::Signed, 8) => (if wide_long { "long" } else { "longlong" }, int),
        (Class::Signed, 16) => ("int128", int),
        (Class::Unsigned, 1) => ("byte", uint),
        (Class::Unsigned, 2) => ("ushort", uint),
        (Class::Unsigned, 4) => ("uint", uint),
        (Class::Unsigned, 8) => (if wide_long { "ulong" } else { "ulonglong" }, uint),
        (Class::Unsigned, 16) => ("uint128", uint),
        (Class::Character, 1) => ("char", r#"metatype="int" char="true""#),
        (Class::Character, 2) => ("wchar16", r#"metatype="int" utf="true""#),
        (Class::Character, 4) => ("wchar32", r#"metatype="int" utf="true""#),
        (Class::Bool, 1) => ("bool", r#"metatype="bool""#),
        (Class::Float, 4) => ("float", float),
        (Class::Float, 8) => ("double", float),
        (Class::Float, 10) => ("float10", float),
        (Class::Float, 16) => ("longdouble", float),
        (Class::Unknown, 1..=8) => (unknown[size as usize - 1], r#"metatype="unknown""#),
        _ => return None,
    })
}

fn has_wide_long(language: &Language) -> bool {
    language.word() == 8 && !language.windows
}

pub fn core_types(language: &Language) -> String {
    let classes =
        [Class::Signed, Class::Unsigned, Class::Character, Class::Bool, Class::Float, Class::Unknown];
    let mut scalars = classes.into_iter().cartesian_product(1..=16).filter_map(|(class, size)| {
        let (name, attributes) = core(class, size, has_wide_long(language))?;
        Some(format!(r#"<type name="{name}" size="{size}" {attributes}/>"#))
    });
    let others =
        r#"<type name="void" id="1" size="0" metatype="void"/><type name="code" size="1" metatype="code"/>"#;
    format!("<coretypes>{others}{}</coretypes>", scalars.join(""))
}

pub struct Encoder<'a> {
    pub remote: &'a mut Remote,
    pub language: &'a Language,
}

/// How much a prototype claims.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Exact,
    /// These parameters, and any result.
    Parameters,
    /// These parameters and perhaps more, and any result.
    AtLeast,
    /// One variadic call's arguments, of which so many are the function's fixed parameters.
    OneCall(usize),
}

fn reference(name: &str) -> String {
    format!(r#"<typeref name="{}"/>"#, Quoted(name))
}

impl Encoder<'_> {
    pub fn ctype(&mut self, ctype: &Type) -> String {
        match ctype {
            Type::Void => "<void/>".into(),
            Type::Scalar(class, size) => match core(*class, *size, has_wide_long(self.language)) {
                Some((name, _)) => reference(name),
                None => self.ctype(&Type::unknown(*size)),
            },
            Type::Named(name) => reference(name),
            Type::Pointer(target) => format!(
                r#"<type metatype="ptr" size="{}">{}</type>"#,
                self.language.word(),
                self.ctype(target)
            ),
            Type::Array(element, count) => match (self.remote.size_of(ctype), self.remote.size_of(element)) {
                (size @ 1..=LARGEST_TYPE, _) => {
                    format!(
                        r#"<type metatype="array" size="{size}" arraysize="{count}">{}</type>"#,
                        self.ctype(element)
                    )
                }
                (_, 1..=LARGEST_TYPE) => self.ctype(element),
                _ => reference("undefined1"),
            },
            Type::Code(None) => reference("code"),
            Type::Code(Some(prototype)) => {
                self.remote.signatures.push((**prototype).clone());
                reference(&format!("{SIGNATURE}{}", self.remote.signatures.len() - 1))
            }
        }
    }

    /// The type of something that must take up room.
    pub fn sized(&mut self, ctype: &Type) -> String {
        let fits = (1..=LARGEST_TYPE).contains(&self.remote.size_of(ctype));
        if fits { self.ctype(ctype) } else { self.ctype(&Type::unknown(self.remote.word)) }
    }

    pub fn prototype(&mut self, prototype: &Prototype, claim: Claim) -> String {
        let (variadic, fixed) = match claim {
            Claim::OneCall(fixed) => (true, fixed),
            _ => (prototype.variadic, prototype.parameters.len()),
        };
        let open = claim == Claim::AtLeast || (claim == Claim::Exact && variadic);
        let result = if self.remote.resolve(&prototype.result) == Type::Void {
            self.ctype(&Type::Void)
        } else {
            self.sized(&prototype.result)
        };
        let mut parameters = prototype
            .parameters
            .iter()
            .map(|(name, ctype)| format!(r#"<param name="{}">{}</param>"#, Quoted(name), self.sized(ctype)));
        format!(
            r#"<prototype model="{}" variadic="{}" fixed="{fixed}" open="{}" resultknown="{}"><result>{result}</result>{}</prototype>"#,
            prototype.model,
            u8::from(variadic),
            u8::from(open),
            u8::from(!matches!(claim, Claim::Parameters | Claim::AtLeast)),
            parameters.join("")
        )
    }

    pub fn definition(&mut self, name: &str) -> String {
        let signature = name
            .strip_prefix(SIGNATURE)
            .and_then(|index| self.remote.signatures.get(index.parse::<usize>().ok()?));
        if let Some(prototype) = signature.cloned() {
            return self.prototype(&prototype, Claim::Exact);
        }
        let shown = name.split_once(' ').map_or(name, |(_, tag)| tag).split('#').next().unwrap_or_default();
        let names = format!(r#"name="{}" label="{}""#, Quoted(name), Quoted(shown));
        match self.remote.definition_of(name) {
            Some(Definition::Alias(_)) if self.remote.resolve(&Type::Named(name.into())) == Type::Void => {
                self.ctype(&Type::Void)
            }
            Some(Definition::Alias(target)) => {
                format!(r#"<def name="{}">{}</def>"#, Quoted(name), self.ctype(&target))
            }
            Some(Definition::Enum { size: size @ 1..=8, signed, values }) => {
                let distinct = values.iter().unique_by(|(_, value)| value);
                let mut values = distinct
                    .map(|(name, value)| format!(r#"<val name="{}" value="{value}"/>"#, Quoted(name)));
                let kind = if signed { "enum_int" } else { "enum_uint" };
                format!(r#"<type {names} metatype="{kind}" size="{size}">{}</type>"#, values.join(""))
            }
            Some(Definition::Record { union, size: size @ 1..=LARGEST_TYPE, fields }) => {
                // An array's stride must come out as the size, also for a packed record.
                let alignment = (1 << size.trailing_zeros()).min(self.remote.word);
                let (kind, fields) =
                    (if union { "union" } else { "struct" }, self.fields(fields, union, size));
                format!(
                    r#"<type {names} metatype="{kind}" size="{size}" alignment="{alignment}">{fields}</type>"#
                )
            }
            _ => format!(r#"<type {names} metatype="struct" size="1" alignment="1"/>"#),
        }
    }

    fn fields(&mut self, mut fields: Vec<Field>, union: bool, room: u64) -> String {
        fields.sort_by_key(|field| field.offset);
        let sizes = Vec::from_iter(fields.iter().map(|field| self.remote.size_of(&field.ctype)));
        let (mut xml, mut free, mut count) = (String::new(), 0, 0);
        for (index, (field, size)) in fields.iter().zip(&sizes).enumerate() {
            // A C++ base class lends its padding, or all of itself if it is empty, to the next member.
            let end = field.offset.saturating_add(*size);
            let next = fields.get(index + 1).filter(|_| !union && field.name.starts_with("base_"));
            if *size == 0
                || end > room
                || field.offset < free
                || next.is_some_and(|next| next.offset == field.offset)
            {
                continue;
            }
            let name = if field.name.is_empty() { format!("anonymous_{index}") } else { field.name.clone() };
            let id = if union { count } else { field.offset };
            xml += &format!(
                r#"<field name="{}" offset="{}" id="{id}">{}</field>"#,
                Quoted(&name),
                field.offset,
                self.ctype(&field.ctype)
            );
            (free, count) = (if union { 0 } else { end }, count + 1);
        }
        xml
    }

    /// The attributes and the content of a `<function>` or an `<override>`.
    pub fn call(&mut self, callee: &Callee, prototype: Option<(&Prototype, Claim)>) -> String {
        // What `ret` pops includes the return address. Only x86 has a choice.
        let pops = callee
            .pops
            .filter(|_| self.language.convention.arguments.is_empty())
            .map_or(0, |pops| pops + self.remote.word);
        let prototype =
            prototype.map(|(prototype, claim)| self.prototype(prototype, claim)).unwrap_or_default();
        format!(r#"pops="{pops}" noreturn="{}">{prototype}"#, u8::from(callee.no_return))
    }

    /// `access` is the size with which it is being used. `recovered` stands in for a missing prototype.
    pub fn symbol(&mut self, symbol: &Symbol, access: u64, recovered: Option<&(Prototype, Claim)>) -> String {
        let head = format!(r#"at="{}" name="{}""#, symbol.address, Quoted(&symbol.name));
        let (typed, ctype) = match &symbol.kind {
            SymbolKind::Label => return format!("<label {head}/>"),
            SymbolKind::Function(callee) => {
                let declared = callee.prototype.as_ref().map(|prototype| (prototype, Claim::Exact));
                let call =
                    self.call(callee, declared.or(recovered.map(|(prototype, claim)| (prototype, *claim))));
                return format!(
                    r#"<function {head} fixup="{}" {call}</function>"#,
                    callee.fixup.as_deref().unwrap_or_default()
                );
            }
            SymbolKind::Typed(ctype) => (1, self.sized(ctype)),
            SymbolKind::Sized(size) if size.is_power_of_two() => (0, self.ctype(&Type::unknown(*size))),
            SymbolKind::Sized(size) => (0, self.ctype(&Type::unknown(1).array(*size))),
            SymbolKind::Unsized(room) => {
                (0, self.ctype(&Type::unknown(if access <= *room { access } else { 1 })))
            }
        };
        format!(r#"<data {head} typed="{typed}">{ctype}</data>"#)
    }
}

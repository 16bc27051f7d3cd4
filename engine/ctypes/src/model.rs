//! Resolved types. Sizes and offsets are in bytes.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Type {
    Void,
    Scalar(Scalar),
    /// A [`Definition`]. A struct or union that has none is opaque, and is used only through pointers.
    Named {
        name: String,
    },
    Pointer {
        to: Box<Type>,
    },
    /// A flexible array member has no count.
    Array {
        of: Box<Type>,
        count: Option<u64>,
    },
    Function(Box<Signature>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Scalar {
    /// C's own spelling, such as `unsigned long`.
    pub name: &'static str,
    pub class: Class,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Signed,
    Unsigned,
    /// Plain `char`.
    Char,
    Bool,
    Float,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Signature {
    pub returns: Type,
    pub parameters: Vec<Parameter>,
    pub variadic: bool,
    /// `None` is the target's default.
    pub convention: Option<Convention>,
    pub noreturn: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Parameter {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub ctype: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Convention {
    Cdecl,
    Stdcall,
    Fastcall,
    Thiscall,
    Vectorcall,
    MsAbi,
    SysvAbi,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Prototype {
    pub name: Option<String>,
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    /// The part of `align` that was asked for, which no packing lowers on Windows.
    #[serde(skip)]
    pub(crate) required: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Definition {
    /// With its keyword if it has one: `struct point`, `enum color`, `point_t`, `MAX_POINTS`. A struct, union
    /// or enum without a tag is given one, from its typedef or its place.
    pub name: String,
    #[serde(flatten)]
    pub body: Body,
    /// `None` for a constant, and for a typedef of something that has no size.
    pub layout: Option<Layout>,
    /// Known without being declared, like `uint32_t` or `HANDLE`.
    pub builtin: bool,
    /// The type of an anonymous member, which C text shows only inside its parent.
    pub anonymous: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Body {
    Record(Record),
    Enum {
        base: Scalar,
        /// Whether `base` is other than a compiler would choose by itself.
        #[serde(skip)]
        fixed: bool,
        values: Vec<Enumerator>,
    },
    Typedef {
        #[serde(rename = "type")]
        ctype: Type,
        #[serde(skip)]
        aligned: Option<u64>,
    },
    /// An integer `#define`.
    Constant {
        value: i128,
        /// Keeps the constant's C type, as in `0xffu`.
        #[serde(skip)]
        suffix: &'static str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Enumerator {
    pub name: String,
    pub value: i128,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Record {
    pub union: bool,
    pub fields: Vec<Field>,
    #[serde(skip)]
    pub(crate) packing: Packing,
    /// The `#pragma pack` in force.
    #[serde(skip)]
    pub(crate) pack: Option<u64>,
}

/// The `packed` and `aligned` attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Packing {
    pub packed: bool,
    pub aligned: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    /// `None` for an anonymous struct or union, and for a bit-field that only pads.
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub ctype: Type,
    /// For a bit-field, the byte that holds its first bit.
    pub offset: u64,
    /// For a bit-field, the number of bytes that it touches.
    pub size: u64,
    pub bits: Option<Bits>,
    #[serde(skip)]
    pub(crate) packing: Packing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bits {
    /// 0 to 7, from the least significant bit on a little-endian target and from the most on a big-endian one.
    pub offset: u64,
    pub width: u64,
}

impl Type {
    pub fn named(name: impl Into<String>) -> Self {
        Self::Named { name: name.into() }
    }

    /// The names that this type mentions itself.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Void | Self::Scalar(_) => Vec::new(),
            Self::Named { name } => vec![name],
            Self::Pointer { to: inner } | Self::Array { of: inner, .. } => inner.names(),
            Self::Function(signature) => signature.names(),
        }
    }

    /// What it costs to copy or walk it: 1 for each part, and more for a long name.
    pub(crate) fn weight(&self) -> usize {
        1 + match self {
            Self::Void | Self::Scalar(_) => 0,
            Self::Named { name } => name_weight(name),
            Self::Pointer { to: inner } | Self::Array { of: inner, .. } => inner.weight(),
            Self::Function(signature) => {
                let names = signature.parameters.iter().flat_map(|parameter| &parameter.name);
                signature.parts().map(Self::weight).chain(names.map(|name| name_weight(name))).sum()
            }
        }
    }
}

impl Signature {
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Type> {
        [&self.returns].into_iter().chain(self.parameters.iter().map(|parameter| &parameter.ctype))
    }

    pub fn names(&self) -> Vec<&str> {
        self.parts().flat_map(Type::names).collect()
    }
}

impl Definition {
    /// The name without `struct`, `union` or `enum`.
    pub fn identifier(&self) -> &str {
        self.name.rsplit(' ').next().unwrap_or_default()
    }

    /// The types of its fields, or the one that it is a typedef of.
    pub(crate) fn parts(&self) -> Vec<&Type> {
        match &self.body {
            Body::Record(record) => record.fields.iter().map(|field| &field.ctype).collect(),
            Body::Typedef { ctype, .. } => vec![ctype],
            Body::Enum { .. } | Body::Constant { .. } => Vec::new(),
        }
    }

    pub(crate) fn weight(&self) -> usize {
        let values = if let Body::Enum { values, .. } = &self.body { values.len() } else { 0 };
        1 + values + self.parts().into_iter().map(Type::weight).sum::<usize>()
    }
}

pub(crate) fn name_weight(name: &str) -> usize {
    name.len() / 32
}

pub(crate) fn is_record_name(name: &str) -> bool {
    name.starts_with("struct ") || name.starts_with("union ")
}

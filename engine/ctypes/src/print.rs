//! Types as C text.

use std::fmt::{self, Write};

use crate::model::{Packing, is_record_name};
use crate::{Body, Convention, Definition, Field, Record, Signature, Type, Types};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// All that is needed to read it back.
    Source,
    /// With each field's offset.
    Annotated,
    /// Without calling conventions and the base types of enums, which few parsers know.
    Plain,
}

impl Convention {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Cdecl => "__cdecl",
            Self::Stdcall => "__stdcall",
            Self::Fastcall => "__fastcall",
            Self::Thiscall => "__thiscall",
            Self::Vectorcall => "__vectorcall",
            Self::MsAbi => "__attribute__((ms_abi))",
            Self::SysvAbi => "__attribute__((sysv_abi))",
        }
    }
}

/// Like `char *[4]`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.declare(""))
    }
}

impl Type {
    /// The declaration of `name`, like `char *name[4]`, without `;`.
    pub fn declare(&self, name: &str) -> String {
        declare(self, name.into(), Style::Source)
    }
}

impl Signature {
    /// Like `int __stdcall name(char *path)`, without `;`.
    pub fn declare(&self, name: &str) -> String {
        Type::Function(Box::new(self.clone())).declare(name)
    }
}

fn declare(ctype: &Type, inner: String, style: Style) -> String {
    let grouped = |inner: String, is_pointer| if is_pointer { format!("({inner})") } else { inner };
    let is_pointer = inner.starts_with('*');
    let base = match ctype {
        Type::Void => "void",
        Type::Scalar(scalar) => scalar.name,
        Type::Named { name } => name,
        Type::Pointer { to } => return declare(to, format!("*{inner}"), style),
        Type::Array { of, count } => {
            let count = count.map(|count| count.to_string()).unwrap_or_default();
            return declare(of, format!("{}[{count}]", grouped(inner, is_pointer)), style);
        }
        Type::Function(signature) => {
            let parameters = signature.parameters.iter();
            let parameters =
                parameters.map(|one| declare(&one.ctype, one.name.clone().unwrap_or_default(), style));
            let parameters: Vec<String> =
                parameters.chain(signature.variadic.then(|| "...".into())).collect();
            let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
            let inner = match signature.convention.filter(|_| style != Style::Plain) {
                Some(convention) => format!("{} {inner}", convention.keyword()),
                None => inner,
            };
            let text =
                declare(&signature.returns, format!("{}({parameters})", grouped(inner, is_pointer)), style);
            return if signature.noreturn && style != Style::Plain {
                format!("_Noreturn {text}")
            } else {
                text
            };
        }
    };
    if inner.is_empty() || inner.starts_with('[') {
        format!("{base}{inner}")
    } else {
        format!("{base} {inner}")
    }
}

fn attributes(packing: Packing) -> String {
    let packed = if packing.packed { " __attribute__((packed))" } else { "" };
    let aligned = packing.aligned.map(|align| format!(" __attribute__((aligned({align})))"));
    format!("{packed}{}", aligned.unwrap_or_default())
}

fn literal(value: i128, suffix: &str) -> String {
    match value {
        // The digits of the lowest number do not fit its own type.
        _ if value == i64::MIN.into() || value == i32::MIN.into() => format!("({}{suffix} - 1)", value + 1),
        ..0 => format!("({value}{suffix})"),
        0..=4096 => format!("{value}{suffix}"),
        _ => format!("{value:#x}{suffix}"),
    }
}

impl Types {
    /// One definition as C that [`from_sources`](Self::from_sources) reads back.
    pub fn source(&self, definition: &Definition) -> String {
        self.print(definition, Style::Source)
    }

    /// One definition as C, with its size and its fields' offsets in comments.
    pub fn annotated(&self, definition: &Definition) -> String {
        self.print(definition, Style::Annotated)
    }

    /// A header that needs no other: `roots` and all they use, in an order that a compiler accepts. Beyond C11
    /// it has only `#pragma pack` and the attributes `packed` and `aligned`. Constants are left out.
    pub fn c_text<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> String {
        let names = self.reachable(roots);
        let is_shown =
            |name: &&&str| is_record_name(name) && !self.get(name).is_some_and(|found| found.anonymous);
        let forward = names.iter().filter(is_shown).map(|name| format!("{name};\n"));
        let mut definitions = self.ordered(names.iter().copied());
        definitions.retain(|found| !found.anonymous && !matches!(found.body, Body::Constant { .. }));
        forward.chain(definitions.into_iter().map(|found| self.print(found, Style::Plain) + "\n")).collect()
    }

    fn print(&self, definition: &Definition, style: Style) -> String {
        let name = &definition.name;
        let size = definition.layout.filter(|_| style == Style::Annotated);
        let size = size
            .map(|layout| format!(" // size {:#x}, align {}", layout.size, layout.align))
            .unwrap_or_default();
        match &definition.body {
            Body::Constant { value, suffix } => format!("#define {name} {}", literal(*value, suffix)),
            Body::Typedef { ctype, aligned } => {
                let attributes = attributes(Packing { packed: false, aligned: *aligned });
                format!("typedef {}{attributes};{size}", declare(ctype, name.clone(), style))
            }
            Body::Enum { base, fixed, values } => {
                let mut lines: Vec<String> = values
                    .iter()
                    .map(|one| format!("    {} = {},\n", one.name, literal(one.value, "")))
                    .collect();
                if !fixed || style != Style::Plain {
                    let base = if *fixed { format!(" : {}", base.name) } else { String::new() };
                    return format!("{name}{base} {{\n{}}};{size}", lines.concat());
                }
                // Packed, an enum is as small as its values allow; one more value sets the size.
                let widest = 1i128 << (base.size.min(8) * 8 - 2);
                if base.size > 1 {
                    lines.push(format!("    {}__size = {},\n", definition.identifier(), literal(widest, "")));
                }
                format!("{name} {{\n{}}} __attribute__((packed));", lines.concat())
            }
            Body::Record(record) => {
                let mut text = String::new();
                let place = Place { indent: 0, offset: 0, pack: None };
                self.print_record(&mut text, name, record, place, style, &size);
                text.trim_end().into()
            }
        }
    }

    fn print_record(
        &self,
        text: &mut String,
        head: &str,
        record: &Record,
        place: Place,
        style: Style,
        note: &str,
    ) {
        let margin = "    ".repeat(place.indent);
        let repacks = record.pack != place.pack;
        if repacks {
            let _ = writeln!(text, "#pragma pack(push, {})", record.pack.unwrap_or(0));
        }
        let _ = writeln!(text, "{margin}{head} {{");
        for field in &record.fields {
            let place =
                Place { indent: place.indent + 1, offset: place.offset + field.offset, pack: record.pack };
            self.print_field(text, field, place, style);
        }
        let _ = writeln!(text, "{margin}}}{};{note}", attributes(record.packing));
        if repacks {
            text.push_str("#pragma pack(pop)\n");
        }
    }

    fn print_field(&self, text: &mut String, field: &Field, place: Place, style: Style) {
        if let Type::Named { name } = &field.ctype
            && let Some(Definition { body: Body::Record(record), anonymous: true, .. }) = self.get(name)
            && field.name.is_none()
        {
            let keyword = if record.union { "union" } else { "struct" };
            let head = format!("{} {keyword}", attributes(field.packing));
            return self.print_record(text, head.trim_start(), record, place, style, "");
        }
        let declaration = declare(&field.ctype, field.name.clone().unwrap_or_default(), style);
        let width = field.bits.map(|bits| format!(" : {}", bits.width)).unwrap_or_default();
        let note = match field.bits {
            _ if style != Style::Annotated => String::new(),
            Some(bits) => format!(" // {:#x} bit {}", place.offset, bits.offset),
            None => format!(" // {:#x}", place.offset),
        };
        let margin = "    ".repeat(place.indent);
        let _ = writeln!(text, "{margin}{declaration}{width}{};{note}", attributes(field.packing));
    }
}

/// Where in the outermost record something is printed.
#[derive(Clone, Copy)]
struct Place {
    indent: usize,
    offset: u64,
    pack: Option<u64>,
}

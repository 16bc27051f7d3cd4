//! The part of a declaration before its names: `static unsigned long`, `struct point`, `DWORD`.

use super::attributes::{Attributes, hints_at_layout, looks_like_macro};
use super::{Mode, Parser};
use crate::{Body, Result, Type, abi};

pub struct Specifiers {
    pub ctype: Type,
    pub attributes: Attributes,
    pub is_typedef: bool,
    /// Whether they define a struct, union or enum.
    pub has_body: bool,
}

pub fn is_scalar_word(word: &str) -> bool {
    let is_integer = matches!(word, "char" | "short" | "int" | "long" | "signed" | "unsigned" | "__int128");
    is_integer || matches!(word, "void" | "_Bool" | "float" | "double" | "_Complex")
}

pub fn is_tag_keyword(word: &str) -> bool {
    matches!(word, "struct" | "union" | "enum")
}

impl Parser<'_> {
    /// Whether the token at `ahead` surely begins a type.
    pub(super) fn starts_type(&self, ahead: usize) -> bool {
        let word = self.peek(ahead);
        is_scalar_word(word)
            || is_tag_keyword(word)
            || matches!(word, "const" | "volatile")
            || self.types.constant(word).is_none() && self.known_type(word).is_some()
    }

    /// The definition that a bare word names. The user's own tag wins over a built-in typedef.
    fn known_type(&self, word: &str) -> Option<String> {
        let typedef = self.types.get(word).filter(|found| matches!(found.body, Body::Typedef { .. }));
        if self.mode == Mode::Stored || typedef.is_some_and(|found| !found.builtin) {
            return typedef.map(|_| word.into());
        }
        let tagged = self.tags.get(word).map(|keyword| format!("{keyword} {word}"));
        let tagged = tagged.or_else(|| self.types.tagged(word).map(|found| found.name.clone()));
        tagged.or(typedef.map(|_| word.into()))
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let mut found = Specifiers {
            ctype: Type::Void,
            attributes: Attributes::default(),
            is_typedef: false,
            has_body: false,
        };
        let (mut words, mut named) = (Vec::new(), None);
        loop {
            let word = self.peek(0);
            let has_type = named.is_some() || words.iter().any(|word| *word != "_Complex");
            if self.eat("typedef") {
                found.is_typedef = true;
            } else if is_scalar_word(word) && (named.is_none() || word == "_Complex") {
                words.push(self.advance());
            } else if is_tag_keyword(word) && !has_type {
                let (name, has_body) = self.nested(Self::tagged)?;
                (named, found.has_body) = (Some(name), has_body);
            } else if self.attribute(&mut found.attributes, true)? {
                continue;
            } else if has_type || !self.is_word(0) {
                break;
            } else if matches!(word, "class" | "template" | "namespace" | "using") && self.is_word(1) {
                return Err(self.error(format!("`{word}` is C++; write the type as a C struct or typedef")));
            } else if let Some(name) = self.known_type(word) {
                self.position += 1;
                named = Some(name);
            } else if !self.skip_undefined_macro()? {
                named = Some(self.advance().into());
            }
        }
        let is_complex = words.contains(&"_Complex");
        words.retain(|word| *word != "_Complex");
        found.ctype = match named {
            Some(name) => Type::Named { name },
            None if words.is_empty() => return Err(self.expected("a type")),
            None => self.scalar(words)?,
        };
        if is_complex {
            found.ctype = Type::Array { of: Box::new(found.ctype), count: Some(2) };
        }
        Ok(found)
    }

    /// Passes over the `API` of `API int f(void);`, which an included file would have defined.
    fn skip_undefined_macro(&mut self) -> Result<bool> {
        let (word, next) = (self.peek(0), self.peek(1));
        let is_keyword =
            is_scalar_word(next) || is_tag_keyword(next) || matches!(next, "typedef" | "extern" | "static");
        // `API const char *f()` and `API size_t f()` have such a macro; `LATER_T const x;` has not.
        let precedes_type = match next {
            "const" | "volatile" => self.starts_type(2),
            _ => is_keyword || self.starts_type(1) && (self.is_word(2) || self.peek(2) == "*"),
        };
        if self.mode == Mode::Stored || !looks_like_macro(word) || !precedes_type {
            return Ok(false);
        }
        if hints_at_layout(word) {
            return Err(self.unknown_macro(word));
        }
        self.warnings.push(format!("ignored `{word}`, which is not defined here"));
        self.position += 1;
        Ok(true)
    }

    fn scalar(&self, mut words: Vec<&str>) -> Result<Type> {
        let spelled = words.join(" ");
        let (signed, unsigned) = (words.contains(&"signed"), words.contains(&"unsigned"));
        words.retain(|word| !matches!(*word, "signed" | "unsigned"));
        words.sort_unstable();
        let either = |plain, other| if unsigned { other } else { plain };
        let name = match words[..] {
            _ if signed && unsigned => "",
            ["char"] if signed => "signed char",
            ["char"] => either("char", "unsigned char"),
            ["short"] | ["int", "short"] => either("short", "unsigned short"),
            [] | ["int"] => either("int", "unsigned int"),
            ["long"] | ["int", "long"] => either("long", "unsigned long"),
            ["long", "long"] | ["int", "long", "long"] => either("long long", "unsigned long long"),
            ["__int128"] => either("__int128", "unsigned __int128"),
            _ if signed || unsigned => "",
            ["void"] => return Ok(Type::Void),
            ["_Bool"] => "_Bool",
            ["float"] => "float",
            ["double"] => "double",
            ["double", "long"] => "long double",
            _ => "",
        };
        if name.is_empty() {
            return Err(self.error(format!("`{spelled}` is not a type")));
        }
        Ok(Type::Scalar(abi::scalar(self.types.target(), name)))
    }
}

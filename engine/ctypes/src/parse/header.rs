//! The top level of a header.

use super::attributes::{hints_at_layout, looks_like_macro};
use super::specifier::is_tag_keyword;
use super::{Mode, Parser};
use crate::lexer::{Token, TokenKind};
use crate::{Body, Error, Prototype, Result, Type};

impl<'a> Parser<'a> {
    pub fn header(&mut self, mode: Mode) -> Result<()> {
        self.mode = mode;
        self.find_tags();
        let mut open_blocks = 0;
        while self.token(0).is_some() {
            if self.peek(0) == "extern" && self.peek(1).starts_with('"') {
                self.position += 2;
                open_blocks += usize::from(self.eat("{"));
            } else if open_blocks > 0 && self.eat("}") {
                open_blocks -= 1;
            } else if !self.eat(";") {
                let start = self.position;
                if let Err(error) = self.declaration() {
                    let error = self.blaming_macro(error, start);
                    self.position = start;
                    if !self.skip_typeless_declaration() {
                        return Err(error);
                    }
                    self.warnings.push(format!("{error}; skipped that declaration"));
                }
            }
        }
        Ok(())
    }

    /// Keeps the macros that stand for integers.
    pub fn constants(&mut self, macros: &'a [(std::rc::Rc<str>, Vec<Token>)]) {
        self.mode = Mode::Fragment;
        for (name, expansion) in macros {
            self.start(expansion);
            let is_taken = self.types.get(name).is_some_and(|old| !matches!(old.body, Body::Constant { .. }));
            // `#define RED RED` only marks an enumerator as present.
            if !is_taken
                && self.peek(0) != &**name
                && let Ok(value) = self.whole_constant()
            {
                let body = Body::Constant { value: value.number, suffix: value.suffix() };
                self.define(name.to_string(), body, false, self.line());
            }
        }
    }

    fn find_tags(&mut self) {
        for window in self.tokens.windows(3) {
            if let [keyword, tag, open] = window
                && is_tag_keyword(&keyword.text)
                && tag.kind == TokenKind::Word
                && open.is("{")
            {
                self.tags.insert(&tag.text, &keyword.text);
            }
        }
    }

    /// Text that stops making sense at `NAME(` most likely needs a macro from an included file.
    fn blaming_macro(&self, error: Error, start: usize) -> Error {
        let near = start.max(self.position.saturating_sub(3))..self.tokens.len().min(self.position + 2);
        let is_macro = |name: &Token| {
            name.kind == TokenKind::Word
                && (looks_like_macro(&name.text) || name.text.chars().all(char::is_uppercase))
        };
        let mut pairs = self.tokens.get(near).unwrap_or_default().windows(2);
        match pairs.find(|pair| is_macro(&pair[0]) && !pair[0].is("__attribute__") && pair[1].is("(")) {
            Some(call) => Error {
                message: format!(
                    "{}. If `{}` is a macro, paste its `#define` too",
                    error.message, call[0].text
                ),
                ..error
            },
            None => error,
        }
    }

    /// Passes over a declaration that could not be read, if no type is lost by that.
    fn skip_typeless_declaration(&mut self) -> bool {
        loop {
            match self.advance() {
                "typedef" | "{" | "}" => return false,
                ";" | "" => return true,
                _ => {}
            }
        }
    }

    pub(super) fn skip_static_assertion(&mut self) -> Result<bool> {
        let found = self.eat("_Static_assert") || self.eat("static_assert");
        if found {
            self.skip_arguments()?;
        }
        Ok(found)
    }

    fn declaration(&mut self) -> Result<()> {
        if self.skip_static_assertion()? {
            return Ok(());
        }
        let specifiers = self.specifiers()?;
        while !matches!(self.peek(0), ";" | "") {
            let line = self.line();
            let declarator = self.declarator(&specifiers)?;
            let name = declarator.name.ok_or_else(|| self.expected("a name"))?;
            match declarator.ctype {
                // `typedef Node Node;` adds nothing.
                Type::Named { name: same } if specifiers.is_typedef && same == name => {}
                ctype if specifiers.is_typedef => {
                    let aligned = declarator.attributes.packing.aligned;
                    self.define(name, Body::Typedef { ctype, aligned }, false, line);
                }
                Type::Function(signature) => {
                    self.functions.push(Prototype { name: Some(name), signature: *signature });
                    if self.peek(0) == "{" {
                        self.position += self.past_group(0)?;
                        return Ok(());
                    }
                }
                _ if specifiers.has_body && hints_at_layout(&name) => return Err(self.unknown_macro(&name)),
                _ => self.skip_initializer()?,
            }
            if !self.eat(",") {
                break;
            }
        }
        if self.token(0).is_some() { self.expect(";") } else { Ok(()) }
    }

    fn skip_initializer(&mut self) -> Result<()> {
        if self.eat("=") {
            while !matches!(self.peek(0), "," | ";" | "") {
                self.position += self.past_group(0)?;
            }
        }
        Ok(())
    }
}

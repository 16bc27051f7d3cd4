//! A recursive-descent parser of C declarations.
//!
//! A word in the place of a type is taken as a type even if it is not declared yet, so definitions may come
//! in any order. [`Types`] checks afterwards that every name exists.
//!
//! Looking ahead, skipping a declaration and `sizeof` all go over text again, and can be made to do so without
//! end. So each look at a token, and each part of a type that is copied, is charged to an effort that grows with
//! the text. Once that is spent, the text seems to end.

mod attributes;
mod constant;
mod declarator;
mod header;
mod specifier;
mod tagged;

use std::borrow::Cow;
use std::cell::Cell;

use rustc_hash::FxHashMap;

use crate::lexer::{Token, TokenKind};
use crate::model::name_weight;
use crate::{Body, Definition, Error, MAX_NESTING, Prototype, Result, Type, Types};

pub use constant::Value;

/// Enough for `windows.h`.
const EFFORT_FOR_TOKEN: usize = 256;
const LEAST_EFFORT: usize = 1 << 22;
/// What a part of a type costs, where a look at a token costs 1.
const NODE_EFFORT: usize = 16;

pub struct Parser<'a> {
    tokens: &'a [Token],
    position: usize,
    depth: usize,
    effort_left: Cell<usize>,
    /// Copied when the first definition is added.
    pub types: Cow<'a, Types>,
    /// The keyword of each tag that the text defines somewhere.
    tags: FxHashMap<&'a str, &'a str>,
    mode: Mode,
    /// The tag of the record being read, with the number of its anonymous members so far.
    enclosing: Option<(String, usize)>,
    /// The names defined, in order, each with its line.
    pub defined: Vec<(String, u32)>,
    pub functions: Vec<Prototype>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// One type, prototype or constant, which may define nothing.
    Fragment,
    /// The expression of an `#if`.
    Condition,
    /// A header, where a bare tag names its struct as in C++.
    Pasted,
    /// Text that this crate printed, where nothing is guessed.
    Stored,
}

impl<'a> Parser<'a> {
    pub fn new(tokens: &'a [Token], types: &'a Types) -> Self {
        let mut parser = Self {
            tokens: &[],
            position: 0,
            depth: 0,
            effort_left: Cell::new(LEAST_EFFORT),
            types: Cow::Borrowed(types),
            tags: FxHashMap::default(),
            mode: Mode::Fragment,
            enclosing: None,
            defined: Vec::new(),
            functions: Vec::new(),
            warnings: Vec::new(),
        };
        parser.start(tokens);
        parser
    }

    fn start(&mut self, tokens: &'a [Token]) {
        (self.tokens, self.position) = (tokens, 0);
        if self.effort_left.get() > 0 {
            let weight: usize = tokens.iter().map(|token| 1 + name_weight(&token.text)).sum();
            *self.effort_left.get_mut() += EFFORT_FOR_TOKEN * weight;
        }
    }

    fn spend(&self, effort: usize) {
        self.effort_left.set(self.effort_left.get().saturating_sub(effort));
    }

    /// What was read counts only if the effort lasted.
    pub fn unless_exhausted<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.effort_left.get() > 0 {
            return outcome;
        }
        Err(self.error("the text is too tangled to read in time; check its brackets, or declare it in parts"))
    }

    /// Reads all the text as one declaration, whose name may be missing.
    pub fn whole_declaration(&mut self) -> Result<(Option<String>, Type)> {
        let outcome =
            self.specifiers().and_then(|specifiers| self.declarator(&specifiers)).and_then(|found| {
                self.eat(";");
                self.expect_end().map(|()| (found.name, found.ctype))
            });
        self.unless_exhausted(outcome)
    }

    fn token(&self, ahead: usize) -> Option<&'a Token> {
        let token = self.tokens.get(self.position + ahead).filter(|_| self.effort_left.get() > 0)?;
        self.spend(1);
        Some(token)
    }

    /// Empty past the end.
    fn peek(&self, ahead: usize) -> &'a str {
        self.token(ahead).map_or("", |token| &token.text)
    }

    fn is_word(&self, ahead: usize) -> bool {
        self.token(ahead).is_some_and(|token| token.kind == TokenKind::Word)
    }

    fn advance(&mut self) -> &'a str {
        let text = self.peek(0);
        self.position += 1;
        text
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0) == text;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expect_end(&self) -> Result<()> {
        if self.token(0).is_none() { Ok(()) } else { Err(self.expected("nothing more")) }
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.position).or(self.tokens.last()).map_or(1, |token| token.line)
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.line(), message)
    }

    fn expected(&self, wanted: &str) -> Error {
        let found = self.token(0).map_or("the text ends".into(), |token| format!("found `{}`", token.text));
        let previous = self.position.checked_sub(1).and_then(|index| self.tokens.get(index));
        let after = previous.map(|token| format!(" after `{}`", token.text)).unwrap_or_default();
        self.error(format!("expected {wanted}{after}, but {found}"))
    }

    /// How far ahead the bracket that opens at `ahead` has closed.
    fn past_group(&self, ahead: usize) -> Result<usize> {
        let mut depth = 0;
        for (distance, token) in (ahead..).map_while(|distance| Some((distance, self.token(distance)?))) {
            match &*token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return Ok(distance + 1);
            }
        }
        Err(self.error(format!("this `{}` is never closed", self.peek(ahead))))
    }

    fn skip_arguments(&mut self) -> Result<()> {
        if self.peek(0) == "(" {
            self.position += self.past_group(0)?;
        }
        Ok(())
    }

    /// Bounds the recursion of `parse`.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.error(format!("this nests more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let outcome = parse(self);
        self.depth -= 1;
        outcome
    }

    fn define(&mut self, name: String, body: Body, anonymous: bool, line: u32) {
        self.spend(NODE_EFFORT * name_weight(&name));
        self.defined.push((name.clone(), line));
        self.types.to_mut().insert(Definition { name, body, layout: None, builtin: false, anonymous });
    }
}

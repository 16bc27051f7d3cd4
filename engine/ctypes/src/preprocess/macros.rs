//! Macro definition and expansion.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lexer::{Token, TokenKind};
use crate::{Error, MAX_NESTING, Result};

/// How many tokens the expansions of a text may make, beyond one for each of its bytes.
const SPARE_TOKENS: usize = 2_000_000;

pub struct Macro {
    /// The position of each; `None` for an object-like macro.
    pub parameters: Option<FxHashMap<Rc<str>, usize>>,
    variadic: bool,
    pub body: Vec<Token>,
}

impl Macro {
    /// Reads what follows the name in a `#define`.
    pub fn new(tokens: &[Token]) -> Self {
        let opens = tokens.first().is_some_and(|token| token.is("(") && !token.spaced);
        let Some(close) = tokens.iter().position(|token| token.is(")")).filter(|_| opens) else {
            return Self { parameters: None, variadic: false, body: tokens.to_vec() };
        };
        let names = tokens[1..close].split(|token| token.is(",")).filter_map(<[Token]>::first);
        let names = names.map(|name| if name.is("...") { "__VA_ARGS__".into() } else { name.text.clone() });
        let (variadic, body) = (tokens[close - 1].is("..."), tokens[close + 1..].to_vec());
        Self { parameters: Some(names.zip(0..).collect()), variadic, body }
    }
}

enum Pending {
    Token(Token),
    /// The expansion of this macro ends here, so it may be expanded again.
    End(Rc<str>),
}

pub struct Macros {
    pub defined: FxHashMap<Rc<str>, Rc<Macro>>,
    active: FxHashSet<Rc<str>>,
    produced: usize,
    most_produced: usize,
}

impl Macros {
    pub fn for_text(text: &str) -> Self {
        let (defined, active) = Default::default();
        Self { defined, active, produced: 0, most_produced: SPARE_TOKENS + text.len() }
    }

    /// Fails once expansions have made too much.
    pub fn check_size(&self, line: u32) -> Result<()> {
        if self.produced > self.most_produced {
            return Err(Error::at(line, format!("macros expand to over {} tokens", self.most_produced)));
        }
        Ok(())
    }

    pub fn expand(&mut self, tokens: Vec<Token>) -> Result<Vec<Token>> {
        self.active.clear();
        self.expand_nested(tokens, 0)
    }

    fn expand_nested(&mut self, tokens: Vec<Token>, depth: usize) -> Result<Vec<Token>> {
        let mut output = Vec::with_capacity(tokens.len());
        let mut pending: Vec<Pending> = tokens.into_iter().rev().map(Pending::Token).collect();
        while let Some(token) = self.next(&mut pending) {
            let found = self.defined.get(&token.text).filter(|_| !self.active.contains(&token.text)).cloned();
            let is_called = || {
                let mut following = pending.iter().rev().filter(|item| matches!(item, Pending::Token(_)));
                matches!(following.next(), Some(Pending::Token(next)) if next.is("("))
            };
            let Some(found) = found.filter(|found| found.parameters.is_none() || is_called()) else {
                output.push(token);
                continue;
            };
            if depth > MAX_NESTING {
                return Err(Error::at(token.line, format!("macro calls nest more than {MAX_NESTING} deep")));
            }
            let arguments = self.arguments(&found, &token, &mut pending)?;
            let body = self.substitute(&found, &arguments, &token, depth)?;
            self.active.insert(token.text.clone());
            pending.push(Pending::End(token.text));
            pending.extend(
                body.into_iter().rev().map(|part| Pending::Token(Token { line: token.line, ..part })),
            );
        }
        Ok(output)
    }

    fn next(&mut self, pending: &mut Vec<Pending>) -> Option<Token> {
        loop {
            match pending.pop()? {
                Pending::Token(token) => return Some(token),
                Pending::End(name) => self.active.remove(&name),
            };
        }
    }

    fn arguments(
        &mut self,
        called: &Macro,
        name: &Token,
        pending: &mut Vec<Pending>,
    ) -> Result<Vec<Vec<Token>>> {
        let Some(parameters) = &called.parameters else { return Ok(Vec::new()) };
        self.next(pending);
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        while let Some(token) = self.next(pending) {
            let takes_the_rest = called.variadic && arguments.len() + 1 == parameters.len();
            if depth == 0 && (token.is(")") || token.is(",") && !takes_the_rest) {
                arguments.push(std::mem::take(&mut current));
                if token.is(")") {
                    return Ok(arguments);
                }
            } else {
                depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                current.push(token);
            }
        }
        Err(Error::at(name.line, format!("the call of the macro `{}` has no closing `)`", name.text)))
    }

    fn substitute(
        &mut self,
        called: &Macro,
        arguments: &[Vec<Token>],
        name: &Token,
        depth: usize,
    ) -> Result<Vec<Token>> {
        let argument = |token: &Token| {
            let index = *called.parameters.as_ref()?.get(&token.text)?;
            Some(arguments.get(index).map_or(&[][..], Vec::as_slice))
        };
        self.produced += called.body.len();
        let mut output: Vec<Token> = Vec::new();
        let mut body = called.body.iter().peekable();
        let (mut pastes, mut operand_start) = (false, 0);
        while let Some(token) = body.next() {
            if token.is("##") {
                pastes = true;
                continue;
            }
            let quoted = body.peek().filter(|_| token.is("#")).and_then(|next| argument(next));
            let mut part = match (quoted, argument(token)) {
                (Some(words), _) => {
                    body.next();
                    let words: Vec<&str> = words.iter().map(|word| &*word.text).collect();
                    vec![token.with(TokenKind::String, &format!("{:?}", words.join(" ")))]
                }
                (_, Some(raw)) if pastes || body.peek().is_some_and(|next| next.is("##")) => raw.to_vec(),
                (_, Some(raw)) => {
                    // An argument takes time even if nothing is left of it.
                    self.produced += raw.len();
                    self.check_size(name.line)?;
                    self.expand_nested(raw.to_vec(), depth + 1)?
                }
                (_, None) => vec![token.clone()],
            };
            if !std::mem::take(&mut pastes) {
                operand_start = output.len();
            } else if let Some(left) = output[operand_start..].last_mut().filter(|left| !left.is(","))
                && !part.is_empty()
            {
                *left = left.with(left.kind, &format!("{}{}", left.text, part.remove(0).text));
                self.produced += left.text.len();
            }
            self.produced += part.iter().map(|token| 1 + token.text.len() / 64).sum::<usize>();
            self.check_size(name.line)?;
            output.append(&mut part);
        }
        self.check_size(name.line).map(|()| output)
    }
}

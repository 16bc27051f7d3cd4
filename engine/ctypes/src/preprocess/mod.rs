//! The C preprocessor, without `#include`.

mod macros;

use std::rc::Rc;

use self::macros::{Macro, Macros};
use crate::lexer::{self, Token, TokenKind};
use crate::parse::Parser;
use crate::{Error, Result, Types, abi};

const MOST_PUSHED_PACKS: usize = 256;

pub struct Preprocessed {
    pub tokens: Vec<Token>,
    /// Each object-like macro that the text leaves defined, with its expansion.
    pub macros: Vec<(Rc<str>, Vec<Token>)>,
    pub warnings: Vec<String>,
}

struct Conditional {
    line: u32,
    active: bool,
    /// Whether no later branch can be taken.
    settled: bool,
}

struct Preprocessor<'a> {
    types: &'a Types,
    macros: Macros,
    conditionals: Vec<Conditional>,
    pack: Option<u64>,
    pushed_packs: Vec<(Option<Rc<str>>, Option<u64>)>,
    defined_here: Vec<Token>,
    output: Preprocessed,
}

pub fn preprocess(text: &str, types: &Types) -> Result<Preprocessed> {
    let mut preprocessor = Preprocessor {
        types,
        macros: Macros::for_text(text),
        conditionals: Vec::new(),
        pack: None,
        pushed_packs: Vec::new(),
        defined_here: Vec::new(),
        output: Preprocessed { tokens: Vec::new(), macros: Vec::new(), warnings: Vec::new() },
    };
    // A lone type or prototype is parsed often, and rarely needs the predefined macros.
    if text.contains('#') || text.contains("__") || text.contains("CHAR_BIT") {
        preprocessor.run(lexer::lines(&abi::predefined_macros(types.target()))?)?;
        preprocessor.defined_here.clear();
    }
    let lines = lexer::lines(text)?;
    let guard = include_guard(&lines);
    preprocessor.run(lines)?;
    let Preprocessor { mut macros, defined_here, mut output, .. } = preprocessor;
    for name in defined_here.into_iter().filter(|name| Some(&name.text) != guard.as_ref()) {
        if macros.defined.get(&name.text).is_some_and(|found| found.parameters.is_none())
            && let Ok(expansion) = macros.expand(vec![name.clone()])
        {
            output.macros.push((name.text, expansion));
        }
        macros.check_size(name.line)?;
    }
    Ok(output)
}

/// The `X` of an opening `#ifndef X` and `#define X 1`, which is not worth keeping as a constant.
fn include_guard(lines: &[Vec<Token>]) -> Option<Rc<str>> {
    let mut lines = lines.iter().filter(|line| !line.is_empty());
    match (&lines.next()?[..], &lines.next()?[..]) {
        ([_, test, tested], [_, _, name, value])
            if test.is("ifndef") && tested.is(&name.text) && value.is("1") =>
        {
            Some(name.text.clone())
        }
        _ => None,
    }
}

impl Preprocessor<'_> {
    fn run(&mut self, lines: Vec<Vec<Token>>) -> Result<()> {
        let mut text = Vec::new();
        for mut line in lines {
            if line.first().is_some_and(|token| token.is("#")) {
                self.emit(std::mem::take(&mut text))?;
                if let [_, name, rest @ ..] = &line[..] {
                    self.directive(name, rest)?;
                }
            } else if self.is_active() {
                text.append(&mut line);
            }
        }
        self.emit(text)?;
        self.conditionals.pop().map_or(Ok(()), |open| Err(Error::at(open.line, "this `#if` has no `#endif`")))
    }

    fn is_active(&self) -> bool {
        self.conditionals.last().is_none_or(|conditional| conditional.active)
    }

    fn emit(&mut self, text: Vec<Token>) -> Result<()> {
        let mut tokens = self.macros.expand(text)?.into_iter();
        while let Some(token) = tokens.next() {
            if token.is("_Pragma") || token.is("__pragma") {
                let words = parenthesised(&mut tokens);
                match &words[..] {
                    [quoted] => {
                        self.pragma(&lexer::lines(quoted.text.trim_matches('"'))?.concat(), token.line)?
                    }
                    words => self.pragma(words, token.line)?,
                }
            } else {
                self.output.tokens.push(Token { pack: self.pack, ..token });
            }
        }
        Ok(())
    }

    fn directive(&mut self, name: &Token, rest: &[Token]) -> Result<()> {
        let line = name.line;
        let unopened = || Error::at(line, format!("this `#{}` has no `#if` before it", name.text));
        match (&*name.text, rest) {
            ("if" | "ifdef" | "ifndef", _) => {
                let reached = self.is_active();
                let active = reached && self.test(name, rest)?;
                self.conditionals.push(Conditional { line, active, settled: active || !reached });
            }
            ("elif" | "elifdef" | "elifndef" | "else", _) => {
                let previous = self.conditionals.pop().ok_or_else(unopened)?;
                let active = !previous.settled && (name.is("else") || self.test(name, rest)?);
                self.conditionals.push(Conditional {
                    active,
                    settled: active || previous.settled,
                    ..previous
                });
            }
            ("endif", _) => _ = self.conditionals.pop().ok_or_else(unopened)?,
            _ if !self.is_active() => {}
            ("define", [name, body @ ..]) if name.kind == TokenKind::Word => {
                self.macros.defined.insert(name.text.clone(), Rc::new(Macro::new(body)));
                self.defined_here.push(name.clone());
            }
            ("undef", [name, ..]) => drop(self.macros.defined.remove(&name.text)),
            ("pragma", _) => self.pragma(rest, line)?,
            ("include" | "include_next" | "import", _) => self.include(rest, line)?,
            ("error", _) => {
                let words: Vec<&str> = rest.iter().map(|word| &*word.text).collect();
                self.output.warnings.push(format!("line {line}: went past `#error {}`", words.join(" ")));
            }
            ("warning" | "line" | "ident", _) => {}
            _ if name.kind == TokenKind::Number => {}
            _ => return Err(Error::at(line, format!("cannot read this `#{}` line", name.text))),
        }
        Ok(())
    }

    fn test(&mut self, directive: &Token, rest: &[Token]) -> Result<bool> {
        if directive.text.ends_with("def") {
            let defined = rest.first().is_some_and(|name| self.macros.defined.contains_key(&name.text));
            return Ok(defined != directive.text.ends_with("ndef"));
        }
        let mut expression = Vec::new();
        let mut tokens = rest.iter().cloned();
        while let Some(token) = tokens.next() {
            if token.is("defined") {
                let name = tokens.next().and_then(|next| {
                    if next.is("(") {
                        tokens.next().zip(tokens.next()).map(|(name, _)| name)
                    } else {
                        Some(next)
                    }
                });
                let defined = name.is_some_and(|name| self.macros.defined.contains_key(&name.text));
                expression.push(token.with(TokenKind::Number, if defined { "1" } else { "0" }));
            } else {
                expression.push(token);
            }
        }
        let expression = self.macros.expand(expression)?;
        let outcome = Parser::new(&expression, self.types).condition();
        outcome.map_err(|error| Error::at(directive.line, error.message))
    }

    /// Windows sets packing by including `pshpack1.h` and its kin.
    fn include(&mut self, rest: &[Token], line: u32) -> Result<()> {
        let file: String = rest.iter().map(|token| token.text.to_lowercase()).collect();
        let file = file.trim_matches(['<', '>', '"']).trim_end_matches(".h");
        let pragma = match file.strip_prefix("pshpack") {
            Some(size) => format!("pack(push, {size})"),
            None if file == "poppack" => "pack(pop)".into(),
            None => return Ok(()),
        };
        self.pragma(&lexer::lines(&pragma)?.concat(), line)
    }

    fn pragma(&mut self, words: &[Token], line: u32) -> Result<()> {
        let Some((_, rest)) = words.split_first().filter(|(name, _)| name.is("pack")) else { return Ok(()) };
        let mut arguments = self.macros.expand(rest.to_vec())?;
        arguments.retain(|token| token.kind != TokenKind::Symbol);
        let label = arguments.iter().skip(1).find(|token| token.kind == TokenKind::Word);
        let label = label.map(|token| token.text.clone());
        match arguments.first().map(|token| &*token.text) {
            None => self.pack = None,
            Some("push") if self.pushed_packs.len() == MOST_PUSHED_PACKS => {
                return Err(Error::at(
                    line,
                    format!("over {MOST_PUSHED_PACKS} `#pragma pack(push)` have no `pop`"),
                ));
            }
            Some("push") => self.pushed_packs.push((label, self.pack)),
            Some("pop") => {
                let pushed =
                    self.pushed_packs.iter().rposition(|(name, _)| label.is_none() || *name == label);
                if let Some(index) = pushed {
                    self.pack = self.pushed_packs[index].1;
                    self.pushed_packs.truncate(index);
                }
            }
            Some(_) => {}
        }
        if let Some(size) = arguments.iter().find(|token| token.kind == TokenKind::Number) {
            self.pack = match Parser::new(std::slice::from_ref(size), self.types)
                .whole_constant()
                .map(|v| v.number)
            {
                Ok(0) => None,
                Ok(size @ (1 | 2 | 4 | 8 | 16)) => Some(size as u64),
                _ => return Err(Error::at(line, "`#pragma pack` takes 1, 2, 4, 8 or 16")),
            };
        }
        Ok(())
    }
}

/// Takes `( … )` off `tokens`, and gives what is inside.
fn parenthesised(tokens: &mut impl Iterator<Item = Token>) -> Vec<Token> {
    let mut depth = 0;
    let group = tokens.take_while(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth > 0
    });
    group.skip(1).collect()
}

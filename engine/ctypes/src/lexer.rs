//! Cuts C text into lines of tokens.

use std::rc::Rc;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    Character,
    String,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub text: Rc<str>,
    pub line: u32,
    /// Whether space comes before it, which tells `#define A (x)` from `#define A(x)`.
    pub spaced: bool,
    /// The `#pragma pack` in force here.
    pub pack: Option<u64>,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }

    pub fn with(&self, kind: TokenKind, text: &str) -> Self {
        Self { kind, text: text.into(), ..self.clone() }
    }
}

const LONG_SYMBOLS: [&str; 10] = ["...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "##"];

/// Logical lines: a backslash or a block comment joins physical ones.
pub fn lines(text: &str) -> Result<Vec<Vec<Token>>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut lines, mut current) = (Vec::new(), Vec::new());
    let (mut rest, mut line, mut spaced) = (text.as_str(), 1, false);
    while let Some(first) = rest.chars().next() {
        let length = if first == '\n' {
            lines.push(std::mem::take(&mut current));
            1
        } else if let Some(length) = blank_length(rest, first, line)? {
            spaced = true;
            length
        } else {
            let (kind, length) = token(rest, first);
            current.push(Token { kind, text: rest[..length].into(), line, spaced, pack: None });
            spaced = false;
            length
        };
        line += rest[..length].matches('\n').count() as u32;
        rest = &rest[length..];
    }
    lines.push(current);
    Ok(lines)
}

/// The length of the space, comment or Markdown fence that `rest` starts with.
fn blank_length(rest: &str, first: char, line: u32) -> Result<Option<usize>> {
    Ok(if first.is_whitespace() || matches!(first, '\u{feff}' | '\u{200b}') {
        Some(first.len_utf8())
    } else if rest.starts_with("//") || rest.starts_with("```") {
        let mut ends = rest.match_indices('\n').map(|(index, _)| index);
        Some(ends.find(|index| !rest[..*index].ends_with('\\')).unwrap_or(rest.len()))
    } else if let Some(comment) = rest.strip_prefix("/*") {
        Some(comment.find("*/").ok_or_else(|| Error::at(line, "this comment has no closing `*/`"))? + 4)
    } else {
        let after = rest.strip_prefix('\\').map(|after| after.trim_start_matches([' ', '\t']));
        after.and_then(|after| after.strip_prefix('\n')).map(|after| rest.len() - after.len())
    })
}

fn is_word_part(c: char) -> bool {
    // With the accents that macOS stores apart from their letters.
    c.is_alphanumeric() || matches!(c, '_' | '$' | '\u{300}'..='\u{36f}')
}

fn token(rest: &str, first: char) -> (TokenKind, usize) {
    if is_word_part(first) {
        // Decompilers print names such as `Widget::draw` and `fcn.00401000`.
        let mut after = rest.trim_start_matches(is_word_part);
        while let Some(next) = after.strip_prefix("::").or(after.strip_prefix('.'))
            && next.starts_with(is_word_part)
        {
            after = next.trim_start_matches(is_word_part);
        }
        let kind = if first.is_ascii_digit() { TokenKind::Number } else { TokenKind::Word };
        return (kind, rest.len() - after.len());
    }
    if matches!(first, '"' | '\'') {
        let mut escaped = false;
        for (index, c) in rest.char_indices().skip(1) {
            if c == first && !escaped {
                return (if first == '"' { TokenKind::String } else { TokenKind::Character }, index + 1);
            } else if c == '\n' && !escaped {
                // As in GCC, a quote that is not closed takes the rest of its line.
                return (TokenKind::Symbol, index);
            }
            escaped = c == '\\' && !escaped;
        }
        return (TokenKind::Symbol, rest.len());
    }
    let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
    (TokenKind::Symbol, long.map_or(first.len_utf8(), |symbol| symbol.len()))
}

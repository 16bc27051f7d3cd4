//! Long lists, a page at a time.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

const DEFAULT_LIMIT: usize = 200;
const LARGEST_LIMIT: usize = 100_000;

/// Flatten this into a tool's arguments.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Paging {
    #[serde(default)]
    pub offset: usize,
    pub limit: Option<usize>,
}

impl Paging {
    /// The most items that a page holds. A `limit` of 0 asks only for the total.
    pub fn limit(self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).min(LARGEST_LIMIT)
    }

    /// With no `limit`, as many items as fit the answer: for lines of code.
    pub fn or_all(self) -> Self {
        Self { limit: self.limit.or(Some(LARGEST_LIMIT)), ..self }
    }
}

/// As text: one item a line, then what was left out and how to get it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub total: usize,
    pub next_offset: Option<usize>,
    /// Why the list may be incomplete, or what else the reader must know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip)]
    offset: usize,
    #[serde(skip)]
    heading: String,
}

impl<T: Display> Page<T> {
    /// The page of `all` that `paging` asks for, cut to `budget` characters ([`Call::budget`](crate::Call::budget)).
    /// Only the items on the page go through `describe`.
    pub fn of<I>(
        all: impl IntoIterator<Item = I, IntoIter: ExactSizeIterator>,
        paging: Paging,
        budget: usize,
        describe: impl FnMut(I) -> T,
    ) -> Self {
        let all = all.into_iter();
        let total = all.len();
        Self::from_offset(all.skip(paging.offset).map(describe), total, paging, budget)
    }

    /// The same for an engine that has already skipped `paging.offset` of `total` items.
    pub fn from_offset(
        rest: impl IntoIterator<Item = T>,
        total: usize,
        paging: Paging,
        budget: usize,
    ) -> Self {
        let mut items = Vec::new();
        let mut used = 0;
        for item in rest.into_iter().take(paging.limit()) {
            if budget != usize::MAX {
                used += text::width(&item) + 1;
                if used > budget && !items.is_empty() {
                    break;
                }
            }
            items.push(item);
        }
        let end = paging.offset.saturating_add(items.len());
        let next_offset = (end < total).then_some(end);
        Self { items, total, next_offset, notes: Vec::new(), offset: paging.offset, heading: String::new() }
    }
}

impl<T> Page<T> {
    /// A first line for the text, such as the names of the columns.
    pub fn headed(self, heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), ..self }
    }

    pub fn noting(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }
}

impl<T: Display> Display for Page<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_notes(f, &self.notes)?;
        if !self.heading.is_empty() && !self.items.is_empty() {
            writeln!(f, "{}", self.heading)?;
        }
        self.items.iter().try_for_each(|item| writeln!(f, "{item}"))?;
        let (total, first, last) =
            (self.total, self.offset.saturating_add(1), self.offset.saturating_add(self.items.len()));
        match self.next_offset {
            _ if total == 0 => writeln!(f, "None found."),
            None if self.items.is_empty() => {
                writeln!(f, "[Offset {} is past the end: {total} in all.]", self.offset)
            }
            Some(_) if self.items.is_empty() => writeln!(f, "[{total} in all.]"),
            Some(next) => writeln!(f, "[{first}-{last} of {total}. For more: offset={next}.]"),
            None if self.offset > 0 => writeln!(f, "[{first}-{last} of {total}.]"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_next_offset_yields_every_item_once_within_the_budget() {
        let (mut seen, mut offset) = (Vec::new(), Some(0));
        while let Some(from) = offset {
            let page = Page::of(0..1000, Paging { offset: from, limit: None }, 100, |number| number);
            assert!(page.items.iter().map(|item| item.to_string().len() + 1).sum::<usize>() <= 100);
            offset = page.next_offset;
            seen.extend(page.items);
        }
        assert_eq!(seen, Vec::from_iter(0..1000));
    }

    #[test]
    fn the_footer_says_how_to_go_on() {
        let text = |offset, limit| Page::of(0..5, Paging { offset, limit }, 100, |number| number).to_string();
        assert_eq!(text(1, Some(2)), "1\n2\n[2-3 of 5. For more: offset=3.]\n");
        assert_eq!(text(0, Some(0)), "[5 in all.]\n");
        assert_eq!(text(usize::MAX, None), format!("[Offset {} is past the end: 5 in all.]\n", usize::MAX));
    }
}

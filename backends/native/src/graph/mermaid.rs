//! Mermaid flowcharts, in which a name from a binary stays text.

use std::fmt::{self, Display, Write};

use itertools::Itertools;
use regate_image::Address;
use regate_kit::{Page, Paging};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Mermaid,
}

/// One item of a graph's list, which can also draw itself.
pub trait Drawn: Display {
    fn draw(&self, chart: &mut Chart);
}

#[derive(Default)]
pub struct Chart {
    lines: Vec<String>,
}

impl Chart {
    pub fn node(&mut self, address: Address, label: &str) {
        self.lines.push(format!("n{address:x}[\"{}\"]", escaped(label)));
    }

    /// `label` is ours, not the binary's. `dotted` marks a weaker link.
    pub fn edge(&mut self, from: Address, to: Address, label: &str, dotted: bool) {
        let label = if label.is_empty() { String::new() } else { format!("|{label}|") };
        self.lines.push(format!("n{from:x} {}{label} n{to:x}", if dotted { "-.->" } else { "-->" }));
    }

    pub fn of<'a, T: Drawn + 'a>(items: impl IntoIterator<Item = &'a T>) -> String {
        let mut chart = Self::default();
        items.into_iter().for_each(|item| item.draw(&mut chart));
        let lines = chart.lines.iter().unique();
        lines.fold("flowchart TD".to_owned(), |text, line| text + "\n  " + line)
    }
}

fn escaped(label: &str) -> String {
    label.chars().fold(String::new(), |mut text, character| {
        let _ = match character {
            '\n' => text.write_str("<br>"),
            '"' | '#' | '&' | '<' | '>' | '`' | '%' | ';' | '\\' | '$' => {
                write!(text, "#{};", u32::from(character))
            }
            _ => text.write_char(character),
        };
        text
    })
}

/// A page of a graph, and the same drawn if that was asked for.
#[derive(Serialize, JsonSchema)]
pub struct Graph<T> {
    #[serde(flatten)]
    page: Page<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mermaid: Option<String>,
}

impl<T: Drawn> Graph<T> {
    pub fn new<I>(
        all: Vec<I>,
        format: Format,
        paging: Paging,
        budget: usize,
        describe: impl FnMut(I) -> T,
    ) -> Self {
        let mut page = Page::of(all, paging, budget, describe);
        let draw = |page: &Page<T>| (format == Format::Mermaid).then(|| Chart::of(&page.items));
        while page.items.len() > 1 && draw(&page).is_some_and(|chart| chart.chars().count() > budget) {
            page.items.truncate(page.items.len() * 4 / 5);
            page.next_offset = Some(paging.offset + page.items.len());
        }
        Self { mermaid: draw(&page), page }
    }

    pub fn noting(self, notes: impl IntoIterator<Item = String>) -> Self {
        Self { page: self.page.noting(notes), ..self }
    }

    pub fn headed(self, heading: impl Into<String>) -> Self {
        Self { page: self.page.headed(heading), ..self }
    }
}

impl<T: Display> Display for Graph<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(chart) = &self.mermaid else { return self.page.fmt(f) };
        writeln!(f, "{chart}")?;
        self.page.notes.iter().try_for_each(|note| writeln!(f, "%% Note: {note}"))?;
        let total = self.page.total;
        self.page
            .next_offset
            .iter()
            .try_for_each(|next| writeln!(f, "%% Part of {total}. For more: offset={next}."))
    }
}

//! The quotes and list items that a line is inside, and what they put at its left.

use anstyle::Style;

use super::syntax;
use crate::{
    line::Line,
    theme::{DIM, Look, PLAIN},
};

/// Marks that would nest deeper are left as text.
const DEEPEST: usize = 12;

/// Text gets this many columns even where the margin leaves fewer.
const NARROWEST: usize = 8;

#[derive(Clone, Default)]
pub struct Margin(Vec<Container>);

#[derive(Clone)]
pub struct Container {
    kind: Kind,
    /// What it draws on its next line.
    prefix: Line,
}

#[derive(Clone, Copy)]
enum Kind {
    Aside,
    Quote,
    /// The columns of the source at which its marker and its text start.
    Item {
        marker: usize,
        text: usize,
    },
}

impl Margin {
    pub fn aside() -> Self {
        Self(vec![Container { kind: Kind::Aside, prefix: Line::new("┊ ", DIM) }])
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The columns that are left for text.
    pub fn room(&self, look: Look) -> usize {
        let used: usize = self.0.iter().map(|container| container.prefix.width()).sum();
        look.width.saturating_sub(used).max(NARROWEST.min(look.width))
    }

    /// How many containers `line` stays inside, and the line without their marks.
    ///
    /// Models indent an item's lines less than CommonMark asks, and its code often not at all.
    pub fn follow<'a>(&self, mut line: &'a str, is_code: bool) -> (usize, &'a str) {
        for (depth, container) in self.0.iter().enumerate() {
            line = match container.kind {
                Kind::Aside => line,
                Kind::Quote => match syntax::quoted(line) {
                    Some(rest) => rest,
                    None => return (depth, line),
                },
                Kind::Item { marker, text } => {
                    if !is_code && !line.trim().is_empty() && syntax::indent(line) < marker + 2 {
                        return (depth, line);
                    }
                    syntax::outdent(line, text)
                }
            };
        }
        (self.depth(), line)
    }

    /// The container that `line` starts with, and the line without its mark.
    pub fn opening<'a>(&self, line: &'a str, base: Style) -> Option<(Container, &'a str)> {
        let items = self.0.iter().filter(|it| matches!(it.kind, Kind::Item { .. })).count();
        let indent = syntax::indent(line);
        if self.depth() >= DEEPEST || indent >= 4 && items == 0 || syntax::is_rule(line.trim()) {
            return None;
        }
        if let Some(rest) = syntax::quoted(line) {
            return Some((Container { kind: Kind::Quote, prefix: Line::new("│ ", DIM) }, rest));
        }
        let (marker, rest) = syntax::item(line)?;
        let kind = Kind::Item { marker: indent, text: indent + marker.len() + 1 };
        let (shown, rest) = match rest.split_at_checked(4) {
            _ if marker.len() > 1 => (marker, rest),
            Some(("[ ] ", task)) => ("☐", task),
            Some(("[x] " | "[X] ", task)) => ("✓", task),
            _ => (["•", "◦"][items % 2], rest),
        };
        Some((Container { kind, prefix: Line::new(shown, base).with(" ", PLAIN) }, rest))
    }

    pub fn open(&mut self, container: Container) {
        self.0.push(container);
    }

    pub fn close_to(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    /// What goes before the next line. An item shows its marker once, and spaces after that.
    pub fn next_prefix(&mut self) -> Line {
        let mut line = Line::default();
        for container in &mut self.0 {
            line.append(&container.prefix);
            if let Kind::Item { .. } = container.kind {
                container.prefix = Line::new(&" ".repeat(container.prefix.width()), PLAIN);
            }
        }
        line
    }
}

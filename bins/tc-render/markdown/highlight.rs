//! Colours for code. Grammars are loaded at the first fence that names a language.

use std::sync::LazyLock;

use anstyle::Style;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::{
    line::Line,
    theme::{ACCENT, BAD, BOLD, CODE, DIM, GOOD, PLAIN},
};

/// Grammars can take quadratic time in a line, so a longer one ends the colours of its block.
const LONGEST_LINE: usize = 1000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that matches the innermost scope wins.
static STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", DIM),
        ("string", GOOD),
        ("constant", CODE),
        ("keyword.operator", PLAIN),
        ("keyword", ACCENT),
        ("storage", ACCENT),
        ("entity.name.function", BOLD),
        ("entity", CODE),
        ("support", CODE),
        ("variable.function", CODE),
        ("markup.heading", BOLD),
        ("markup.inserted", GOOD),
        ("markup.deleted", BAD),
        ("meta.diff", DIM),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

/// A block of code, as far as it has come.
#[derive(Clone)]
pub struct Code(Option<Box<(ParseState, ScopeStack)>>);

impl Code {
    pub fn new(language: &str) -> Self {
        let grammar = match language {
            "" | "text" | "txt" | "plaintext" => None,
            "shell" | "console" => GRAMMARS.find_syntax_by_token("sh"),
            "jsonc" | "json5" | "jsonl" => GRAMMARS.find_syntax_by_token("js"),
            _ => GRAMMARS.find_syntax_by_token(language),
        };
        Self(grammar.map(|grammar| Box::new((ParseState::new(grammar), ScopeStack::new()))))
    }

    pub fn line(&mut self, text: &str, base: Style) -> Line {
        self.coloured(text).unwrap_or_else(|| {
            self.0 = None;
            Line::new(text, base)
        })
    }

    fn coloured(&mut self, text: &str) -> Option<Line> {
        let (parser, scopes) = self.0.as_deref_mut().filter(|_| text.len() <= LONGEST_LINE)?;
        let (mut line, mut start) = (Line::default(), 0);
        for (at, change) in parser.parse_line(&format!("{text}\n"), &GRAMMARS).ok()? {
            let end = at.min(text.len());
            if end > start {
                line.push(text.get(start..end)?, style_of(scopes));
                start = end;
            }
            scopes.apply(&change).ok()?;
        }
        Some(line.with(&text[start..], style_of(scopes)))
    }
}

fn style_of(scopes: &ScopeStack) -> Style {
    let known = |scope: &Scope| STYLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(known).map_or(PLAIN, |&(_, style)| style)
}

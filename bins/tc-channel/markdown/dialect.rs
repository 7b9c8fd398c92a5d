//! Writes any part of a document in a platform's markup, with every mark closed.

use std::ops::Range;

use super::parse::{Document, Mark};

/// Shows as nothing, and keeps two characters from being read together.
const WEDGE: char = '\u{200b}';

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Telegram's HTML.
    Html,
    /// Markdown with backslash escapes, as Discord reads it.
    Markdown,
    /// Slack's mrkdwn.
    Slack,
    /// It has no escapes, and no labels for links.
    WhatsApp,
    /// Markdown without escapes, in which QQ's own tags must not appear.
    Qq,
    Plain,
}

impl Dialect {
    pub fn has_labels(self) -> bool {
        !matches!(self, Self::WhatsApp | Self::Plain)
    }

    pub fn write(self, document: &Document, range: &Range<usize>) -> String {
        let (mut out, mut open): (String, &[Mark]) = (String::new(), &[]);
        let first = document.runs.partition_point(|run| run.range.end <= range.start);
        for run in document.runs[first..].iter().take_while(|run| run.range.start < range.end) {
            self.change(open, &run.marks, &mut out);
            open = &run.marks;
            let part = run.range.start.max(range.start)..run.range.end.min(range.end);
            let is_code = matches!(open.last(), Some(Mark::Code | Mark::Block(_)));
            let text = self.escape(&document.text[part], is_code);
            match open.contains(&Mark::Quote) && self != Self::Html {
                true => out.push_str(&text.replace('\n', "\n> ")),
                false => out.push_str(&text),
            }
        }
        self.change(open, &[], &mut out);
        out
    }

    /// `text` without markup, and unable to ping anybody.
    pub fn defuse(self, text: &str) -> String {
        match self {
            Self::Slack => entities(text),
            Self::Markdown => wedge(&wedge(text, "@", "everyone"), "@", "here"),
            Self::Qq => wedge(&wedge(&wedge(text, "<", "qqbot-"), "<", "@"), "@", "everyone"),
            Self::Html | Self::WhatsApp | Self::Plain => text.into(),
        }
    }

    fn change(self, from: &[Mark], to: &[Mark], out: &mut String) {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        from[shared..].iter().rev().for_each(|mark| out.push_str(&self.ends(mark).1));
        to[shared..].iter().for_each(|mark| out.push_str(&self.ends(mark).0));
    }

    /// What opens a mark, and what closes it.
    fn ends(self, mark: &Mark) -> (String, String) {
        let both = |sign: &str| (sign.to_owned(), sign.to_owned());
        let tag = |name: &str| (format!("<{name}>"), format!("</{name}>"));
        match (self, mark) {
            (Self::Html, Mark::Bold) => tag("b"),
            (Self::Html, Mark::Italic) => tag("i"),
            (Self::Html, Mark::Strike) => tag("s"),
            (Self::Html, Mark::Code) => tag("code"),
            (Self::Html, Mark::Quote) => tag("blockquote"),
            (Self::Html, Mark::Link(url)) => {
                (format!("<a href=\"{}\">", entities(&encode(url))), "</a>".into())
            }
            (Self::Html, Mark::Block(language)) if language.is_empty() => tag("pre"),
            (Self::Html, Mark::Block(language)) => {
                (format!("<pre><code class=\"language-{language}\">"), "</code></pre>".into())
            }
            (_, Mark::Quote) => ("> ".into(), String::new()),
            (Self::Plain, _) => both(""),
            (Self::Markdown | Self::Qq, Mark::Bold) => both("**"),
            (Self::Markdown | Self::Qq, Mark::Italic) => both("*"),
            (Self::Markdown | Self::Qq, Mark::Strike) => both("~~"),
            (Self::Markdown | Self::Qq, Mark::Link(url)) => {
                ("[".into(), format!("]({})", encode(url)))
            }
            (Self::Markdown | Self::Qq, Mark::Block(language)) => {
                (format!("```{language}\n"), "\n```".into())
            }
            (_, Mark::Bold) => both("*"),
            (_, Mark::Italic) => both("_"),
            (_, Mark::Strike) => both("~"),
            (_, Mark::Code) => both("`"),
            (_, Mark::Link(url)) => (format!("<{}|", entities(&encode(url))), ">".into()),
            (_, Mark::Block(_)) => ("```\n".into(), "\n```".into()),
        }
    }

    fn escape(self, text: &str, is_code: bool) -> String {
        match self {
            Self::Html => entities(text),
            Self::Plain => text.into(),
            // Only a fence could end a block, and these dialects have no longer one.
            _ if is_code => self.defuse(text).replace("``", &format!("`{WEDGE}`{WEDGE}")),
            Self::Markdown => backslashes(&self.defuse(text)),
            _ => self.defuse(text),
        }
    }
}

fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn wedge(text: &str, before: &str, after: &str) -> String {
    text.replace(&format!("{before}{after}"), &format!("{before}{WEDGE}{after}"))
}

/// A URL that cannot end the markup around it.
fn encode(url: &str) -> String {
    let encode = |c: char| match c.is_ascii_control() || " \"()<>|\\".contains(c) {
        true => format!("%{:02X}", u32::from(c)),
        false => c.into(),
    };
    url.chars().map(encode).collect()
}

/// A bare address is left alone, since a backslash would become part of it.
fn backslashes(text: &str) -> String {
    let mut out = String::new();
    for word in text.split_inclusive(char::is_whitespace) {
        let address = ["https://", "http://"].iter().filter_map(|scheme| word.find(scheme)).min();
        let (words, address) = word.split_at(address.unwrap_or(word.len()));
        for (at, c) in words.char_indices() {
            if "\\*_~`|[]<".contains(c) || at == 0 && "#>".contains(c) {
                out.push('\\');
            }
            out.push(c);
        }
        out.push_str(address);
    }
    out
}

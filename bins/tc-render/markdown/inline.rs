//! Emphasis, code and links within a block.

use anstyle::Style;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{
    line::Line,
    theme::{CODE, DIM, Look, PLAIN},
};

/// A space that opens each line for the parser, which then cannot take it for a block of its own.
const GUARD: &str = "\u{205f}";

/// A span that has started.
struct Open {
    style: Style,
    /// What is drawn at its end.
    closing: Line,
}

/// Line ends are kept, as models mean them.
pub fn render(text: &str, base: Style, look: Look) -> Line {
    let source = format!("{GUARD}{}", text.replace('\n', &format!("\n{GUARD}")));
    let (mut line, mut open) = (Line::default(), Vec::<Open>::new());
    let mut events = Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).peekable();
    while let Some(event) = events.next() {
        let style = open.last().map_or(base, |span| span.style);
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                // The address is shown, since a link's words can claim anything.
                let is_shown = matches!(events.peek(), Some(Event::Text(it)) if *it == dest_url);
                let address = if is_shown { String::new() } else { format!(" ({dest_url})") };
                open.push(Open { style: style.underline(), closing: Line::new(&address, DIM) });
            }
            Event::Start(tag) => {
                let (style, mark) = match tag {
                    Tag::Emphasis => (style.italic(), "*"),
                    Tag::Strong => (style.bold(), "**"),
                    Tag::Strikethrough => (style.strikethrough(), "~~"),
                    _ => (style, ""),
                };
                let closing = Line::new(if look.styled { "" } else { mark }, PLAIN);
                line.append(&closing);
                open.push(Open { style, closing });
            }
            Event::End(_) => open.pop().iter().for_each(|span| line.append(&span.closing)),
            Event::Code(code) => match look.styled {
                true => line.push(&tidy(&code), style.fg_color(CODE.get_fg_color())),
                false => line.push(&format!("`{}`", tidy(&code)), style),
            },
            Event::SoftBreak | Event::HardBreak => line.push("\n", PLAIN),
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => {
                line.push("\n", PLAIN);
            }
            // What looks like a tag is more often a type, as in Vec<String>.
            Event::Text(text) | Event::InlineHtml(text) => line.push(&tidy(&text), style),
            _ => {}
        }
    }
    line
}

/// Closes the code or the bold that an unfinished paragraph is in, so that its marks do not flash.
pub fn close_marks(text: &mut String) {
    text.truncate(text.trim_end_matches(['*', '`', ' ']).len());
    for mark in ["`", "**"] {
        if text.matches(mark).count() % 2 == 1 {
            text.push_str(mark);
        }
    }
}

fn tidy(text: &str) -> String {
    text.replace(GUARD, "").replace('\t', " ")
}

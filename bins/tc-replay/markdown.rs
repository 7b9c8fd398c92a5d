//! A conversation as a Markdown document.

use pulldown_cmark::{Event as Mark, Parser, Tag, TagEnd};
use tc_events::{Output, Result, text::printable};

use crate::{
    entry::{Entry, Style, entries},
    transcript::Transcript,
};

pub fn write(transcript: &Transcript, out: &mut Output) -> Result<()> {
    let mut heading = Some(format!("# {}", escape(&transcript.name)));
    transcript.each(|line| {
        heading.take().into_iter().for_each(|heading| out.copy(heading));
        for Entry { style, title, body } in entries(line.event) {
            let (title, body) = (escape(&title), printable(body.trim_end()));
            let is_speech = matches!(style, Style::User | Style::Answer);
            out.copy(if is_speech { format!("\n## {title}") } else { format!("\n**{title}**") });
            if is_speech && keeps_to_itself(&body) {
                out.copy(format!("\n{body}"));
            } else if !body.is_empty() {
                let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
                let fence = "`".repeat(longest.max(2) + 1);
                out.copy(format!("\n{fence}\n{body}\n{fence}"));
            }
        }
        Ok(())
    })
}

/// Whether a viewer would neither run nor fetch anything for it, nor take what follows for its own.
fn keeps_to_itself(markdown: &str) -> bool {
    let followed = format!("{markdown}\n\nnext");
    let mut last = None;
    for mark in Parser::new(&followed) {
        if matches!(mark, Mark::Html(_) | Mark::InlineHtml(_) | Mark::Start(Tag::Image { .. })) {
            return false;
        }
        last = Some(mark);
    }
    last == Some(Mark::End(TagEnd::Paragraph))
}

/// For a title, which may hold a name that the model made up.
fn escape(title: &str) -> String {
    let mut escaped = String::new();
    for c in printable(title).chars() {
        if "\\`*[]<>&".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c == '\n' { ' ' } else { c });
    }
    escaped
}

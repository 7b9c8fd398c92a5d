//! A page of the manual as a man page. A table's rows become tagged paragraphs, which fit any width.

use std::{fmt::Write, fs, path::Path};

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use tc_events::{Class, OrFail, Result};

pub fn page(path: &Path) -> Result<String> {
    let named = path.file_stem().and_then(|stem| stem.to_str()?.rsplit_once('.'));
    let (name, section) =
        named.ok_or("expected NAME.SECTION.md").or_fail(Class::Usage, path.display())?;
    let markdown = fs::read_to_string(path).or_fail(Class::Input, path.display())?;
    let version = env!("CARGO_PKG_VERSION");
    let mut roff = Roff::default();
    roff.request(&format!("TH {} {section} \"\" \"TinyClaw {version}\"", name.to_uppercase()));
    // Options and paths must not be hyphenated or spread out.
    roff.request("nh");
    roff.request("ad l");
    Parser::new_ext(&markdown, Options::ENABLE_TABLES).for_each(|event| roff.take(event));
    Ok(roff.text)
}

#[derive(Default)]
struct Roff {
    text: String,
    /// Where the title, a picture's caption or a table's heading starts. None of them is shown.
    mark: usize,
    /// For each list that is open, the number of its next item.
    lists: Vec<Option<u64>>,
    headings: Vec<String>,
    column: usize,
}

impl Roff {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(&tag),
            Event::End(tag) => self.close(tag),
            Event::Text(words) => self.words(&words),
            Event::Code(words) => {
                self.text.push_str("\\fB");
                self.words(&words);
                self.text.push_str("\\fP");
            }
            Event::SoftBreak => self.text.push(' '),
            Event::HardBreak => self.request("br"),
            _ => {}
        }
    }

    fn open(&mut self, tag: &Tag<'_>) {
        match tag {
            Tag::Heading { level: HeadingLevel::H1, .. } | Tag::Image { .. } => {
                self.mark = self.text.len()
            }
            Tag::Heading { level: HeadingLevel::H2, .. } => self.request("SH"),
            Tag::Heading { .. } => self.request("SS"),
            Tag::Paragraph if self.lists.is_empty() => self.request("PP"),
            Tag::CodeBlock(_) => ["sp", "RS 4", "nf"].into_iter().for_each(|it| self.request(it)),
            Tag::List(first) => self.lists.push(*first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let bullet = number.map(|next| format!("{}.", std::mem::replace(next, *next + 1)));
                let indent = 3 * self.lists.len();
                self.request(&format!("IP {} {indent}", bullet.as_deref().unwrap_or("\\(bu")));
            }
            Tag::Emphasis => self.text.push_str("\\fI"),
            Tag::Strong => self.text.push_str("\\fB"),
            Tag::TableHead => (self.column, self.headings) = (0, Vec::new()),
            Tag::TableRow => self.column = 0,
            Tag::TableCell => self.mark = self.text.len(),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(HeadingLevel::H1) | TagEnd::Image => self.text.truncate(self.mark),
            TagEnd::CodeBlock => ["fi", "RE"].into_iter().for_each(|it| self.request(it)),
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::Emphasis | TagEnd::Strong => self.text.push_str("\\fP"),
            TagEnd::TableCell => self.cell(),
            _ => {}
        }
    }

    fn cell(&mut self) {
        let (cell, column) = (self.text.split_off(self.mark.min(self.text.len())), self.column);
        self.column += 1;
        let Some(heading) = self.headings.get(column).cloned() else {
            return self.headings.push(cell);
        };
        match column {
            0 => self.request("TP"),
            _ if cell.is_empty() => return,
            _ => self.request("br"),
        }
        if column > 0 && self.headings.len() > 2 {
            let _ = write!(self.text, "\\fI{heading}:\\fP ");
        }
        self.text.push_str(&cell);
    }

    fn request(&mut self, request: &str) {
        let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        let _ = writeln!(self.text, "{gap}.{request}");
    }

    /// Left as they are, these would start a request, or be set in a way that cannot be pasted.
    fn words(&mut self, words: &str) {
        for c in words.chars() {
            match c {
                '\\' => self.text.push_str("\\e"),
                '-' => self.text.push_str("\\-"),
                '.' => self.text.push_str("\\&."),
                '\'' => self.text.push_str("\\(aq"),
                '`' => self.text.push_str("\\(ga"),
                c => self.text.push(c),
            }
        }
    }
}

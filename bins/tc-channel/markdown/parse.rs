//! Markdown as plain text with styled runs, which can be cut anywhere.

use std::{collections::HashSet, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

/// A longer address is shown as text, which can be split.
const MAX_LINK_BYTES: usize = 500;
/// Lists that go deeper are indented no further.
const MAX_INDENT: usize = 8;
/// A table's cell that is wider does not widen its column.
const MAX_COLUMN: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    Bold,
    Italic,
    Strike,
    Code,
    Link(String),
    Quote,
    /// A block of code, with its language.
    Block(String),
}

pub struct Run {
    pub range: Range<usize>,
    /// Outermost first.
    pub marks: Vec<Mark>,
}

#[derive(Default)]
pub struct Document {
    pub text: String,
    /// In order, and covering all of the text.
    pub runs: Vec<Run>,
}

impl Document {
    /// Text that is not read as Markdown.
    pub fn literal(text: &str) -> Self {
        let mut document = Self::default();
        document.push(&text.replace("\r\n", "\n"), &[]);
        document
    }

    /// Without `labels`, a link is its label and then its address.
    pub fn parse(markdown: &str, labels: bool) -> Self {
        let mut builder = Builder { labels, ..Builder::default() };
        let markdown = markdown.replace("\r\n", "\n");
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        let mut events = Parser::new_ext(&markdown, options).into_offset_iter();
        for (event, source) in events.by_ref() {
            if event == Event::End(TagEnd::TableRow) {
                builder.keep_long_row(&markdown[source]);
            }
            builder.see(event);
        }
        // The parser passes over a list of sources that no link refers to.
        let mut unused: Vec<_> = events.reference_definitions().iter().map(|it| it.1).collect();
        unused.retain(|it| !builder.linked.contains(&*it.dest));
        unused.sort_by_key(|it| it.span.start);
        for definition in unused {
            builder.gap = builder.gap.max(1);
            builder.write(markdown[definition.span.clone()].trim());
        }
        builder.document
    }

    fn push(&mut self, text: &str, marks: &[Mark]) {
        let start = self.text.len();
        self.text.push_str(text);
        match self.runs.last_mut() {
            Some(last) if last.marks == marks => last.range.end = self.text.len(),
            _ if text.is_empty() => {}
            _ => self.runs.push(Run { range: start..self.text.len(), marks: marks.into() }),
        }
    }
}

#[derive(Default)]
struct Builder {
    document: Document,
    labels: bool,
    /// The marks in force, each once.
    marks: Vec<Mark>,
    /// For each open tag: whether it added a mark, and the address to show when it ends.
    open: Vec<(bool, Option<(usize, String)>)>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// The line ends owed before the next text.
    gap: usize,
    /// A list's bullet was the last thing written.
    after_bullet: bool,
    /// The rows of a table, or the one cell of a block of code.
    cells: Option<Vec<Vec<String>>>,
    language: String,
    /// The addresses of the links so far.
    linked: HashSet<String>,
}

impl Builder {
    fn see(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            // Most dialects have no way to put a backtick between backticks.
            Event::Code(code) if code.contains('`') => self.write(&code),
            Event::Code(code) => {
                self.marks.push(Mark::Code);
                self.write(&code);
                self.marks.pop();
            }
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::Rule => {
                self.part(2);
                self.write("———");
                self.part(2);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        let (mut mark, mut address) = (None, None);
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.part(2),
            Tag::Heading { .. } | Tag::BlockQuote(_) => {
                self.part(2);
                mark = Some(if let Tag::Heading { .. } = tag { Mark::Bold } else { Mark::Quote });
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let name =
                    info.chars().take_while(|c| c.is_ascii_alphanumeric() || "+#-".contains(*c));
                (self.language, self.cells) =
                    (name.take(20).collect(), Some(vec![vec![String::new()]]));
            }
            Tag::Table(_) => self.cells = Some(Vec::new()),
            Tag::TableHead | Tag::TableRow => self.cells.get_or_insert_default().push(Vec::new()),
            Tag::TableCell => self
                .cells
                .iter_mut()
                .flat_map(|rows| rows.last_mut())
                .for_each(|row| row.push(String::new())),
            Tag::List(first) => {
                self.part(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(first);
            }
            Tag::Item => self.bullet(),
            Tag::Strong => mark = Some(Mark::Bold),
            Tag::Emphasis => mark = Some(Mark::Italic),
            Tag::Strikethrough => mark = Some(Mark::Strike),
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {}
            Tag::Link { dest_url: url, .. } | Tag::Image { dest_url: url, .. } => {
                let is_web = url.starts_with("https://") || url.starts_with("http://");
                let is_inner = self.marks.iter().any(|mark| matches!(mark, Mark::Link(_)));
                let fits = url.len() <= MAX_LINK_BYTES && self.cells.is_none() && !is_inner;
                mark = (self.labels && is_web && fits).then(|| Mark::Link(url.to_string()));
                self.linked.insert(url.to_string());
                address = Some((self.document.text.len(), url.into_string()));
            }
            _ => {}
        }
        let mark = mark.filter(|mark| !self.marks.contains(mark));
        self.open.push((mark.is_some(), address));
        self.marks.extend(mark);
    }

    fn end(&mut self, tag: TagEnd) {
        let (marked, address) = self.open.pop().unwrap_or_default();
        if marked {
            self.marks.pop();
        }
        if let Some((start, url)) = address {
            match self.document.text[start..].trim() {
                "" if self.cells.is_none() => self.write(&url),
                label if marked || label == url || url.is_empty() => {}
                _ => self.write(&format!(" ({url})")),
            }
        }
        match tag {
            TagEnd::CodeBlock | TagEnd::Table => {
                let text = align(&self.cells.take().unwrap_or_default());
                let block = vec![Mark::Block(std::mem::take(&mut self.language))];
                // No dialect nests a block of code, and a fence must begin its line.
                let outer = std::mem::replace(&mut self.marks, block);
                self.gap = 2;
                self.write(text.trim_matches('\n'));
                (self.marks, self.gap) = (outer, 2);
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.after_bullet = false;
                self.part(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::BlockQuote(_) => self.part(2),
            _ => {}
        }
    }

    /// The parser drops the cells that a row has beyond its header's, so such a row stays as typed.
    fn keep_long_row(&mut self, source: &str) {
        let inner = source.trim().trim_matches('|');
        if let Some(row) = self.cells.as_mut().and_then(|rows| rows.last_mut())
            && inner.matches('|').count() - inner.matches("\\|").count() >= row.len()
        {
            *row = vec![inner.trim().into()];
        }
    }

    fn bullet(&mut self) {
        let indent = "   ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
        let bullet = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, *number + 1)),
            _ => "•".into(),
        };
        self.gap = self.gap.max(1);
        self.write(&format!("{indent}{bullet} "));
        self.after_bullet = true;
    }

    fn part(&mut self, line_ends: usize) {
        if !self.after_bullet {
            self.gap = self.gap.max(line_ends);
        }
    }

    fn write(&mut self, text: &str) {
        if let Some(cell) = self.cells.as_mut().and_then(|rows| rows.last_mut()?.last_mut()) {
            return cell.push_str(text);
        }
        if text.is_empty() {
            return;
        }
        let gap = std::mem::take(&mut self.gap);
        if let Some(last) = self.document.runs.last().filter(|_| gap > 0) {
            // Of all the marks, only a quote goes on between blocks.
            let quoted =
                [&last.marks, &self.marks].iter().all(|it| it.first() == Some(&Mark::Quote));
            let gap = gap - usize::from(self.document.text.ends_with('\n'));
            self.document.push(&"\n".repeat(gap), &self.marks[..usize::from(quoted)]);
        }
        self.after_bullet = false;
        self.document.push(text, &self.marks);
    }
}

/// Rows as lines whose columns line up in a fixed-width font.
fn align(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.width().min(MAX_COLUMN)).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
        };
        row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join(" | ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

//! Markdown as it streams.
//!
//! Only whole lines change the state, so where the stream was split cannot change what is
//! printed. A paragraph or a table is held until it ends, and until then shown as a preview.

#[cfg(feature = "highlight")]
mod highlight;
mod inline;
mod margin;
mod syntax;
mod table;

use anstyle::Style;
use tc_events::text::printable;

use self::{margin::Margin, syntax::Fence, table::Table};
use crate::{
    line::{Line, LongWords},
    theme::{ACCENT, BOLD, DIM, Look, PLAIN},
};

#[derive(Clone, Default)]
pub struct Markdown {
    /// The line that has not ended.
    partial: String,
    margin: Margin,
    leaf: Leaf,
    /// The style of ordinary text.
    base: Style,
    has_begun: bool,
    /// Blank lines are drawn as one, and only once something follows them.
    owes_gap: bool,
    ready: Vec<Line>,
}

/// The block that the next line may belong to.
#[derive(Clone, Default)]
enum Leaf {
    #[default]
    None,
    Paragraph(String),
    Table(Table),
    Code(Fence, Code),
}

#[cfg(feature = "highlight")]
use self::highlight::Code;

/// Code, in a build that has no grammars.
#[cfg(not(feature = "highlight"))]
#[derive(Clone)]
struct Code;

#[cfg(not(feature = "highlight"))]
impl Code {
    fn new(_language: &str) -> Self {
        Self
    }

    fn line(&mut self, text: &str, base: Style) -> Line {
        Line::new(text, base)
    }
}

impl Markdown {
    /// For thinking: dimmed, and behind a bar that tells it from the answer where nothing is dim.
    pub fn aside() -> Self {
        Self { base: DIM, margin: Margin::aside(), ..Self::default() }
    }

    /// Takes more text, and gives the lines that nothing can change any more.
    pub fn push(&mut self, text: &str, look: Look) -> Vec<Line> {
        for piece in printable(text).split_inclusive('\n') {
            self.partial.push_str(piece);
            if piece.ends_with('\n') {
                let line = std::mem::take(&mut self.partial);
                self.line(line.trim_end_matches('\n'), look);
            }
        }
        std::mem::take(&mut self.ready)
    }

    /// The rest of the lines.
    pub fn finish(mut self, look: Look) -> Vec<Line> {
        self.end_partial(look);
        self.end_leaf(look);
        self.ready
    }

    /// The rest of the lines, if the text were to close its open marks and end here.
    pub fn preview(&self, look: Look) -> Vec<Line> {
        let mut copy = self.clone();
        copy.end_partial(look);
        if let Leaf::Paragraph(text) = &mut copy.leaf {
            inline::close_marks(text);
        }
        copy.finish(look)
    }

    fn end_partial(&mut self, look: Look) {
        let line = std::mem::take(&mut self.partial);
        if !line.is_empty() {
            self.line(&line, look);
        }
    }

    fn line(&mut self, line: &str, look: Look) {
        let (depth, mut rest) = self.margin.follow(line, matches!(self.leaf, Leaf::Code(..)));
        if depth < self.margin.depth() {
            self.end_leaf(look);
            self.margin.close_to(depth);
        }
        if let Leaf::Code(fence, code) = &mut self.leaf {
            let is_end = fence.is_closed_by(rest);
            let line = match is_end {
                true => Line::new(rest.trim(), DIM),
                false => code.line(syntax::outdent(rest, fence.indent), self.base),
            };
            if is_end {
                self.leaf = Leaf::None;
            }
            return self.emit(&line);
        }
        if rest.trim().is_empty() {
            self.end_leaf(look);
            self.owes_gap = self.has_begun;
            return;
        }
        self.has_begun = true;
        if std::mem::take(&mut self.owes_gap) {
            self.emit(&Line::default());
        }
        while let Some((container, inside)) = self.margin.opening(rest, self.base) {
            self.end_leaf(look);
            self.margin.open(container);
            rest = inside;
        }
        self.content(rest, look);
    }

    /// A line outside code, less the marks of its lists and quotes.
    fn content(&mut self, line: &str, look: Look) {
        let text = line.trim();
        if let Some((fence, language)) = Fence::opened_by(line) {
            self.end_leaf(look);
            self.emit(&Line::new(text, DIM));
            let is_coloured = look.styled && self.base == PLAIN;
            self.leaf = Leaf::Code(fence, Code::new(if is_coloured { language } else { "" }));
        } else if let Some((level, title)) = syntax::heading(text) {
            self.end_leaf(look);
            self.heading(level, title, look);
        } else if let Some(level) = syntax::underline(text)
            && let Leaf::Paragraph(title) = &mut self.leaf
            && !title.contains('\n')
        {
            let title = std::mem::take(title);
            self.leaf = Leaf::None;
            self.heading(level, &title, look);
        } else if syntax::is_rule(text) {
            self.end_leaf(look);
            self.emit(&Line::new(&"─".repeat(self.margin.room(look)), DIM));
        } else {
            self.prose(line, look);
        }
    }

    fn prose(&mut self, line: &str, look: Look) {
        let text = line.trim();
        match &mut self.leaf {
            Leaf::Table(table) if text.contains('|') => table.add(text),
            Leaf::Paragraph(held) => match Table::begin(held, text) {
                Some((table, before)) => {
                    held.truncate(before);
                    if held.is_empty() {
                        self.leaf = Leaf::None;
                    }
                    self.end_leaf(look);
                    self.leaf = Leaf::Table(table);
                }
                None => held.extend(["\n", text]),
            },
            Leaf::None if syntax::indent(line) >= 4 => self.emit(&Line::new(line, self.base)),
            _ => {
                self.end_leaf(look);
                self.leaf = Leaf::Paragraph(text.into());
            }
        }
    }

    fn heading(&mut self, level: usize, title: &str, look: Look) {
        let style = match level {
            _ if self.base != PLAIN => self.base,
            1 => ACCENT.bold().underline(),
            2 => ACCENT.bold(),
            _ => BOLD,
        };
        match look.styled {
            true => self.paragraph(title, style, look),
            false => self.paragraph(&format!("{} {title}", "#".repeat(level)), style, look),
        }
    }

    fn paragraph(&mut self, text: &str, style: Style, look: Look) {
        let lines =
            inline::render(text, style, look).wrap(self.margin.room(look), LongWords::Spill);
        lines.iter().for_each(|line| self.emit(line));
    }

    fn end_leaf(&mut self, look: Look) {
        match std::mem::take(&mut self.leaf) {
            Leaf::Paragraph(text) => self.paragraph(&text, self.base, look),
            Leaf::Table(table) => {
                let inside = Look { width: self.margin.room(look), ..look };
                table.render(self.base, inside).iter().for_each(|line| self.emit(line));
            }
            Leaf::None | Leaf::Code(..) => {}
        }
    }

    fn emit(&mut self, content: &Line) {
        let mut line = self.margin.next_prefix();
        line.append(content);
        self.ready.push(if content.is_empty() { line.trimmed() } else { line });
    }
}

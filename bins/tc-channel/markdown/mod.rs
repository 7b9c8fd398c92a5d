//! Turns a reply into messages that a platform takes.

mod dialect;
mod parse;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unicode_segmentation::GraphemeCursor;

pub use dialect::Dialect;
use parse::Document;

/// Where a message may end, best first.
const BREAKS: [&[&str]; 4] =
    [&["\n\n"], &["\n"], &[". ", "! ", "? ", "。", "！", "？"], &[" ", "\t", "，"]];

/// Telegram applies about this many styles in a message.
const MAX_HTML_RUNS: usize = 100;

/// What a platform's messages are written in, and how long they may be.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub dialect: Dialect,
    pub limit: usize,
    pub unit: Unit,
}

/// What a platform counts.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Bytes,
    Chars,
    Utf16,
}

/// One message of a reply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Piece {
    /// In the platform's dialect.
    pub text: String,
    /// The same without markup, for when the platform refuses that.
    pub plain: String,
}

impl Format {
    pub fn split(self, markdown: &str) -> Vec<Piece> {
        let pieces = self.pieces(&Document::parse(markdown, self.dialect.has_labels()));
        // Such as a lone `#`, which is markup around nothing.
        if pieces.is_empty() { self.split_literal(markdown) } else { pieces }
    }

    pub fn split_literal(self, text: &str) -> Vec<Piece> {
        self.pieces(&Document::literal(text))
    }

    fn pieces(self, document: &Document) -> Vec<Piece> {
        let (text, mut start, mut pieces) = (document.text.trim_end(), 0, Vec::new());
        while start < text.len() {
            let most = self.reach(document, start, text.len());
            let end = if most == text.len() { most } else { best_break(text, start..most) };
            // Blank lines at its start go, and the indentation of the first other line stays.
            let blank = &text[start..end - text[start..end].trim_start().len()];
            let first = start + blank.rfind('\n').map_or(0, |at| at + 1);
            let last = start + text[start..end].trim_end().len();
            if first < last {
                pieces.push(self.piece(document, first..last));
            }
            start = end;
        }
        pieces
    }

    /// How far a message that begins at `start` can go, which is at least one character.
    fn reach(self, document: &Document, start: usize, end: usize) -> usize {
        let ends =
            document.text[start..end].char_indices().map(|(at, c)| start + at + c.len_utf8());
        let ends: Vec<usize> = ends.take(self.limit.max(1)).collect();
        let fits = |end: &usize| self.fits(document, start..*end);
        match ends.last().filter(|end| fits(end)) {
            Some(end) => *end,
            None => ends[ends.partition_point(fits).saturating_sub(1)],
        }
    }

    fn fits(self, document: &Document, range: Range<usize>) -> bool {
        let run_at = |at| document.runs.partition_point(|run| run.range.end <= at);
        match self.dialect {
            // Telegram counts what is left when the tags are gone.
            Dialect::Html => {
                run_at(range.end) - run_at(range.start) < MAX_HTML_RUNS
                    && self.unit.count(&document.text[range]) <= self.limit
            }
            dialect => self.unit.count(&dialect.write(document, &range)) <= self.limit,
        }
    }

    fn piece(self, document: &Document, range: Range<usize>) -> Piece {
        let text = self.dialect.write(document, &range);
        Piece { text, plain: self.dialect.defuse(&document.text[range]) }
    }
}

impl Unit {
    fn count(self, text: &str) -> usize {
        match self {
            Self::Bytes => text.len(),
            Self::Chars => text.chars().count(),
            Self::Utf16 => text.encode_utf16().count(),
        }
    }
}

/// The best place in the last two thirds of `range`; at worst, one between two graphemes.
fn best_break(text: &str, range: Range<usize>) -> usize {
    let from = text.floor_char_boundary(range.start + range.len() / 3);
    let last = |sign: &&str| Some(from + text[from..range.end].rfind(sign)? + sign.len());
    BREAKS.iter().find_map(|signs| signs.iter().filter_map(last).max()).unwrap_or_else(|| {
        let window = &text[range.start..text.ceil_char_boundary(range.end + 1)];
        let mut cursor = GraphemeCursor::new(window.len(), window.len(), true);
        let before = cursor.prev_boundary(window, 0).ok().flatten().filter(|at| *at > 0);
        before.map_or(range.end, |at| range.start + at)
    })
}

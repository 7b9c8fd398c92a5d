//! A line of styled text, and how it is fitted to columns.

use std::{fmt::Write, ops::Range};

use anstyle::Style;
use tc_events::text::printable;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::theme::{DIM, PLAIN};

const TAB_STOP: usize = 8;

/// CJK text may break anywhere but before these.
const CLOSING_MARKS: &str = "、。，．：；！？）】」』》〉,.:;!?)";

/// Text gets in only through [`Line::push`], so a line never holds a control sequence.
#[derive(Clone, Default)]
pub struct Line {
    text: String,
    /// Each style, with the offset at which it ends.
    runs: Vec<(usize, Style)>,
}

/// What becomes of a word that is wider than its column.
#[derive(Clone, Copy, PartialEq)]
pub enum LongWords {
    /// The terminal wraps it, so a URL or a path is still copied in one piece.
    Spill,
    Break,
}

impl Line {
    pub fn new(text: &str, style: Style) -> Self {
        Self::default().with(text, style)
    }

    pub fn with(mut self, text: &str, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub fn push(&mut self, text: &str, style: Style) {
        self.extend(&printable(text), style);
    }

    pub fn append(&mut self, other: &Self) {
        other.spans().for_each(|(text, style)| self.extend(text, style));
    }

    pub fn pad(&mut self, columns: usize) {
        self.extend(&" ".repeat(columns), PLAIN);
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn width(&self) -> usize {
        cells(&self.text).map(|cell| cell.width).sum()
    }

    pub fn trimmed(&self) -> Self {
        self.part(0..self.text.len())
    }

    /// The line as a terminal takes it.
    pub fn encode(&self, styled: bool) -> String {
        let mut encoded = String::with_capacity(self.text.len());
        for (text, style) in self.spans() {
            let style = if styled { style } else { PLAIN };
            let _ = write!(encoded, "{style}{text}{style:#}");
        }
        encoded
    }

    /// Breaks it at line ends, and between words where it is too wide.
    pub fn wrap(&self, width: usize, long_words: LongWords) -> Vec<Self> {
        let (mut lines, mut start, mut used) = (Vec::new(), 0, 0);
        let (mut may_break, mut last_break) = (false, None);
        for cell in cells(&self.text) {
            if cell.text == "\n" {
                lines.push(self.part(start..cell.at));
                (start, used, last_break) = (cell.at + 1, 0, None);
                continue;
            }
            if cell.text != " " && used > 0 {
                let follows_space = self.text[..cell.at].ends_with(' ');
                let is_wide_break =
                    (may_break || cell.width > 1) && !CLOSING_MARKS.contains(cell.text);
                if follows_space || is_wide_break {
                    last_break = Some((cell.at, used));
                }
                let here = (long_words == LongWords::Break).then_some((cell.at, used));
                while used + cell.width > width
                    && let Some((at, before)) = last_break.take().or(here)
                    && at > start
                {
                    lines.push(self.part(start..at));
                    (start, used) = (at, used.saturating_sub(before));
                }
            }
            used += cell.width;
            may_break = cell.width > 1;
        }
        lines.push(self.part(start..self.text.len()));
        lines
    }

    /// The rows that a terminal of this width makes of it, with spaces for tabs.
    pub fn rows(&self, width: usize) -> Vec<Self> {
        if self.text.len() <= width && !self.text.contains('\t') {
            return vec![self.clone()];
        }
        let (mut rows, mut row, mut used) = (Vec::new(), Self::default(), 0);
        for cell in cells(&self.text) {
            if cell.text == "\t" {
                let stop = (used + 1_usize).next_multiple_of(TAB_STOP).min(width - 1).max(used);
                row.pad(stop - used);
                used = stop;
                continue;
            }
            if used + cell.width > width && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.extend(cell.text, self.runs[self.run_at(cell.at)].1);
            used += cell.width;
        }
        rows.push(row);
        rows
    }

    /// As much as fits one row, with an ellipsis if that is not all.
    pub fn clip(&self, width: usize) -> Self {
        let (mut used, mut end) = (0, 0);
        for cell in cells(&self.text) {
            used += cell.width;
            if used > width || cell.text == "\n" {
                return self.part(0..end).with("…", DIM);
            }
            if used < width {
                end = cell.at + cell.text.len();
            }
        }
        self.clone()
    }

    fn extend(&mut self, text: &str, style: Style) {
        self.text.push_str(text);
        match self.runs.last_mut() {
            Some((end, last)) if *last == style => *end = self.text.len(),
            _ if text.is_empty() => {}
            _ => self.runs.push((self.text.len(), style)),
        }
    }

    fn spans(&self) -> impl Iterator<Item = (&str, Style)> {
        let mut start = 0;
        self.runs
            .iter()
            .map(move |&(end, style)| (&self.text[std::mem::replace(&mut start, end)..end], style))
    }

    fn run_at(&self, offset: usize) -> usize {
        self.runs.partition_point(|&(end, _)| end <= offset)
    }

    /// Without the spaces at its end, which would be copied with it.
    fn part(&self, range: Range<usize>) -> Self {
        let (mut part, mut start) = (Self::default(), range.start);
        let stop = start + self.text[range].trim_end_matches(' ').len();
        for &(end, style) in &self.runs[self.run_at(start)..] {
            part.extend(&self.text[start..end.min(stop)], style);
            if end >= stop {
                break;
            }
            start = end;
        }
        part
    }
}

/// What a terminal draws as one character.
struct Cell<'a> {
    at: usize,
    text: &'a str,
    width: usize,
}

fn cells(text: &str) -> impl Iterator<Item = Cell<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (at, rest) = (end, &text[end..]);
        let (text, width) = match rest.as_bytes() {
            // Nothing joins two ASCII characters, and they are most of all text.
            [0..0x80] | [0..0x80, 0..0x80, ..] => (&rest[..1], 1),
            _ => rest.graphemes(true).next().map(|text| (text, text.width()))?,
        };
        end += text.len();
        Some(Cell { at, text, width })
    })
}

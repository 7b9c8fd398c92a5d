//! Tables, fitted to the width.

use anstyle::Style;

use super::inline;
use crate::{
    line::{Line, LongWords},
    theme::{DIM, Look},
};

const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;

/// Where a column would be squeezed to less, each row is drawn as a record.
const NARROWEST: usize = 8;

#[derive(Clone)]
pub struct Table {
    aligns: Vec<Align>,
    /// As in the source, the header first.
    rows: Vec<String>,
}

#[derive(Clone, Copy)]
enum Align {
    Left,
    Centre,
    Right,
}

impl Table {
    /// The table whose header is the last line of `paragraph`, if `line` is its row of dashes;
    /// and the length of the paragraph without that header.
    pub fn begin(paragraph: &str, line: &str) -> Option<(Self, usize)> {
        if !line.contains('|') {
            return None;
        }
        let aligns: Vec<Align> = split(line).iter().map(|it| align(it)).collect::<Option<_>>()?;
        let (before, header) = paragraph.rsplit_once('\n').unwrap_or(("", paragraph));
        (split(header).len() == aligns.len())
            .then(|| (Self { aligns, rows: vec![header.into()] }, before.len()))
    }

    pub fn add(&mut self, line: &str) {
        self.rows.push(line.into());
    }

    pub fn render(&self, base: Style, look: Look) -> Vec<Line> {
        let cells = |(index, row): (usize, &String)| {
            let style = if index == 0 { base.bold() } else { base };
            self.cells(row).iter().map(|cell| inline::render(cell, style, look)).collect()
        };
        let rows: Vec<Vec<Line>> = self.rows.iter().enumerate().map(cells).collect();
        match self.widths(&rows, look.width) {
            Some(widths) => self.grid(&rows, &widths),
            None => records(&rows, look.width),
        }
    }

    /// Cells beyond the last column join it: a bar that was not escaped loses no text.
    fn cells(&self, row: &str) -> Vec<String> {
        let mut cells = split(row);
        if cells.len() > self.aligns.len() {
            let last = cells.split_off(self.aligns.len() - 1).join(" | ");
            cells.push(last);
        }
        cells
    }

    /// Takes from the widest columns until all fit.
    fn widths(&self, rows: &[Vec<Line>], width: usize) -> Option<Vec<usize>> {
        let room = width.checked_sub(DIVIDER_WIDTH * (self.aligns.len() - 1))?;
        let mut widths = vec![1; self.aligns.len()];
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            let longest = cell.wrap(usize::MAX, LongWords::Spill).iter().map(Line::width).max();
            widths[column] = longest.unwrap_or(0).min(width + 1).max(widths[column]);
        }
        for _ in room..widths.iter().sum() {
            *widths.iter_mut().max().filter(|widest| **widest > NARROWEST)? -= 1;
        }
        Some(widths)
    }

    fn grid(&self, rows: &[Vec<Line>], widths: &[usize]) -> Vec<Line> {
        let rule: Vec<String> = widths.iter().map(|&width| "─".repeat(width)).collect();
        let rule = Line::new(&rule.join("─┼─"), DIM);
        let rows: Vec<Vec<Line>> = rows.iter().map(|row| self.grid_row(row, widths)).collect();
        // Rows of several lines would run into each other.
        let is_ruled = rows.iter().skip(1).any(|row| row.len() > 1);
        let mut lines = Vec::new();
        for (index, row) in rows.into_iter().enumerate() {
            if index == 1 || index > 1 && is_ruled {
                lines.push(rule.clone());
            }
            lines.extend(row);
        }
        lines
    }

    fn grid_row(&self, row: &[Line], widths: &[usize]) -> Vec<Line> {
        let cells: Vec<Vec<Line>> = row
            .iter()
            .zip(widths)
            .map(|(cell, &width)| cell.wrap(width, LongWords::Break))
            .collect();
        let empty = Line::default();
        let line = |index: usize| {
            let mut line = Line::default();
            for (column, (&width, align)) in widths.iter().zip(&self.aligns).enumerate() {
                let text = cells.get(column).and_then(|cell| cell.get(index)).unwrap_or(&empty);
                let spare = width.saturating_sub(text.width());
                let before = match align {
                    Align::Left => 0,
                    Align::Centre => spare / 2,
                    Align::Right => spare,
                };
                line.push(if column == 0 { "" } else { DIVIDER }, DIM);
                line.pad(before);
                line.append(text);
                line.pad(spare - before);
            }
            line.trimmed()
        };
        (0..cells.iter().map(Vec::len).max().unwrap_or(1)).map(line).collect()
    }
}

/// Each row as lines of `header: cell`.
fn records(rows: &[Vec<Line>], width: usize) -> Vec<Line> {
    let [header, rows @ ..] = rows else { return Vec::new() };
    if rows.is_empty() {
        return header.iter().flat_map(|name| name.wrap(width, LongWords::Spill)).collect();
    }
    let mut lines = Vec::new();
    for row in rows {
        for (name, cell) in header.iter().zip(row) {
            let mut field = name.clip(width).with(if name.is_empty() { "" } else { ": " }, DIM);
            field.append(cell);
            lines.extend(field.wrap(width, LongWords::Spill));
        }
        lines.push(Line::default());
    }
    lines.pop();
    lines
}

fn align(cell: &str) -> Option<Align> {
    let dashes = cell.trim_matches(':');
    let align = match (cell.starts_with(':'), cell.ends_with(':')) {
        (true, true) => Align::Centre,
        (false, true) => Align::Right,
        (_, false) => Align::Left,
    };
    (!dashes.is_empty() && dashes.chars().all(|c| c == '-')).then_some(align)
}

fn split(row: &str) -> Vec<String> {
    // No NUL is left in printable text, so it can stand for an escaped bar.
    let row = row.replace("\\|", "\0");
    let row = row.strip_prefix('|').unwrap_or(&row);
    let row = row.strip_suffix('|').unwrap_or(row);
    row.split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}

//! Columns of text.

use tc_events::{Output, text::printable};
use unicode_width::UnicodeWidthStr;

/// Prints `rows` under `headings`. A heading that starts with `>` has its column set to the right.
pub fn print<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    out: &mut Output,
) {
    let first = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let clean = |row: [String; N]| row.map(|cell| printable(&cell).replace(['\n', '\t'], " "));
    let rows: Vec<_> = [first].into_iter().chain(rows.into_iter().map(clean)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    for row in rows {
        let cells = row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            let padding = " ".repeat(width - cell.width());
            if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        });
        out.copy(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

/// A count in at most five characters or so.
pub fn short(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

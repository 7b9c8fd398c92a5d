//! A change to a file, in colour and with line numbers.

use std::path::Path;

use tc_events::Diff;

use crate::{
    line::Line,
    theme::{BAD, DIM, GOOD, PLAIN},
};

/// The transcript has the rest.
const MOST_ROWS: usize = 40;

pub fn render(diff: &Diff, workspace: &Path) -> Vec<Line> {
    let (mut rows, mut old, mut new) = (Vec::new(), 0_u64, 0_u64);
    for line in diff.patch.lines().skip_while(|line| !line.starts_with("@@")) {
        let number = match line.bytes().next() {
            Some(b'@') => {
                (old, new) = (start(line, '-'), start(line, '+'));
                if !rows.is_empty() {
                    rows.push((None, "⋮"));
                }
                continue;
            }
            Some(b'\\') => continue,
            Some(b'-') => step(&mut old),
            Some(b'+') => step(&mut new),
            _ => {
                step(&mut old);
                step(&mut new)
            }
        };
        rows.push((Some(number), line));
    }
    let count = |sign| rows.iter().filter(|(_, text)| text.starts_with(sign)).count();
    let path = diff.path.strip_prefix(workspace).unwrap_or(&diff.path);
    let title = Line::new(&format!("    {} ", path.display()), DIM)
        .with(&format!("+{} ", count('+')), GOOD)
        .with(&format!("-{}", count('-')), BAD);
    let digits = old.max(new).to_string().len();
    let mut lines = vec![title];
    lines.extend(rows.iter().take(MOST_ROWS).map(|&(number, text)| row(number, digits, text)));
    if rows.len() > MOST_ROWS {
        lines.push(Line::new(&format!("    … {} more lines", rows.len() - MOST_ROWS), DIM));
    }
    lines
}

fn row(number: Option<u64>, digits: usize, text: &str) -> Line {
    let style = match text.bytes().next() {
        Some(b'-') => BAD,
        Some(b'+') => GOOD,
        _ => PLAIN,
    };
    let number = number.map(|number| number.to_string()).unwrap_or_default();
    let line = Line::new(&format!("    {number:>digits$} "), DIM);
    line.with(&text.replace('\t', "    "), style).trimmed()
}

/// The first line number on one side of `@@ -1,4 +1,5 @@`.
fn start(header: &str, side: char) -> u64 {
    let range = header.split(' ').find_map(|word| word.strip_prefix(side));
    range.and_then(|range| range.split(',').next()?.parse().ok()).unwrap_or(1)
}

fn step(number: &mut u64) -> u64 {
    std::mem::replace(number, number.saturating_add(1))
}

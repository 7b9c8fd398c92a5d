//! Cuts Markdown into memories: each paragraph, list item, table or block of code is one.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use crate::words;

/// A longer run without a space counts as several words.
const LONGEST_WORD: usize = 200;

/// The most of a heading that is repeated above each piece under it.
const LONGEST_HEADING: usize = 200;

/// A part of a file, under its headings.
pub struct Piece {
    pub text: String,
    /// Counted from 1.
    pub line: usize,
}

/// The pieces of `markdown`, none of more than `size` words.
pub fn cut(markdown: &str, size: usize, overlap: usize) -> Vec<Piece> {
    let blocks = blocks(markdown);
    let mut pieces = Vec::new();
    let mut headings: Vec<(HeadingLevel, &str)> = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for (at, (level, range)) in blocks.iter().enumerate() {
        let block = &markdown[range.clone()];
        headings.retain(|(outer, _)| level.is_none_or(|level| *outer < level));
        let next_level = blocks.get(at + 1).map(|(level, _)| *level);
        // A heading with nothing under it is a note in itself.
        if let Some(level) = *level
            && next_level.is_some_and(|next| next.is_none_or(|next| next > level))
        {
            let title = block.lines().next().unwrap_or_default().trim_matches(['#', ' ']);
            headings.push((level, &title[..title.floor_char_boundary(LONGEST_HEADING)]));
            continue;
        }
        let titles: Vec<&str> = headings.iter().map(|(_, title)| *title).collect();
        for window in windows(block, size, overlap) {
            let start = range.start + window.start;
            line += markdown[counted..start].matches('\n').count();
            counted = start;
            let text = format!("{}\n{}", titles.join(" > "), &block[window]);
            pieces.push(Piece { text: text.trim_start().into(), line });
        }
    }
    pieces
}

/// The outermost blocks, with the level of each heading. A list gives its items.
fn blocks(markdown: &str) -> Vec<(Option<HeadingLevel>, Range<usize>)> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut blocks = Vec::new();
    let mut end = 0;
    for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
        let level = match event {
            _ if range.start < end => continue,
            Event::Start(Tag::List(_)) => continue,
            Event::Start(Tag::Heading { level, .. }) => Some(level),
            Event::Start(_) => None,
            _ => continue,
        };
        end = range.end;
        blocks.push((level, range));
    }
    blocks
}

fn windows(block: &str, size: usize, overlap: usize) -> Vec<Range<usize>> {
    let starts = word_starts(block);
    let mut windows = Vec::new();
    for first in (0..starts.len()).step_by(size - overlap) {
        let next = starts.get(first.saturating_add(size));
        let end = block[..*next.unwrap_or(&block.len())].trim_end().len();
        windows.push(starts[first]..end);
        if next.is_none() {
            break;
        }
    }
    windows
}

fn word_starts(block: &str) -> Vec<usize> {
    let mut starts: Vec<usize> = Vec::new();
    let mut is_after_gap = true;
    for (at, c) in block.char_indices() {
        let is_overlong = starts.last().is_some_and(|start| at - start >= LONGEST_WORD);
        if !c.is_whitespace() && (is_after_gap || is_overlong || words::is_unspaced(c)) {
            starts.push(at);
        }
        is_after_gap = c.is_whitespace();
    }
    starts
}

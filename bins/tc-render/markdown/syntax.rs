//! The marks that start a line of Markdown.

const TAB_WIDTH: usize = 4;

/// The line that opened a block of code.
#[derive(Clone, Copy)]
pub struct Fence {
    pub indent: usize,
    mark: char,
    length: usize,
}

impl Fence {
    /// The fence, and the language that it names.
    pub fn opened_by(line: &str) -> Option<(Self, &str)> {
        let text = line.trim();
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = text.trim_start_matches(mark);
        let fence = Self { indent: indent(line), mark, length: text.len() - info.len() };
        let language = info.trim().split([' ', ',', ':', '{']).next()?;
        (fence.length >= 3 && !info.contains(mark)).then_some((fence, language))
    }

    pub fn is_closed_by(self, line: &str) -> bool {
        let text = line.trim();
        text.len() >= self.length
            && text.chars().all(|c| c == self.mark)
            && indent(line) < self.indent + 4
    }
}

/// The columns of white space that `line` starts with.
pub fn indent(line: &str) -> usize {
    line.bytes().map_while(columns).sum()
}

/// `line` with up to `count` columns less white space at its start.
pub fn outdent(mut line: &str, mut count: usize) -> &str {
    while count > 0
        && let Some(width) = line.bytes().next().and_then(columns)
    {
        (line, count) = (&line[1..], count.saturating_sub(width));
    }
    line
}

fn columns(byte: u8) -> Option<usize> {
    match byte {
        b' ' => Some(1),
        b'\t' => Some(TAB_WIDTH),
        _ => None,
    }
}

/// What a quote's line says.
pub fn quoted(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('>').map(|rest| rest.strip_prefix(' ').unwrap_or(rest))
}

/// A list item's marker and its text.
pub fn item(line: &str) -> Option<(&str, &str)> {
    let (marker, rest) = line.trim_start().split_once([' ', '\t'])?;
    let is_number =
        |it: &str| (1..10).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_digit());
    let is_marker =
        matches!(marker, "-" | "*" | "+") || marker.strip_suffix(['.', ')']).is_some_and(is_number);
    is_marker.then_some((marker, rest.trim_start()))
}

/// A heading's level and its title.
pub fn heading(text: &str) -> Option<(usize, &str)> {
    let title = text.trim_start_matches('#');
    let level = text.len() - title.len();
    let unclosed = title.trim_end_matches('#').strip_suffix(' ').unwrap_or(title);
    ((1..=6).contains(&level) && title.starts_with([' ', '\t'])).then_some((level, unclosed.trim()))
}

/// The level of heading that this line makes of the one above.
pub fn underline(text: &str) -> Option<usize> {
    let repeats = |mark| text.len() >= 3 && text.chars().all(|c| c == mark);
    ['=', '-'].into_iter().position(repeats).map(|index| index + 1)
}

pub fn is_rule(text: &str) -> bool {
    ['-', '*', '_']
        .into_iter()
        .any(|mark| text.chars().all(|c| c == mark || c == ' ') && text.matches(mark).count() >= 3)
}

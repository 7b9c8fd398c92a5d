//! The block between `---` lines at the top of a skill.
//!
//! People write it as if it were YAML, and it often is not: `description: Use when: tests fail`,
//! `argument-hint: [file] [line]`. So each field is read alone, and a plain value is taken as it stands.

/// The lines of the block.
#[derive(Default)]
pub struct FrontMatter<'a> {
    lines: Vec<&'a str>,
}

/// A text's front matter, which may be absent, and its body.
pub fn split(text: &str) -> Result<(FrontMatter<'_>, &str), &'static str> {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
        return Ok((FrontMatter::default(), text));
    };
    let (mut block, mut length) = (FrontMatter::default(), first.len());
    for line in lines {
        length += line.len();
        if matches!(line.trim_end(), "---" | "...") {
            return Ok((block, text[length..].trim()));
        }
        block.lines.push(line.trim_end());
    }
    Err("its front matter has no closing `---` line")
}

impl FrontMatter<'_> {
    /// A field's value on one line, unless it is absent or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        let margin = self.lines.iter().find_map(|line| Some(field(line)?.0))?;
        let starts = |line| field(line).filter(|(indent, ..)| *indent <= margin);
        let (at, first) = self.lines.iter().enumerate().find_map(|(at, line)| {
            let (_, name, value) = starts(line)?;
            name.eq_ignore_ascii_case(key).then_some((at, value))
        })?;
        let more = self.lines[at + 1..].iter().take_while(|line| starts(line).is_none());
        let more = more.filter(|line| !line.starts_with('#'));
        let value = more.fold(first.to_owned(), |value, line| value + "\n " + line.trim_start());
        let value = unquoted(value.trim());
        let words: Vec<_> = value.split_whitespace().collect();
        (!words.is_empty()).then(|| words.join(" "))
    }

    /// A field that is one word, without the comment that may follow it.
    pub fn word(&self, key: &str) -> Option<String> {
        let text = self.text(key)?;
        Some(text.split_once(" #").map_or(text.as_str(), |(word, _)| word).into())
    }
}

/// The indent, the name and the value of a line that may start a field.
fn field(line: &str) -> Option<(usize, &str, &str)> {
    let (name, value) = line.split_once(':')?;
    let bare = name.trim().trim_matches(['"', '\'']);
    let is_name = bare.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let indent = name.len() - name.trim_start().len();
    (is_name && !value.starts_with("//")).then_some((indent, bare, value))
}

/// A value without YAML's quotes or block mark, even if what is between the quotes is no YAML.
fn unquoted(value: &str) -> String {
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let parsed = value.starts_with(['"', '\'', '|', '>']).then(|| serde_saphyr::from_str(value));
    match parsed {
        Some(Ok(parsed)) => parsed,
        _ => within('"').or(within('\'')).unwrap_or(value).into(),
    }
}

//! Finds text in every session.

use std::{fs::File, path::Path};

use clap::Args;
use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Value, json};
use tc_config::paths;
use tc_events::{Class, Kind, OrFail, Output, Reader, Result, text};

use super::files_in;
use crate::entry::entries;

/// How many bytes are shown on each side of a match.
const CONTEXT: usize = 60;

#[derive(Args)]
pub struct Query {
    /// What to look for; it is no pattern
    #[arg(required = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    text: Vec<String>,
    /// Print a JSON object for each match
    #[arg(long)]
    json: bool,
}

struct Search {
    in_text: Regex,
    /// The same as JSON spells it, so that a line without it need not be parsed.
    in_line: Regex,
    json: bool,
}

pub fn run(query: &Query, out: &mut Output) -> Result<()> {
    let literal = |text: &str| {
        RegexBuilder::new(&regex::escape(text))
            .case_insensitive(true)
            .build()
            .or_fail(Class::Usage, "cannot search")
    };
    let text = query.text.join(" ");
    let quoted = Value::from(text.as_str()).to_string();
    let search = Search {
        in_text: literal(&text)?,
        in_line: literal(&quoted[1..quoted.len() - 1])?,
        json: query.json,
    };
    let mut files = files_in(&paths::sessions_dir()?)?;
    files.sort_unstable();
    for (name, path) in files {
        if let Err(failure) = search.file(&name, &path, out) {
            text::complain(format_args!("{}: {failure}", path.display()));
        }
        out.flush()?;
    }
    Ok(())
}

impl Search {
    fn file(&self, name: &str, path: &Path, out: &mut Output) -> Result<()> {
        let mut lines = Reader::new(File::open(path).or_fail(Class::Storage, "cannot open it")?);
        while let Some(raw) = lines.read()? {
            // Every session has much the same system prompt.
            if !self.in_line.is_match(raw.bytes) || raw.kind() == Ok(Kind::System) {
                continue;
            }
            let Ok(line) = raw.parse() else { continue };
            let seq = line.stamp.seq.unwrap_or(0);
            for entry in entries(line.event) {
                let Some(text) = self.excerpt(&entry.body) else { continue };
                out.copy(match self.json {
                    true => json!({"session": name, "seq": seq, "in": entry.title, "text": text})
                        .to_string(),
                    false => {
                        text::printable(&format!("{name}:{seq}: {}: {text}", entry.title)).into()
                    }
                });
            }
        }
        Ok(())
    }

    fn excerpt(&self, body: &str) -> Option<String> {
        let found = self.in_text.find(body.as_bytes())?;
        let start = body.floor_char_boundary(found.start().saturating_sub(CONTEXT));
        let end = body.ceil_char_boundary(found.end() + CONTEXT);
        Some(body[start..end].split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

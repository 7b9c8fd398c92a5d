//! A memory, as it is read and printed.

use std::{fmt::Write, io::Read};

use jiff::{civil::Date, fmt::temporal::Pieces};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Map, Value};
use tc_events::{Class, Failure, Reader, Result, is_default, text::printable};

/// The longest text of one memory.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// One line of `add`, `search`, `list` and `export`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// Given by the store, and never given twice.
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub id: Option<i64>,
    pub text: String,
    #[serde(default, deserialize_with = "name", skip_serializing_if = "is_default")]
    pub author: Option<String>,
    /// Memories of one thread are each other's context, in the order that they were added.
    #[serde(default, deserialize_with = "name", skip_serializing_if = "is_default")]
    pub thread: Option<String>,
    /// Kept as written, since its own offset tells which day it was there.
    #[serde(skip_serializing_if = "is_default")]
    pub at: Option<String>,
    #[serde(default, deserialize_with = "name", skip_serializing_if = "is_default")]
    pub source: Option<String>,
    #[serde(default, deserialize_with = "tags", skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// It is a piece of the file that `thread` names, and goes when that changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub indexed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub scope: Option<String>,
    /// How well it matched a search.
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub score: Option<f32>,
    /// Fields of the user's own, which are kept and not searched.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Record {
    /// The day of `at`.
    pub fn day(&self) -> Option<Date> {
        Some(Pieces::parse(self.at.as_ref()?).ok()?.date())
    }

    /// Says why it cannot be stored, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        if self.text.trim().is_empty() {
            return Err("`text` is empty".into());
        }
        if self.text.len() > MAX_TEXT_BYTES {
            return Err("`text` is over the limit of 1 MiB; `index` takes a file in pieces".into());
        }
        if self.scope.as_deref() == Some("") {
            return Err("`scope` is empty".into());
        }
        match &self.at {
            Some(at) if self.day().is_none() => {
                Err(format!("`at` is {at:?}; write it as 2031-04-09 or 2031-04-09T17:30:00Z"))
            }
            _ => Ok(()),
        }
    }

    /// A line for a person or a model, with at most `longest` bytes of the text.
    pub fn brief(&self, longest: usize) -> String {
        let mut line = format!("[{}]", self.id.unwrap_or_default());
        if let Some(day) = self.day() {
            let _ = write!(line, " {day}");
        }
        if let Some(from) = self.author.as_ref().or(self.source.as_ref()) {
            let _ = write!(line, " {from}");
        }
        let shown = &self.text[..self.text.floor_char_boundary(longest)];
        let cut = if shown.len() < self.text.len() { " [cut]" } else { "" };
        let _ = write!(line, ": {shown}{cut}");
        // Indented, a later line cannot pass for another memory.
        printable(&line).replace('\n', "\n  ")
    }
}

/// All the records of `input`, or a failure that names the first bad line.
pub fn read_all(input: impl Read) -> Result<Vec<Record>> {
    let mut reader = Reader::new(input);
    let mut records = Vec::new();
    while let Some(line) = reader.read()? {
        let record = parse(line.bytes).map_err(|cause| {
            Failure::new(Class::Input, format!("line {}: {cause}; nothing was added", line.number))
        })?;
        records.push(record);
    }
    Ok(records)
}

fn parse(line: &[u8]) -> Result<Record, String> {
    if !line.starts_with(b"{") {
        return Err(r#"expected one JSON object a line, in UTF-8, such as {"text":"..."}"#.into());
    }
    let mut record: Record = serde_json::from_slice(line)
        .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))?;
    // A hit may be added again, and these were only true of it where it was found.
    record.extra.retain(|name, _| name != "id" && name != "score");
    record.check()?;
    Ok(record)
}

/// Ids that come from other programs are often numbers.
fn name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Null => Ok(None),
        Value::String(name) => Ok(Some(name)),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(Error::custom("`author`, `thread` and `source` are strings")),
    }
}

fn tags<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let tags = Option::deserialize(input).map(Option::unwrap_or_default);
    tags.map_err(|_| Error::custom("`tags` is a list of strings"))
}

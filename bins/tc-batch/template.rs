//! Makes a record into a message. It fills in once, so a value is never read as a template.

use std::collections::HashMap;

use serde_json::value::RawValue;
use tc_events::{Class, Failure, Inbound, Origin, Result, Via};

use crate::records::Record;

/// The name of the whole record.
const WHOLE: &str = ".";

/// Other names for it, when it is text and so has no fields.
pub const TEXT_NAMES: [&str; 3] = ["line", "chunk", "text"];

pub struct Template {
    start: String,
    /// Each field's name, and the text after it.
    rest: Vec<(String, String)>,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Failure::usage("the template is empty; {{.}} sends each record as it is"));
        }
        let mut pieces = text.split("{{");
        let (mut start, mut rest) = (String::from(pieces.next().unwrap_or_default()), Vec::new());
        while let Some(piece) = pieces.next() {
            if let Some((name, after)) = piece.split_once("}}")
                && !name.trim().is_empty()
            {
                rest.push((name.trim().into(), after.into()));
            } else if let ("", Some(after)) = (piece, pieces.next()) {
                // Two `{{` with nothing between them stand for one.
                rest.last_mut().map_or(&mut start, |(_, text)| text).extend(["{{", after]);
            } else {
                return Err(Failure::usage(
                    "the template has a `{{` that starts no field; write {{NAME}}, {{.}} for the \
                     whole record, or {{{{ for a literal {{",
                ));
            }
        }
        Ok(Self { start, rest })
    }

    /// The fields that it names.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.rest.iter().map(|(name, _)| name.as_str()).filter(|name| *name != WHOLE)
    }

    /// The record's message. With no place for it in the text, it goes along as piped input.
    pub fn fill(&self, record: &Record) -> Result<Inbound> {
        if let Some(fault) = &record.fault {
            return Err(Failure::new(Class::Input, fault));
        }
        let mut text = self.start.clone();
        for (name, after) in &self.rest {
            let missing =
                || Failure::new(Class::Input, format!("the record has no field {name:?}"));
            text.push_str(&as_text(find(&record.input, name).ok_or_else(missing)?));
            text.push_str(after);
        }
        if text.trim().is_empty() {
            return Err(Failure::new(Class::Input, "the prompt is empty once it is filled in"));
        }
        let input = self.rest.is_empty().then(|| as_text(&record.input));
        Ok(Inbound { input, ..message(text) })
    }
}

/// A message in which nothing is read as a command or a directive.
pub fn message(text: String) -> Inbound {
    Inbound { text, origin: Origin { via: Via::Batch, ..Origin::default() }, ..Inbound::default() }
}

/// A string as its text, and anything else as its JSON.
pub fn as_text(value: &RawValue) -> String {
    serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().into())
}

/// Whether two names differ only in case, as the same column does from one export to the next.
pub fn is_alike(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

fn find<'a>(record: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    let is_whole = name == WHOLE || record.get().starts_with('"') && TEXT_NAMES.contains(&name);
    if is_whole {
        return Some(record);
    }
    // A field's own name may have a dot in it.
    child(record, name).or_else(|| name.split('.').try_fold(record, child))
}

fn child<'a>(value: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    match serde_json::from_str::<HashMap<String, &RawValue>>(value.get()) {
        Ok(mut fields) => fields.remove(name).or_else(|| {
            let mut alike = fields.iter().filter(|(key, _)| is_alike(key, name));
            alike.next().filter(|_| alike.next().is_none()).map(|(_, value)| *value)
        }),
        Err(_) => {
            let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
            items.get(name.parse::<usize>().ok()?).copied()
        }
    }
}

//! One line of NDJSON: its kind, read cheaply, and its event, parsed in one pass.

use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor, value::MapAccessDeserializer},
};

use crate::{Class, Event, Failure, Kind, Result, is_default};

const LONG_LINE: usize = 16 << 10;

/// The fields that any event may have beside its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Stamp {
    /// Its place in the transcript. A line that has one is already stored.
    #[serde(skip_serializing_if = "is_default")]
    pub seq: Option<u64>,
    /// When it was stored.
    #[serde(skip_serializing_if = "is_default")]
    pub ts: Option<Timestamp>,
    /// It is repeated for a later stage, and is not news.
    #[serde(skip_serializing_if = "is_default")]
    pub recap: bool,
}

/// A line that has not been parsed.
#[derive(Clone, Copy, Debug)]
pub struct RawLine<'a> {
    /// Without the line end or white space around it.
    pub bytes: &'a [u8],
    /// Counted from 1.
    pub number: u64,
}

/// A line with its event.
#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// As it was read, to be copied on.
    pub raw: &'a str,
    /// Its event.
    pub event: Event,
    /// Its place in a transcript.
    pub stamp: Stamp,
}

impl<'a> RawLine<'a> {
    /// Its `type`. When that comes first, as in all that we write, the rest is not looked at.
    pub fn kind(self) -> Result<Kind> {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(rename = "type", borrow)]
            name: Cow<'a, str>,
        }
        if let Some(rest) = self.bytes.strip_prefix(br#"{"type":""#)
            && let Some(end) = rest.iter().position(|byte| matches!(byte, b'"' | b'\\'))
            && rest[end] == b'"'
            && let Ok(name) = str::from_utf8(&rest[..end])
        {
            return Ok(Kind::named(name));
        }
        if !self.bytes.starts_with(b"{") {
            let start = String::from_utf8_lossy(&self.bytes[..self.bytes.len().min(40)]);
            return Err(self.malformed(format_args!("expected a JSON object, found {start:?}")));
        }
        let head: Head = serde_json::from_slice(self.bytes).map_err(|it| self.bad_json(&it))?;
        Ok(Kind::named(&head.name))
    }

    /// Its event. The error names the line and the cause.
    pub fn parse(self) -> Result<Line<'a>> {
        self.read(true)
    }

    /// Its stamp alone, with [`Event::Unknown`] for its event. That is quicker, and copies nothing.
    pub fn skim(self) -> Result<Line<'a>> {
        self.read(false)
    }

    fn read(self, wants_event: bool) -> Result<Line<'a>> {
        let body = Body { kind: self.kind()?, wants_event };
        // The quicker check first asks the processor what it can do, which only a long line repays.
        let raw = match self.bytes.len() {
            ..LONG_LINE => str::from_utf8(self.bytes).map_err(|error| self.malformed(error)),
            _ => simdutf8::compat::from_utf8(self.bytes).map_err(|error| self.malformed(error)),
        }?;
        let mut json = serde_json::Deserializer::from_str(raw);
        let parsed = json.deserialize_map(body).and_then(|body| json.end().map(|()| body));
        let (event, stamp) = parsed.map_err(|error| self.bad_json(&error))?;
        Ok(Line { raw, event, stamp })
    }

    fn bad_json(self, error: &serde_json::Error) -> Failure {
        // serde counts lines within the event, which would contradict our own count.
        self.malformed(error.to_string().replace(" at line 1 column ", " at column "))
    }

    fn malformed(self, cause: impl fmt::Display) -> Failure {
        Failure::new(Class::Input, format!("line {}: not an event: {cause}", self.number))
    }
}

struct Body {
    kind: Kind,
    wants_event: bool,
}

impl<'de> Visitor<'de> for Body {
    type Value = (Event, Stamp);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, fields: M) -> Result<Self::Value, M::Error> {
        let mut stamp = Stamp::default();
        let event = match self.kind {
            // A stranger's `seq` or `ts` may mean anything.
            Kind::Unknown => self.kind.parse(MapAccessDeserializer::new(fields)),
            kind => {
                let kind = if self.wants_event { kind } else { Kind::Unknown };
                kind.parse(MapAccessDeserializer::new(Unstamped(fields, &mut stamp)))
            }
        }?;
        Ok((event, stamp))
    }
}

/// An event's fields, less those of its [`Stamp`], which are set aside on the way.
struct Unstamped<'a, M>(M, &'a mut Stamp);

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Unstamped<'_, M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, M::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let Self(fields, stamp) = self;
        while let Some(Key(key)) = fields.next_key()? {
            match &*key {
                "seq" => stamp.seq = Some(fields.next_value()?),
                "ts" => stamp.ts = Some(fields.next_value()?),
                "recap" => stamp.recap = fields.next_value()?,
                key => return seed.deserialize(key.into_deserializer()).map(Some),
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.0.next_value_seed(seed)
    }
}

impl Event {
    /// Adds the event to `buffer` as a line, with its line end.
    pub fn write(&self, stamp: Stamp, buffer: &mut Vec<u8>) {
        #[derive(Serialize)]
        struct Stamped<'a> {
            #[serde(flatten)]
            event: &'a Event,
            #[serde(flatten)]
            stamp: Stamp,
        }
        serde_json::to_writer(&mut *buffer, &Stamped { event: self, stamp })
            .expect("an event has a known type, string keys and UTF-8 paths");
        buffer.push(b'\n');
    }

    /// The event as a line, with its line end.
    pub fn to_line(&self) -> Vec<u8> {
        let mut line = Vec::new();
        self.write(Stamp::default(), &mut line);
        line
    }
}

//! The keys under which the index lists a memory.

use std::fmt::{self, Write};

use jiff::civil::Date;

use super::{Place, Scope, Sql};
use crate::{record::Record, words};

/// Something that memories can be looked up by.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// A stem in the text or in a tag.
    Word(&'a str),
    /// Any stem that starts so.
    WordStart(&'a str),
    /// A word of the author's name.
    Author(&'a str),
    /// A whole tag.
    Tag(&'a str),
    /// The day of `at`.
    Day(Date),
    /// That day in any year.
    Anniversary(Date),
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(stem) | Self::WordStart(stem) => f.write_str(stem),
            Self::Author(word) => write!(f, "@{word}"),
            // A tag may hold anything, and its hash only what a term may.
            Self::Tag(tag) => write!(f, "+{}", &blake3::hash(tag.as_bytes()).to_hex()[..24]),
            Self::Day(day) => write!(f, "{}{}", Self::Anniversary(*day), day.year().unsigned_abs()),
            Self::Anniversary(day) => write!(f, "#{:02}{:02}", day.month(), day.day()),
        }
    }
}

impl Scope<'_> {
    /// The places of the memories that have `key`, in order.
    pub fn places(&self, key: Key) -> Sql<Vec<Place>> {
        self.matching(&self.quoted(key))
    }

    /// The places of the memories that have all of `keys`, of which there must be one.
    pub fn places_with_all<'k>(&self, keys: impl Iterator<Item = Key<'k>>) -> Sql<Vec<Place>> {
        let terms: Vec<String> = keys.map(|key| self.quoted(key)).collect();
        self.matching(&terms.join(" AND "))
    }

    /// Whether any memory has `key`.
    pub fn has(&self, key: Key) -> Sql<bool> {
        self.has_at_least(1, key)
    }

    /// Whether `count` memories have `key`.
    pub fn has_at_least(&self, count: usize, key: Key) -> Sql<bool> {
        let sql = "SELECT rowid FROM terms WHERE terms MATCH ? LIMIT 1 OFFSET ?";
        self.db.prepare_cached(sql)?.exists((self.quoted(key), count as i64 - 1))
    }

    /// No key has a quote in it, so none can be taken for FTS5's syntax.
    fn quoted(&self, key: Key) -> String {
        let star = if matches!(key, Key::WordStart(_) | Key::Anniversary(_)) { "*" } else { "" };
        format!("\"{}:{key}\"{star}", self.id)
    }

    fn matching(&self, expression: &str) -> Sql<Vec<Place>> {
        let sql = "SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY rowid";
        self.db.prepare_cached(sql)?.query_map([expression], |row| row.get(0))?.collect()
    }

    /// All of a record's terms. Each starts with the scope, so that neither the hits of a search,
    /// nor their order, nor its time depend on another scope's memories.
    pub(super) fn terms(&self, record: &Record) -> String {
        let prefix = format!(" {}:", self.id);
        let mut terms = String::new();
        let mut add = |key: Key| {
            let _ = write!(terms, "{prefix}{key}");
        };
        for text in record.tags.iter().chain([&record.text]) {
            for word in words::split(&words::fold(text)) {
                add(Key::Word(&words::stem(word)));
            }
        }
        let author = words::fold(record.author.as_deref().unwrap_or_default());
        words::split(&author).into_iter().map(Key::Author).for_each(&mut add);
        record.tags.iter().for_each(|tag| add(Key::Tag(tag)));
        record.day().into_iter().map(Key::Day).for_each(add);
        terms
    }
}

//! Reading memories back.

use std::ops::ControlFlow;

use rusqlite::{OptionalExtension, Params, Row, types::Type};
use serde::de::DeserializeOwned;

use super::{Key, Place, Scope, Sql};
use crate::{record::Record, words};

const SELECT: &str =
    "SELECT id, text, author, thread, at, source, tags, indexed, extra FROM memories";

/// Enough of a text's words to narrow the search for its twin to a few rows.
const WORDS_OF_A_TWIN: usize = 32;

impl Scope<'_> {
    /// The memory with this id.
    pub fn by_id(&self, id: i64) -> Sql<Option<Record>> {
        self.one("id = ? AND scope = ?", [id, self.id])
    }

    /// The memory at this place.
    pub fn at(&self, place: Place) -> Sql<Option<Record>> {
        self.one("place = ? AND scope = ?", [place, self.id])
    }

    /// The places from `first` to `last` that hold a memory.
    pub fn places_within(&self, first: Place, last: Place) -> Sql<Vec<Place>> {
        let sql = "SELECT place FROM memories WHERE place BETWEEN ? AND ?";
        self.db.prepare_cached(sql)?.query_map([first, last], |row| row.get(0))?.collect()
    }

    /// A memory that has just this text.
    pub fn with_text(&self, text: &str) -> Sql<Option<Record>> {
        let folded = words::fold(text);
        let some_words = words::split(&folded).into_iter().take(WORDS_OF_A_TWIN);
        let stems: Vec<String> = some_words.map(words::stem).collect();
        if stems.is_empty() {
            return self.one("text = ? AND scope = ?", (text, self.id));
        }
        for place in self.places_with_all(stems.iter().map(|stem| Key::Word(stem)))? {
            if let Some(twin) = self.at(place)?.filter(|record| record.text == text) {
                return Ok(Some(twin));
            }
        }
        Ok(None)
    }

    /// Visits the memories that came after the id `after`, oldest first, until told to stop.
    pub fn each_after(
        &self,
        after: i64,
        mut visit: impl FnMut(Record) -> ControlFlow<()>,
    ) -> Sql<()> {
        let sql = format!("{SELECT} WHERE scope = ? AND id > ? ORDER BY id");
        for record in self.db.prepare_cached(&sql)?.query_map([self.id, after], record)? {
            if visit(record?).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn one(&self, condition: &str, values: impl Params) -> Sql<Option<Record>> {
        let sql = format!("{SELECT} WHERE {condition}");
        self.db.prepare_cached(&sql)?.query_row(values, record).optional()
    }
}

fn record(row: &Row) -> Sql<Record> {
    Ok(Record {
        id: row.get(0)?,
        text: row.get(1)?,
        author: row.get(2)?,
        thread: row.get(3)?,
        at: row.get(4)?,
        source: row.get(5)?,
        tags: from_json(row, 6)?,
        indexed: row.get(7)?,
        extra: from_json(row, 8)?,
        ..Default::default()
    })
}

fn from_json<T: DeserializeOwned + Default>(row: &Row, column: usize) -> Sql<T> {
    let Some(json) = row.get::<_, Option<String>>(column)? else {
        return Ok(T::default());
    };
    serde_json::from_str(&json).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}

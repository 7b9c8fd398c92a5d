//! Adding and forgetting.

use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use tc_events::is_default;

use super::{POSITION_BITS, Place, Scope, Sql};
use crate::record::Record;

/// How many memories have their terms in hand at once.
const BATCH: usize = 10_000;

/// Up to this many are cut out of the index one by one. For more, it is quicker to rewrite it.
const FEW: usize = 200;

impl Scope<'_> {
    /// Stores records in their order, and gives the id of the last.
    pub fn add(&self, records: &[Record]) -> Sql<i64> {
        let last_id = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence";
        let mut id = self.db.query_row(last_id, [], |row| row.get(0))?;
        for batch in records.chunks(BATCH) {
            let mut entries = Vec::new();
            for record in batch {
                id += 1;
                entries.push((self.insert(id, record)?, self.terms(record)));
            }
            self.update_index("INSERT INTO terms (rowid, keys) VALUES (?, ?)", entries)?;
        }
        self.resize(records.len() as i64)?;
        Ok(id)
    }

    /// Erases the memories at these places, with their terms and vectors.
    pub fn forget(&self, places: &[Place]) -> Sql<()> {
        if places.len() <= FEW {
            return self.delete(places);
        }
        self.db.execute("INSERT INTO terms (terms, rank) VALUES ('secure-delete', 0)", [])?;
        places.chunks(BATCH).try_for_each(|batch| self.delete(batch))?;
        self.db.execute_batch(
            "INSERT INTO terms (terms) VALUES ('optimize');
             INSERT INTO terms (terms, rank) VALUES ('secure-delete', 1);",
        )
    }

    /// The places of those of these memories that this scope has.
    pub fn places_of(&self, ids: &[i64]) -> Sql<Vec<Place>> {
        let mut find = self.db.prepare("SELECT place FROM memories WHERE id = ? AND scope = ?")?;
        let place = |id: &i64| find.query_row([*id, self.id], |row| row.get(0)).optional();
        ids.iter().map(place).filter_map(Sql::transpose).collect()
    }

    fn insert(&self, id: i64, record: &Record) -> Sql<Place> {
        let last = "SELECT max(place) FROM memories WHERE scope = ? AND thread = ?";
        let last: Option<Place> =
            self.db.prepare_cached(last)?.query_row((self.id, &record.thread), |row| row.get(0))?;
        let place = last.map_or(id << POSITION_BITS, |last| last + 1);
        let Record { text, author, thread, at, source, indexed, .. } = record;
        let (tags, extra) = (to_json(&record.tags), to_json(&record.extra));
        let sql = "INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let row =
            params![id, self.id, place, text, author, thread, at, source, tags, indexed, extra];
        self.db.prepare_cached(sql)?.execute(row)?;
        Ok(place)
    }

    fn delete(&self, places: &[Place]) -> Sql<()> {
        let mut entries = Vec::new();
        for &place in places {
            let Some(record) = self.at(place)? else { continue };
            entries.push((place, self.terms(&record)));
            let vectors =
                "DELETE FROM vectors WHERE space IN (SELECT id FROM spaces) AND place = ?";
            self.db.prepare_cached(vectors)?.execute([place])?;
            self.db.prepare_cached("DELETE FROM memories WHERE place = ?")?.execute([place])?;
        }
        self.resize(-(entries.len() as i64))?;
        self.update_index("INSERT INTO terms (terms, rowid, keys) VALUES ('delete', ?, ?)", entries)
    }

    fn update_index(&self, sql: &str, mut entries: Vec<(Place, String)>) -> Sql<()> {
        // FTS5 writes out all that it holds whenever a row comes out of order.
        entries.sort_unstable_by_key(|(place, _)| *place);
        let mut update = self.db.prepare_cached(sql)?;
        entries.into_iter().try_for_each(|entry| update.execute(entry).map(drop))
    }

    fn resize(&self, change: i64) -> Sql<()> {
        let sql = "UPDATE scopes SET size = size + ? WHERE id = ?";
        self.db.prepare_cached(sql)?.execute([change, self.id]).map(drop)
    }
}

fn to_json<T: Serialize + Default + PartialEq>(value: &T) -> Option<String> {
    (!is_default(value)).then(|| serde_json::json!(value).to_string())
}

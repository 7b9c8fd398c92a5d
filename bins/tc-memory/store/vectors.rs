//! The vectors of memories, kept apart by scope and by model.

use rusqlite::OptionalExtension;

use super::{Place, Scope, Sql};
use crate::vector::Vector;

/// What a scope has of one model's vectors.
#[derive(Default)]
pub struct Space {
    id: i64,
    /// How many numbers are in each, once there is one.
    pub width: Option<i64>,
    /// Memories with a later id have none yet.
    pub through: i64,
}

impl Scope<'_> {
    /// What there is of this model's vectors.
    pub fn space(&self, model: &str) -> Sql<Space> {
        let sql = "SELECT id, width, through FROM spaces WHERE scope = ? AND model = ?";
        let found = self.db.query_row(sql, (self.id, model), |row| row.try_into()).optional()?;
        let (id, width, through) = found.unwrap_or_default();
        Ok(Space { id, width, through })
    }

    /// Stores the vectors of the next memories, by their ids. One forgotten meanwhile is passed over.
    pub fn add_vectors(&self, model: &str, vectors: &[(i64, Vector)]) -> Sql<()> {
        let Some((last_id, last)) = vectors.last() else { return Ok(()) };
        let advance = "INSERT INTO spaces (scope, model, width, through) VALUES (?, ?, ?, ?)
                       ON CONFLICT DO UPDATE SET through = max(through, excluded.through)";
        self.db.execute(advance, (self.id, model, last.width(), last_id))?;
        let space = self.space(model)?.id;
        let sql = "INSERT OR REPLACE INTO vectors SELECT ?, place, ? FROM memories WHERE id = ?";
        let mut insert = self.db.prepare_cached(sql)?;
        for (id, vector) in vectors {
            insert.execute((space, vector.bytes(), id))?;
        }
        Ok(())
    }

    /// The cosine of `query` with each of a model's vectors, in the order of their places.
    pub fn cosines(&self, model: &str, query: &Vector) -> Sql<Vec<(Place, f32)>> {
        let sql = "SELECT place, vector FROM vectors WHERE space = ? ORDER BY place";
        let mut all = self.db.prepare(sql)?;
        let cosines = all.query_map([self.space(model)?.id], |row| {
            Ok((row.get(0)?, query.cosine(row.get_ref(1)?.as_blob()?)))
        })?;
        cosines.collect()
    }

    /// Erases the vectors of every model.
    pub fn drop_vectors(&self) -> Sql<()> {
        let vectors = "DELETE FROM vectors WHERE space IN (SELECT id FROM spaces WHERE scope = ?)";
        self.db.execute(vectors, [self.id])?;
        self.db.execute("DELETE FROM spaces WHERE scope = ?", [self.id]).map(drop)
    }
}

//! Which files are indexed, and as of when.

use std::collections::HashMap;

use super::{Place, Scope, Sql};

impl Scope<'_> {
    /// The files and folders that are kept current.
    pub fn roots(&self) -> Sql<Vec<String>> {
        let sql = "SELECT path FROM roots WHERE scope = ?";
        self.db.prepare(sql)?.query_map([self.id], |row| row.get(0))?.collect()
    }

    /// Starts or stops keeping a file or folder current, and says whether that is a change.
    pub fn set_root(&self, path: &str, is_kept: bool) -> Sql<bool> {
        let sql = match is_kept {
            true => "INSERT OR IGNORE INTO roots VALUES (?, ?)",
            false => "DELETE FROM roots WHERE scope = ? AND path = ?",
        };
        Ok(self.db.execute(sql, (self.id, path))? > 0)
    }

    /// Each indexed file, with what it looked like when it was read.
    pub fn stamps(&self) -> Sql<HashMap<String, String>> {
        let sql = "SELECT path, stamp FROM files WHERE scope = ?";
        self.db.prepare(sql)?.query_map([self.id], |row| row.try_into())?.collect()
    }

    /// Notes what a file looks like now, or that it is gone.
    pub fn set_stamp(&self, path: &str, stamp: Option<&str>) -> Sql<()> {
        let replace = "INSERT OR REPLACE INTO files VALUES (?, ?, ?)";
        let delete = "DELETE FROM files WHERE scope = ? AND path = ?";
        match stamp {
            Some(stamp) => self.db.prepare_cached(replace)?.execute((self.id, path, stamp))?,
            None => self.db.prepare_cached(delete)?.execute((self.id, path))?,
        };
        Ok(())
    }

    /// The places of a file's pieces, in order.
    pub fn pieces(&self, path: &str) -> Sql<Vec<Place>> {
        let sql = "SELECT place FROM memories
                   WHERE scope = ? AND thread = ? AND indexed ORDER BY place";
        self.db.prepare_cached(sql)?.query_map((self.id, path), |row| row.get(0))?.collect()
    }

    /// Erases every memory, and stops keeping files current.
    pub fn clear(&self) -> Sql<()> {
        self.db.execute("DELETE FROM roots WHERE scope = ?", [self.id])?;
        self.db.execute("DELETE FROM files WHERE scope = ?", [self.id])?;
        let mut all = self.db.prepare("SELECT place FROM memories WHERE scope = ?")?;
        let places: Sql<Vec<Place>> = all.query_map([self.id], |row| row.get(0))?.collect();
        self.forget(&places?)
    }
}

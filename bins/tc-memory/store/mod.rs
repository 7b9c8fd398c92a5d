//! The SQLite file. All SQL is in this folder, and all of it goes through one [`Scope`].

mod files;
mod read;
mod terms;
mod vectors;
mod write;

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior};
use tc_config::state;
use tc_events::{Class, Failure, OrFail, Result};

pub use terms::Key;

/// The version of `schema.sql` and of the terms.
const VERSION: i32 = 1;

/// "tcMe", in the header field by which SQLite tells one program's files from another's.
const APPLICATION_ID: i32 = 0x7463_4d65;

/// Long enough for another process to add a million memories.
const WRITER_WAIT: Duration = Duration::from_secs(300);

/// Where a memory stands: the id that began its thread, then its position in that thread.
///
/// The index gives places, so that neighbours and threads are known without reading a row.
pub type Place = i64;

const POSITION_BITS: u32 = 28;

/// The number that all places of one thread share.
pub fn thread_of(place: Place) -> i64 {
    place >> POSITION_BITS
}

/// Whether no memory was before this one in its thread.
pub fn begins_thread(place: Place) -> bool {
    place.trailing_zeros() >= POSITION_BITS
}

/// The result of work within a transaction.
pub type Sql<T> = rusqlite::Result<T>;

/// An open file of memories.
pub struct Store {
    db: Connection,
    path: PathBuf,
}

/// One scope's memories, within a transaction.
pub struct Scope<'a> {
    db: &'a Connection,
    /// 0 for a scope that was never written to.
    id: i64,
    /// How many memories it had when the transaction began.
    pub size: i64,
}

impl Store {
    /// Opens the file, making it if need be. One that is not ours to use is left as it is.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            create(path)?;
        }
        let db = Connection::open(path).map_err(|error| failure(path, &error))?;
        let store = Self { db, path: path.into() };
        let (application, version) = store.checked(store.set_up())?;
        let refusal = match application {
            APPLICATION_ID if version <= VERSION => return Ok(store),
            APPLICATION_ID => format!(
                "has schema version {version}, which is newer than this program's {VERSION}; \
                 upgrade TinyClaw"
            ),
            _ => "is not a file of memories; set memory.dbPath to a new file".into(),
        };
        Err(Failure::new(Class::Config, format!("{} {refusal}", path.display())))
    }

    fn set_up(&self) -> Sql<(i32, i32)> {
        self.db.busy_timeout(WRITER_WAIT)?;
        self.db.execute_batch(
            "PRAGMA mmap_size = 2000000000; PRAGMA cache_size = -32000; PRAGMA secure_delete = ON",
        )?;
        let header = |name| self.db.pragma_query_value(None, name, |row| row.get(0));
        Ok((header("application_id")?, header("user_version")?))
    }

    /// Looks at one moment of a scope, whatever others write meanwhile.
    pub fn read<T>(&self, scope: &str, look: impl FnOnce(&Scope) -> Sql<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, || look(&self.scope(scope)?))
    }

    /// Changes a scope, wholly or not at all.
    pub fn write<T>(&self, scope: &str, change: impl FnOnce(&Scope) -> Sql<T>) -> Result<T> {
        self.write_each([(scope, change)]).map(|mut results| results.remove(0))
    }

    /// Changes several scopes, wholly or not at all.
    pub fn write_each<'a, T>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, impl FnOnce(&Scope) -> Sql<T>)>,
    ) -> Result<Vec<T>> {
        self.transact(TransactionBehavior::Immediate, || {
            let mut results = Vec::new();
            for (name, change) in changes {
                self.db.execute("INSERT OR IGNORE INTO scopes (name) VALUES (?)", [name])?;
                results.push(change(&self.scope(name)?)?);
            }
            Ok(results)
        })
    }

    /// The names of the scopes that have memories.
    pub fn scopes(&self) -> Result<Vec<String>> {
        let names = self.db.prepare("SELECT name FROM scopes WHERE size > 0 ORDER BY name");
        self.checked(names.and_then(|mut names| names.query_map([], |row| row.get(0))?.collect()))
    }

    fn scope(&self, name: &str) -> Sql<Scope<'_>> {
        let sql = "SELECT id, size FROM scopes WHERE name = ?";
        let found = self.db.query_row(sql, [name], |row| row.try_into()).optional()?;
        let (id, size) = found.unwrap_or_default();
        Ok(Scope { db: &self.db, id, size })
    }

    fn transact<T>(&self, kind: TransactionBehavior, work: impl FnOnce() -> Sql<T>) -> Result<T> {
        self.checked(Transaction::new_unchecked(&self.db, kind).and_then(|transaction| {
            let result = work()?;
            transaction.commit()?;
            Ok(result)
        }))
    }

    fn checked<T>(&self, result: Sql<T>) -> Result<T> {
        result.map_err(|error| failure(&self.path, &error))
    }
}

/// The file is made whole under another name, so processes that start together need no lock.
fn create(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    state::make_dir(folder)?;
    let what = format!("cannot make {}", path.display());
    let draft = tempfile::NamedTempFile::new_in(folder).or_fail(Class::Storage, &what)?;
    let schema = format!(
        "PRAGMA synchronous = OFF; {}
         PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {VERSION};
         PRAGMA journal_mode = WAL;",
        include_str!("schema.sql")
    );
    let filled = Connection::open(draft.path()).and_then(|db| db.execute_batch(&schema));
    filled.or_fail(Class::Storage, &what)?;
    draft.as_file().sync_data().or_fail(Class::Storage, &what)?;
    match draft.persist_noclobber(path) {
        Err(lost) if lost.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result.map(drop).or_fail(Class::Storage, &what),
    }
}

fn failure(path: &Path, error: &rusqlite::Error) -> Failure {
    let (class, remedy) = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => (Class::Busy, "; try again when the other writer is done"),
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            (Class::Storage, "; restore it from a copy, or move it aside to start afresh")
        }
        _ => (Class::Storage, ""),
    };
    Failure::new(class, format!("{}: {error}{remedy}", path.display()))
}

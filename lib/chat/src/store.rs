//! One SQLite file for each channel. Whatever a call has written is on disk when it returns.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::{Serialize, de::DeserializeOwned};
use tc_config::{paths, state};
use tc_events::{Class, Failure, OrFail, Outbound, Result, text};

use crate::Message;

/// The version of `schema.sql`.
const VERSION: i32 = 1;

/// Longer than any platform goes on redelivering.
const KEPT_MS: i64 = 8 * 24 * 3_600_000;

/// The time, as the store counts it: milliseconds since 1970.
pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// A value as a column holds it.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what is stored has string keys and UTF-8 paths")
}

/// A channel's messages, conversations, guests and outbox.
pub struct Store {
    db: Connection,
    path: PathBuf,
}

impl Store {
    /// Opens the channel's file, making it if need be. A newer one is left as it is.
    pub fn open(channel: &str) -> Result<Self> {
        let path = Self::dir()?.join(format!("{}.db", paths::file_name(channel)?));
        // A channel's programs start together, and SQLite does not wait to change its journal.
        let _alone = lock(&path, "open")?;
        if !path.exists() {
            state::open(&path)?;
        }
        let db = Connection::open(&path).or_fail(Class::Storage, path.display())?;
        let store = Self { db, path };
        store.checked(store.db.busy_timeout(Duration::from_secs(60)))?;
        match store.value("PRAGMA user_version", [])?.unwrap_or(0) {
            VERSION => {}
            0 => store.checked(store.db.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN; {} PRAGMA user_version = {VERSION}; COMMIT",
                include_str!("schema.sql")
            )))?,
            newer => {
                let path = store.path.display();
                let message =
                    format!("{path} has format {newer}, which is newer; upgrade TinyClaw");
                return Err(Failure::new(Class::Config, message));
            }
        }
        store.checked(store.db.execute_batch("PRAGMA synchronous = FULL"))?;
        Ok(store)
    }

    /// The folder of all the stores.
    pub fn dir() -> Result<PathBuf> {
        Ok(paths::state_dir()?.join("chats"))
    }

    /// The channels that have a store, in order.
    pub fn channels() -> Result<Vec<String>> {
        let entries = fs::read_dir(Self::dir()?).into_iter().flatten().flatten();
        let name =
            |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".db")?.into());
        let mut names: Vec<String> = entries.filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    /// Waits until no other process has this role in the channel. It is ours while the file is open.
    pub fn take_role(&self, role: &str) -> Result<File> {
        if self.is_taken(role)? {
            text::complain(format_args!("waiting for another process to leave the role `{role}`"));
        }
        self.lock(role)
    }

    /// As [`Self::take_role`], without a word.
    pub fn lock(&self, role: &str) -> Result<File> {
        lock(&self.path, role)
    }

    /// Whether a process has this role.
    pub fn is_taken(&self, role: &str) -> Result<bool> {
        Ok(lock_file(&self.path, role)?.try_lock_shared().is_err())
    }

    /// Stores a message, and says whether it is new.
    pub fn receive(&self, message: &Message) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO messages (id, at, body) VALUES (?, ?, ?)";
        Ok(self.run(sql, (&message.id, now(), to_json(message)))? > 0)
    }

    /// Puts something in the outbox, unless its id has been there. Gives that id, or a new one.
    pub fn post(&self, outbound: &Outbound) -> Result<String> {
        let to = outbound.to.as_ref().filter(|to| !to.peer.is_empty());
        let to = to.ok_or("it has no `to.peer`").or_fail(Class::Input, "an outbound")?;
        let id = outbound.id.clone().unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let sql = "INSERT OR IGNORE INTO outbox (id, at, peer, body) VALUES (?, ?, ?, ?)";
        self.run(sql, (&id, now(), &to.peer, to_json(outbound)))?;
        Ok(id)
    }

    /// What was last noted under this key.
    pub fn note(&self, key: &str) -> Result<Option<String>> {
        self.value("SELECT value FROM notes WHERE key = ?", [key])
    }

    /// Notes a value, which is kept for eight days.
    pub fn set_note(&self, key: &str, value: &str) -> Result<()> {
        self.run("REPLACE INTO notes VALUES (?, ?, ?)", (key, now(), value)).map(drop)
    }

    /// Forgets what is finished and more than eight days old.
    pub fn prune(&self) -> Result<()> {
        let finished =
            [("messages", "state = 'over'"), ("outbox", "body IS NULL"), ("notes", "TRUE")];
        finished.iter().try_for_each(|(table, is_finished)| {
            let sql = format!("DELETE FROM {table} WHERE at < ? AND {is_finished}");
            self.run(&sql, [now() - KEPT_MS]).map(drop)
        })
    }

    /// What is written from here on counts only at [`Self::commit`]. After a failure, exit.
    pub fn begin(&self) -> Result<()> {
        self.run("BEGIN IMMEDIATE", []).map(drop)
    }

    /// Makes all that was written since [`Self::begin`] count.
    pub fn commit(&self) -> Result<()> {
        self.run("COMMIT", []).map(drop)
    }

    /// Runs a statement, and gives the number of rows that it changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.checked(self.db.prepare_cached(sql).and_then(|mut it| it.execute(params)))
    }

    /// The rows of a query, each as a tuple.
    pub fn rows<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let query = self.db.prepare_cached(sql);
        self.checked(
            query.and_then(|mut it| it.query_map(params, |row| T::try_from(row))?.collect()),
        )
    }

    /// The first column of a query's first row, unless there is none or it is NULL.
    pub fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: impl Params,
    ) -> Result<Option<T>> {
        let query = self.db.prepare_cached(sql);
        let row = query.and_then(|mut it| it.query_row(params, |row| row.get(0)).optional());
        self.checked(row).map(Option::flatten)
    }

    /// Reads a column that [`to_json`] wrote.
    pub fn parse<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        serde_json::from_str(json).or_fail(Class::Storage, self.path.display())
    }

    fn checked<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.or_fail(Class::Storage, self.path.display())
    }
}

fn lock_file(store: &Path, role: &str) -> Result<File> {
    state::open(&store.with_extension(format!("{role}.lock")))
}

fn lock(store: &Path, role: &str) -> Result<File> {
    let file = lock_file(store, role)?;
    file.lock().or_fail(Class::Storage, format_args!("cannot lock {}", store.display()))?;
    Ok(file)
}

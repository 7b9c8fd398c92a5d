//! The ledger: a file for each month, and one for each run that has a cap.
//!
//! Each line carries the totals so far, so a cap is checked by reading one line.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use tc_config::{blobs, paths, state};
use tc_events::{Class, OrFail, Result, is_default, transcript::Backward};

const VERSION: u32 = 1;

/// How long a run's account is kept after its last request.
const RUNS_KEPT: Duration = Duration::from_secs(90 * 24 * 3600);

/// A reservation, or what an attempt came to.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry<'a> {
    pub v: u32,
    pub day: Date,
    /// Empty for one that was not saved.
    #[serde(borrow)]
    pub session: Cow<'a, str>,
    #[serde(borrow)]
    pub model: Cow<'a, str>,
    /// Input, output, cache reads and cache writes, if a response came.
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: Option<[u64; 4]>,
    /// What it adds to the totals, in USD; below 0 where a reservation is given back. Null if unknown.
    pub change: Option<f64>,
    /// The latest day so far, what was spent on it, and what was spent in the whole file.
    pub totals: (Date, f64, f64),
}

impl<'a> Entry<'a> {
    /// `None` for a line that a crash has torn.
    pub fn parse(line: &'a [u8], path: &Path) -> Result<Option<Self>> {
        match serde_json::from_slice::<Self>(line) {
            Ok(entry) if entry.v == VERSION => Ok(Some(entry)),
            _ => state::check_version(path.display(), line, VERSION).map(|()| None),
        }
    }
}

pub fn dir() -> Result<PathBuf> {
    Ok(paths::state_dir()?.join("ledger"))
}

/// Keeps other processes out of all accounts until it is dropped.
pub fn lock() -> Result<File> {
    state::lock_dir(&dir()?)
}

/// One file of the ledger. It is read and written only under [`lock`].
pub struct Account {
    path: PathBuf,
    file: File,
}

impl Account {
    pub fn of_month(day: Date) -> Result<Self> {
        Self::open(dir()?.join(day.strftime("%Y-%m.jsonl").to_string()))
    }

    pub fn of_run(run: &str) -> Result<Self> {
        Self::open(dir()?.join("runs").join(&blobs::hash(run.as_bytes())[..32]))
    }

    fn open(path: PathBuf) -> Result<Self> {
        Ok(Self { file: state::open_to_append(&path)?, path })
    }

    /// What is spent or reserved on `day`, and in all.
    pub fn spent(&self, day: Date) -> Result<(f64, f64)> {
        let ((latest, on_latest, in_all), _) = self.last_totals()?;
        Ok((if latest < day { 0.0 } else { on_latest }, in_all))
    }

    pub fn add(&self, mut entry: Entry<'_>) -> Result<()> {
        let ((latest, on_latest, in_all), is_torn) = self.last_totals()?;
        let change = entry.change.unwrap_or(0.0);
        let on_latest = match entry.day.cmp(&latest) {
            std::cmp::Ordering::Greater => change,
            std::cmp::Ordering::Equal => on_latest + change,
            // Yesterday's reservation buys nothing today when it is given back.
            std::cmp::Ordering::Less => on_latest + change.max(0.0),
        };
        (entry.v, entry.totals) = (VERSION, (entry.day.max(latest), on_latest, in_all + change));
        let mut line = if is_torn { vec![b'\n'] } else { Vec::new() };
        self.checked(serde_json::to_writer(&mut line, &entry))?;
        line.push(b'\n');
        if latest == Date::ZERO && self.path.extension().is_some() {
            forget_old_runs()?;
        }
        self.checked((&self.file).write_all(&line))
    }

    /// Shows other processes that a reservation is open, until this is dropped or the process dies.
    pub fn hold(&self) -> Result<()> {
        self.checked(self.file.lock_shared())
    }

    /// Whether a living process has a reservation open, and so may give some of it back.
    pub fn is_held(&self) -> bool {
        self.file.try_lock().map(|()| self.file.unlock()).is_err()
    }

    pub fn flush_to_disk(&self) -> Result<()> {
        self.checked(self.file.sync_data())
    }

    /// Those of the last whole line, and whether the file lacks its last line end.
    fn last_totals(&self) -> Result<((Date, f64, f64), bool)> {
        let length = self.checked(self.file.metadata())?.len();
        let mut lines = self.checked(Backward::new(&self.file))?;
        while let Some((offset, line)) = self.checked(lines.previous())? {
            if let Some(entry) = Entry::parse(line.bytes, &self.path)? {
                return Ok((entry.totals, offset + line.bytes.len() as u64 + 1 != length));
            }
        }
        Ok((Default::default(), length > 0))
    }

    fn checked<T>(&self, result: Result<T, impl std::fmt::Display>) -> Result<T> {
        result.or_fail(Class::Storage, self.path.display())
    }
}

fn forget_old_runs() -> Result<()> {
    for run in fs::read_dir(dir()?.join("runs")).into_iter().flatten().flatten() {
        let age =
            run.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age > Some(RUNS_KEPT) {
            // One that stays does no harm.
            let _ = fs::remove_file(run.path());
        }
    }
    Ok(())
}

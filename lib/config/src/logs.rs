//! Log files: one a day, kept for a week. Each entry is one appended write, so processes can share them.

use std::{
    backtrace::Backtrace,
    fmt::Arguments,
    fs,
    io::{Seek, Write},
    path::PathBuf,
    process,
};

use jiff::{SignedDuration, Timestamp};
use tc_events::{Level, Result, exit, text};

use crate::{Secrets, Settings, paths, state};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The two logs.
#[derive(Clone, Copy, Debug)]
pub enum Log {
    /// What the programs did.
    Main,
    /// Calls to providers.
    Access,
}

impl Log {
    /// Its file for the day, in UTC, of `at`.
    pub fn file(self, at: Timestamp) -> Result<PathBuf> {
        Ok(dir()?.join(format!("{}{}", day(at), self.suffix())))
    }

    /// Its files, oldest first.
    pub fn files(self) -> Result<Vec<PathBuf>> {
        let is_ours = |name: &str| name.get(DAY_BYTES..) == Some(self.suffix());
        let entries = fs::read_dir(dir()?).into_iter().flatten().flatten();
        let entries = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.sort();
        Ok(files)
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Main => ".log",
            Self::Access => ".access.log",
        }
    }

    /// A run does not fail for want of a log, so callers drop the result.
    fn add(self, secrets: &Secrets, level: Level, message: Arguments<'_>) -> Result<PathBuf> {
        let now = Timestamp::now();
        let message = message.to_string();
        let message = secrets.redact(&text::printable(&message)).replace('\n', "\n    ");
        let (level, program) = (format!("{level:?}").to_uppercase(), text::program_name());
        let entry = format!("{now:.3} {level:<5} {program}[{}] {message}\n", process::id());

        let path = self.file(now)?;
        let mut file = state::open_to_append(&path)?;
        let _ = file.write_all(entry.as_bytes());
        let is_first_today = file.stream_position().is_ok_and(|end| end == entry.len() as u64);
        if is_first_today {
            let oldest_kept = self.file(now - KEPT_FOR)?;
            for old in self.files()?.iter().filter(|path| **path < oldest_kept) {
                let _ = fs::remove_file(old);
            }
        }
        Ok(path)
    }
}

/// Adds an entry to today's log, if the settings ask for its level.
pub fn write(settings: &Settings, level: Level, message: Arguments<'_>) {
    if level >= settings.logging.level {
        let _ = Log::Main.add(&Secrets::gather(settings), level, message);
    }
}

/// Adds an entry to today's log of provider calls.
pub fn access(secrets: &Secrets, message: Arguments<'_>) {
    let _ = Log::Access.add(secrets, Level::Info, message);
}

/// Makes a panic leave its backtrace in the log and one line on stderr, and exit 1.
pub fn catch_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let secrets = Secrets::gather(&Settings::here().unwrap_or_default());
        let backtrace = Backtrace::force_capture();
        match Log::Main.add(&secrets, Level::Fatal, format_args!("{panic}\n{backtrace}")) {
            Ok(path) => {
                text::complain(format_args!("crashed, which is a bug; see {}", path.display()))
            }
            Err(failure) => text::complain(format_args!("crashed, and left no log: {failure}")),
        }
        process::exit(exit::FAILED.into());
    }));
}

fn dir() -> Result<PathBuf> {
    Ok(paths::state_dir()?.join("logs"))
}

const DAY_BYTES: usize = "2000-01-01".len();

fn day(at: Timestamp) -> String {
    at.to_string().chars().take(DAY_BYTES).collect()
}

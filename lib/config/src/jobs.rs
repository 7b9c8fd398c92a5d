//! Where a batch keeps its records' transcripts: one after another, in one journal for each job.

use std::path::PathBuf;

use tc_events::Result;

use crate::paths;

/// The folder of journals.
pub fn dir() -> Result<PathBuf> {
    Ok(paths::state_dir()?.join("jobs"))
}

/// A job's journal.
pub fn journal(job: &str) -> Result<PathBuf> {
    Ok(dir()?.join(format!("{}.jsonl", paths::file_name(job)?)))
}

/// The name of the transcript that starts at this byte of a journal. No session has a `#`.
pub fn session_name(job: &str, offset: u64) -> String {
    format!("{job}#{offset}")
}

/// The job and the byte that [`session_name`] was given.
pub fn split_session_name(name: &str) -> Option<(&str, u64)> {
    let (job, offset) = name.split_once('#')?;
    Some((paths::file_name(job).ok()?, offset.parse().ok()?))
}

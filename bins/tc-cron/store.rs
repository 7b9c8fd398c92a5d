//! The scheduler's files: the jobs, the log of runs, and the locks.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};
use tc_config::{input, paths, state};
use tc_events::{Class, Failure, OrFail, Result, transcript::Backward};

use crate::{job::Job, run::Run};

const VERSION: u32 = 1;
const MAX_JOBS: usize = 1000;

const JOBS: &str = "jobs.json";
const LOG: &str = "runs.jsonl";
const OLD_LOG: &str = "runs.old.jsonl";
/// A log of this size takes the place of the old one.
const MAX_LOG_BYTES: u64 = 4 << 20;
/// The whole of an answer is in its transcript.
const MAX_LOGGED_CHARS: usize = 1000;

#[derive(Serialize)]
struct Versioned<T> {
    v: u32,
    #[serde(flatten)]
    body: T,
}

#[derive(Serialize, Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

/// The jobs, which nobody else can change until this is dropped.
pub struct Store {
    pub jobs: Vec<Job>,
    as_read: Vec<u8>,
    _lock: File,
}

/// The jobs as they are now, to look at.
pub fn jobs() -> Result<Vec<Job>> {
    let path = path(JOBS)?;
    let Some(bytes) = state::read(&path)? else { return Ok(Vec::new()) };
    let text = input::decode(bytes);
    let what = format_args!("{} is damaged", path.display());
    state::check_version(path.display(), text.as_bytes(), VERSION)?;
    Ok(serde_json::from_str::<Jobs>(&text).or_fail(Class::Input, what)?.jobs)
}

impl Store {
    pub fn open() -> Result<Self> {
        let lock = state::open(&path("lock")?)?;
        lock.lock().or_fail(Class::Storage, "cannot lock the jobs")?;
        let jobs = jobs()?;
        // No job starts whose run could not be logged.
        check_log()?;
        Ok(Self { as_read: encode(jobs.clone())?, jobs, _lock: lock })
    }

    pub fn find(&mut self, id: &str) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.id == id)
    }

    /// Adds a job, or puts it in the place of the one with its id.
    pub fn put(&mut self, job: Job) -> Result<()> {
        let is_full = self.jobs.len() >= MAX_JOBS;
        match self.find(&job.id) {
            Some(old) => *old = Job { running: old.running.take(), ..job },
            None if is_full => {
                return Err(Failure::usage(format!("there are {MAX_JOBS} jobs; remove one")));
            }
            None => self.jobs.push(job),
        }
        Ok(())
    }

    /// Says whether there was such a job.
    pub fn remove(&mut self, id: &str) -> bool {
        self.jobs.extract_if(.., |job| job.id == id).count() > 0
    }

    /// Writes the jobs, if they changed: the gateway watches the file.
    pub fn save(mut self) -> Result<()> {
        self.jobs.retain(|job| !job.is_spent());
        let bytes = encode(self.jobs)?;
        if bytes == self.as_read { Ok(()) } else { state::replace(&path(JOBS)?, &bytes) }
    }

    pub fn log(&self, run: &Run) -> Result<()> {
        let (log, old) = (path(LOG)?, path(OLD_LOG)?);
        let what = format_args!("cannot write {}", log.display());
        if fs::metadata(&log).is_ok_and(|meta| meta.len() > MAX_LOG_BYTES) {
            fs::rename(&log, old).or_fail(Class::Storage, what)?;
        }
        let text = run.text.as_ref().map(|text| text.chars().take(MAX_LOGGED_CHARS).collect());
        let line =
            serde_json::to_string(&Versioned { v: VERSION, body: Run { text, ..run.clone() } });
        let start = if check_log()? { "" } else { "\n" };
        let line = format!("{start}{}\n", line.or_fail(Class::Storage, what)?);
        let mut file = state::open_to_append(&log)?;
        file.write_all(line.as_bytes())
            .and_then(|()| file.sync_data())
            .or_fail(Class::Storage, what)
    }
}

/// The runs in the log, oldest first. A line that a crash tore is passed over.
pub fn runs() -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for name in [OLD_LOG, LOG] {
        let path = path(name)?;
        for line in state::read(&path)?.unwrap_or_default().split(|byte| *byte == b'\n') {
            state::check_version(path.display(), line, VERSION)?;
            runs.extend(serde_json::from_slice::<Run>(line));
        }
    }
    Ok(runs)
}

/// Refuses a log that a newer version wrote last, and says whether its last line is ended.
fn check_log() -> Result<bool> {
    let path = path(LOG)?;
    let Ok(file) = File::open(&path) else { return Ok(true) };
    let length = file.metadata().or_fail(Class::Storage, path.display())?.len();
    let mut lines = Backward::new(&file).or_fail(Class::Storage, path.display())?;
    let last = lines.previous().or_fail(Class::Storage, path.display())?;
    let Some((offset, line)) = last else { return Ok(true) };
    state::check_version(path.display(), line.bytes, VERSION)?;
    Ok(offset + (line.bytes.len() as u64) < length)
}

/// The lock that a job's run holds, unless one does. The kernel frees it if its holder dies.
pub fn try_lock_job(id: &str) -> Result<Option<File>> {
    try_lock(&format!("job-{}", paths::file_name(id)?))
}

/// One of the `count` places among the runs of every scheduler, if one is free.
pub fn try_lock_place(count: usize) -> Result<Option<File>> {
    (0..count).find_map(|place| try_lock(&format!("place-{place}")).transpose()).transpose()
}

/// Deletes the lock of a job that is gone. Job locks are only taken with the store open.
pub fn sweep_locks(store: &Store) -> Result<()> {
    for entry in fs::read_dir(path("locks")?).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let id = name.to_str().and_then(|name| name.strip_prefix("job-"));
        if let Some(id) = id.filter(|id| store.jobs.iter().all(|job| job.id != *id))
            && try_lock_job(id)?.is_some()
        {
            fs::remove_file(entry.path()).or_fail(Class::Storage, "cannot delete a job's lock")?;
        }
    }
    Ok(())
}

fn try_lock(name: &str) -> Result<Option<File>> {
    let file = state::open(&path("locks")?.join(name))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => locked.map(|()| Some(file)).or_fail(Class::Storage, "cannot take a job's lock"),
    }
}

fn encode(jobs: Vec<Job>) -> Result<Vec<u8>> {
    let all = Versioned { v: VERSION, body: Jobs { jobs } };
    serde_json::to_vec_pretty(&all).or_fail(Class::Storage, "cannot write the jobs")
}

fn path(name: &str) -> Result<PathBuf> {
    Ok(paths::state_dir()?.join("cron").join(name))
}

//! A job's file: a `job` line, then for each record its transcript and a `record` line that closes it.

use std::{
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Seek, SeekFrom, Write},
    path::PathBuf,
};

use blake3::Hash;
use serde::{Deserialize, Serialize};
use tc_config::{jobs, state};
use tc_events::{Class, Event, FORMAT_VERSION, Failure, OrFail, Reader, Result, Session, Stamp};

use crate::{
    index::Index,
    runner::{Reply, Trace},
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Mark {
    /// `run` names the budget, which a job that is removed and made again does not inherit.
    Job {
        v: u32,
        #[serde(default)]
        run: String,
    },
    Record {
        key: String,
        reply: Reply,
    },
}

pub struct Journal {
    pub job: String,
    /// What the records of this job pass as `--run-id`.
    pub run: String,
    path: PathBuf,
    file: File,
    length: u64,
    /// Where the `record` lines of earlier runs' successes are.
    answered: Option<Index>,
    /// How often this run has met each piece of work.
    met: Index,
}

impl Journal {
    /// Opens and locks the job's journal, and drops what a kill left half written.
    pub fn open(job: &str) -> Result<Self> {
        let path = jobs::journal(job)?;
        let file = state::open_to_append(&path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Failure::new(
                Class::Busy,
                format!("another batch is running the job {job}"),
            ));
        }
        if let Some(header) = Reader::new(&file).read()? {
            state::check_version(path.display(), header.bytes, FORMAT_VERSION)?;
        }
        let met = Index::new(&jobs::dir()?).or_fail(Class::Storage, "cannot index the records")?;
        let run = new_run_id();
        let mut journal = Self { job: job.into(), run, path, file, length: 0, answered: None, met };
        match journal.recover() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                let cause = "does not start as a journal does; move it, or name another job";
                Err(Failure::new(Class::Input, format!("{} {cause}", journal.path.display())))
            }
            recovered => journal.checked(recovered).map(|()| journal),
        }
    }

    /// The key of the next record that asks for this work. Equal records each get their own,
    /// since people repeat a record to get several answers.
    pub fn next_key(&mut self, work: &Hash) -> Result<Hash> {
        let earlier = self.met.update(work, |count| count + 1);
        Ok(blake3::keyed_hash(work.as_bytes(), &self.checked(earlier)?.to_le_bytes()))
    }

    /// What an earlier run got for the record, if it succeeded.
    pub fn find(&mut self, key: &Hash) -> Result<Option<Reply>> {
        let found = self.look_up(key);
        self.checked(found)
    }

    /// Adds a record's transcript in one write, and gives its reply with the name to replay it by.
    pub fn add(&mut self, key: &Hash, trace: Trace) -> Result<Reply> {
        let id = jobs::session_name(&self.job, self.length);
        let reply = Reply { session: Some(id.clone()), ..trace.reply };
        let (session, stamp) = trace.opening.unwrap_or_default();
        let session = Session { v: FORMAT_VERSION, id, unsaved: false, ..session };
        let mut bytes = Vec::new();
        Event::Session(session).write(Stamp { recap: false, ..stamp }, &mut bytes);
        bytes.extend(trace.lines);
        let written =
            self.append(bytes, &Mark::Record { key: key.to_string(), reply: reply.clone() });
        self.checked(written).map(|()| reply)
    }

    /// Flushes to disk. A kill loses nothing without it, so it is not paid for each record.
    pub fn sync(&self) -> Result<()> {
        self.checked(self.file.sync_data())
    }

    fn recover(&mut self) -> io::Result<()> {
        self.file.rewind()?;
        let mut answered = Index::new(self.path.parent().unwrap_or(&self.path))?;
        let (mut lines, mut line, mut offset) = (BufReader::new(&self.file), Vec::new(), 0);
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let (start, mark) = (offset, Mark::parse(&line));
            offset += line.len() as u64;
            line.clear();
            match mark {
                None if start == 0 => return Err(io::ErrorKind::InvalidData.into()),
                None => continue,
                Some(Mark::Job { run, .. }) => self.run = run,
                Some(Mark::Record { key, reply }) => {
                    if let (Ok(key), None) = (Hash::from_hex(key), reply.error) {
                        answered.update(&key, |_| start)?;
                    }
                }
            }
            self.length = offset;
        }
        self.file.set_len(self.length)?;
        match self.length {
            0 => {
                self.append(Vec::new(), &Mark::Job { v: FORMAT_VERSION, run: self.run.clone() })?
            }
            _ => self.answered = Some(answered),
        }
        Ok(())
    }

    fn look_up(&mut self, wanted: &Hash) -> io::Result<Option<Reply>> {
        let Some(answered) = &self.answered else { return Ok(None) };
        let offset @ 1.. = answered.get(wanted)? else { return Ok(None) };
        let mut line = Vec::new();
        self.file.seek(SeekFrom::Start(offset))?;
        BufReader::new(&self.file).read_until(b'\n', &mut line)?;
        Ok(match Mark::parse(&line) {
            Some(Mark::Record { key, reply }) if key == wanted.to_string() => Some(reply),
            _ => None,
        })
    }

    fn append(&mut self, mut bytes: Vec<u8>, mark: &Mark) -> io::Result<()> {
        serde_json::to_writer(&mut bytes, mark)?;
        bytes.push(b'\n');
        if let Err(error) = self.file.write_all(&bytes) {
            // Later records are named by where they start, so no part of this one may stay.
            return self.file.set_len(self.length).and(Err(error));
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn checked<T>(&self, result: io::Result<T>) -> Result<T> {
        result.or_fail(Class::Storage, format_args!("the journal {}", self.path.display()))
    }
}

impl Mark {
    fn parse(line: &[u8]) -> Option<Self> {
        let is_mark =
            line.starts_with(br#"{"type":"record""#) || line.starts_with(br#"{"type":"job""#);
        is_mark.then(|| serde_json::from_slice(line).ok())?
    }
}

/// A name that no other batch has.
pub fn new_run_id() -> String {
    format!(
        "batch-{}-{:06x}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        fastrand::u32(..1 << 24)
    )
}

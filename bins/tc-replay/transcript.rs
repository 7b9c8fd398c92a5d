//! Finds a transcript and reads it, as often as is needed, without ever changing it.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tc_config::{jobs, paths, state};
use tc_events::{Class, FORMAT_VERSION, Failure, Kind, Line, OrFail, Reader, Result, text};
use tempfile::NamedTempFile;

pub struct Transcript {
    /// As the user gave it.
    pub name: String,
    path: PathBuf,
    /// Where it starts, if it is one record in a job's journal.
    record: Option<u64>,
    /// The file's size at first, so that every pass over a running session sees the same.
    length: u64,
    until: Option<u64>,
    /// Set once damage has been reported.
    reported: OnceLock<()>,
    /// What a pipe gave.
    _copy: Option<NamedTempFile>,
}

impl Transcript {
    /// What a user means by a file, a session's name, `JOB#OFFSET` or `-`.
    pub fn find(name: &str) -> Result<Self> {
        let is_file = Path::new(name).is_file();
        let (path, record) = match jobs::split_session_name(name) {
            _ if name == "-" => ("/dev/stdin".into(), None),
            Some((job, offset)) if !is_file => (jobs::journal(job)?, Some(offset)),
            _ => match paths::transcript(name) {
                Ok(path) if path.exists() || !is_file => (path, None),
                Err(_) if Path::new(name).is_dir() => (name.into(), None),
                Err(failure) if !is_file => return Err(failure),
                _ => (name.into(), None),
            },
        };
        Ok(Self { record, ..Self::at(name, path)? })
    }

    pub fn at(name: &str, path: PathBuf) -> Result<Self> {
        let meta = match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let remedy = match jobs::journal(name).is_ok_and(|journal| journal.exists()) {
                    true => "that is a job, so give the `session` of one of its rows",
                    false => "`tinyclaw sessions` lists them",
                };
                return Err(Failure::new(
                    Class::Input,
                    format!("there is no transcript {name}; {remedy}"),
                ));
            }
            Ok(meta) if meta.is_dir() => {
                let message = format!("{name} is a folder, and only --check takes one");
                return Err(Failure::new(Class::Input, message));
            }
            meta => meta.or_fail(Class::Input, name)?,
        };
        let (path, length, _copy) = match meta.is_file() {
            true => (path, meta.len(), None),
            false => {
                let (copy, length) = copy_of(&path).or_fail(Class::Input, name)?;
                (copy.path().into(), length, Some(copy))
            }
        };
        Ok(Self {
            name: name.into(),
            path,
            record: None,
            length,
            until: None,
            reported: OnceLock::new(),
            _copy,
        })
    }

    /// Ends it after this `seq`.
    pub fn until(self, until: Option<u64>) -> Self {
        Self { until, ..self }
    }

    /// Gives each stored line to `see`. Damaged lines are passed over, with a note.
    pub fn each(&self, mut see: impl FnMut(Line<'_>) -> Result<()>) -> Result<()> {
        let mut lines = Reader::new(self.open().or_fail(Class::Input, &self.name)?);
        let (mut is_first, mut damage) = (true, None);
        while let Some(raw) = lines.read()? {
            if raw.kind() == Ok(Kind::Session) {
                state::check_version(&self.name, raw.bytes, FORMAT_VERSION)?;
            }
            let line = match raw.parse() {
                Ok(line) => line,
                Err(failure) if is_first => return Err(self.not_one(failure)),
                Err(failure) => {
                    damage.get_or_insert((failure, 0)).1 += 1;
                    continue;
                }
            };
            let kind = raw.kind()?;
            if self.record.is_some() && is_first && kind != Kind::Session {
                break;
            }
            // A journal closes a record with a line that is no event.
            let is_past = line.stamp.seq.zip(self.until).is_some_and(|(seq, until)| seq > until);
            if is_past || self.record.is_some() && kind == Kind::Unknown {
                break;
            }
            is_first &= !kind.is_stored();
            if (kind.is_stored() || kind == Kind::Unknown && !is_first) && !line.stamp.recap {
                see(line)?;
            }
        }
        if let Some((first, count)) = damage.filter(|_| self.reported.set(()).is_ok()) {
            text::complain(format_args!(
                "{}: passed over {count} damaged line(s); {first}",
                self.name
            ));
        }
        if is_first { Err(self.not_one("it has no events")) } else { Ok(()) }
    }

    fn open(&self) -> io::Result<impl Read> {
        let (mut file, start) = (File::open(&self.path)?, self.record.unwrap_or(0));
        file.seek(SeekFrom::Start(start))?;
        let bytes = file.take(self.length.saturating_sub(start));
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes))
    }

    fn not_one(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(Class::Input, format!("{} is not a transcript: {cause}", self.name))
    }
}

fn copy_of(pipe: &Path) -> io::Result<(NamedTempFile, u64)> {
    let mut copy = NamedTempFile::new()?;
    let length = io::copy(&mut File::open(pipe)?, &mut copy)?;
    Ok((copy, length))
}

//! A transcript on disk: its two locks, and writes that leave it readable.
//!
//! A turn holds `flock` on the file from start to end. Each write also takes a record lock, so
//! that two appends may share a pipeline. The kernel drops both when their process dies.

use std::{
    fs::{File, TryLockError},
    io::{self, Read, Write},
    ops::Range,
    os::unix::fs::{FileExt, MetadataExt},
    path::PathBuf,
    sync::mpsc,
    thread,
    time::Duration,
};

#[cfg(target_os = "linux")]
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::{
    fcntl::{FcntlArg, fcntl},
    libc,
};
use tc_config::state;
use tc_events::{Class, Failure, OrFail, Reader, Result, transcript::Backward};

/// How a process holds a session.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    /// For a whole turn.
    Exclusive,
    /// Beside the other appends of a pipeline, but never beside a turn.
    Shared,
    /// Not at all: it only reads, or `tc-session lock` has lent its lock.
    None,
}

pub struct TranscriptFile {
    pub file: File,
    /// `None` for a session that is not saved.
    path: Option<PathBuf>,
    /// Its name in its folder may not be on the disk yet.
    is_new: bool,
}

impl TranscriptFile {
    pub fn open(path: PathBuf, hold: Hold, patience: Duration) -> Result<Self> {
        loop {
            let file = state::open(&path)?;
            let what = format_args!("cannot lock {}", path.display());
            if !acquire(&file, hold, patience).or_fail(Class::Storage, what)? {
                let (name, seconds) =
                    (path.file_stem().unwrap_or_default().display(), patience.as_secs());
                let message = format!(
                    "session {name} is still busy after {seconds} s; try again, or raise session.lockWaitSec"
                );
                return Err(Failure::new(Class::Busy, message));
            }
            // It may have been removed during the wait.
            let meta = file.metadata().or_fail(Class::Storage, what)?;
            if meta.nlink() > 0 {
                return Ok(Self { file, path: Some(path), is_new: meta.len() == 0 });
            }
        }
    }

    pub fn unsaved() -> Result<Self> {
        #[cfg(target_os = "linux")]
        let file = memfd_create("transcript", MFdFlags::MFD_CLOEXEC).map(File::from);
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile();
        let file = file.or_fail(Class::Storage, "cannot make a temporary transcript")?;
        Ok(Self { file, path: None, is_new: false })
    }

    pub fn is_saved(&self) -> bool {
        self.path.is_some()
    }

    /// Names the file in an I/O error.
    pub fn checked<T>(&self, action: &str, result: io::Result<T>) -> Result<T> {
        let path = self.path.as_deref().unwrap_or("the temporary transcript".as_ref());
        result.or_fail(Class::Storage, format_args!("cannot {action} {}", path.display()))
    }

    pub fn len(&self) -> Result<u64> {
        self.checked("read", self.file.metadata()).map(|meta| meta.len())
    }

    pub fn lines(&self, range: Range<u64>) -> Reader<Section<'_>> {
        Reader::new(Section { file: &self.file, range })
    }

    pub fn backward(&self) -> Result<Backward<'_>> {
        self.checked("read", Backward::new(&self.file))
    }

    pub fn set_write_lock(&self, locked: bool) -> Result<()> {
        let kind = if locked { libc::F_WRLCK } else { libc::F_UNLCK };
        let whence = libc::SEEK_SET as _;
        let record =
            libc::flock { l_type: kind as _, l_whence: whence, l_start: 0, l_len: 1, l_pid: 0 };
        self.checked(
            "lock",
            fcntl(&self.file, FcntlArg::F_SETLKW(&record)).map(drop).map_err(Into::into),
        )
    }

    /// Writes all of `bytes` at the file's `end`, or none of them.
    pub fn append(&self, end: u64, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all_at(bytes, end).inspect_err(|_| {
            // If this fails too, the next run finds a torn line and sets it aside.
            let _ = self.file.set_len(end);
        });
        self.checked("write", written)
    }

    pub fn flush_to_disk(&mut self) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        self.checked("flush", self.file.sync_data())?;
        if let (true, Some(folder)) = (std::mem::take(&mut self.is_new), path.parent()) {
            self.checked("flush", File::open(folder).and_then(|folder| folder.sync_all()))?;
        }
        Ok(())
    }

    /// A last line with no line end is either whole, and gets one, or torn by a crash, and is set aside.
    pub fn mend_tail(&self) -> Result<Option<String>> {
        let (end, mut last) = (self.len()?, [b'\n']);
        self.checked("read", self.file.read_at(&mut last, end.saturating_sub(1)))?;
        if last == [b'\n'] {
            return Ok(None);
        }
        match self.checked("read", self.backward()?.previous())? {
            Some((start, raw)) if raw.parse().is_err() => self.set_aside(start..end).map(Some),
            _ => self.append(end, b"\n").map(|()| None),
        }
    }

    /// Moves a damaged line to a file beside the transcript, and gives a note that says so.
    pub fn set_aside(&self, range: Range<u64>) -> Result<String> {
        let path =
            self.path.as_ref().ok_or_else(|| Failure::new(Class::Storage, "a line was damaged"))?;
        let aside = path.with_extension("damaged");
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.checked("read", self.file.read_exact_at(&mut bytes, range.start))?;
        let mut kept = state::open_to_append(&aside)?;
        let saved =
            kept.write_all(&[bytes.trim_ascii(), b"\n"].concat()).and_then(|()| kept.sync_data());
        saved.or_fail(Class::Storage, format_args!("cannot write {}", aside.display()))?;
        // In mid-file it becomes spaces before the next line: nothing moves, and JSON allows them.
        bytes.fill(b' ');
        let removed = match range.end == self.len()? {
            true => self.file.set_len(range.start),
            false => self.file.write_all_at(&bytes, range.start),
        };
        self.checked("repair", removed)?;
        Ok(format!("a damaged line of {} was moved to {}", path.display(), aside.display()))
    }

    /// Leaves no trace of a session in which nothing happened.
    pub fn remove_if_empty(&self) {
        if let (Some(path), Ok(0)) = (&self.path, self.len()) {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// False if the session is still held by another when `patience` runs out.
fn acquire(file: &File, hold: Hold, patience: Duration) -> io::Result<bool> {
    let tried = match hold {
        Hold::Exclusive => file.try_lock(),
        Hold::Shared => file.try_lock_shared(),
        Hold::None => Ok(()),
    };
    if !matches!(tried, Err(TryLockError::WouldBlock)) {
        return tried.map(|()| true).map_err(Into::into);
    }
    // `flock` has no time limit, so a thread waits. A lock that comes too late goes with its copy.
    let (copy, (sender, receiver)) = (file.try_clone()?, mpsc::channel());
    thread::spawn(move || {
        let locked = if hold == Hold::Shared { copy.lock_shared() } else { copy.lock() };
        drop(copy);
        sender.send(locked)
    });
    receiver.recv_timeout(patience).map_or(Ok(false), |locked| locked.map(|()| true))
}

/// A part of a file, read without moving the file's own position.
pub struct Section<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size =
            self.range.end.saturating_sub(self.range.start).min(buffer.len() as u64) as usize;
        let count =
            if size == 0 { 0 } else { self.file.read_at(&mut buffer[..size], self.range.start)? };
        self.range.start += count as u64;
        Ok(count)
    }
}

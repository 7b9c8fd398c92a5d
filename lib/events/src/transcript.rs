//! Reads a transcript from its end, so that what is recent costs nothing for what is old.

use std::{fs::File, io, os::unix::fs::FileExt};

use crate::{
    Event, Kind, RawLine,
    progress::Progress,
    reader::{LARGEST_READ, trim},
};

const FIRST_READ: usize = 1 << 10;

/// The lines of a file, last first. Their `number` is not known, and is 0.
pub struct Backward<'a> {
    file: &'a File,
    /// `buffer[..end]` is unread, and starts at `offset` in the file.
    buffer: Vec<u8>,
    end: usize,
    offset: u64,
}

impl<'a> Backward<'a> {
    /// Starts at the file's present end.
    pub fn new(file: &'a File) -> io::Result<Self> {
        Ok(Self { file, buffer: Vec::new(), end: 0, offset: file.metadata()?.len() })
    }

    /// The line before the last one given, and where it starts in the file.
    pub fn previous(&mut self) -> io::Result<Option<(u64, RawLine<'_>)>> {
        loop {
            let start = match memchr::memrchr(b'\n', &self.buffer[..self.end]) {
                Some(at) => at + 1,
                None if self.offset > 0 => {
                    self.read_more()?;
                    continue;
                }
                None if self.end > 0 => 0,
                None => return Ok(None),
            };
            let end = std::mem::replace(&mut self.end, start.saturating_sub(1));
            if !trim(&self.buffer[start..end]).is_empty() {
                let line = RawLine { bytes: trim(&self.buffer[start..end]), number: 0 };
                return Ok(Some((self.offset + start as u64, line)));
            }
        }
    }

    /// Reads at least as much as is held, so that a long line is moved only a few times.
    fn read_more(&mut self) -> io::Result<()> {
        let wanted = (2 * self.buffer.len()).clamp(FIRST_READ, LARGEST_READ).max(self.end);
        let size = self.offset.min(wanted as u64) as usize;
        self.buffer.resize(self.buffer.len().max(size + self.end), 0);
        self.buffer.copy_within(..self.end, size);
        self.offset -= size as u64;
        self.end += size;
        self.file.read_exact_at(&mut self.buffer[..size], self.offset)
    }
}

/// The state of the file's last turn, and where that turn starts. Damaged lines are passed over.
pub fn last_turn(file: &File) -> io::Result<(Progress, u64)> {
    let (mut lines, mut events, mut start) = (Backward::new(file)?, Vec::new(), 0);
    while let Some((offset, raw)) = lines.previous()? {
        // The fold has no use for these, which are most of the bytes.
        if let Ok(Kind::Text | Kind::Thinking | Kind::Diff | Kind::System | Kind::Tools) =
            raw.kind()
        {
            continue;
        }
        let Ok(line) = raw.parse() else { continue };
        let is_first = matches!(&line.event, Event::Turn(turn) if !turn.resumed);
        events.push((line.event, line.stamp));
        if is_first {
            start = offset;
            break;
        }
    }
    let mut progress = Progress::default();
    events.into_iter().rev().for_each(|(event, stamp)| progress.see(event, stamp));
    Ok((progress, start))
}

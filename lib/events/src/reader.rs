//! Splits a stream into lines. A BOM, CRLF, blank lines and a missing last newline are ordinary.

use std::io::{ErrorKind, Read};

use crate::{Class, Failure, OrFail, RawLine, Result};

/// The longest line that is read.
pub const MAX_LINE_BYTES: usize = 256 << 20;

/// Most runs read little, and a page that is never touched costs nothing.
const FIRST_READ: usize = 8 << 10;
pub(crate) const LARGEST_READ: usize = 256 << 10;

/// Reading and splitting are separate steps, so that a caller can tell when input has run dry.
pub struct Reader<R> {
    source: R,
    buffer: Vec<u8>,
    /// `buffer[start..end]` is unread, and has no line end before `scanned`.
    start: usize,
    scanned: usize,
    end: usize,
    read_size: usize,
    number: u64,
    /// The place in the stream of `buffer[0]`.
    base: u64,
}

impl<R: Read> Reader<R> {
    /// A reader at the start of `source`.
    pub fn new(source: R) -> Self {
        let buffer = Vec::new();
        Self {
            source,
            buffer,
            start: 0,
            scanned: 0,
            end: 0,
            read_size: FIRST_READ,
            number: 0,
            base: 0,
        }
    }

    /// The source, to poll it.
    pub fn source(&self) -> &R {
        &self.source
    }

    /// How many bytes of the stream come before the next line.
    pub fn position(&self) -> u64 {
        self.base + self.start as u64
    }

    /// The next line, waiting for it if need be; `None` at the end.
    pub fn read(&mut self) -> Result<Option<RawLine<'_>>> {
        while !self.has_line() && self.fill()? {}
        Ok(self.buffered())
    }

    /// The next line, if all of it has been read.
    pub fn buffered(&mut self) -> Option<RawLine<'_>> {
        if !self.has_line() {
            return None;
        }
        let (start, end) = (self.start, self.scanned);
        self.pass_line();
        Some(RawLine { bytes: trim(&self.buffer[start..end]), number: self.number })
    }

    /// Whether [`Self::buffered`] would give a line.
    pub fn has_line(&mut self) -> bool {
        while let Some(at) = line_end(&self.buffer[self.scanned..self.end]) {
            self.scanned += at;
            if !trim(&self.buffer[self.start..self.scanned]).is_empty() {
                return true;
            }
            self.pass_line();
        }
        self.scanned = self.end;
        false
    }

    /// Reads once, when no line is buffered. False means that nothing is left.
    pub fn fill(&mut self) -> Result<bool> {
        if self.end - self.start > MAX_LINE_BYTES {
            let (number, limit) = (self.number + 1, MAX_LINE_BYTES >> 20);
            let message = format!("line {number}: longer than the limit of {limit} MiB");
            return Err(Failure::new(Class::Input, message));
        }
        self.make_room();
        let count = loop {
            match self.source.read(&mut self.buffer[self.end..self.end + self.read_size]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result.or_fail(Class::Input, "cannot read events")?,
            }
        };
        if count == self.read_size {
            self.read_size = LARGEST_READ.min(2 * count);
        }
        if count == 0 && self.end > self.start {
            self.buffer[self.end] = b'\n';
            self.end += 1;
        }
        self.end += count;
        Ok(self.end > self.start)
    }

    fn pass_line(&mut self) {
        self.scanned += 1;
        self.start = self.scanned;
        self.number += 1;
    }

    fn make_room(&mut self) {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.base += self.start as u64;
            self.scanned -= self.start;
            self.end -= self.start;
            self.start = 0;
        }
        if self.buffer.len() < self.end + self.read_size {
            self.buffer.resize(self.end + self.read_size, 0);
        }
    }
}

/// The C library's search is as quick as the `memchr` crate's, and has already asked the processor
/// what it can do, which is slow in a virtual machine.
fn line_end(bytes: &[u8]) -> Option<usize> {
    // SAFETY: it reads no more than the slice.
    let found = unsafe { nix::libc::memchr(bytes.as_ptr().cast(), b'\n'.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

/// A BOM may start any line, since files that have one get joined with `cat`.
pub(crate) fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

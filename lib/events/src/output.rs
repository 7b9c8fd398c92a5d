//! Buffered stdout for events.

use std::io::{self, ErrorKind, Write};

use crate::{Class, Event, Failure, Level, Log, Result, Stamp};

const FLUSH_AT: usize = 64 << 10;

/// Lines wait here until [`Output::flush`], or until there are enough of them.
///
/// Writing cannot fail; a failure is kept and reported by the next flush.
#[derive(Default)]
pub struct Output {
    buffer: Vec<u8>,
    failure: Option<Failure>,
}

impl Output {
    /// Adds a new event.
    pub fn emit(&mut self, event: &Event) {
        self.emit_stamped(event, Stamp::default());
    }

    /// Adds an event that replaces a stored one.
    pub fn emit_stamped(&mut self, event: &Event, stamp: Stamp) {
        event.write(stamp, &mut self.buffer);
        if self.buffer.len() >= FLUSH_AT {
            self.drain();
        }
    }

    /// Adds a note that needs a person's attention.
    pub fn warn(&mut self, message: impl Into<String>) {
        self.emit(&Event::Log(Log { level: Level::Warn, message: message.into() }));
    }

    /// Adds a line unchanged.
    pub fn copy(&mut self, line: impl AsRef<[u8]>) {
        self.bytes(line.as_ref());
        self.buffer.push(b'\n');
    }

    /// Adds bytes as they are.
    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() < FLUSH_AT {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.drain();
            self.write(bytes);
        }
    }

    /// Writes all that waits. A closed stdout is a failure of [`Class::Closed`].
    pub fn flush(&mut self) -> Result<()> {
        self.drain();
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn drain(&mut self) {
        let mut buffer = std::mem::take(&mut self.buffer);
        self.write(&buffer);
        buffer.clear();
        self.buffer = buffer;
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.failure.is_none() && !bytes.is_empty() {
            let mut stdout = io::stdout().lock();
            let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
            self.failure = written.err().map(|error| {
                let closed = error.kind() == ErrorKind::BrokenPipe;
                let class = if closed { Class::Closed } else { Class::Storage };
                Failure::new(class, format!("cannot write to stdout: {error}"))
            });
        }
    }
}

//! Server-sent events, read from a response's body.

use std::{
    io::{self, BufRead, BufReader, Read},
    num::NonZeroUsize,
};

pub use sse_core::MessageEvent as Message;
use sse_core::{SseDecoder, SseEvent};

/// The largest event that is read.
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(64 << 20).unwrap();

/// Reading and decoding are separate steps, so that a caller can tell when input has run dry.
pub struct Events<R> {
    source: BufReader<R>,
    decoder: SseDecoder,
    /// What is left to decode after the source's end, once that has come.
    tail: Option<&'static [u8]>,
}

impl<R: Read> Events<R> {
    /// The events of `source`.
    pub fn new(source: R) -> Self {
        Self::buffered_by(BufReader::with_capacity(32 << 10, source))
    }

    /// As [`Self::new`], for a caller that has already peeked at the source.
    pub fn buffered_by(source: BufReader<R>) -> Self {
        Self { source, decoder: SseDecoder::with_limit(MAX_EVENT_BYTES), tail: None }
    }

    /// The next event, waiting for it if need be; `None` at the end.
    pub fn read(&mut self) -> io::Result<Option<Message>> {
        loop {
            let message = self.buffered()?;
            if message.is_some() || !self.fill()? {
                return Ok(message);
            }
        }
    }

    /// The next event, if all of it has been read.
    pub fn buffered(&mut self) -> io::Result<Option<Message>> {
        loop {
            let mut unread = self.source.buffer();
            let length = unread.len();
            let event = match &mut self.tail {
                Some(tail) => self.decoder.next(tail),
                None => self.decoder.next(&mut unread),
            };
            self.source.consume(length - unread.len());
            match event.transpose().map_err(io::Error::other)? {
                Some(SseEvent::Retry(_)) => {}
                Some(SseEvent::Message(message)) => return Ok(Some(message)),
                None => return Ok(None),
            }
        }
    }

    /// Reads once, when no event is buffered. False means that nothing is left.
    pub fn fill(&mut self) -> io::Result<bool> {
        if self.tail.is_some() {
            return Ok(false);
        }
        if self.source.fill_buf()?.is_empty() {
            // Some servers leave out the blank line after their last event.
            self.tail = Some(b"\n\n");
        }
        Ok(true)
    }
}

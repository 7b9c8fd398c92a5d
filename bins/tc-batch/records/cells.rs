//! Splits CSV into rows of cells, and notices the wrong quoting that the parser forgives.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};
use tc_config::input::MAX_INPUT_BYTES;
use tc_events::{Class, Failure, OrFail, Result};

pub struct Cells {
    rows: Reader<Source>,
    delimiter: u8,
    /// That of the last row read; the header is row 1.
    pub number: u64,
    /// In that row, text follows a closing quote. A stray quote may have joined several rows.
    pub is_misquoted: bool,
}

/// Keeps what the parser has read, until its row has been looked at.
struct Source {
    input: Box<dyn Read + Send>,
    kept: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Plain,
    Quoted,
    AfterQuote,
    /// After spaces that follow a closing quote.
    Padding,
}

impl Cells {
    pub fn new(input: impl Read + Send + 'static, delimiter: u8) -> Self {
        let source = Source { input: Box::new(input), kept: Vec::new() };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { rows: builder.from_reader(source), delimiter, number: 0, is_misquoted: false }
    }

    /// The next row that has anything in it.
    pub fn read(&mut self) -> Result<Option<ByteRecord>> {
        let mut row = ByteRecord::new();
        loop {
            self.number += 1;
            let (number, start) = (self.number, self.rows.position().byte());
            let found = self.rows.read_byte_record(&mut row);
            if !found.or_fail(Class::Input, format_args!("cannot read row {number} of the CSV"))? {
                return Ok(None);
            }
            if self.check_quotes((self.rows.position().byte() - start) as usize) == Place::Quoted {
                let message = format!("row {number} of the CSV opens a quote that is never closed");
                return Err(Failure::new(Class::Input, message));
            }
            if !row.as_slice().trim_ascii().is_empty() {
                return Ok(Some(row));
            }
        }
    }

    /// Goes through the bytes of the last row, and gives the place where they end.
    fn check_quotes(&mut self, length: usize) -> Place {
        self.is_misquoted = false;
        self.rows.get_mut().kept.drain(..length).fold(Place::Start, |place, byte| {
            match (place, byte) {
                (Place::Start | Place::AfterQuote, b'"') => Place::Quoted,
                (Place::Quoted, b'"') => Place::AfterQuote,
                (Place::Quoted, _) => Place::Quoted,
                _ if [self.delimiter, b'\r', b'\n'].contains(&byte) => Place::Start,
                (Place::AfterQuote | Place::Padding, b' ') => Place::Padding,
                _ => {
                    self.is_misquoted |= matches!(place, Place::AfterQuote | Place::Padding);
                    Place::Plain
                }
            }
        })
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.kept.len() as u64 > MAX_INPUT_BYTES {
            let limit = MAX_INPUT_BYTES >> 20;
            let cause = format!("it is over {limit} MiB, or opens a quote that is never closed");
            return Err(io::Error::other(cause));
        }
        let count = self.input.read(buffer)?;
        self.kept.extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}

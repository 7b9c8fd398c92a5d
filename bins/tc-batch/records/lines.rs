//! Lines that end in LF, CRLF or CR, with their indentation kept.

use std::io::BufRead;

use tc_config::input::MAX_INPUT_BYTES;
use tc_events::{Class, Failure, OrFail, Result};

use super::{BOM, Input};

pub struct Lines {
    pub input: Input,
    /// That of the last line read, counted from 1.
    pub number: u64,
    /// The LF of a CRLF is not waited for, or a line would be late on a slow pipe.
    after_cr: bool,
}

impl Lines {
    pub fn new(input: Input) -> Self {
        Self { input, number: 0, after_cr: false }
    }

    /// The next line that is not blank.
    pub fn read_filled(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            match self.read()? {
                Some(line) if line.trim_ascii().is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// The next line, without its end.
    pub fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        self.number += 1;
        loop {
            let bytes = self.input.fill_buf().or_fail(Class::Input, "cannot read the records")?;
            if bytes.is_empty() {
                return Ok((!line.is_empty()).then(|| without_bom(line)));
            }
            if std::mem::take(&mut self.after_cr) && bytes[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let length = end.unwrap_or(bytes.len());
            line.extend_from_slice(&bytes[..length]);
            self.after_cr = bytes.get(length) == Some(&b'\r');
            self.input.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(without_bom(line)));
            }
            if line.len() as u64 > MAX_INPUT_BYTES {
                let (number, limit) = (self.number, MAX_INPUT_BYTES >> 20);
                let message = format!("line {number} is longer than the limit of {limit} MiB");
                return Err(Failure::new(Class::Input, message));
            }
        }
    }
}

/// A BOM may start any line, since files that have one get joined with `cat`.
fn without_bom(line: Vec<u8>) -> Vec<u8> {
    line.strip_prefix(BOM).map(<[u8]>::to_vec).unwrap_or(line)
}

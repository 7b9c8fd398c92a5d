//! Splits the input into records, one at a time.

mod cells;
mod lines;
mod table;

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::value::{RawValue, to_raw_value};
use tc_events::{Class, Failure, OrFail, Result};

use crate::template::TEXT_NAMES;
use lines::Lines;
pub use table::{Layout, Table};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// How gzip, zstd, xz and zip files start; a workbook is a zip file.
const PACKED: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04"];

/// The bytes of the input, as UTF-8 if a BOM said how to make them so.
type Input = Box<dyn BufRead + Send>;

/// How the input is split.
#[derive(Clone, Copy)]
pub enum Format {
    Ndjson,
    Lines,
    /// Whole lines, up to this many bytes.
    Chunks(usize),
    /// With this delimiter, or the one that the header shows.
    Csv(Option<u8>),
}

/// One piece of the input.
pub struct Record {
    /// As JSON text, so that numbers keep all their digits.
    pub input: Box<RawValue>,
    /// The cells of a CSV row, as they came.
    pub cells: Vec<String>,
    /// Why it cannot be used.
    pub fault: Option<String>,
}

/// The records of the input. A failure means that no more can be read.
pub enum Records {
    Ndjson { lines: Lines, started: bool },
    Lines(Lines),
    Chunks { lines: Lines, size: usize, held: String },
    Csv(Box<Table>),
}

impl Record {
    fn of(value: &(impl serde::Serialize + ?Sized)) -> Self {
        let input = to_raw_value(value).unwrap_or_default();
        Self { input, cells: Vec::new(), fault: None }
    }
}

impl Records {
    /// Starts on `source`. A CSV header is read at once.
    pub fn open(source: impl Read + Send + 'static, format: Format) -> Result<Self> {
        let mut source = BufReader::new(source);
        let start = source.fill_buf().or_fail(Class::Input, "cannot read the records")?;
        if PACKED.iter().any(|mark| start.starts_with(mark)) {
            let message = "the input is compressed, or a workbook: unpack it, or save it as CSV";
            return Err(Failure::new(Class::Input, message));
        }
        let has_bom = start.starts_with(BOM) || matches!(start, [0xfe | 0xff, ..]);
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let lines = Lines::new(Box::new(BufReader::new(decoded)));
        Ok(match format {
            Format::Ndjson => Self::Ndjson { lines, started: false },
            Format::Lines => Self::Lines(lines),
            Format::Chunks(size) => Self::Chunks { lines, size, held: String::new() },
            Format::Csv(delimiter) => Self::Csv(Box::new(Table::open(lines, delimiter, has_bom)?)),
        })
    }

    /// How the CSV input is laid out.
    pub fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Csv(table) => Some(&table.layout),
            _ => None,
        }
    }

    /// Refuses a template's field that no record can have.
    pub fn require(&mut self, field: &str) -> Result<()> {
        match self {
            Self::Csv(table) => table.require(field),
            Self::Ndjson { .. } => Ok(()),
            _ if TEXT_NAMES.contains(&field) => Ok(()),
            _ => {
                let message =
                    format!("plain text has no field {field:?}; write {{{{.}}}} for the record");
                Err(Failure::new(Class::Usage, message))
            }
        }
    }

    /// The next record; `None` at the end.
    pub fn read(&mut self) -> Result<Option<Record>> {
        match self {
            Self::Ndjson { lines, started } => {
                let Some(line) = lines.read_filled()? else { return Ok(None) };
                if !std::mem::replace(started, true) {
                    refuse_document(&line)?;
                }
                Ok(Some(json_record(&line, lines.number)))
            }
            Self::Lines(lines) => {
                let Some(line) = lines.read_filled()? else { return Ok(None) };
                let fault = str::from_utf8(&line)
                    .err()
                    .map(|_| format!("line {} {NOT_UTF8}", lines.number));
                Ok(Some(Record { fault, ..Record::of(&String::from_utf8_lossy(&line)) }))
            }
            Self::Chunks { lines, size, held } => read_chunk(lines, *size, held),
            Self::Csv(table) => table.read(),
        }
    }
}

/// Some lines of a JSON document are JSON too, and would be paid for as records.
fn refuse_document(first_line: &[u8]) -> Result<()> {
    let (what, filter) = match first_line.trim_ascii() {
        [b'[', ..] => ("a JSON array", ".[]"),
        b"{" => ("JSON spread over several lines", "."),
        _ => return Ok(()),
    };
    let message = format!(
        "the input starts with {what}, but records come one a line: pipe it through \
         `jq -c '{filter}'`, or pass --lines if it is plain text"
    );
    Err(Failure::new(Class::Input, message))
}

fn json_record(line: &[u8], number: u64) -> Record {
    let cause = match str::from_utf8(line).map(serde_json::from_str) {
        Ok(Ok(input)) => return Record { input, cells: Vec::new(), fault: None },
        Ok(Err(error)) => format!(
            "is not JSON ({}); pass --lines for plain text, or --csv for a table",
            error.to_string().replace(" at line 1 column ", " at column ")
        ),
        Err(_) => NOT_UTF8.into(),
    };
    let fault = Some(format!("line {number} {cause}"));
    Record { fault, ..Record::of(&String::from_utf8_lossy(line)) }
}

const NOT_UTF8: &str =
    "is not UTF-8; save the file as UTF-8, or convert it with `iconv -f WINDOWS-1252 -t UTF-8`";

/// `held` is the line that did not fit the last chunk. A line over the size is a chunk by itself.
fn read_chunk(lines: &mut Lines, size: usize, held: &mut String) -> Result<Option<Record>> {
    let mut chunk = std::mem::take(held);
    while let Some(line) = lines.read()? {
        let line = String::from_utf8_lossy(&line) + "\n";
        if chunk.len() + line.len() > size {
            if !chunk.trim().is_empty() {
                *held = line.into();
                break;
            }
            chunk.clear();
        }
        chunk.push_str(&line);
    }
    Ok((!chunk.trim().is_empty()).then(|| Record::of(&chunk)))
}

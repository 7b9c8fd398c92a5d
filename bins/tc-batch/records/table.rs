//! CSV with a header, as spreadsheets and people write it.

use std::io::{Cursor, Read};

use csv::ByteRecord;
use serde_json::{Map, Value};
use tc_events::{Class, Failure, Result};

use super::{BOM, Lines, NOT_UTF8, Record, cells::Cells};
use crate::template::is_alike;

/// What is needed to write the table out again as it came.
#[derive(Clone)]
pub struct Layout {
    pub columns: Vec<String>,
    pub delimiter: u8,
    /// Excel reads UTF-8 only after a BOM.
    pub has_bom: bool,
}

pub struct Table {
    pub layout: Layout,
    rows: Cells,
    /// The columns' names as fields: trimmed, and none empty.
    fields: Vec<String>,
    /// How many come up to the last that the header or the template names. The rest may be
    /// only the work of a delimiter at the end of each line, and are left out when empty.
    named: usize,
    /// The header has spaces round its cells, so those in the rows are no data either.
    is_padded: bool,
}

impl Table {
    /// Reads the header.
    pub fn open(mut lines: Lines, mut delimiter: Option<u8>, has_bom: bool) -> Result<Self> {
        let mut first = lines.read_filled()?.unwrap_or_default();
        if let [b's', b'e', b'p', b'=', declared] = first[..] {
            delimiter = delimiter.or(Some(declared));
            first = lines.read_filled()?.unwrap_or_default();
        }
        let delimiter = delimiter.unwrap_or_else(|| delimiter_of(&first));
        first.push(b'\n');
        let mut table = Self {
            layout: Layout { columns: Vec::new(), delimiter, has_bom },
            rows: Cells::new(Cursor::new(first).chain(lines.input), delimiter),
            fields: Vec::new(),
            named: 0,
            is_padded: false,
        };
        if let Some(header) = table.rows.read()? {
            table.name_columns(&header)?;
        }
        Ok(table)
    }

    /// Refuses a template's field that no column has, as every row would fail on it.
    pub fn require(&mut self, field: &str) -> Result<()> {
        let found = self.fields.iter().rposition(|name| is_alike(name, field));
        self.named = self.named.max(found.map_or(0, |at| at + 1));
        if self.fields.is_empty() || found.is_some() {
            return Ok(());
        }
        Err(bad_header(format_args!(
            "has no column {field:?}, only {:?}; mend the template, or remove any title or \
             comment above the header",
            self.fields
        )))
    }

    pub fn read(&mut self) -> Result<Option<Record>> {
        let Some(row) = self.read_row()? else { return Ok(None) };
        let mut cells = texts(&row);
        let width = self.fields.len();
        while cells.len() > width && cells.pop_if(|cell| cell.trim().is_empty()).is_some() {}
        let fault = if !is_utf8(&row) {
            Some(format!("row {} {NOT_UTF8}", self.rows.number))
        } else if self.rows.is_misquoted {
            Some(format!(
                "row {} has text after a closing quote, so it may hold several rows; close a \
                 stray quote, or quote the whole cell and double the quotes in it",
                self.rows.number
            ))
        } else if cells.len() != width {
            Some(format!(
                "row {} has {} cells, but the header has {width}; check its quotes and \
                 delimiters, and that no title is above the header",
                self.rows.number,
                cells.len()
            ))
        } else {
            None
        };
        let value = |cell: &String| Value::from(if self.is_padded { cell.trim() } else { cell });
        let used = cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |at| at + 1);
        let record = match cells.len() == width {
            true => Record::of(&Map::from_iter(
                self.fields.iter().cloned().zip(cells.iter().map(value)).take(used.max(self.named)),
            )),
            false => Record::of(&cells),
        };
        Ok(Some(Record { cells, fault, ..record }))
    }

    /// The next row but for the header, which comes again where files were joined with `cat`.
    fn read_row(&mut self) -> Result<Option<ByteRecord>> {
        let columns = &self.layout.columns;
        let is_header = |row: &ByteRecord| {
            let cells = row.iter().map(|cell| cell.strip_prefix(BOM).unwrap_or(cell));
            columns.len() > 1 && cells.eq(columns.iter().map(String::as_bytes))
        };
        loop {
            match self.rows.read()? {
                Some(row) if is_header(&row) => {}
                row => return Ok(row),
            }
        }
    }

    fn name_columns(&mut self, header: &ByteRecord) -> Result<()> {
        if !is_utf8(header) || header.as_slice().contains(&0) {
            return Err(bad_header(NOT_UTF8));
        }
        let columns = texts(header);
        let named = columns.iter().filter(|name| !name.trim().is_empty()).count();
        if named == 1 && columns.len() > 2 {
            return Err(bad_header(
                "has one name for several columns; if it is a title, remove it",
            ));
        }
        for (at, name) in columns.iter().enumerate() {
            let field = match name.trim() {
                "" => format!("column{}", at + 1),
                name => name.into(),
            };
            if self.fields.contains(&field) {
                return Err(bad_header(format_args!(
                    "has two columns named {field:?}; rename one"
                )));
            }
            self.fields.push(field);
            if !name.trim().is_empty() {
                self.named = at + 1;
            }
        }
        self.is_padded = columns.iter().any(|name| name.trim() != name);
        self.layout.columns = columns;
        Ok(())
    }
}

/// The likely delimiter that the header has most of outside quotes. Names often hold a comma.
fn delimiter_of(header: &[u8]) -> u8 {
    let unquoted: Vec<u8> =
        header.split(|byte| *byte == b'"').step_by(2).flatten().copied().collect();
    let count = |delimiter: &u8| memchr::memchr_iter(*delimiter, &unquoted).count();
    b"|,;\t".iter().copied().max_by_key(count).filter(|it| count(it) > 0).unwrap_or(b',')
}

fn texts(row: &ByteRecord) -> Vec<String> {
    row.iter().map(|cell| String::from_utf8_lossy(cell).into()).collect()
}

fn is_utf8(row: &ByteRecord) -> bool {
    row.iter().all(|cell| str::from_utf8(cell).is_ok())
}

fn bad_header(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Class::Input, format!("the CSV header {cause}"))
}

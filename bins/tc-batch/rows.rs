//! Prints each record with its reply, as NDJSON or as CSV.

use std::io::{self, IsTerminal};

use serde::Serialize;
use serde_json::{Value, value::RawValue};
use tc_events::{Class, OrFail, Output, Result, text};

use crate::{
    records::{Layout, Record},
    runner::Reply,
    template::as_text,
};

/// The last columns of CSV output.
const OWN_COLUMNS: [&str; 4] = ["error", "model", "cost", "session"];

pub struct Row {
    pub record: Record,
    pub reply: Reply,
    /// It was paid for by an earlier run.
    pub is_reused: bool,
}

#[derive(Serialize)]
struct JsonRow<'a> {
    input: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    model: &'a Option<String>,
    cost: Option<f64>,
    session: &'a Option<String>,
}

pub struct Rows {
    sheet: Option<Sheet>,
    out: Output,
    is_terminal: bool,
}

/// The shape of CSV output.
struct Sheet {
    /// That of the input, if it was CSV too.
    layout: Option<Layout>,
    /// The answer's fields. With none, the answer takes one column.
    fields: Vec<String>,
}

impl Rows {
    pub fn ndjson() -> Self {
        Self { sheet: None, out: Output::default(), is_terminal: io::stdout().is_terminal() }
    }

    /// Prints the header.
    pub fn csv(layout: Option<Layout>, schema: Option<&Value>) -> Result<Self> {
        let properties = schema.and_then(|schema| schema["properties"].as_object());
        let fields = properties.into_iter().flat_map(|fields| fields.keys().cloned()).collect();
        let sheet = Sheet { layout, fields };
        let bom = sheet.layout.as_ref().filter(|layout| layout.has_bom).map_or("", |_| "\u{feff}");
        let header = bom.to_owned() + &sheet.line(&sheet.header())?;
        let mut rows = Self { sheet: Some(sheet), ..Self::ndjson() };
        rows.print(&header)?;
        Ok(rows)
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        let line = match &self.sheet {
            Some(sheet) => sheet.line(&sheet.cells(row))?,
            None => json_line(row)?,
        };
        self.print(&line)
    }

    fn print(&mut self, line: &str) -> Result<()> {
        let line = if self.is_terminal { text::printable(line) } else { line.into() };
        self.out.bytes(line.as_bytes());
        self.out.flush()
    }
}

fn json_line(Row { record, reply, .. }: &Row) -> Result<String> {
    let row = JsonRow {
        input: &record.input,
        output: reply.error.is_none().then_some(&reply.output),
        error: reply.error.as_ref().map(|failure| failure.message.as_str()),
        model: &reply.model,
        cost: reply.cost,
        session: &reply.session,
    };
    Ok(serde_json::to_string(&row).or_fail(Class::Storage, "cannot write a row")? + "\n")
}

impl Sheet {
    fn header(&self) -> Vec<String> {
        let mut names =
            self.layout.as_ref().map_or_else(|| vec!["input".into()], |it| it.columns.clone());
        let whole = self.fields.is_empty().then_some("output");
        for wanted in self.fields.iter().map(String::as_str).chain(whole).chain(OWN_COLUMNS) {
            let is_free = |name: &String| names.iter().all(|taken| taken.trim() != name);
            let numbered = (2..).map(|number| format!("{wanted}_{number}"));
            names.extend(std::iter::once(wanted.to_owned()).chain(numbered).find(is_free));
        }
        names
    }

    fn cells(&self, Row { record, reply, .. }: &Row) -> Vec<String> {
        let mut cells = match &self.layout {
            Some(layout) => fit(record.cells.clone(), layout),
            None => vec![defuse(as_text(&record.input))],
        };
        match self.fields.is_empty() {
            true => cells.push(cell(&reply.output)),
            false => cells.extend(self.fields.iter().map(|field| cell(&reply.output[field]))),
        }
        let error = reply.error.as_ref().map(|failure| failure.message.clone());
        let own: [Value; OWN_COLUMNS.len()] = [
            error.into(),
            reply.model.clone().into(),
            reply.cost.into(),
            reply.session.clone().into(),
        ];
        cells.extend(own.iter().map(cell));
        cells
    }

    fn line(&self, cells: &[String]) -> Result<String> {
        let delimiter = self.layout.as_ref().map_or(b',', |layout| layout.delimiter);
        let mut line = Vec::new();
        let written = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .from_writer(&mut line)
            .write_record(cells);
        written.or_fail(Class::Storage, "cannot write a row")?;
        Ok(String::from_utf8_lossy(&line).into())
    }
}

/// A ragged row made as wide as the header, with nothing lost.
fn fit(mut cells: Vec<String>, layout: &Layout) -> Vec<String> {
    let width = layout.columns.len();
    if cells.len() > width {
        let rest = cells.split_off(width.saturating_sub(1));
        cells.push(rest.join(&char::from(layout.delimiter).to_string()));
    }
    cells.resize(width, String::new());
    cells
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => defuse(text.clone()),
        other => other.to_string(),
    }
}

/// Text that a spreadsheet would take for a formula gets the apostrophe that marks it as text.
fn defuse(text: String) -> String {
    let start =
        text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if is_formula && !is_number { format!("'{text}") } else { text }
}

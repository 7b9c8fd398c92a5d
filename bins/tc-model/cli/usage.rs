//! `usage`: sums over the ledger, which also knows of sessions that were removed or never saved.

use std::{
    collections::HashMap,
    fs::{self, File},
};

use clap::{Args, ValueEnum};
use jiff::civil::Date;
use serde::Serialize;
use tc_events::{Class, OrFail, Output, Reader, Result};

use super::table::{self, short};
use crate::cost::ledger::{self, Entry};

/// The rows of each table when all three are shown.
const FEW_ROWS: usize = 10;
const BAR_WIDTH: f64 = 20.0;

#[derive(Args)]
pub struct Options {
    /// Only this sum, with all its rows
    #[arg(long)]
    by: Option<By>,
    /// Only from this day on
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Date>,
    /// Only this session
    #[arg(short, long, value_name = "NAME")]
    session: Option<String>,
    /// Print a line of JSON for each row, and last the total
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
enum By {
    Day,
    Model,
    Session,
    #[value(skip)]
    Total,
}

#[derive(Clone, Default, Serialize)]
struct Sum {
    requests: u64,
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    /// Of the requests whose price is known; null if none's is.
    cost: Option<f64>,
    unpriced: u64,
}

#[derive(Serialize)]
struct Row {
    by: By,
    name: String,
    #[serde(flatten)]
    sum: Sum,
}

pub fn report(options: &Options, out: &mut Output) -> Result<()> {
    let kinds = options.by.map_or(vec![By::Day, By::Model, By::Session], |by| vec![by]);
    let mut sums: Vec<_> = kinds
        .into_iter()
        .chain([By::Total])
        .map(|by| (by, HashMap::<String, Sum>::new()))
        .collect();
    // Entries come in runs of one day, which is written out only once.
    let mut day = (Date::MIN, String::new());
    each_entry(options.since, |entry| {
        if options.session.as_ref().is_some_and(|wanted| *wanted != entry.session) {
            return;
        }
        if day.0 != entry.day {
            day = (entry.day, entry.day.to_string());
        }
        for (by, sums) in &mut sums {
            let name = match by {
                By::Day => &day.1,
                By::Model => &*entry.model,
                By::Session if entry.session.is_empty() => "(not saved)",
                By::Session => &entry.session,
                By::Total => "total",
            };
            match sums.get_mut(name) {
                Some(sum) => sum.add(entry),
                None => sums.entry(name.into()).or_default().add(entry),
            }
        }
    })?;
    for (by, sums) in sums {
        let mut rows: Vec<_> =
            sums.into_iter().map(|(name, sum)| Row { by, name, sum: sum.rounded() }).collect();
        rows.sort_unstable_by(|a, b| match by {
            By::Day => b.name.cmp(&a.name),
            _ => (b.sum.cost, b.sum.tokens(), &a.name)
                .partial_cmp(&(a.sum.cost, a.sum.tokens(), &b.name))
                .unwrap_or(std::cmp::Ordering::Equal),
        });
        match by {
            _ if options.json => {
                rows.iter().for_each(|row| out.copy(serde_json::to_vec(row).unwrap_or_default()))
            }
            By::Total => out.copy(
                rows.first().map_or("Nothing has been used.".into(), |row| row.sum.in_words()),
            ),
            _ if rows.is_empty() => {}
            _ => show(by, &rows, if options.by.is_some() { usize::MAX } else { FEW_ROWS }, out),
        }
    }
    Ok(())
}

fn each_entry(since: Option<Date>, mut take: impl FnMut(&Entry<'_>)) -> Result<()> {
    let first = since.map(|day| day.strftime("%Y-%m").to_string()).unwrap_or_default();
    for month in fs::read_dir(ledger::dir()?).into_iter().flatten().flatten() {
        let path = month.path();
        if path.extension().is_none_or(|it| it != "jsonl") || month.file_name() < *first {
            continue;
        }
        let mut lines = Reader::new(File::open(&path).or_fail(Class::Storage, path.display())?);
        while let Some(line) = lines.read()? {
            let entry = Entry::parse(line.bytes, &path)?;
            entry.iter().filter(|entry| Some(entry.day) >= since).for_each(&mut take);
        }
    }
    Ok(())
}

/// The bars are of cost, or of tokens where nothing had a price.
fn show(by: By, rows: &[Row], most: usize, out: &mut Output) {
    let (shown, rest) = rows.split_at(rows.len().min(most));
    let has_cost = shown.iter().any(|row| row.sum.cost > Some(0.0));
    let amount = |sum: &Sum| if has_cost { sum.cost.unwrap_or(0.0) } else { sum.tokens() as f64 };
    let largest = shown.iter().map(|row| amount(&row.sum)).fold(f64::MIN_POSITIVE, f64::max);
    let cells = shown.iter().map(|Row { name, sum, .. }| {
        let [requests, input, output, read, written] =
            [sum.requests, sum.input, sum.output, sum.cache_read, sum.cache_write].map(short);
        let bar = "█".repeat((amount(sum) / largest * BAR_WIDTH).ceil() as usize);
        [name.clone(), requests, input, output, read, written, sum.money(), bar]
    });
    let word = by.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    table::print(
        [&word.to_uppercase(), ">REQUESTS", ">IN", ">OUT", ">CACHED", ">WRITTEN", ">COST", ""],
        cells,
        out,
    );
    if !rest.is_empty() {
        out.copy(format!("and {} more: --by {word}", rest.len()));
    }
    out.copy("");
}

impl Sum {
    fn add(&mut self, entry: &Entry<'_>) {
        match entry.change {
            Some(change) => *self.cost.get_or_insert(0.0) += change,
            None => self.unpriced += 1,
        }
        let Some(tokens) = entry.tokens else { return };
        self.requests += 1;
        let sums = [&mut self.input, &mut self.output, &mut self.cache_read, &mut self.cache_write];
        sums.into_iter().zip(tokens).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }

    /// Without the dust that reserving and giving back leaves.
    fn rounded(self) -> Self {
        Self { cost: self.cost.map(|cost| (cost * 1e9).round().abs() / 1e9), ..self }
    }

    fn tokens(&self) -> u64 {
        [self.output, self.cache_read, self.cache_write]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    fn money(&self) -> String {
        let more = if self.unpriced > 0 { "+" } else { "" };
        self.cost.map_or("unknown".into(), |cost| format!("${cost:.4}{more}"))
    }

    fn in_words(&self) -> String {
        let unpriced =
            (self.unpriced > 0).then(|| format!(" ({} with no known price)", self.unpriced));
        let (requests, tokens, money) = (self.requests, short(self.tokens()), self.money());
        format!(
            "Requests: {requests}{}. Tokens: {tokens}. Cost: {money}",
            unpriced.unwrap_or_default()
        )
    }
}

//! Counts what a batch has done, and shows it on a terminal's stderr.

use std::{
    collections::HashSet,
    fmt,
    fs::File,
    io::{self, IsTerminal, Seek},
    os::fd::AsFd,
    sync::{Arc, Mutex},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use tc_events::{Failure, text};

use crate::{pool::lock, rows::Row};

const BAR: &str = "{bar:24} {pos}/{len}  {rate}  {msg}  {eta} left";
/// For a pipe that has not ended, whose length nobody knows.
const SPINNER: &str = "{spinner} {pos} done  {rate}  {msg}";

/// Every record may give the same warning. Past this many different ones, no more are shown.
const MOST_WARNINGS: usize = 20;

#[derive(Clone)]
pub struct Progress {
    bar: ProgressBar,
    /// Stdin and its size, if it is a file: how far it has been read gives the likely total.
    source: Option<Arc<(File, u64)>>,
    shares_screen: bool,
    tally: Arc<Mutex<Tally>>,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub rows: u64,
    pub failed: u64,
    pub first_error: Option<String>,
    /// Why the input could not be read to its end.
    pub unreadable: Option<Failure>,
    read: u64,
    reused: u64,
    cost: f64,
    is_unpriced: bool,
    warnings: HashSet<String>,
}

impl Progress {
    pub fn start() -> Self {
        let bar = ProgressBar::no_length();
        let source = (!bar.is_hidden()).then(sized_stdin).flatten().map(Arc::new);
        if !bar.is_hidden() {
            bar.set_style(style(if source.is_some() { BAR } else { SPINNER }));
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self { bar, source, shares_screen: io::stdout().is_terminal(), tally: Arc::default() }
    }

    pub fn read_one(&self) {
        let mut tally = lock(&self.tally);
        tally.read += 1;
        if let Some((file, size)) = self.source.as_deref()
            && let Ok(at @ 1..) = (&*file).stream_position()
        {
            self.bar.set_length(tally.read.saturating_mul(*size) / at);
        }
    }

    pub fn read_all(&self, unreadable: Option<Failure>) {
        let mut tally = lock(&self.tally);
        tally.unreadable = unreadable;
        self.bar.set_length(tally.read);
        self.bar.set_style(style(BAR));
    }

    pub fn count(&self, Row { reply, is_reused, .. }: &Row) {
        let mut tally = lock(&self.tally);
        tally.rows += 1;
        if let Some(failure) = &reply.error {
            tally.failed += 1;
            tally.first_error.get_or_insert_with(|| failure.message.clone());
        }
        if *is_reused {
            tally.reused += 1;
        } else {
            tally.cost += reply.cost.unwrap_or(0.0);
            tally.is_unpriced |= reply.cost.is_none() && reply.error.is_none();
        }
        if !self.bar.is_hidden() {
            self.bar.set_message(tally.to_string());
            self.bar.inc(1);
            if *is_reused {
                // These come at once, and say nothing of how long the rest will take.
                self.bar.reset_eta();
            }
        }
    }

    pub fn warn(&self, warning: String) {
        let warnings = &mut lock(&self.tally).warnings;
        if warnings.len() < MOST_WARNINGS && warnings.insert(warning.clone()) {
            self.bar.suspend(|| text::complain(warning));
        }
    }

    /// Runs `print`, which writes to stdout, with the bar out of its way.
    pub fn around<T>(&self, print: impl FnOnce() -> T) -> T {
        if self.shares_screen { self.bar.suspend(print) } else { print() }
    }

    pub fn finish(self) -> Tally {
        self.bar.finish_and_clear();
        lock(&self.tally).clone()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_unpriced {
            true => f.write_str("cost unknown")?,
            false => write!(f, "${:.4}", self.cost)?,
        }
        for (count, what) in [(self.reused, "from the journal"), (self.failed, "failed")] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        Ok(())
    }
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn fmt::Write| {
        _ = write!(out, "{:.1}/s", state.per_sec())
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    style.with_key("rate", rate)
}

fn sized_stdin() -> Option<(File, u64)> {
    let file = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    let size = file.metadata().ok().filter(|meta| meta.is_file())?.len();
    Some((file, size))
}

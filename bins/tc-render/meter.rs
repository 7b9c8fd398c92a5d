//! What a turn is taking: the spinner while it runs, and the closing line.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tc_events::Usage;

use crate::{
    line::Line,
    theme::{ACCENT, DIM},
};

pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

pub struct Meter {
    started: Instant,
    /// The closing line goes by the transcript's clock, so that a replay says the same.
    pub first_stamp: Option<Timestamp>,
    /// The sum of the turn's responses.
    total: Option<Usage>,
    has_unknown_price: bool,
}

impl Meter {
    pub fn start() -> Self {
        Self { started: Instant::now(), first_stamp: None, total: None, has_unknown_price: false }
    }

    pub fn add(&mut self, usage: Usage) {
        let total = self.total.get_or_insert_default();
        total.input = total.input.saturating_add(usage.input).saturating_add(usage.cache_write);
        total.output = total.output.saturating_add(usage.output);
        total.cache_read = total.cache_read.saturating_add(usage.cache_read);
        match usage.cost {
            Some(cost) => *total.cost.get_or_insert_default() += cost,
            None => self.has_unknown_price = true,
        }
        if usage.purpose.is_none() || total.model.is_empty() {
            total.model = usage.model;
        }
    }

    pub fn spinner(&self, label: &str) -> Line {
        let elapsed = self.started.elapsed();
        let frame = (elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len();
        Line::new(SPINNER[frame], ACCENT).with(&format!(" {label} · {}", time(elapsed, 0)), DIM)
    }

    /// A turn that asked no model has none.
    pub fn closing_line(&self, last_stamp: Option<Timestamp>) -> Option<Line> {
        let total = self.total.as_ref()?;
        let input = tokens(total.input.saturating_add(total.cache_read));
        let input = match total.cache_read {
            0 => format!("{input} in"),
            cached => format!("{input} in ({} cached)", tokens(cached)),
        };
        let bound = if self.has_unknown_price { "over " } else { "" };
        let cost = total.cost.map(|cost| format!("{bound}{}", dollars(cost)));
        let took = self.first_stamp.zip(last_stamp).and_then(|(first, last)| {
            let millis = (last.as_millisecond() - first.as_millisecond()).try_into().ok()?;
            Some(time(Duration::from_millis(millis), 1))
        });
        let model = Some(total.model.clone()).filter(|name| !name.is_empty());
        let parts = [model, Some(input), Some(format!("{} out", tokens(total.output))), cost, took];
        Some(Line::new(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "), DIM))
    }
}

fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

fn dollars(cost: f64) -> String {
    match cost {
        0.0 => "$0".into(),
        ..0.0001 => "<$0.0001".into(),
        ..1.0 => format!("${cost:.4}"),
        _ => format!("${cost:.2}"),
    }
}

fn time(time: Duration, decimals: usize) -> String {
    match time.as_secs() {
        0..60 => format!("{:.decimals$}s", time.as_secs_f64()),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

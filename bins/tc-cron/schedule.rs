//! When a job is due.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tc_events::{Class, Failure, Result};

const FORMS: &str = "write a cron expression (\"0 9 * * 1-5\"), an interval (\"every 2h\") or one \
                     time (\"in 20m\", \"17:30\", \"2031-04-09 17:30\")";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Cron,
    Every,
    At,
}

pub enum Schedule {
    Cron(Box<Cron>, TimeZone),
    /// So many seconds apart, counted from a start.
    Every(i64, Timestamp),
    At(Timestamp),
}

impl Kind {
    /// What a schedule looks like.
    pub fn of(text: &str) -> Self {
        let text = text.trim().to_lowercase();
        if text.starts_with('+') || text.starts_with("in ") || text.starts_with("at ") {
            Self::At
        } else if text.starts_with("every ") || seconds(&text).is_ok() && !text.contains(':') {
            Self::Every
        } else if text.starts_with('@') || text.contains('*') || text.split_whitespace().count() > 4
        {
            Self::Cron
        } else {
            Self::At
        }
    }
}

impl Schedule {
    /// Intervals, and times such as `in 20m`, count from `start`.
    pub fn parse(kind: Kind, text: &str, start: Timestamp, zone: &TimeZone) -> Result<Self> {
        let text = text.trim();
        let parsed = match kind {
            Kind::Cron => expression(text).map(|cron| Self::Cron(cron.into(), zone.clone())),
            Kind::Every => seconds(without(text, "every ")).map(|step| Self::Every(step, start)),
            Kind::At => moment(without(text, "at "), start, zone).map(Self::At),
        };
        parsed.map_err(|cause| {
            Failure::new(Class::Usage, format!("{text:?} is no schedule: {cause}; {FORMS}"))
        })
    }

    /// Its first time that is later than `after`.
    pub fn next(&self, after: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(cron, zone) => {
                let next = cron.find_next_occurrence(&after.to_zoned_datetime(zone.clone()), false);
                Some(next.ok()?.timestamp())
            }
            Self::Every(step, start) => {
                let steps = after.duration_since(*start).as_secs().div_euclid(*step) + 1;
                start.checked_add(SignedDuration::from_secs(steps.checked_mul(*step)?)).ok()
            }
            Self::At(time) => Some(*time).filter(|time| *time > after),
        }
    }
}

/// Five fields, as in a crontab. A job whose hour and minute have no `*` runs once when the
/// clocks change, as it does there.
fn expression(text: &str) -> Result<Cron, String> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    let parser = parser.sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(text).map_err(|error| error.to_string().trim_end_matches('.').into())
}

fn seconds(text: &str) -> Result<i64, String> {
    let text = text.trim().to_lowercase();
    // `every hour` has no count.
    let span = text.parse::<Span>().or_else(|_| format!("1 {text}").parse()).ok();
    let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let seconds = length.map(|length| length.as_secs()).filter(|seconds| *seconds > 0);
    seconds.ok_or_else(|| "a length of time is a count of s, m, h, d or w, from 1s".into())
}

fn moment(text: &str, start: Timestamp, zone: &TimeZone) -> Result<Timestamp, String> {
    let local = |time: civil::DateTime| Ok(time.to_zoned_datetime(zone.clone())?.timestamp());
    let wait = seconds(without(text, "in ").trim_start_matches('+')).ok();
    let time = if let Ok(exact) = text.parse() {
        Ok(exact)
    } else if let Ok(time) = text.parse() {
        local(time)
    } else if let Some(time) = next_time(&text.to_lowercase(), zone.to_datetime(start)) {
        local(time)
    } else {
        start.checked_add(SignedDuration::from_secs(wait.ok_or("it is not a time")?))
    };
    time.map_err(|error: jiff::Error| error.to_string())
}

/// A time of day, after a date or `tomorrow`. Alone, it is the next such time.
fn next_time(text: &str, now: civil::DateTime) -> Option<civil::DateTime> {
    let tomorrow = now.date().tomorrow().ok()?;
    if let Some(time) = time_of_day(text) {
        return Some(if time > now.time() { now.date() } else { tomorrow }.to_datetime(time));
    }
    let (day, time) = text.split_once(' ')?;
    let day = match day {
        "today" => now.date(),
        "tomorrow" => tomorrow,
        date => date.parse().ok()?,
    };
    Some(day.to_datetime(time_of_day(without(time, "at "))?))
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    let text = text.replace(' ', "");
    let forms = ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"];
    forms.into_iter().find_map(|form| civil::Time::strptime(form, &text).ok())
}

fn without<'a>(text: &'a str, word: &str) -> &'a str {
    match text.split_at_checked(word.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(word) => rest.trim_start(),
        _ => text,
    }
}

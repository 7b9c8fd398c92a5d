//! Finds the days that a query speaks of.

use std::ops::Range;

use jiff::{ToSpan, civil::Date};

use crate::english::MONTHS;

/// Stands in for a year that was not given, since it has every day.
const LEAP_YEAR: i16 = 2000;

/// Some days in a row.
#[derive(Debug, PartialEq)]
pub struct Period {
    pub first: Date,
    pub last: Date,
    /// Without one, these days of any year are meant.
    pub has_year: bool,
    /// Which of the query's words named it.
    pub words: Range<usize>,
}

/// The first period that `words` name.
pub fn find(words: &[&str], today: impl Fn() -> Date) -> Option<Period> {
    let written = (0..words.len()).find_map(|at| numeric(words, at).or_else(|| named(words, at)));
    written.or_else(|| (0..words.len()).find_map(|at| relative(words, at, &today)))
}

/// 2031-04-09 and 2031-04. Forms that start with the day or the month could mean either.
fn numeric(words: &[&str], at: usize) -> Option<Period> {
    let two_digits = |at| words.get(at).filter(|word: &&&str| word.len() == 2)?.parse().ok();
    let (year, month) = (year(words[at])?, two_digits(at + 1)?);
    let day = two_digits(at + 2);
    period(Some(year), month, day, at..at + 2 + usize::from(day.is_some()))
}

/// April, Apr 9, 9th of April, each with a year or without.
fn named(words: &[&str], at: usize) -> Option<Period> {
    let word = words[at];
    let month = MONTHS.iter().position(|month| word.len() >= 3 && month.starts_with(word))?;
    let before = at.saturating_sub(if words[..at].ends_with(&["of"]) { 2 } else { 1 });
    let mut span = at..at + 1;
    let mut day = day_of_month(words[before]);
    if day.is_some() {
        span.start = before;
    } else {
        day = words.get(span.end).and_then(|word| day_of_month(word));
        span.end += usize::from(day.is_some());
    }
    let year = words.get(span.end).and_then(|word| year(word));
    span.end += usize::from(year.is_some());
    // Alone, "may", "march", "april" and "jan" are as likely a verb or a person.
    let leads_to_a_time = ["in", "of", "during", "last", "this", "early", "mid", "late"];
    let is_a_date = span.len() > 1 || leads_to_a_time.contains(&words[at.saturating_sub(1)]);
    is_a_date.then(|| period(year, month as i8 + 1, day, span))?
}

fn relative(words: &[&str], at: usize, today: impl Fn() -> Date) -> Option<Period> {
    let monday = || today() - today().weekday().to_monday_zero_offset().days();
    let month = |day: Date| (day.first_of_month(), day.last_of_month());
    let ((first, last), length) = match words[at..] {
        ["today", ..] => ((today(), today()), 1),
        ["yesterday", ..] => ((today() - 1.day(), today() - 1.day()), 1),
        ["this", "week", ..] => ((monday(), today()), 2),
        ["last", "week", ..] => ((monday() - 7.days(), monday() - 1.day()), 2),
        ["this", "month", ..] => (month(today()), 2),
        ["last", "month", ..] => (month(today() - 1.month()), 2),
        _ => return None,
    };
    Some(Period { first, last, has_year: true, words: at..at + length })
}

fn period(year: Option<i16>, month: i8, day: Option<i8>, words: Range<usize>) -> Option<Period> {
    let first = Date::new(year.unwrap_or(LEAP_YEAR), month, day.unwrap_or(1)).ok()?;
    let last = if day.is_some() { first } else { first.last_of_month() };
    Some(Period { first, last, has_year: year.is_some(), words })
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1900..2200).contains(year))
}

fn day_of_month(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
    digits.unwrap_or(word).parse().ok().filter(|day| (1..=31).contains(day))
}

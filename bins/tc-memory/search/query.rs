//! What a query asks for: its terms, and the authors and days that it names.

use std::collections::HashSet;

use jiff::{ToSpan, civil::Date};

use super::dates::{self, Period};
use crate::{
    english::FUNCTION_WORDS,
    store::{Key, Place, Scope, Sql},
    words,
};

/// How many different words of a query are looked up.
const MOST_WORDS: usize = 256;

/// How many of those count: the rarest, one for each bit of a [`super::matches::Terms`].
const MOST_TERMS: usize = 32;

/// The weight left to a word that names the author or the date, and to half a Chinese word.
const MINOR: f32 = 0.25;

/// The weight left to a word's kin, where some memory has the word itself.
const KIN: f32 = 0.35;

/// A word that this many memories have needs no kin, and would be a slow and poor one itself.
const COMMON: usize = 500;

/// The fewest bytes that words must share to be kin, and the fewest in half a compound.
const SHORTEST_START: usize = 4;
const SHORTEST_PART: usize = 3;

/// The score for being by the first author named; later ones get half.
const BY_AUTHOR: f32 = 2.5;

/// The score for being dated within the days named.
const WITHIN_PERIOD: f32 = 4.1;

/// The score for being dated just after them, as things are written down once they have happened.
const AFTER_PERIOD: f32 = 1.5;
const FADING_DAYS: f32 = 7.0;
const DAYS_AFTER: i32 = 14;

/// A word of the query that some memories have.
pub struct Term {
    pub stem: String,
    pub weight: f32,
    pub places: Vec<Place>,
}

/// A query, with what the index has for each part of it.
#[derive(Default)]
pub struct Query {
    pub terms: Vec<Term>,
    /// The memories of each author that it names.
    pub authors: Vec<Vec<Place>>,
    /// The memories of the days that it names, with their scores, in the order of their places.
    pub dated: Vec<(Place, f32)>,
}

impl Query {
    /// Looks up the words of a query.
    pub fn new(scope: &Scope, words: &[&str], today: impl Fn() -> Date) -> Sql<Self> {
        let mut query = Self::default();
        let period = dates::find(words, today);
        let date_words = period.as_ref().map_or(&[][..], |period| &words[period.words.clone()]);
        for word in telling(words) {
            let is_part = words.len() > 1 && is_one_character(word);
            let by_author = if is_part { Vec::new() } else { scope.places(Key::Author(word))? };
            let is_minor = is_part || date_words.contains(&word) || !by_author.is_empty();
            query.add_term(scope, word, if is_minor { MINOR } else { 1.0 })?;
            // A first name and a surname are one author.
            if !by_author.is_empty() && !query.authors.contains(&by_author) {
                query.authors.push(by_author);
            }
        }
        query.add_compounds(scope, words)?;
        query.balance();
        if let Some(period) = period {
            query.dated = dated(scope, &period)?;
        }
        Ok(query)
    }

    /// What a memory gains by its author and its date.
    pub fn circumstances(&self, place: Place) -> f32 {
        let by_author = match self.authors.iter().position(|it| it.binary_search(&place).is_ok()) {
            Some(0) => BY_AUTHOR,
            Some(_) => BY_AUTHOR / 2.0,
            None => 0.0,
        };
        by_author + super::score_at(&self.dated, place)
    }

    /// The most that [`Self::circumstances`] gives.
    pub fn best_circumstances(&self) -> f32 {
        let by_date = self.dated.iter().map(|(_, score)| *score).fold(0.0, f32::max);
        by_date + if self.authors.is_empty() { 0.0 } else { BY_AUTHOR }
    }

    fn add_term(&mut self, scope: &Scope, word: &str, share: f32) -> Sql<()> {
        let stem = words::stem(word);
        if self.has(&stem) {
            return Ok(());
        }
        let places = scope.places(Key::Word(&stem))?;
        let mut kin = if places.len() < COMMON { kin(scope, &stem)? } else { Vec::new() };
        kin.retain(|place| places.binary_search(place).is_err());
        let (own, all) = (places.len(), places.len() + kin.len());
        let share_of_kin = if places.is_empty() { share } else { share * KIN };
        self.push(scope, &stem, share_of_kin, all, kin);
        self.push(scope, &stem, share, own, places);
        Ok(())
    }

    /// "log file" finds "logfile", and an unknown "logfile" finds "log file".
    fn add_compounds(&mut self, scope: &Scope, words: &[&str]) -> Sql<()> {
        let words = &words[..words.len().min(MOST_TERMS)];
        let is_plain = |word: &str| word.bytes().all(|c| c.is_ascii_lowercase());
        for pair in words.windows(2).filter(|pair| !FUNCTION_WORDS.contains(pair[0])) {
            let joined = words::stem(&pair.concat());
            if pair.iter().all(|word| word.len() > 1 && is_plain(word)) && !self.has(&joined) {
                let places = scope.places(Key::Word(&joined))?;
                self.push(scope, &joined, 1.0, places.len(), places);
            }
        }
        for word in words.iter().filter(|word| is_plain(word) && !FUNCTION_WORDS.contains(*word)) {
            let stem = words::stem(word);
            if scope.has(Key::Word(&stem))? {
                continue;
            }
            for at in SHORTEST_PART..(word.len() + 1).saturating_sub(SHORTEST_PART) {
                let parts = [&word[..at], &word[at..]].map(words::stem);
                let places = scope.places_with_all(parts.iter().map(|part| Key::Word(part)))?;
                self.push(scope, &stem, 1.0, places.len(), places);
            }
        }
        Ok(())
    }

    fn has(&self, stem: &str) -> bool {
        self.terms.iter().any(|term| term.stem == stem)
    }

    /// Its weight is BM25's inverse document frequency, for a word that `count` memories have.
    fn push(&mut self, scope: &Scope, stem: &str, share: f32, count: usize, places: Vec<Place>) {
        if !places.is_empty() {
            let rarity = ((scope.size as f32 + 1.0) / (count as f32 + 0.5)).ln();
            let weight = share * rarity.max(f32::EPSILON);
            self.terms.push(Term { stem: stem.into(), weight, places });
        }
    }

    /// Scales the weights, so that words count about as much against an author or a date
    /// whatever the length of the query and the size of the store. Rare words keep a little more.
    fn balance(&mut self) {
        const USUAL_LENGTH: f32 = 7.0;
        self.terms.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        self.terms.truncate(MOST_TERMS);
        let length = self.terms.iter().map(|term| term.weight.powi(2)).sum::<f32>().sqrt();
        let scale = length.powf(0.7) * USUAL_LENGTH.powf(0.3);
        self.terms.iter_mut().for_each(|term| term.weight /= scale);
    }
}

/// The memories with a word that starts with `stem`, or that `stem` starts with: no rule of
/// suffixes joins "paint" to "painter", or "config" to "configuration".
fn kin(scope: &Scope, stem: &str) -> Sql<Vec<Place>> {
    if stem.len() < SHORTEST_START || stem.ends_with(char::is_numeric) {
        return Ok(Vec::new());
    }
    let mut places = scope.places(Key::WordStart(stem))?;
    for end in (SHORTEST_START..stem.len()).filter(|_| stem.is_ascii()) {
        let shorter = Key::Word(&stem[..end]);
        if !scope.has_at_least(COMMON, shorter)? {
            places.extend(scope.places(shorter)?);
        }
    }
    places.sort_unstable();
    places.dedup();
    Ok(places)
}

/// The different words that tell of the subject; in "to be or not to be", all of them.
fn telling<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_syllable = |word: &str| is_one_character(word) && word.starts_with(words::is_kana);
    let tells = |word: &str| !FUNCTION_WORDS.contains(word) && !is_syllable(word);
    let none_tells = !words.iter().any(|word| tells(word));
    let mut seen = HashSet::new();
    let chosen = words.iter().copied().filter(|word| none_tells || tells(word));
    chosen.filter(|word| seen.insert(*word)).take(MOST_WORDS).collect()
}

fn is_one_character(word: &str) -> bool {
    word.strip_prefix(words::is_unspaced) == Some("")
}

fn dated(scope: &Scope, period: &Period) -> Sql<Vec<(Place, f32)>> {
    let within = period.first.series(1.day()).take_while(|day| *day <= period.last);
    let after = (1..=DAYS_AFTER)
        .map(|days| (period.last + days.days(), AFTER_PERIOD * (-days as f32 / FADING_DAYS).exp()));
    let mut dated = Vec::new();
    for (day, score) in within.map(|day| (day, WITHIN_PERIOD)).chain(after) {
        let key = if period.has_year { Key::Day(day) } else { Key::Anniversary(day) };
        dated.extend(scope.places(key)?.into_iter().map(|place| (place, score)));
    }
    dated.sort_by_key(|(place, _)| *place);
    Ok(dated)
}

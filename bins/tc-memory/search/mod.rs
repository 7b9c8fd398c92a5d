//! Search, in two passes: the index picks some hundreds of candidates, and then each is read.
//!
//! The scores in this folder add up, and were fitted together: `man/tc-memory.1.md` says how.

mod best;
mod dates;
mod matches;
mod query;
mod reading;

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;

use self::{best::Best, matches::Matches, query::Query, reading::Reading};
use crate::{
    record::Record,
    store::{Key, Place, Scope, Sql, begins_thread},
    words,
};

/// How many more places than hits are picked: by words, by circumstances and by meaning, each.
const SPARE_CANDIDATES: usize = 90;

/// A good score by words. Where the best is lower, meaning decides more.
const GOOD_SCORE: f32 = 8.0;

/// Below this cosine, texts have nothing to do with each other.
const UNRELATED: f32 = 0.2;

/// What to find.
pub struct Search<'a> {
    pub text: &'a str,
    pub limit: usize,
    /// A hit has all of these.
    pub tags: &'a [String],
    /// Each memory's cosine with the query, in the order of their places; or none.
    pub cosines: Vec<(Place, f32)>,
    /// The share of the cosines in the score.
    pub vector_weight: f32,
}

impl Search<'_> {
    /// The hits, best first.
    pub fn run(&self, scope: &Scope, today: impl Fn() -> Date) -> Sql<Vec<Record>> {
        let folded = words::fold(self.text);
        let words = words::split(&folded);
        let query = Query::new(scope, &words, today)?;
        let matches = Matches::new(&query.terms);
        let candidates = self.candidates(scope, &query, &matches)?;

        let mut records = with_those_before(scope, &candidates)?;
        let text_at = |place| records.get(&place).map(|record| record.text.as_str());
        let reading = Reading::new(&folded, &words, &query.terms, &matches);
        let score = |&place: &Place| {
            let by_text = reading.score(place, text_at(place)?, text_at(place - 1));
            Some((place, matches.score(place) + query.circumstances(place) + by_text))
        };
        let scored = self.blend(candidates.iter().filter_map(score).collect());

        let hit = |(place, score): (Place, f32)| {
            let score = Some((score * 1000.0).round() / 1000.0);
            Some(Record { score, ..records.remove(&place)? })
        };
        Ok(Best::of(self.limit, scored.into_iter()).into_iter().filter_map(hit).collect())
    }

    fn candidates(&self, scope: &Scope, query: &Query, matches: &Matches) -> Sql<BTreeSet<Place>> {
        let tagged = match self.tags {
            [] => None,
            tags => Some(scope.places_with_all(tags.iter().map(|tag| Key::Tag(tag)))?),
        };
        let is_wanted =
            |place: Place| tagged.as_ref().is_none_or(|it| it.binary_search(&place).is_ok());
        let count = self.limit.saturating_add(SPARE_CANDIDATES);
        let mut by_words = Best::new(count);
        let bonus = |place| is_wanted(place).then(|| query.circumstances(place));
        matches.offer(&mut by_words, query.best_circumstances(), bonus);
        let mut candidates = BTreeSet::from_iter(by_words.into_sorted().iter().map(|it| it.0));

        // These may have none of the words.
        let mut others = Vec::new();
        for place in &candidates {
            others.extend(scope.places_within(place - 2, place + 2)?);
        }
        others.extend(query.dated.iter().map(|(place, _)| place));
        if candidates.len() < self.limit {
            others.extend(query.authors.iter().flatten());
        }
        others.sort_unstable();
        others.dedup();
        others.retain(|place| !candidates.contains(place));
        let scored = |place| Some((place, bonus(place)? + matches.score(place)));
        let others = Best::of(count, others.into_iter().filter_map(scored));

        let related = |(place, cosine): &(Place, f32)| *cosine > UNRELATED && is_wanted(*place);
        let by_meaning = Best::of(count, self.cosines.iter().copied().filter(related));
        candidates.extend(others.iter().chain(&by_meaning).map(|(place, _)| place));
        Ok(candidates)
    }

    /// Brings both kinds of score to a range of 0 to 1, and weighs them.
    fn blend(&self, mut scored: Vec<(Place, f32)>) -> Vec<(Place, f32)> {
        let highest = |all: &[(Place, f32)], least| all.iter().map(|it| it.1).fold(least, f32::max);
        let best_by_words = highest(&scored, GOOD_SCORE);
        // Models differ in the cosine that they give to any two texts, so that is taken off.
        let usual =
            self.cosines.iter().map(|it| it.1).sum::<f32>() / (self.cosines.len() + 1) as f32;
        let range = highest(&self.cosines, UNRELATED) - usual;
        let share = if self.cosines.is_empty() { 0.0 } else { self.vector_weight };
        for (place, score) in &mut scored {
            let by_meaning = ((score_at(&self.cosines, *place) - usual) / range).max(0.0);
            *score = (1.0 - share) * (*score / best_by_words) + share * by_meaning;
        }
        scored
    }
}

fn with_those_before(scope: &Scope, places: &BTreeSet<Place>) -> Sql<BTreeMap<Place, Record>> {
    let wanted: BTreeSet<Place> = places
        .iter()
        .flat_map(|&place| [place - i64::from(!begins_thread(place)), place])
        .collect();
    let mut records = BTreeMap::new();
    for place in wanted {
        records.extend(scope.at(place)?.map(|record| (place, record)));
    }
    Ok(records)
}

/// A place's score in a list that is in the order of places, or 0.
fn score_at(scored: &[(Place, f32)], place: Place) -> f32 {
    scored.binary_search_by_key(&place, |it| it.0).map_or(0.0, |at| scored[at].1)
}

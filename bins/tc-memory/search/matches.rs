//! Scores a place by the query's terms in it and around it, from the index alone.
//!
//! What answers a question often lacks its words: they are in the line before, or in the thread.

use super::{best::Best, query::Term};
use crate::store::{Place, thread_of};

/// The score for a term's weight, by where it is. A term counts in each ring that holds it.
const IN_ITSELF: f32 = 2.3;
const WITHIN_TWO: f32 = 1.3;
const NEARBY: f32 = 1.2;
const IN_THREAD: f32 = 1.2;

/// And for a term that the memory lacks, but follows on from.
const ONE_BEFORE: f32 = 0.8;
const TWO_BEFORE: f32 = 0.6;

/// How far "nearby" goes, each way.
const REACH_BACK: i64 = 3;
const REACH_ON: i64 = 5;

/// A set of the query's terms, as bits.
pub type Terms = u32;

/// Every place that has a term.
pub struct Matches {
    weights: Vec<f32>,
    /// In the order of their places.
    all: Vec<Match>,
}

struct Match {
    place: Place,
    terms: Terms,
    thread_score: f32,
}

impl Matches {
    /// Merges the places of all terms.
    pub fn new(terms: &[Term]) -> Self {
        let mut all = Vec::with_capacity(terms.iter().map(|term| term.places.len()).sum());
        let mut rests: Vec<&[Place]> = terms.iter().map(|term| term.places.as_slice()).collect();
        while let Some(place) = rests.iter().filter_map(|rest| rest.first().copied()).min() {
            let mut terms = 0;
            for (bit, rest) in rests.iter_mut().enumerate() {
                let is_here = rest.first() == Some(&place);
                terms |= Terms::from(is_here) << bit;
                *rest = &rest[usize::from(is_here)..];
            }
            all.push(Match { place, terms, thread_score: 0.0 });
        }
        let weights: Vec<f32> = terms.iter().map(|term| term.weight).collect();
        for thread in all.chunk_by_mut(in_one_thread) {
            let score = thread_score(thread, &weights);
            thread.iter_mut().for_each(|it| it.thread_score = score);
        }
        Self { weights, all }
    }

    /// Offers each place that has a term, with its score and its `bonus`, which is `most_bonus`
    /// at most. Most places are passed over unscored, as they could not be among the best.
    pub fn offer(&self, best: &mut Best, most_bonus: f32, bonus: impl Fn(Place) -> Option<f32>) {
        let mut start = self.all.len();
        for thread in self.all.chunk_by(in_one_thread).rev() {
            start -= thread.len();
            let around = self.weight(terms_of(thread));
            // The last bit is for rounding, which differs with the order of a sum.
            let most_shared = (ONE_BEFORE + TWO_BEFORE + WITHIN_TWO + NEARBY) * around
                + IN_THREAD * thread[0].thread_score
                + most_bonus
                + 1e-4;
            let most = |own| most_shared + (IN_ITSELF - ONE_BEFORE - TWO_BEFORE) * own;
            if !best.may_take(most(around)) {
                continue;
            }
            for (at, it) in thread.iter().enumerate() {
                if best.may_take(most(self.weight(it.terms)))
                    && let Some(bonus) = bonus(it.place)
                {
                    best.offer(it.place, self.score_from(start + at, it.place) + bonus);
                }
            }
        }
    }

    /// The score of any place.
    pub fn score(&self, place: Place) -> f32 {
        self.score_from(self.all.partition_point(|it| it.place < place), place)
    }

    /// The terms at a place.
    pub fn at(&self, place: Place) -> Terms {
        self.all.binary_search_by_key(&place, |it| it.place).map_or(0, |at| self.all[at].terms)
    }

    /// The weight of some terms together.
    pub fn weight(&self, terms: Terms) -> f32 {
        members(terms).map(|term| self.weights[term]).sum()
    }

    /// `next` is the first match that is not before `place`.
    fn score_from(&self, next: usize, place: Place) -> f32 {
        let start = next.saturating_sub(REACH_BACK as usize);
        let end = self.all.len().min(next + REACH_ON as usize + 1);
        let (mut own, mut one_before, mut two_before) = (0, 0, 0);
        let (mut within_two, mut nearby, mut thread_score) = (0, 0, 0.0);
        for other in &self.all[start..end] {
            if thread_of(other.place) != thread_of(place) {
                continue;
            }
            thread_score = other.thread_score;
            let offset = other.place - place;
            match offset {
                0 => own = other.terms,
                -1 => one_before = other.terms,
                -2 => two_before = other.terms,
                _ => {}
            }
            if offset.abs() <= 2 {
                within_two |= other.terms;
            }
            if (-REACH_BACK..=REACH_ON).contains(&offset) {
                nearby |= other.terms;
            }
        }
        IN_ITSELF * self.weight(own)
            + ONE_BEFORE * self.weight(one_before & !own)
            + TWO_BEFORE * self.weight(two_before & !own)
            + WITHIN_TWO * self.weight(within_two)
            + NEARBY * self.weight(nearby)
            + IN_THREAD * thread_score
    }
}

fn in_one_thread(a: &Match, b: &Match) -> bool {
    thread_of(a.place) == thread_of(b.place)
}

/// Each further memory with a term adds less, as each further use of a word does in BM25.
fn thread_score(thread: &[Match], weights: &[f32]) -> f32 {
    let score = |term: usize| {
        let count = thread.iter().map(|it| it.terms >> term & 1).sum::<u32>() as f32;
        weights[term] * count / (count + 1.0)
    };
    members(terms_of(thread)).map(score).sum()
}

fn terms_of(thread: &[Match]) -> Terms {
    thread.iter().fold(0, |terms, it| terms | it.terms)
}

/// The position in the query of each term of a set.
pub fn members(mut terms: Terms) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (terms != 0).then(|| terms.trailing_zeros())?;
        terms &= terms - 1;
        Some(lowest as usize)
    })
}

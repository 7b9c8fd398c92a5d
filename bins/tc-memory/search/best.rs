//! Keeps the best few of many scores.

use crate::store::Place;

/// The highest scores so far. Of two equals, the newer is more likely still true.
pub struct Best {
    count: usize,
    kept: Vec<(Place, f32)>,
    /// `count` of those kept have this score or more.
    floor: f32,
}

impl Best {
    pub fn new(count: usize) -> Self {
        Self { count, kept: Vec::new(), floor: f32::NEG_INFINITY }
    }

    /// The `count` highest of some scores, in order.
    pub fn of(count: usize, scored: impl Iterator<Item = (Place, f32)>) -> Vec<(Place, f32)> {
        let mut best = Self::new(count);
        scored.for_each(|(place, score)| best.offer(place, score));
        best.into_sorted()
    }

    pub fn may_take(&self, score: f32) -> bool {
        score >= self.floor
    }

    pub fn offer(&mut self, place: Place, score: f32) {
        if self.may_take(score) {
            self.kept.push((place, score));
            if self.kept.len() / 2 > self.count {
                self.trim();
                self.floor = self.kept.last().map_or(f32::INFINITY, |(_, score)| *score);
            }
        }
    }

    pub fn into_sorted(mut self) -> Vec<(Place, f32)> {
        self.trim();
        self.kept
    }

    fn trim(&mut self) {
        self.kept.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        self.kept.truncate(self.count);
    }
}

//! Notices a model that makes the same calls over and over.

use serde_json::Value;

/// The last response's calls, and how often they have been made in a row.
#[derive(Clone, Default)]
pub struct Repeats {
    calls: Vec<(String, Value)>,
    pub count: usize,
}

impl Repeats {
    /// Takes in a response's calls. Their order does not matter, nor that of their arguments.
    pub fn see(&mut self, calls: impl Iterator<Item = (String, Value)>) {
        let (mut distinct, mut total) = (Vec::new(), 0);
        for call in calls {
            total += 1;
            if !distinct.contains(&call) {
                distinct.push(call);
            }
        }
        let is_same =
            distinct.len() == self.calls.len() && distinct.iter().all(|it| self.calls.contains(it));
        let times = total / distinct.len().max(1);
        self.count = if is_same { self.count + times } else { times };
        self.calls = distinct;
    }

    /// The name of the first tool that is called.
    pub fn tool(&self) -> &str {
        self.calls.first().map_or("", |(name, _)| name)
    }
}

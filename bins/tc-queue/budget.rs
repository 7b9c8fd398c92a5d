//! `--max-cost` across hosts: one total on the server, which workers add to by compare-and-set.

use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use tc_events::{Class, Failure, Result};

use crate::store::{Store, Subjects};

impl Store {
    /// What the job has cost, in USD.
    pub async fn spent(&self, job: &Subjects) -> Result<f64> {
        Ok(self.total(job).await?.0)
    }

    /// Adds to what the job has cost, and gives the sum.
    pub async fn charge(&self, job: &Subjects, cost: f64) -> Result<f64> {
        let mut longest_wait = 1;
        loop {
            let (spent, revision) = self.total(job).await?;
            let sum = PublishMessage::build().payload((spent + cost).to_string().into());
            if self
                .put(&job.kept("cost", "usd"), sum.expected_last_subject_sequence(revision))
                .await?
            {
                return Ok(spent + cost);
            }
            longest_wait = 500.min(2 * longest_wait);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest_wait))).await;
        }
    }

    async fn total(&self, job: &Subjects) -> Result<(f64, u64)> {
        let last = self.get(&self.kept, &job.kept("cost", "usd")).await?;
        Ok(last.map_or((0.0, 0), |last| {
            (serde_json::from_slice(&last.payload).unwrap_or(f64::MAX), last.sequence)
        }))
    }
}

pub fn exhausted(limit: f64) -> Failure {
    Failure::new(
        Class::Budget,
        format!("the job has spent its --max-cost of ${limit}; raise it to go on"),
    )
}

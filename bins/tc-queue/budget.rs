//! `--max-cost` across hosts: one account on the server, which workers change by compare-and-set.

use std::{ops::RangeInclusive, time::Duration};

use async_nats::{Request, RequestErrorKind, Subscriber, jetstream::message::PublishMessage};
use serde::{Deserialize, Serialize};
use tc_config::{Settings, models};
use tc_events::{Class, Failure, OrFail, Result};
use tokio::time::sleep;

use crate::{
    job::encode,
    store::{Store, Subjects},
};

/// The cap on output that is assumed of a model whose own is not known.
const USUAL_MAX_TOKENS: u64 = 16_384;
/// A record that may need more than the least takes up to this share of what is free.
const SHARES: f64 = 8.0;
/// How long a record that waits for room goes between looks.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// In USD. What a dead worker held stays held, as its request may have been billed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Account {
    spent: f64,
    held: f64,
}

/// The money that one record has set aside.
pub struct Hold<'a> {
    store: &'a Store,
    job: &'a Subjects,
    pub amount: f64,
    /// While this lasts, others know that some of the money may come back.
    _presence: Subscriber,
}

impl<'a> Hold<'a> {
    /// Waits until the least that is wanted is free. Once no more can come free, it takes what
    /// there is. It gives nothing if that is no more than `too_little`.
    pub async fn take(
        store: &'a Store,
        job: &'a Subjects,
        limit: f64,
        wanted: RangeInclusive<f64>,
        too_little: f64,
    ) -> Result<Option<Self>> {
        let (mut backoff, (least, most)) = (Backoff::default(), wanted.into_inner());
        loop {
            let (account, revision) = read(store, job).await?;
            let room = limit - account.spent - account.held;
            if room < least && (is_held(store, job).await || read(store, job).await?.1 != revision)
            {
                continue;
            }
            let amount = (room / SHARES).clamp(least, most).min(room);
            if amount <= too_little {
                return Ok(None);
            }
            let _presence = store
                .client
                .subscribe(job.holders())
                .await
                .or_fail(Class::Timeout, &store.address)?;
            if write(store, job, Account { held: account.held + amount, ..account }, revision)
                .await?
            {
                return Ok(Some(Self { store, job, amount, _presence }));
            }
            drop(_presence);
            backoff.wait().await;
        }
    }

    /// Adds what the turn cost, and gives the rest back.
    pub async fn settle(self, cost: f64) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let (Account { spent, held }, revision) = read(self.store, self.job).await?;
            let account = Account { spent: spent + cost, held: (held - self.amount).max(0.0) };
            if write(self.store, self.job, account, revision).await? {
                return Ok(());
            }
            backoff.wait().await;
        }
    }
}

/// The most that one request of so many bytes can cost; no end of money if the price is unknown.
/// It is never 0, since `--max-cost=0` is refused.
pub fn worst_case(
    settings: &Settings,
    model: Option<&str>,
    bytes: usize,
    max_tokens: Option<u64>,
) -> f64 {
    let target =
        models::choose(settings, model).and_then(|name| models::resolve(settings, Some(&name)));
    let Some((price, model)) = target.ok().and_then(|it| Some((it.model.price?, it.model))) else {
        return f64::INFINITY;
    };
    let prompt = model.context_window.map_or(u64::MAX, u64::from).min(bytes as u64);
    let output = max_tokens
        .or(settings.agent.max_tokens)
        .into_iter()
        .chain(model.max_tokens.map(u64::from))
        .min();
    let (prompt_cost, token_cost) = price.worst_case(prompt);
    (prompt_cost + token_cost * output.unwrap_or(USUAL_MAX_TOKENS) as f64).max(1e-6)
}

/// Whether a living worker holds any. None answers: the server tells at once if none listens.
async fn is_held(store: &Store, job: &Subjects) -> bool {
    let asked =
        store.client.send_request(job.holders(), Request::new().timeout(Some(LOOK_AGAIN))).await;
    !asked.is_err_and(|error| error.kind() == RequestErrorKind::NoResponders)
}

async fn read(store: &Store, job: &Subjects) -> Result<(Account, u64)> {
    let Some(last) = store.get(&store.kept, &job.kept("cost", "usd")).await? else {
        return Ok(Default::default());
    };
    Ok((
        serde_json::from_slice(&last.payload).or_fail(Class::Storage, &last.subject)?,
        last.sequence,
    ))
}

async fn write(store: &Store, job: &Subjects, account: Account, revision: u64) -> Result<bool> {
    // With an id, a change that is sent again after its answer was lost is not made twice.
    let id = format!("{:x}", fastrand::u128(..));
    let message = PublishMessage::build().message_id(id).payload(encode(&account).into());
    store.put(&job.kept("cost", "usd"), message.expected_last_subject_sequence(revision)).await
}

pub fn exhausted(limit: f64) -> Failure {
    Failure::new(
        Class::Budget,
        format!("too little is left of the job's --max-cost of ${limit}; raise it to go on"),
    )
}

/// Ever longer random waits, so that workers that collide do not do so again.
#[derive(Default)]
struct Backoff {
    longest_ms: u64,
}

impl Backoff {
    async fn wait(&mut self) {
        self.longest_ms = (2 * self.longest_ms).clamp(4, 500);
        sleep(Duration::from_millis(fastrand::u64(..self.longest_ms))).await;
    }
}

//! The two streams on the server, and the subjects that a job has in them.
//!
//! `TINYCLAW_WORK` is a work queue of the records that wait. `TINYCLAW_JOBS` keeps the last
//! message of each subject: a job's options, results, large parts and cost.

use std::{
    collections::BTreeMap,
    fmt::Display,
    time::{Duration, Instant},
};

use async_nats::{
    Client,
    jetstream::{
        self, Context,
        consumer::{PullConsumer, pull},
        context::PublishErrorKind,
        message::{PublishMessage, StreamMessage},
        stream::{Config, LastRawMessageErrorKind, RetentionPolicy, Stream},
    },
};
use futures_util::TryStreamExt;
use tc_config::paths;
use tc_events::{Class, Failure, Result};
use tokio::time::sleep;

use crate::connect::Server;

/// How long a request is tried again: enough for a restart, or for a cluster to elect a leader.
const PATIENCE: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

/// What all of one job's subjects have in common.
#[derive(Clone)]
pub struct Subjects(String);

pub struct Store {
    pub client: Client,
    pub address: String,
    context: Context,
    pub work: Stream<()>,
    pub kept: Stream<()>,
}

impl Subjects {
    pub fn of(job: &str) -> Result<Self> {
        // A dot would split the name in two, and no name has a slash.
        Ok(Self(paths::file_name(job)?.replace('.', "/")))
    }

    /// For a subscription to every job.
    pub fn any() -> Self {
        Self("*".into())
    }

    /// The job and the key of a record that came from the work queue.
    pub fn split(subject: &str) -> Option<(Self, &str)> {
        let (job, key) = subject.strip_prefix("tinyclaw.work.")?.split_once('.')?;
        Some((Self(job.into()), key))
    }

    pub fn work(&self, key: &str) -> String {
        format!("tinyclaw.work.{}.{key}", self.0)
    }

    /// `kind` is `options`, `result`, `part`, `blob` or `cost`.
    pub fn kept(&self, kind: &str, name: &str) -> String {
        format!("tinyclaw.job.{}.{kind}.{name}", self.0)
    }

    /// In no stream: a worker listens here while it holds some of the job's money.
    pub fn holders(&self) -> String {
        format!("tinyclaw.holders.{}", self.0)
    }

    /// In no stream: a worker calls here while one of the job's records waits out a rate limit.
    pub fn pause(&self) -> String {
        format!("tinyclaw.pause.{}", self.0)
    }

    /// In no stream: it tells a submitter that a result is stored, and carries a small one.
    pub fn bell(&self, key: &str) -> String {
        format!("tinyclaw.done.{}.{key}", self.0)
    }
}

impl Store {
    /// Connects, and makes the streams if they are not there.
    pub async fn open(server: &Server) -> Result<Self> {
        let (client, address) = server.connect().await?;
        let info = client.server_info();
        if !info.jetstream && info.cluster.is_none() {
            let message = format!("the server at {address} has no JetStream; start it with -js");
            return Err(Failure::new(Class::Config, message));
        }
        let mut context = jetstream::new(client.clone());
        context.set_timeout(REQUEST_TIMEOUT);
        let stream = async |name: &str, subjects: &str, config| {
            let num_replicas = if info.cluster.is_some() { 3 } else { 1 };
            let config = Config {
                name: name.into(),
                subjects: vec![subjects.into()],
                num_replicas,
                ..config
            };
            persist(&address, || context.get_or_create_stream(config.clone())).await?;
            persist(&address, || context.get_stream_no_info(name)).await
        };
        let work = Config { retention: RetentionPolicy::WorkQueue, ..Config::default() };
        let kept = Config { max_messages_per_subject: 1, ..Config::default() };
        let work = stream("TINYCLAW_WORK", "tinyclaw.work.>", work).await?;
        let kept = stream("TINYCLAW_JOBS", "tinyclaw.job.>", kept).await?;
        Ok(Self { client, address, context, work, kept })
    }

    /// The one consumer that all workers share. A record goes to another after `claim` of silence.
    pub async fn consumer(&self, claim: Duration) -> Result<PullConsumer> {
        let config = pull::Config {
            durable_name: Some("workers".into()),
            ack_wait: claim,
            // The defaults would hold all the hosts together to 512 turns at once.
            max_waiting: 1 << 16,
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        persist(&self.address, || self.work.create_consumer(config.clone())).await
    }

    /// The last message of a subject.
    pub async fn get(&self, stream: &Stream<()>, subject: &str) -> Result<Option<StreamMessage>> {
        persist(&self.address, || async {
            match stream.get_last_raw_message_by_subject(subject).await {
                Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
                found => found.map(Some),
            }
        })
        .await
    }

    /// Stores a message. False means that it expected another to be its subject's last.
    pub async fn put(&self, subject: &str, message: PublishMessage) -> Result<bool> {
        persist(&self.address, || async {
            match self.context.send_publish(subject.to_owned(), message.clone()).await?.await {
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
                stored => stored.map(|_| true),
            }
        })
        .await
    }

    /// Each job's name, and how many of its records wait or are being run.
    pub async fn jobs(&self) -> Result<BTreeMap<String, usize>> {
        let mut jobs = BTreeMap::new();
        for (stream, filter, weight) in
            [(&self.kept, "tinyclaw.job.*.options.*", 0), (&self.work, ">", 1)]
        {
            let subjects: Vec<(String, usize)> = persist(&self.address, || async {
                stream.info_with_subjects(filter).await?.try_collect().await
            })
            .await?;
            for job in subjects.iter().filter_map(|(subject, _)| subject.split('.').nth(2)) {
                *jobs.entry(job.replace('/', ".")).or_default() += weight;
            }
        }
        Ok(jobs)
    }

    /// Takes a job's records off the work queue.
    pub async fn withdraw(&self, job: &Subjects) -> Result<u64> {
        self.purge(&self.work, &job.work("*")).await
    }

    /// Removes all of a job, and says whether there was anything.
    pub async fn remove(&self, job: &Subjects) -> Result<bool> {
        Ok(self.withdraw(job).await? + self.purge(&self.kept, &job.kept("*", "*")).await? > 0)
    }

    async fn purge(&self, stream: &Stream<()>, filter: &str) -> Result<u64> {
        Ok(persist(&self.address, || stream.purge().filter(filter).into_future()).await?.purged)
    }
}

async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
    address: &str,
    request: impl Fn() -> F,
) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match request().await.map_err(|error| error.to_string()) {
            Ok(answer) => return Ok(answer),
            Err(error) if Instant::now() > deadline => {
                return Err(Failure::new(
                    Class::Timeout,
                    format!("the queue at {address}: {error}"),
                ));
            }
            Err(_) => sleep(Duration::from_millis(250)).await,
        }
    }
}

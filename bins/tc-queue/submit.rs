//! The queue's end of `tinyclaw batch --queue`, which talks to it in events over pipes.
//!
//! Once connected it prints a `turn`, whose `run` is a hash of the job's options. Then each
//! `inbound` on stdin is a record, with its key for a `session`. As each gets its result, a bare
//! `inbound` with that key is printed, and the record's events down to `done`. A `done` on stdin
//! withdraws the records that wait. An `error` outside a record's events is the end of it all.

use std::{
    io::{self, Write},
    mem, process,
    sync::{Arc, Once},
    time::Duration,
};

use clap::Args;
use futures_util::StreamExt;
use tc_config::{Options, Settings, blobs, rule::Rule, secrets::Secrets};
use tc_events::{Class, Event, Failure, Inbound, Kind, Level, Log, OrFail, Reader, Result, Turn};
use tokio::time::{sleep, timeout};

use crate::{
    connect::Server,
    job::{JobOptions, Task, attachments, encode},
    store::{Store, Subjects},
};

/// A bell is lost if the connection is, so a result is also looked for this often.
const POLL: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Cli {
    #[arg(long)]
    job: String,
    #[command(flatten)]
    options: Options,
}

struct Submitter {
    store: Store,
    job: Subjects,
    /// The name that the job's options were saved under.
    options: String,
    secrets: Secrets,
    /// The server did not know the job, so it need not be asked about each record.
    is_new: bool,
    first_task: Once,
}

pub fn run(server: &Server, Cli { job, options }: &Cli) -> Result<u8> {
    let secrets = Secrets::gather(&Settings::load(&options.workspace()?)?);
    Rule::parse_all(&options.allow).and(Rule::parse_all(&options.deny))?;
    let (job, options) = (Subjects::of(job)?, JobOptions::gather(options, &secrets)?);
    let schema = options.schema.as_deref().map(serde_json::from_str).transpose();
    let turn = Turn {
        run: options.fingerprint(),
        schema: schema.or_fail(Class::Input, "--schema")?,
        ..Turn::default()
    };
    let runtime = crate::runtime()?;
    let store = runtime.block_on(Store::open(server))?;
    let is_new = runtime.block_on(store.get(&store.kept, &job.kept("options", "*")))?.is_none();
    let options = runtime.block_on(store.save(&job, "options", encode(&options)))?;
    let submitter =
        Arc::new(Submitter { store, job, options, secrets, is_new, first_task: Once::new() });
    print(&Event::Turn(turn.into()).to_line())?;
    let (mut input, mut records) = (Reader::new(io::stdin()), tokio::task::JoinSet::new());
    while let Some(raw) = input.read()? {
        let Event::Inbound(record) = raw.parse()?.event else {
            runtime.block_on(records.shutdown());
            _ = runtime
                .block_on(async { timeout(POLL, submitter.store.withdraw(&submitter.job)).await });
            break;
        };
        let submitter = submitter.clone();
        let answer = async move {
            if let Err(failure) = submitter.answer(*record).await {
                process::exit(crate::report(failure).into());
            }
        };
        records.spawn_on(answer, &runtime);
        while records.try_join_next().is_some() {}
    }
    Ok(0)
}

impl Submitter {
    /// Prints the record's result: one that succeeded earlier, or else the next that comes.
    async fn answer(self: Arc<Self>, record: Inbound) -> Result<()> {
        let Self { store, job, .. } = &*self;
        let key = record.session.as_deref().unwrap_or_default();
        let mut bell =
            store.client.subscribe(job.bell(key)).await.or_fail(Class::Timeout, &store.address)?;
        let (mut replaces, mut is_unknown) = (None, self.is_new);
        let lines = loop {
            let result = if is_unknown {
                None
            } else {
                store.get(&store.kept, &job.kept("result", key)).await?
            };
            let number = result.as_ref().map_or(0, |result| result.sequence);
            if let Some(result) = result.filter(|_| replaces != Some(number)) {
                let lines = store.unpack(job, Some(&result.headers), &result.payload).await?;
                if self.receive(&lines).await? || replaces.is_some() {
                    break lines;
                }
            }
            replaces = Some(number);
            // An earlier submitter's task serves as well, and one that the server lost is made again.
            if mem::take(&mut is_unknown) || store.get(&store.work, &job.work(key)).await?.is_none()
            {
                self.enqueue(key, &record, number).await?;
            }
            self.first_task.call_once(|| drop(tokio::spawn(self.clone().expect_a_worker())));
            if let Ok(Some(rung)) = timeout(POLL, bell.next()).await
                && !rung.payload.is_empty()
            {
                self.receive(&rung.payload).await?;
                break rung.payload.into();
            }
        };
        let head = Inbound { session: Some(key.into()), ..Inbound::default() };
        print(&[Event::Inbound(head.into()).to_line(), lines].concat())
    }

    async fn enqueue(&self, key: &str, record: &Inbound, replaces: u64) -> Result<()> {
        let Self { store, job, secrets, .. } = self;
        let task = Task {
            options: self.options.clone(),
            replaces,
            text: secrets.redact(&record.text).into(),
            input: record.input.as_deref().map(|input| secrets.redact(input).into()),
        };
        store.put(&job.work(key), store.pack(job, encode(&task)).await?).await.map(drop)
    }

    /// Fetches the files that a transcript names, and says whether its turn succeeded.
    async fn receive(&self, lines: &[u8]) -> Result<bool> {
        let (mut lines, mut exit) = (Reader::new(lines), None);
        while let Some(raw) = lines.read()? {
            if !matches!(raw.kind()?, Kind::User | Kind::ToolResult | Kind::Done) {
                continue;
            }
            let event = raw.parse()?.event;
            for file in attachments(&event) {
                if !blobs::path(&file.blob)?.exists() {
                    blobs::put(&self.store.load(&self.job, "blob", &file.blob).await?)?;
                }
            }
            if let Event::Done(done) = event {
                exit = Some(done.exit);
            }
        }
        Ok(exit.ok_or_else(|| {
            Failure::new(Class::Stage, "the queue holds a result that is no transcript")
        })? == 0)
    }

    async fn expect_a_worker(self: Arc<Self>) {
        sleep(POLL / 2).await;
        let workers = self.store.work.consumer_info("workers").await;
        let is_idle = workers.map_or(true, |info| {
            info.num_waiting + info.num_ack_pending == 0 && info.num_pending > 0
        });
        if is_idle {
            let message = format!(
                "waiting for a worker; start one with `tinyclaw worker --queue {}`",
                self.store.address
            );
            _ = print(&Event::Log(Log { level: Level::Warn, message }).to_line());
        }
    }
}

/// Writes lines with no others between them.
pub fn print(lines: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(lines).and_then(|()| stdout.flush()).or_fail(Class::Closed, "stdout")
}

//! One of a worker's slots: claims a record, runs its turn, and stores the transcript as the result.

use std::{
    rc::Rc,
    sync::{Arc, atomic::Ordering},
    thread,
    time::Duration,
};

use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use tc_config::{blobs, driver::Driver};
use tc_events::{
    Class, Done, Event, Failure, Inbound, Level, Log, OrFail, Origin, RawLine, Result, Stop, Via,
    exit, text,
};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::{
    budget,
    job::{JobOptions, Task, attachments},
    store::Subjects,
    worker::Worker,
};

/// A request for work is lost with its server, so it is made afresh this often.
const PULL: Duration = Duration::from_secs(3);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A record whose turn fails for a cause that another host may not have is tried this often.
const MOST_TRIES: i64 = 3;
/// A record that so many workers took and never answered may be what kills them.
const MOST_CLAIMS: i64 = 5;

pub struct Slot {
    worker: Arc<Worker>,
    driver: Driver,
}

/// A job's options, made ready for this worker.
struct Prepared {
    name: String,
    args: Vec<String>,
    max_cost: Option<f64>,
    warnings: Vec<u8>,
    _files: TempDir,
}

/// What a turn left.
#[derive(Default)]
struct Outcome {
    lines: Vec<u8>,
    blobs: Vec<String>,
    failure: Option<Failure>,
}

impl Slot {
    pub fn new(worker: Arc<Worker>, driver: Driver) -> Self {
        Self { worker, driver }
    }

    pub fn run(mut self) {
        let (worker, mut last_job) = (self.worker.clone(), None);
        while !self.is_stopping() {
            let Some(claim) = worker.runtime.block_on(pull(&worker)) else { continue };
            let _busy = worker.busy.read();
            let heartbeat = worker.runtime.spawn(keep_alive(claim.clone()));
            let settled = !self.is_stopping()
                && self.settle(&claim, &mut last_job).inspect_err(|it| text::complain(it))
                    == Ok(true);
            heartbeat.abort();
            // If this is lost, the record comes round again, and is then seen to have its result.
            _ = worker.runtime.block_on(async {
                match settled {
                    true => claim.ack().await,
                    false => timeout(PULL, claim.double_ack_with(AckKind::Nak(None))).await?,
                }
            });
            if !settled && !self.is_stopping() {
                // Long enough for another host to take it.
                thread::sleep(HEARTBEAT);
            }
        }
    }

    /// Gives the record its result. False means that another worker should try.
    fn settle(&mut self, claim: &Message, last_job: &mut Option<Rc<Prepared>>) -> Result<bool> {
        let worker = self.worker.clone();
        let Worker { runtime, store, .. } = &*worker;
        let Some((job, key)) = Subjects::split(&claim.subject) else { return Ok(true) };
        let claims = claim.info().map_or(1, |info| info.delivered);
        let task = runtime.block_on(store.unpack(&job, claim.headers.as_ref(), &claim.payload));
        let task = task.and_then(|bytes| {
            serde_json::from_slice::<Task>(&bytes).or_fail(Class::Input, &claim.subject)
        });
        let task = match task {
            Err(failure) if claims > MOST_CLAIMS => {
                text::complain(format_args!("dropped a record that cannot be read: {failure}"));
                return Ok(true);
            }
            task => task?,
        };
        let (subject, replaces) = (job.kept("result", key), task.replaces);
        let last =
            runtime.block_on(store.get(&store.kept, &subject))?.map_or(0, |last| last.sequence);
        if last <= replaces {
            let outcome = match claims > MOST_CLAIMS {
                true => Err(Failure::new(
                    Class::Stage,
                    format!("{MOST_CLAIMS} workers took the record, and none finished it"),
                )),
                false => self
                    .prepare(&job, &task.options, last_job)
                    .and_then(|prepared| self.turn(&job, task, &prepared)),
            };
            let outcome = outcome.unwrap_or_else(Outcome::refused);
            if outcome
                .failure
                .is_some_and(|it| self.is_stopping() || is_local(&it) && claims < MOST_TRIES)
            {
                return Ok(false);
            }
            runtime.block_on(async {
                for blob in &outcome.blobs {
                    store.save(&job, "blob", blobs::get(blob)?).await?;
                }
                // Of two workers that ran the same record, only the first is heard.
                store
                    .put(
                        &subject,
                        store.pack(&job, outcome.lines).await?.expected_last_subject_sequence(last),
                    )
                    .await
            })?;
        }
        _ = runtime.block_on(store.client.publish(job.bell(key), "".into()));
        Ok(true)
    }

    fn prepare(
        &self,
        job: &Subjects,
        name: &str,
        last_job: &mut Option<Rc<Prepared>>,
    ) -> Result<Rc<Prepared>> {
        if let Some(prepared) = last_job.as_ref().filter(|last| last.name == name) {
            return Ok(prepared.clone());
        }
        let Worker { runtime, store, offer, .. } = &*self.worker;
        let options = JobOptions::decode(&runtime.block_on(store.load(job, "options", name))?)?;
        let files = TempDir::with_prefix("tinyclaw-job-")
            .or_fail(Class::Storage, "cannot make a folder")?;
        let warning = |rule| {
            let message =
                format!("--allow {rule} is ignored by a worker that was not started with it");
            Event::Log(Log { level: Level::Warn, message }).to_line()
        };
        let prepared = Prepared {
            name: name.into(),
            args: [offer.args(&options)?, options.unload(files.path())?].concat(),
            max_cost: options.max_cost,
            warnings: offer.withheld(&options).flat_map(warning).collect(),
            _files: files,
        };
        Ok(last_job.insert(Rc::new(prepared)).clone())
    }

    fn turn(&mut self, job: &Subjects, task: Task, prepared: &Prepared) -> Result<Outcome> {
        let Worker { runtime, store, secrets, .. } = &*self.worker;
        let origin = Origin { via: Via::Batch, ..Origin::default() };
        let mut inbound = Inbound {
            text: task.text,
            input: task.input,
            args: prepared.args.clone(),
            origin,
            ..Inbound::default()
        };
        if let Some(limit) = prepared.max_cost {
            match limit - runtime.block_on(store.spent(job))? {
                ..=0.0 => return Err(budget::exhausted(limit)),
                left => inbound.args.push(format!("--max-cost={left}")),
            }
        }
        let mut outcome = Outcome { lines: prepared.warnings.clone(), ..Outcome::default() };
        let (stopper, mut cut_short) = (self.driver.stopper(), None);
        self.driver.turn(inbound, |line| {
            outcome.blobs.extend(attachments(&line.event).iter().map(|file| file.blob.clone()));
            match (&line.event, prepared.max_cost, cut_short.clone()) {
                (Event::Usage(usage), Some(limit), _) => {
                    let spent = runtime.block_on(store.charge(job, usage.cost.unwrap_or(0.0)));
                    let cause = spent.map_or_else(Some, |spent| {
                        (spent >= limit).then(|| budget::exhausted(limit))
                    });
                    if cause.is_some() && usage.stop == Stop::Calls && stopper.stop() {
                        cut_short = cause;
                    }
                }
                // The driver knows only that it was stopped, so the transcript is told why.
                (Event::Error(Failure { class: Class::Interrupted, .. }), _, Some(cause)) => {
                    outcome.failure = Some(cause.clone());
                    return Event::Error(cause).write(line.stamp, &mut outcome.lines);
                }
                (Event::Done(Done { exit: exit::SIGNAL.., .. }), _, Some(cause)) => {
                    return Event::Done(Done::new(cause.code()))
                        .write(line.stamp, &mut outcome.lines);
                }
                (Event::Error(failure @ Failure { exit: Some(_), .. }), ..) => {
                    outcome.failure = Some(failure.clone())
                }
                _ => {}
            }
            let is_stored = RawLine { bytes: line.raw.as_bytes(), number: 0 }
                .kind()
                .is_ok_and(|kind| kind.is_stored());
            if is_stored || matches!(&line.event, Event::Log(log) if log.level >= Level::Warn) {
                outcome.lines.extend(secrets.redact_json(line.raw).bytes().chain([b'\n']));
            }
        });
        Ok(outcome)
    }

    fn is_stopping(&self) -> bool {
        self.worker.is_stopping.load(Ordering::SeqCst)
    }
}

impl Outcome {
    /// That of a record whose turn was not started.
    fn refused(failure: Failure) -> Self {
        let events = [Event::Error(failure.clone()), Event::Done(Done::new(failure.code()))];
        Self {
            lines: events.iter().flat_map(Event::to_line).collect(),
            blobs: Vec::new(),
            failure: Some(failure),
        }
    }
}

/// Whether the cause may lie with this host, and not with the record.
fn is_local(failure: &Failure) -> bool {
    failure.code() == exit::LATER
        || matches!(failure.class, Class::Stage | Class::Storage | Class::Interrupted)
}

/// One record, and no more: any that waited here would be kept from idle workers.
async fn pull(worker: &Worker) -> Option<Message> {
    let request = async {
        worker
            .consumer
            .batch()
            .max_messages(1)
            .expires(PULL)
            .messages()
            .await
            .ok()?
            .next()
            .await
            .transpose()
            .ok()
    };
    let answer = timeout(PULL + HEARTBEAT, request).await;
    if let Ok(None) = answer {
        sleep(HEARTBEAT).await;
    }
    answer.ok()??
}

async fn keep_alive(claim: Message) {
    loop {
        sleep(HEARTBEAT).await;
        // The next one makes up for any that is lost.
        _ = claim.ack_with(AckKind::Progress).await;
    }
}

//! One of a worker's slots: claims a record, has it run, and stores the transcript as its result.

use std::{
    sync::{Arc, atomic::Ordering},
    thread,
    time::Duration,
};

use async_nats::jetstream::{AckKind, Message};
use futures_util::StreamExt;
use tc_config::{blobs, driver::Driver};
use tc_events::{Class, Failure, OrFail, Result, exit, text};
use tokio::time::{sleep, timeout};

use crate::{
    job::Task,
    outcome::Outcome,
    store::{Store, Subjects},
    turn::Runner,
    worker::Worker,
};

/// A request for work is lost with its server, so it is made afresh this often.
const PULL: Duration = Duration::from_secs(3);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often a slot looks whether a pause is over.
const PAUSED: Duration = Duration::from_millis(100);
/// A record whose turn fails for a cause that another host may not have is tried this often.
const MOST_TRIES: i64 = 3;
/// A record that so many workers took and never answered may be what kills them.
const MOST_CLAIMS: i64 = 5;

pub fn run(worker: &Arc<Worker>, driver: Driver) {
    let mut runner = Runner::new(worker.clone(), driver);
    while !is_stopping(worker) {
        let Some(claim) = worker.runtime.block_on(pull(worker)) else { continue };
        let busy = worker.busy.read();
        let heartbeat = worker.runtime.spawn(keep_alive(claim.clone()));
        let is_settled = settle(worker, &mut runner, &claim).map_err(text::complain) == Ok(true);
        heartbeat.abort();
        // If this is lost, the record comes round again, and is then seen to have its result.
        _ = worker.runtime.block_on(async {
            match is_settled {
                true => claim.ack().await,
                false => timeout(PULL, claim.double_ack_with(AckKind::Nak(None))).await?,
            }
        });
        drop(busy);
        if !is_settled {
            // Long enough for another host to take it.
            thread::sleep(HEARTBEAT);
        }
    }
}

/// Gives the record its result. False means that another worker should try.
fn settle(worker: &Worker, runner: &mut Runner, claim: &Message) -> Result<bool> {
    let Worker { runtime, store, .. } = worker;
    let Some((job, key)) = Subjects::split(&claim.subject) else { return Ok(true) };
    while worker.pauses.holds(&job) && !is_stopping(worker) {
        thread::sleep(PAUSED);
    }
    if is_stopping(worker) {
        return Ok(false);
    }
    let claims = claim.info().map_or(1, |info| info.delivered);
    let task = runtime.block_on(store.unpack(&job, claim.headers.as_ref(), &claim.payload));
    let task =
        task.and_then(|bytes| serde_json::from_slice(&bytes).or_fail(Class::Input, &claim.subject));
    let task: Task = match task {
        // Its submitter, if it has one, queues it again.
        Err(_) if claims > MOST_CLAIMS => return Ok(true),
        task => task?,
    };
    let last = runtime.block_on(store.get(&store.kept, &job.kept("result", key)))?;
    let last = last.map_or(0, |result| result.sequence);
    if last > task.replaces {
        runtime.block_on(ring(store, &job, key, Vec::new()));
        return Ok(true);
    }
    let outcome = if claims > MOST_CLAIMS {
        let message = format!("{MOST_CLAIMS} workers took the record, and none finished it");
        Outcome::refused(Failure::new(Class::Stage, message))
    } else {
        runner.run(&job, task)
    };
    match &outcome.failure {
        Some(_) if is_stopping(worker) => return Ok(false),
        Some(failure) if is_local(failure) && claims < MOST_TRIES => return Err(failure.clone()),
        Some(failure) if failure.class != Class::Budget => text::complain(failure),
        _ => {}
    }
    runtime.block_on(keep(store, &job, key, last, outcome)).map(|()| true)
}

/// Stores a result in place of the one numbered `last`. Of two workers that ran the same record,
/// only the first is heard.
async fn keep(store: &Store, job: &Subjects, key: &str, last: u64, outcome: Outcome) -> Result<()> {
    for blob in &outcome.blobs {
        store.save(job, "blob", blobs::get(blob)?).await?;
    }
    let small = (outcome.lines.len() <= store.part_size()).then(|| outcome.lines.clone());
    let result = store.pack(job, outcome.lines).await?.expected_last_subject_sequence(last);
    let is_first = store.put(&job.kept("result", key), result).await?;
    ring(store, job, key, small.filter(|_| is_first).unwrap_or_default()).await;
    Ok(())
}

async fn ring(store: &Store, job: &Subjects, key: &str, result: Vec<u8>) {
    // A submitter that misses it finds the result a little later.
    _ = store.client.publish(job.bell(key), result.into()).await;
}

fn is_stopping(worker: &Worker) -> bool {
    worker.is_stopping.load(Ordering::SeqCst)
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

//! Runs `tc-cron tick` when a job is due. Until then it starts nothing.

use std::{
    os::unix::fs::MetadataExt,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tc_config::paths;
use tc_events::{Class, Level, OrFail, Result};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    task::JoinSet,
    time::sleep,
};

use crate::{
    approvals,
    gateway::{Gateway, Phase},
    supervise,
};

/// The wall clock is looked at, not slept for: it may be set, or the machine suspended.
const POLL: Duration = Duration::from_millis(500);
/// The pause before a tick that claimed nothing, or a question that failed, is tried again.
const RETRY: Duration = Duration::from_secs(30);
/// The time that a tick gets to stop its runs and record them.
const GRACE: Duration = Duration::from_secs(20);

/// Ends when the gateway drains and the last tick has ended.
pub async fn run(gateway: Arc<Gateway>) {
    let mut ticks = JoinSet::new();
    tokio::select! {
        () = schedule(&gateway, &mut ticks) => {}
        () = gateway.reached(Phase::Draining) => {}
    }
    ticks.join_all().await;
}

async fn schedule(gateway: &Arc<Gateway>, ticks: &mut JoinSet<()>) {
    let mut settings = gateway.config.watch();
    let (mut seen, mut due, mut retry_at) = (None, None, None);
    loop {
        let version = jobs_version();
        let is_retry = retry_at.take_if(|at| *at <= Instant::now()).is_some();
        if version != seen || is_retry || settings.borrow_and_update().has_changed() {
            seen = version;
            due = None;
            match version.map(|_| next_due(gateway)) {
                None => {}
                Some(asked) => match asked.await {
                    Ok(next) => due = next,
                    Err(failure) => {
                        gateway.log(Level::Error, format_args!("the scheduler: {failure}"));
                        retry_at = Some(Instant::now() + RETRY);
                    }
                },
            }
        }
        if due.take_if(|due| *due <= Timestamp::now()).is_some() {
            ticks.spawn(tick(gateway.clone()));
            retry_at = Some(Instant::now() + RETRY);
        }
        while ticks.try_join_next().is_some() {}
        sleep(POLL).await;
    }
}

/// The file of jobs is replaced whenever one is added, removed or claimed.
fn jobs_version() -> Option<(u64, i64, i64)> {
    let meta = paths::state_dir().ok()?.join("cron/jobs.json").metadata().ok()?;
    Some((meta.ino(), meta.mtime(), meta.mtime_nsec()))
}

async fn next_due(gateway: &Gateway) -> Result<Option<Timestamp>> {
    let printed = gateway.call("tc-cron", &["next"], &[]).await?;
    printed.lines().next().map(str::parse).transpose().or_fail(Class::Stage, "`tc-cron next`")
}

async fn tick(gateway: Arc<Gateway>) {
    let mut command = gateway.command("tc-cron");
    command.args(["tick", "--json"]);
    let mut child = match supervise::spawn(command) {
        Ok(child) => child,
        Err(failure) => return gateway.log(Level::Error, format_args!("{failure}")),
    };
    let Some(stdout) = child.stdout.take() else { return };
    let report = async {
        let mut runs = BufReader::new(stdout).lines();
        while let Ok(Some(run)) = runs.next_line().await {
            serde_json::from_str(&run).into_iter().for_each(|run| announce(&gateway, run));
        }
    };
    let end = async {
        tokio::select! {
            _ = child.wait() => {}
            () = gateway.reached(Phase::Stopping) => supervise::terminate(&mut child, GRACE).await,
        }
    };
    tokio::join!(report, end);
}

/// A reminder is shown in the session that made it.
fn announce(gateway: &Gateway, mut run: Value) {
    let parked = run["session"].as_str().and_then(approvals::parked);
    run["sessionKey"] = json!(run["parent"].as_str().or(run["session"].as_str()));
    if run["text"].as_str().is_some_and(|text| !text.is_empty()) {
        gateway.hub.broadcast("chat.message", run);
    }
    if let Some(parked) = parked {
        gateway.hub.broadcast("approval.request", json!(parked));
    }
}

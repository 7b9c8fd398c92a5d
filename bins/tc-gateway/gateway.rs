//! What all parts of the gateway share, and how they call the other programs.

use std::{
    fmt::Arguments,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;
use tc_config::{Settings, layers, logs, program};
use tc_events::{Class, Failure, Level, OrFail, Result, exit, text};
use tc_extend::hooks::{self, Moment, Reply};
use tokio::{
    io::AsyncWriteExt,
    sync::{Semaphore, watch},
    time::timeout,
};

use crate::{config::Config, hub::Hub, pool::Pool, token};

/// The most programs that run at once for methods and routes. More wait their turn.
const MOST_CALLS: usize = 32;
const CALL_TIME: Duration = Duration::from_secs(300);

/// How far the gateway is on its way out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Serving,
    /// No new turn is taken.
    Draining,
    /// What still runs is stopped.
    Stopping,
    /// Every turn has ended.
    Closing,
}

pub struct Gateway {
    pub config: Config,
    pub pool: Pool,
    pub hub: Hub,
    pub started: Instant,
    /// The options of every turn.
    pub options: Vec<String>,
    pub calls: Semaphore,
    phase: watch::Sender<Phase>,
}

impl Gateway {
    pub fn new(config: Config, options: Vec<String>) -> Arc<Self> {
        Arc::new(Self {
            config,
            pool: Pool::default(),
            hub: Hub::new(),
            started: Instant::now(),
            options,
            calls: Semaphore::new(MOST_CALLS),
            phase: watch::Sender::new(Phase::Serving),
        })
    }

    /// The last good settings.
    pub fn settings(&self) -> Arc<Settings> {
        self.config.settings()
    }

    pub fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    /// It never goes back.
    pub fn enter(&self, phase: Phase) {
        self.phase.send_modify(|now| *now = phase.max(*now));
    }

    /// Waits until the gateway is in `phase` or past it.
    pub async fn reached(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|now| *now >= phase).await;
    }

    /// One of our programs, on the last good settings.
    pub fn command(&self, name: &str) -> Command {
        self.adopt(program::command(name))
    }

    /// With the token in its environment, a child redacts it like any key. In a process group of
    /// its own, it outlives a Ctrl-C for as long as the gateway drains.
    pub fn adopt(&self, mut command: Command) -> Command {
        command
            .env(layers::PINNED_VAR, &self.config.scratch.path)
            .env(token::VAR, self.config.token());
        command.process_group(0);
        command
    }

    /// What one of our programs prints, if it succeeds.
    pub async fn call(&self, name: &str, args: &[&str], stdin: &[u8]) -> Result<String> {
        let _place = self.calls.acquire().await;
        let mut command = tokio::process::Command::from(self.command(name));
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = command.kill_on_drop(true).spawn();
        let mut child = spawned.map_err(|error| program::cannot_start(command.as_std(), &error))?;
        let pipe = child.stdin.take();
        // A program that does not read its input has its own reason, and gives it.
        let feed = async { pipe?.write_all(stdin).await.ok() };
        let ended = timeout(CALL_TIME, async { tokio::join!(feed, child.wait_with_output()).1 });
        let output = ended.await.or_fail(Class::Timeout, name)?.or_fail(Class::Stage, name)?;
        let class = match output.status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(0) => return Ok(String::from_utf8_lossy(&output.stdout).into()),
            Some(exit::USAGE) => Class::Usage,
            Some(exit::LATER) => Class::Busy,
            _ => Class::Stage,
        };
        Err(match String::from_utf8_lossy(&output.stderr).trim() {
            "" => Failure::new(class, format!("{name}: {}", output.status)),
            complaint => Failure::new(class, complaint),
        })
    }

    /// As [`Self::call`], for a program that prints a JSON value a line.
    pub async fn records(&self, name: &str, args: &[&str], stdin: &[u8]) -> Result<Vec<Value>> {
        let printed = self.call(name, args, stdin).await?;
        let records = move || printed.lines().map(serde_json::from_str).collect::<Result<_, _>>();
        blocking(records).await.or_fail(Class::Stage, format_args!("the output of {name}"))
    }

    pub async fn hook(&self, moment: Moment, fields: Value) -> Reply {
        let settings = self.settings();
        let reply = blocking(move || hooks::fire(&settings, moment, || fields)).await;
        reply.warnings.iter().for_each(|warning| self.log(Level::Warn, format_args!("{warning}")));
        reply
    }

    /// From `warn` up it needs attention, and goes to stderr too.
    pub fn log(&self, level: Level, message: Arguments<'_>) {
        logs::write(&self.settings(), level, message);
        if level >= Level::Warn {
            text::complain(message);
        }
    }
}

/// Runs work that blocks away from the one thread that serves every client.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        // A panic ends the process, so the runtime is shutting down and will drop this task.
        Err(_) => std::future::pending().await,
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads a request's JSON. The failure names the field that is wrong.
pub fn parse<T: serde::de::DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| Failure::usage(error.to_string()))
}

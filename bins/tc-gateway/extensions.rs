//! The routes, methods and services that settings and plugins name. Each is an executable.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tc_config::{Settings, settings::extend::Executable};
use tc_events::{Class, Failure, Level, Result};
use tc_extend::{child::Job, executable::Launcher};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::{
    gateway::{Gateway, blocking, lock},
    supervise::Supervised,
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A longer line of a service's output is logged in pieces.
const LOG_LINE_BYTES: u64 = 8 << 10;

/// Refuses what the schema lets through but could never run.
pub fn check(settings: &Settings) -> Result<()> {
    let fail = |message| Err(Failure::new(Class::Config, message));
    let gateway = &settings.gateway;
    let is_route = |name: &str| {
        let verb = name.split_once(" /").map(|(verb, _)| verb);
        matches!(verb, Some("GET" | "POST" | "PUT" | "PATCH" | "DELETE"))
    };
    if let Some(name) = gateway.routes.keys().find(|name| !is_route(name)) {
        return fail(format!(
            "gateway.routes: name {name:?} by a method and a path: \"POST /path\""
        ));
    }
    let mut all = gateway.routes.iter().chain(&gateway.methods).chain(&gateway.services);
    match all.find(|(_, executable)| executable.run.is_empty()) {
        Some((name, _)) => fail(format!("gateway: the `run` of {name:?} is empty")),
        None => Ok(()),
    }
}

/// Runs a route or a method with `input` as a line on stdin, and gives what it prints.
pub async fn run(gateway: &Gateway, name: &str, run: Vec<String>, input: &Value) -> Result<String> {
    let (_place, settings) = (gateway.calls.acquire().await, gateway.settings());
    let stdin = format!("{input}\n");
    let printed = blocking(move || {
        let (launcher, cap) = (Launcher::apart(&settings), tc_events::MAX_LINE_BYTES);
        let job = Job { stdin: stdin.as_bytes(), timeout: Some(TIME_LIMIT), cap, ..Job::default() };
        launcher.output(run[0].as_ref(), &run[1..], job)
    });
    printed.await.map_err(|cause| Failure::new(Class::Stage, format!("{name} failed: {cause}")))
}

/// The services that run, by name.
#[derive(Default)]
pub struct Services(Mutex<BTreeMap<String, (Executable, Supervised)>>);

impl Services {
    /// Keeps those of the settings running, through every reload.
    pub async fn follow(&self, gateway: &Arc<Gateway>) {
        let mut settings = gateway.config.watch();
        loop {
            let wanted = settings.borrow_and_update().gateway.services.clone();
            // The old one ends first, as it may hold a port that the new one needs.
            self.stop_all_but(&wanted).await;
            for (name, executable) in wanted {
                lock(&self.0).entry(name).or_insert_with_key(|name| {
                    (executable.clone(), start(gateway, name, executable))
                });
            }
            let _ = settings.changed().await;
        }
    }

    pub async fn stop_all_but(&self, wanted: &BTreeMap<String, Executable>) {
        let unwanted: Vec<_> =
            lock(&self.0).extract_if(.., |name, (it, _)| wanted.get(name) != Some(it)).collect();
        join_all(unwanted.iter().map(|(_, (_, service))| service.stop())).await;
    }

    pub fn status(&self) -> Vec<Value> {
        let row = |(name, (_, service)): (&String, &(Executable, Supervised))| json!({"name": name, "up": service.is_up(), "restarts": service.restarts()});
        lock(&self.0).iter().map(row).collect()
    }
}

fn start(gateway: &Arc<Gateway>, name: &str, Executable { run }: Executable) -> Supervised {
    let (name, settings) = (format!("service {name}"), gateway.config.watch());
    let command = move || Launcher::apart(&settings.borrow()).command(run[0].as_ref(), &run[1..]);
    let logger = Arc::new((gateway.clone(), name.clone()));
    Supervised::start(gateway, name, command, move |stdin, stdout| {
        let logger = logger.clone();
        async move {
            // Some programs end when their input does.
            let (_open, (gateway, name)) = (stdin, &*logger);
            let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
            while let Ok(1..) =
                (&mut stdout).take(LOG_LINE_BYTES).read_until(b'\n', &mut line).await
            {
                let text = String::from_utf8_lossy(line.trim_ascii_end());
                gateway.log(Level::Info, format_args!("{name}: {text}"));
                line.clear();
            }
        }
    })
}

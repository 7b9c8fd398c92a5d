//! Batches across hosts, against a real `nats-server`. Each worker has a home of its own.

mod bench;
mod faults;
mod jobs;
mod leave;
mod limits;
mod nats;
mod secure;

use std::fs;

use serde_json::{Value, json};

use crate::support::*;
use nats::Nats;

/// The last `item-N` in a request.
fn record_of(request: &Request) -> String {
    let said = request.said().concat();
    let digits = said.rsplit("item-").next().unwrap().chars().take_while(char::is_ascii_digit);
    format!("item-{}", String::from_iter(digits))
}

fn echo() -> Step {
    decide(|request| say(&record_of(request)))
}

fn lines(count: usize) -> String {
    (0..count).map(|n| format!("item-{n}\n")).collect()
}

#[track_caller]
fn assert_echoed(printed: &Printed, count: usize) {
    let outputs = field(&printed.events(), "output");
    let outputs: String =
        outputs.iter().map(|it| format!("{}\n", it.as_str().unwrap_or("?"))).collect();
    assert!(outputs == lines(count), "{outputs:.500}");
}

/// Another host, with the same provider.
fn twin(of: &Home) -> Home {
    let home = Home::new();
    fs::copy(of.state.join("config.json5"), home.state.join("config.json5")).unwrap();
    home
}

fn worker(home: &Home, url: &str, args: &[&str]) -> Running {
    let argv = [&["tinyclaw", "worker", "--queue", url, "--claim", "3"], args].concat();
    // A worker that is killed leaves its temporary folder.
    Running::start(home.command(&argv).env("TMPDIR", &home.root))
}

/// Starts the job `j.1` on these lines.
fn start_job(home: &Home, url: &str, input: &str, args: &[&str]) -> Running {
    let input = fs::File::open(home.put("../input", input)).unwrap();
    let argv = [
        &["tinyclaw", "batch", "--queue", url, "--job", "j.1", "--lines"],
        args,
        &["say {{line}}"],
    ];
    Running::start(home.command(&argv.concat()).stdin(input))
}

fn submit(home: &Home, url: &str, input: &str, args: &[&str]) -> Ran {
    start_job(home, url, input, args).wait()
}

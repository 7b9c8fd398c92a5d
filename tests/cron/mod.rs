//! The scheduler, on a clock that the tests set.

mod agent;
mod runs;
mod schedules;

use serde_json::{Value, json};

use crate::support::*;

/// A Friday morning, two days before Berlin's clocks go forward.
const FRIDAY: &str = "2027-03-26T06:00:00Z";

fn berlin() -> Home {
    let home = Home::new();
    home.configure(json!({"agent": {"timezone": "Europe/Berlin"}}));
    home
}

fn start(home: &Home, now: &str, args: &[&str]) -> Running {
    home.start(&[&["tc-cron", "--now", now], args].concat())
}

fn cron(home: &Home, now: &str, args: &[&str]) -> Ran {
    start(home, now, args).wait()
}

fn add(home: &Home, now: &str, args: &[&str]) -> Value {
    cron(home, now, &[&["add", "--json"], args].concat()).ok().events().remove(0)
}

/// The status of each run that a tick gives.
fn tick(home: &Home, now: &str) -> Vec<Value> {
    field(&cron(home, now, &["tick", "--json"]).ok().events(), "status")
}

fn next(home: &Home, now: &str) -> String {
    cron(home, now, &["next"]).ok().stdout.trim().into()
}

fn jobs(home: &Home) -> Vec<Value> {
    home.claw(&["cron", "--json"]).ok().events()
}

fn log(home: &Home) -> Vec<Value> {
    home.claw(&["cron", "log", "--json"]).ok().events()
}

//! `tc-memory`: its store, its ranking, its files, its vectors and the agent's tools.

mod agent;
mod bench;
mod files;
mod hybrid;
mod ranking;
mod store;

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn memory(home: &Home, args: &[&str]) -> Ran {
    home.run(&[&["tc-memory"], args].concat())
}

fn add(home: &Home, records: &[Value]) -> Printed {
    home.pipe(ndjson(records), &["tc-memory", "add"]).ok()
}

fn add_texts(home: &Home, texts: &[&str]) -> Printed {
    add(home, &texts.iter().map(|text| json!({"text": text})).collect::<Vec<_>>())
}

/// The texts of the memories that a command prints.
fn texts(home: &Home, args: &[&str]) -> Vec<String> {
    let printed = memory(home, args).ok().events();
    printed.iter().map(|record| record["text"].as_str().unwrap().into()).collect()
}

fn found(home: &Home, query: &str) -> Vec<String> {
    texts(home, &["search", "--", query])
}

#[track_caller]
fn best(home: &Home, query: &str) -> String {
    found(home, query).into_iter().next().unwrap_or_else(|| panic!("no hit for {query:?}"))
}

/// The bytes of the database and of any log beside it.
fn on_disk(home: &Home) -> String {
    let read = |name| fs::read(home.state.join(name)).unwrap_or_default();
    String::from_utf8_lossy(&[read("memory.db"), read("memory.db-wal")].concat()).into_owned()
}

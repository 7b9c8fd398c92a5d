//! Replay, sessions, batches and the recipes.

mod batch;
mod bench;
mod check;
mod jobs;
mod mutated;
mod recipes;
mod records;
mod replay;
mod sessions;

use serde_json::{Value, json};

use crate::support::*;

/// The last `item-N` in a request.
fn item_of(request: &Request) -> String {
    let said = request.said().concat();
    let digits = said.rsplit("item-").next().unwrap().chars().take_while(char::is_ascii_digit);
    format!("item-{}", digits.collect::<String>())
}

fn echo_item() -> Step {
    decide(|request| say(&item_of(request)))
}

fn items(count: usize) -> String {
    (0..count).map(|n| format!("{}\n", json!({"name": format!("item-{n}")}))).collect()
}

fn item_names(count: usize) -> Vec<Value> {
    (0..count).map(|n| json!(format!("item-{n}"))).collect()
}

fn batch(home: &Home, input: impl AsRef<[u8]>, args: &[&str]) -> Ran {
    home.pipe(input, &[&["tinyclaw", "batch"], args].concat())
}

/// Records the session `s`, in which a command ran once.
fn record(home: &Home, api: Api) -> Provider {
    let command = json!({"command": "echo x >> ran; echo plum", "needs": ["write"]});
    let provider = home.serve_api(api, [call("bash", command), say("a ripe plum")]);
    home.claw(&["-s", "s", "--allow", "write", "pick a fruit"]).ok();
    provider
}

fn seq_of(home: &Home, session: &str, kind: &str) -> String {
    of_type(&home.session(session), kind)[0]["seq"].to_string()
}

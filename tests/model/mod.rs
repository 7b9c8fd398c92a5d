//! `tc-model`: wire formats, failures, keys, long conversations and cost.

mod answers;
mod bench;
mod chaos;
mod commands;
mod compaction;
mod cost;
mod failures;
mod network;
mod requests;
mod streams;

use serde_json::{Value, json};

use crate::support::*;

/// A home whose retries hardly wait.
fn home() -> Home {
    let home = Home::new();
    home.configure(json!({"models": {"retryDelayMs": 1}}));
    home
}

/// Lays `fields` over the settings of the provider `mock`.
fn set_provider(home: &Home, fields: Value) {
    home.configure(json!({"models": {"providers": {"mock": fields}}}));
}

fn sse(body: impl Into<Vec<u8>>) -> HttpResponse {
    HttpResponse::new(200, "text/event-stream", body)
}

/// A Chat Completions stream of these deltas.
fn chat_stream(deltas: &[Value], finish: &str) -> Step {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let last = json!({"choices": [{"delta": {}, "finish_reason": finish}]});
    let frames: String = chunks.chain([last]).map(|chunk| format!("data: {chunk}\n\n")).collect();
    sse(frames + "data: [DONE]\n\n").into()
}

fn rate_limit(retry_after: &str) -> Step {
    let error = json!({"error": {"type": "rate_limit_error", "message": "slow down"}});
    HttpResponse::json(429, error).header("retry-after", retry_after).into()
}

/// The stage alone, on one question.
fn ask(home: &Home) -> Ran {
    home.pipe(r#"{"type":"user","text":"hi"}"#, &["tc-model"])
}

fn stored(home: &Home, kind: &str) -> Vec<Value> {
    of_type(&home.session("s"), kind)
}

/// Checks that each request of the session `s` is rebuilt from its transcript as it was sent.
#[track_caller]
fn assert_rebuilt(home: &Home, sent: &[Request]) {
    let transcript = home.read(home.session_file("s"));
    // With no settings and no key.
    let mut elsewhere = Home::new();
    elsewhere.set_env("TZ", "Asia/Tokyo");
    for (number, request) in (1..).zip(sent) {
        let printed =
            elsewhere.pipe(&transcript, &["tc-model", "--print-request", &number.to_string()]);
        assert_eq!(printed.ok().stdout.trim_end(), request.raw, "request {number}");
    }
}

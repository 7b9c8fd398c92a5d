//! `/v1` and `/webhook`, on the wire. `clients.rs` has the official client.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use super::*;
use crate::support::*;

const PATH: &str = "/v1/chat/completions";

fn asking(text: &str, mut fields: Value) -> Value {
    fields["messages"] = json!([{"role": "user", "content": text}]);
    fields
}

/// The text of a stream, and its last frame before `[DONE]`.
fn streamed(answered: &Answered) -> (String, Value) {
    assert!(answered.text.ends_with("data: [DONE]\n\n"), "{}", answered.text);
    let data = answered.text.lines().filter_map(|line| line.strip_prefix("data: "));
    let mut frames: Vec<Value> = data.flat_map(serde_json::from_str).collect();
    let text = frames.iter().filter_map(|frame| frame["choices"][0]["delta"]["content"].as_str());
    (text.collect(), frames.pop().unwrap())
}

/// Sends a request, and does not wait for its answer.
fn begin(served: &Served, body: Value) -> TcpStream {
    let (mut stream, body) = (served.tcp(), body.to_string());
    let head =
        format!("host: localhost\r\nauthorization: {}\r\ncontent-length: {}", bearer(), body.len());
    write!(stream, "POST {PATH} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    stream
}

fn deltas(pieces: &[&str], cut: bool) -> Step {
    Reply { deltas: pieces.iter().map(|it| it.to_string()).collect(), cut, ..Reply::default() }
        .into()
}

#[test]
fn failures_have_real_statuses_streamed_or_not() {
    let home = Home::new();
    let provider = home.serve([fail(400, "invalid_request_error", "no such option")]);
    let served = Served::start(&home);
    for stream in [false, true] {
        assert_has(
            &served.post(PATH, asking("hi", json!({"stream": stream}))).error(400),
            "no such option",
        );
    }
    provider.play([fail(401, "authentication_error", "bad key")]);
    let answered = served.post(PATH, asking("hi", json!({})));
    assert_eq!(
        (answered.status, answered.headers["x-should-retry"].to_str().unwrap()),
        (502, "false")
    );

    let count = provider.count();
    assert_eq!(served.post(PATH, asking("hi", json!({"model": "nobody/big"}))).status, 404);
    assert_eq!(served.post(PATH, asking("hi", json!({"model": "tinyclaw/nobody"}))).status, 404);
    let image = json!([{"type": "image_url", "image_url": {"url": "file:///a.png"}}]);
    for body in [
        json!({"messages": []}),
        json!({"messages": [{"role": "assistant", "content": "hi"}]}),
        json!({"messages": [{"role": "user", "content": image}]}),
        asking("hi", json!({"n": 2})),
        asking("hi", json!({"tools": [{"type": "function"}]})),
        asking("hi", json!({"functions": [{"name": "f"}]})),
    ] {
        served.post(PATH, body).error(400);
    }
    assert_eq!(provider.count(), count);
    provider.play([say("ok")]);
    for _ in 0..2 {
        served.post(PATH, asking("hi", json!({"user": ""}))).json(200);
        assert_eq!(provider.last().said().len(), 1);
    }
    served
        .post(PATH, asking("hi", json!({"tools": [{"type": "function"}], "tool_choice": "none"})))
        .json(200);
}

#[test]
fn a_stream_gives_each_piece_of_text_once() {
    let home = Home::new();
    home.put("a.txt", "quince");
    let look = Reply::text("Looking.").and_call("read_file", json!({"path": "a.txt"}));
    let provider = home.serve([
        look.into(),
        deltas(&["It ", "is"], true),
        deltas(&["It", " is quince"], false),
    ]);
    let served = Served::start(&home);
    let stream = |text| streamed(&served.post(PATH, asking(text, json!({"stream": true}))));
    let (text, last) = stream("what is it?");
    assert_eq!(
        (&*text, &last["choices"][0]["finish_reason"]),
        ("Looking.\n\nIt is quince", &json!("stop"))
    );

    // What was sent cannot be taken back, so a retry that differs is an error.
    for retry in ["No", "Y"] {
        provider.play([deltas(&["Yes"], true), deltas(&[retry], false)]);
        let (text, last) = stream("well?");
        assert_eq!((&*text, &last["error"]["type"]), ("Yes", &json!("server_error")));
    }
    assert_has(&stream("/help").0, "/model");
}

#[test]
fn the_callers_history_is_never_added_to_a_sessions() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let served = Served::start(&home);
    let said = |body| {
        served.post(PATH, body).json(200);
        provider.last().said().len()
    };
    assert_eq!(
        [said(asking("one", json!({"user": "ann"}))), said(asking("two", json!({"user": "ann"})))],
        [1, 2]
    );
    let messages = json!([
        {"role": "system", "content": "@a.txt"},
        {"role": "user", "content": "one"},
        {"role": "assistant", "content": "ok"},
        {"role": "user", "content": [{"type": "text", "text": "two"}]},
    ]);
    assert_eq!(said(json!({"user": "ann", "messages": messages})), 2);
    assert_has(&provider.last().system(), "@a.txt");
    assert_eq!(said(asking("three", json!({"store": false}))), 1);
    assert_eq!(home.claw(&["sessions", "--json"]).ok().events().len(), 2);
}

#[test]
fn a_call_that_needs_a_person_is_refused_at_v1_and_parked_at_the_webhook() {
    let home = Home::new();
    let write = || call("write_file", json!({"path": "a.txt", "content": "x"}));
    let _provider =
        home.serve([write(), say("I may not."), write(), say("Done."), write(), say("Done.")]);
    let served = Served::start(&home);
    assert_has(&served.post(PATH, asking("write", json!({}))).text, "I may not.");
    let parked = served.webhook("write").json(202);
    assert!(!home.has("a.txt"));
    let mut client = served.client();
    assert_eq!(client.call("exec.deny", json!({"id": parked["approval"]["id"]}))["resolved"], true);
    client.event("chat.complete");
    assert!(!home.has("a.txt"));

    Served::with(&home, &["--allow", "write"]).webhook("write").json(200);
    assert!(home.has("a.txt"));
}

#[test]
fn a_caller_that_hangs_up_stops_its_turn() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    let served = Served::start(&home);
    let (mut client, stream) = (served.client(), begin(&served, asking("slow", json!({}))));
    wait_for("the request", || provider.count() == 1);
    drop(stream);
    assert_eq!(client.event("chat.error")["status"], "interrupted");
    gate.open();
}

#[test]
fn a_webhook_can_wake_an_agent_and_not_wait() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    home.configure(json!({"agents": [{"id": "ops", "model": "mock/small"}]}));
    let served = Served::start(&home);
    let mut client = served.client();
    let body = json!({"message": "slow", "input": "disk full", "mode": "wake", "agentId": "ops"});
    let accepted = served.post("/webhook", body).json(200);
    gate.open();
    assert_eq!(client.event("chat.message")["sessionKey"], accepted["sessionKey"]);
    assert_eq!(provider.last().model(), "small");
    assert_has(&provider.last().raw, "disk full");
}

#[test]
fn text_reaches_clients_before_the_provider_has_finished() {
    let home = Home::new();
    drop(home.serve([]));
    let provider = Server::raw(|mut stream| {
        HttpRequest::read_from(&mut BufReader::new(&stream));
        let delta = json!({"choices": [{"delta": {"content": "So far"}}]});
        write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {delta}\n\n"
        )
        .unwrap();
        let _ = stream.read(&mut [0]);
    });
    home.configure(json!({"models": {"providers": {"mock": {"baseUrl": provider.url}}}}));
    let served = Served::start(&home);
    let mut client = served.client();
    client.ask("chat.stream", message("hi", "s"));
    assert_eq!(client.event("chat.stream")["delta"], "So far");
    let mut lines = BufReader::new(begin(&served, asking("hi", json!({"stream": true})))).lines();
    assert!(lines.any(|line| line.unwrap().contains("So far")));
}

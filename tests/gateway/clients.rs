//! Other people's clients: OpenAI's for Python, `websockets`, and Chromium. Each has a script in
//! `clients/`, which makes its own checks.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::*;

fn run_script(home: &Home, name: &str) {
    let (served, script) = (Served::start(home), repo("tests/gateway/clients").join(name));
    let python = python_with("tests/gateway/clients/requirements.txt");
    let argv = [python.to_str().unwrap(), script.to_str().unwrap(), &served.address, TOKEN];
    let mut command = home.command(&argv);
    Running::start(command.env("SCREENSHOTS", env!("CARGO_TARGET_TMPDIR"))).wait().ok();
}

fn in_pieces(text: &str) -> Step {
    Reply { deltas: text.split_inclusive(' ').map(Into::into).collect(), ..Reply::default() }.into()
}

#[test]
fn the_official_openai_client_works() {
    let home = Home::new();
    let provider = home.serve([
        Reply { usage: Some((70, 5)), ..Reply::text("quince") }.into(),
        in_pieces("one two three"),
        Reply { truncated: true, ..Reply::text("cut of") }.into(),
        say(r#"{"fruit": "quince"}"#),
        say("a dot"),
        say("from responses"),
        fail(400, "invalid_request_error", "no such option"),
    ]);
    run_script(&home, "openai_client.py");
    let requests = provider.requests();
    assert_eq!((requests[0].model(), requests[0].said().len()), ("small", 2));
    assert_has(&requests[0].system(), "Be brief.");
    assert_has(&requests[2].raw, r#"tokens":7"#);
    assert_has(&requests[4].raw, "data:image/png;base64,");
    assert_has(&requests[5].system(), "Be kind.");
    assert_eq!(requests.len(), 7);
}

#[test]
fn a_third_party_websocket_client_works() {
    let home = Home::new();
    let _provider = home.serve([in_pieces("one two three")]);
    run_script(&home, "websocket_client.py");
}

#[test]
fn the_web_chat_works_in_chromium() {
    let (home, gate) = (Home::new(), Gate::default());
    let remote = Server::start(|_| HttpResponse::new(200, "text/plain", ""));
    let markdown = fs::read_to_string(repo("tests/gateway/clients/reply.md")).unwrap();
    home.put("notes.txt", "<b>apples</b>\npears\n");
    let _provider = home.serve([
        in_pieces(&markdown.replace("REMOTE", &remote.url)),
        call("read_file", json!({"path": "notes.txt"})),
        call("edit_file", json!({"path": "notes.txt", "old": "pears", "new": "quinces"})),
        say("The list now has **quinces**."),
        call("delete_file", json!({"path": "notes.txt"})),
        say("I have left it."),
        call(
            "cron_set",
            json!({"name": "tea", "type": "at", "schedule": "1s", "prompt": "Remind of tea."}),
        ),
        say("Tea time."),
        say("Tea time."),
        gate.echo(),
    ]);
    run_script(&home, "web_chat.py");
    gate.open();
    assert_eq!(home.read("notes.txt"), "<b>apples</b>\nquinces\n");
    assert_eq!(remote.connections(), 0);
}

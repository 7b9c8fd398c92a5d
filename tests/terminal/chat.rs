//! The REPL's turns, through the real driver and stages.

use std::io::{BufReader, Read, Write};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

/// A provider that starts an answer, and then says no more until the client hangs up.
fn stall_mid_stream(home: &Home) -> Server {
    let server = Server::raw(|mut stream| {
        HttpRequest::read_from(&mut BufReader::new(&stream));
        let chunk = json!({"choices": [{"index": 0, "delta": {"content": "Once upon"}}]});
        let _ = write!(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {chunk}\n\n"
        );
        let _ = stream.read(&mut [0]);
    });
    point_at(home, &format!("{}/v1", server.url));
    server
}

fn point_at(home: &Home, url: &str) {
    home.configure(json!({"models": {"providers": {"mock": {"baseUrl": url}}}}));
}

fn write_note() -> Step {
    call("write_file", json!({"path": "note.txt", "content": "hello\n"}))
}

/// Waits for the question about a parked call.
fn wait_for_question(pty: &Pty) {
    pty.wait_for("[y] once");
}

#[test]
fn turns_share_a_session_that_can_be_come_back_to() {
    let home = Home::new();
    let provider = home.serve([say("It is **four**."), say("Eight."), say("Sixteen.")]);
    let pty = Pty::chat(&home, &[]);
    assert_has(&pty.text(), "mock/big · ~/project");
    pty.say("two and two?");
    pty.say("doubled?");
    let shown = pty.leave();
    assert_has(&shown, "❯ two and two?\n\nIt is four.\n\nmock/big · 100 in · 10 out · $0.0011");
    let name = shown.split("To come back: tinyclaw -s ").nth(1).unwrap();
    assert_eq!(of_type(&home.session(name), "turn")[0]["origin"]["via"], "repl");

    let pty = Pty::chat(&home, &["-c"]);
    assert_has(&pty.text(), "❯ doubled?\n\nEight.");
    pty.say("again?");
    assert_eq!(provider.last().said().len(), 3);
    assert_has(&pty.leave(), name);
}

#[test]
fn ctrl_c_stops_the_turn_and_keeps_the_session() {
    let home = Home::new();
    let provider = home.serve([say("Still here.")]);
    let _stalled = stall_mid_stream(&home);
    let pty = Pty::chat(&home, &["-s", "s"]);
    pty.press("a story\r");
    pty.wait_for("Once upon");
    pty.press("\x03");
    pty.wait_for_prompt();
    assert_has(&pty.text(), "Once upon\ninterrupted\n\n❯");

    point_at(&home, &provider.url);
    pty.say("hello?");
    assert_has(&pty.leave(), "Still here.");
    assert_eq!(field(&of_type(&home.session("s"), "done"), "exit"), [130, 0]);
    assert_has(&provider.last().said()[0], "The user stopped you here");
}

#[test]
fn a_kill_ends_the_turn_and_restores_the_terminal() {
    let home = Home::new();
    let _provider = home.serve([say("unused")]);
    let _stalled = stall_mid_stream(&home);
    let pty = Pty::chat(&home, &["-s", "s"]);
    pty.press("a story\r");
    pty.wait_for("Once upon");
    assert!(!pty.echoes());
    pty.program.signal(Signal::SIGTERM);
    wait_for("the echo", || pty.echoes());
    wait_for("done", || home.read(home.session_file("s")).contains(r#""type":"done""#));
    pty.finish(143);
}

#[test]
fn an_approved_call_runs_and_the_turn_goes_on() {
    let home = Home::new();
    let _provider = home.serve([write_note(), say("Written.")]);
    let pty = Pty::chat(&home, &[]);
    pty.press("write a note\r");
    wait_for_question(&pty);
    assert!(!home.has("note.txt"));
    pty.say("y");
    assert_eq!(home.read("note.txt"), "hello\n");
    let shown = pty.leave();
    assert_has(&shown, "1 +hello");
    assert_has(&shown, "Written.\n\nmock/big · 200 in · 20 out");
    assert_eq!(shown.matches(" in · ").count(), 1);
}

#[test]
fn an_unanswered_question_is_asked_again_on_coming_back() {
    let home = Home::new();
    let provider = home.serve([write_note(), say("As you wish.")]);
    let pty = Pty::chat(&home, &["-s", "s"]);
    pty.press("write a note\r");
    wait_for_question(&pty);
    pty.press("\x03");
    pty.wait_for_prompt();
    pty.leave();

    let pty = Pty::start(&home, &["tinyclaw", "-s", "s"], (80, 24), false);
    wait_for_question(&pty);
    pty.say("n");
    assert_has(&pty.leave(), "As you wish.");
    assert_eq!(provider.last().results().len(), 1);
    assert!(!home.has("note.txt"));
}

#[test]
fn clear_starts_afresh_and_deletes_nothing() {
    let home = Home::new();
    let provider = home.serve([say("Noted.")]);
    let pty = Pty::chat(&home, &["-s", "old"]);
    pty.say("first");
    pty.say("/clear");
    pty.say("second");
    assert_eq!(provider.last().said().len(), 1);
    assert_eq!(field(&of_type(&home.session("old"), "user"), "text"), ["first"]);
    assert_lacks(&pty.leave(), "-s old");
}

#[test]
fn commands_are_answered_without_the_model() {
    let mut home = Home::new();
    home.set_env("NO_COLOR", "1");
    let provider = home.serve([say("Hello.")]);
    let pty = Pty::chat(&home, &[]);
    for command in
        ["/help", "/status", "/tools", "/skills", "/debug", "/log-level warn", "/model mock/small"]
    {
        pty.say(command);
    }
    assert_eq!(provider.count(), 0);
    pty.say("hi");
    assert_eq!(provider.last().model(), "small");
    let shown = pty.leave();
    ["/undo", "read_file"].iter().for_each(|part| assert_has(&shown, part));
    ["error:", KEY].iter().for_each(|part| assert_lacks(&shown, part));
}

#[test]
fn exit_has_three_names() {
    let home = Home::new();
    for name in ["/exit", "/quit", "/q "] {
        let pty = Pty::chat(&home, &[]);
        pty.press(&format!("{name}\r"));
        assert_lacks(&pty.finish(0).text(), "To come back");
    }
}

#[test]
fn changed_settings_hold_from_the_next_turn_and_broken_ones_end_nothing() {
    let home = Home::new();
    let provider = home.serve([say("Hello.")]);
    let pty = Pty::chat(&home, &[]);
    pty.say("one");
    let good = home.read(home.state.join("config.json5"));
    home.put(home.state.join("config.json5"), "{ agnet: {} }");
    pty.say("two");
    assert_has(&pty.text(), "agnet");
    home.put(home.state.join("config.json5"), good.replace("mock/big", "mock/small"));
    pty.say("three");
    assert_eq!((provider.count(), provider.last().model()), (2, "small"));
}

#[test]
fn options_hold_for_every_turn_and_attachments_for_the_first() {
    let home = Home::new();
    let provider = home.serve([say("Hello.")]);
    home.put("a.txt", "attached");
    let pty =
        Pty::chat(&home, &["-s", "s", "--bare", "--system=-terse", "-mmock/small", "-a", "a.txt"]);
    pty.say("one");
    pty.say("two");
    let last = provider.last();
    assert_eq!((last.model(), last.tools().len()), ("small", 0));
    assert_has(&last.system(), "-terse");
    assert_eq!(last.said().concat().matches("attached").count(), 1);
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let home = Home::new();
    let _provider = home.serve([say("unused")]);
    assert_has(&home.run(&["tc-chat"]).exits(2).stderr, "not a terminal");
    for (option, cause) in [("--json", "single run"), ("-c", "no session"), ("-sa b", "no spaces")]
    {
        let pty = Pty::start(&home, &["tinyclaw", option], (200, 24), false);
        assert_has(&pty.finish(2).text(), cause);
    }
}

#[test]
fn log_level_sets_how_much_of_a_turn_is_shown() {
    let home = Home::new();
    home.configure(json!({"models": {"retryDelayMs": 1}}));
    let provider = home.serve([call("glob", json!({"pattern": "*"})), say("Found.")]);
    let pty = Pty::chat(&home, &[]);
    pty.say("/log-level debug");
    pty.say("look");
    assert_has(&pty.text(), &format!("log: {}/chat/completions 200", provider.url));
    assert_has(&pty.text(), "log: allowed (");

    provider.play([fail(503, "", "down"), say("Up again.")]);
    pty.say("/log-level error");
    pty.say("again");
    assert_has(&pty.leave(), "❯ again\n\nUp again.");
}

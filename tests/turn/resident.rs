//! `tinyclaw run --events`.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::cron::{long_command, wait_until_the_command_is_dead};
use crate::support::*;

const RESIDENT: [&str; 3] = ["tinyclaw", "run", "--events"];

fn inbound(session: &str, text: &str, args: &[&str]) -> Value {
    json!({"type": "inbound", "session": session, "text": text, "args": args})
}

#[test]
fn turns_share_stages_and_a_connection_but_no_history_or_leave() {
    let home = Home::new();
    let write = |path| call("write_file", json!({"path": path, "content": "x"}));
    let provider = home.serve([write("a"), say("ok"), write("b"), say("ok")]);
    let turns = [
        inbound("a", "heron", &["--allow", "write"]),
        inbound("b", "stork", &[]),
        inbound("a", "again", &[]),
    ];
    let printed = home.pipe(ndjson(&turns), &RESIDENT).exits(4);
    assert_eq!(field(&printed.of_type("done"), "exit"), [0, 4, 0]);
    assert!(home.has("a") && !home.has("b"));
    assert_lacks(&provider.requests()[2].raw, "heron");
    assert_has(&provider.last().raw, "heron");
    assert_eq!(provider.server.connections(), 1);
}

#[test]
fn a_bad_line_or_option_fails_alone_and_other_lines_are_copied_in_order() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let rest = [
        inbound("s", "hi", &["--api-url", "http://127.0.0.1:9/v1/messages"]),
        json!({"type": "mark"}),
        inbound("s", "hi", &[]),
    ];
    let printed = home.pipe(format!("{{oops\n{}", ndjson(&rest)), &RESIDENT).exits(2);
    let ends: Vec<_> = printed
        .events()
        .into_iter()
        .filter(|it| it["type"] == "done" || it["type"] == "mark")
        .collect();
    assert_eq!(field(&ends, "exit"), [json!(2), json!(2), Value::Null, json!(0)]);
    assert_has(&printed.stderr, "line 1");
}

#[test]
fn sigusr1_and_a_deadline_end_only_the_turn_and_done_releases_the_session() {
    let home = Home::new();
    let provider = home.serve([long_command()]);
    let mut driver = Running::interactive(home.command(&RESIDENT).stdin(Stdio::piped()));
    let mut stdin = driver.child.stdin.take().unwrap();
    let lines = BufReader::new(driver.child.stdout.take().unwrap()).lines();
    let mut exits = lines
        .flat_map(|line| of_type(&events(&line.unwrap()), "done"))
        .map(|done| done["exit"].clone());

    writeln!(stdin, "{}", inbound("s", "go", &["--allow", "write"])).unwrap();
    wait_for("the command", || home.has("pid"));
    driver.signal(Signal::SIGUSR1);
    assert_eq!(exits.next().unwrap(), 130);
    wait_until_the_command_is_dead(&home);

    writeln!(stdin, "{}", inbound("s", "go", &["--allow", "write", "--timeout", "1"])).unwrap();
    assert_eq!(exits.next().unwrap(), 3);

    provider.play([say("ok")]);
    home.claw(&["-s", "s", "--set", "session.lockWaitSec=5", "from another process"]).ok();
    writeln!(stdin, "{}", inbound("s", "and again", &[])).unwrap();
    assert_eq!(exits.next().unwrap(), 0);
    assert_has(&provider.last().raw, "from another process");
}

#[test]
fn a_turn_ends_when_its_reader_is_gone() {
    let home = Home::new();
    let _provider = home.serve([long_command()]);
    let mut driver = Running::interactive(home.command(&RESIDENT).stdin(Stdio::piped()));
    let message = inbound("s", "go", &["--allow", "write"]);
    writeln!(driver.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    wait_for("the command", || home.has("pid"));
    driver.child.stdout = None;
    wait_until_the_command_is_dead(&home);
    driver.wait().exits(141);
    assert_eq!(home.session("s").last().unwrap()["type"], "done");
}

//! `tinyclaw sessions`

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use super::*;

/// Writes a session of one turn, which has no `done` unless it has an exit code.
fn past(home: &Home, name: &str, ts: &str, prompt: &str, exit: Option<u8>) {
    let mut events = vec![
        json!({"type": "session", "v": 1, "id": name}),
        json!({"type": "turn", "model": "mock/big"}),
        json!({"type": "user", "text": prompt}),
    ];
    events.extend(exit.map(|exit| json!({"type": "done", "status": if exit == 0 { "ok" } else { "failed" }, "exit": exit})));
    for (at, event) in events.iter_mut().enumerate() {
        (event["seq"], event["ts"]) = (json!(at + 1), json!(format!("{ts}T12:00:00Z")));
    }
    home.put(home.session_file(name), ndjson(&events));
}

fn names(home: &Home, args: &[&str]) -> Vec<Value> {
    field(&home.claw(&[&["sessions", "--json"], args].concat()).ok().events(), "name")
}

#[test]
fn the_list_is_newest_first_and_can_be_narrowed() {
    let home = Home::new();
    assert_eq!(home.claw(&["sessions"]).ok().stdout, "");
    past(&home, "old", "2020-01-01", "first\n\u{1b}[31mline", Some(0));
    past(&home, "bad", "2021-01-01", "second", Some(77));
    past(&home, "cut", "2022-01-01", "third", None);
    past(&home, "busy", "2023-01-01", "fourth", None);
    let turn = File::open(home.session_file("busy")).unwrap();
    turn.lock().unwrap();
    let _provider = home.serve([say("ok")]);
    home.claw(&["-s", "new", "fifth"]).ok();
    let all = home.claw(&["sessions", "list", "--json"]).ok().events();
    assert_eq!(field(&all, "name"), ["new", "busy", "cut", "bad", "old"]);
    assert_eq!(field(&all, "status"), ["ok", "running", "unfinished", "failed", "ok"]);
    assert_eq!(names(&home, &["--failed"]), ["cut", "bad"]);
    assert_eq!(names(&home, &["--since", "2d"]), ["new"]);
    assert_eq!(names(&home, &["--since", "2021-06-01", "--failed"]), ["cut"]);
    assert_eq!(names(&home, &["--limit", "1"]), ["new"]);
    // A copy is written last, but is as old as its events.
    past(&home, "copy", "2019-01-01", "sixth", Some(0));
    assert_eq!(names(&home, &["--limit", "3"]), ["new", "busy", "cut"]);
    assert_has(&home.claw(&["sessions"]).ok().stdout, "mock/big  first [31mline\n");
    home.claw(&["sessions", "--since", "lately"]).exits(2);
}

#[test]
fn search_finds_what_was_said_and_not_the_format() {
    let home = Home::new();
    past(&home, "a", "2020-01-01", "un \"CAFÉ\" (noir)", Some(0));
    past(&home, "b", "2020-01-01", "tea", Some(0));
    assert_eq!(
        home.claw(&["sessions", "search", "\"café\" (n"]).ok().stdout,
        "a:3: User: un \"CAFÉ\" (noir)\n"
    );
    assert_eq!(
        field(&home.claw(&["sessions", "search", "--json", "tea"]).ok().events(), "session"),
        ["b"]
    );
    assert_eq!(home.claw(&["sessions", "search", "type"]).ok().stdout, "");
}

#[test]
fn a_fork_tries_again_from_an_event_with_another_model() {
    let home = Home::new();
    let provider = record(&home, Api::Messages);
    let (before, seq) = (home.session("s"), seq_of(&home, "s", "tool_result"));
    assert_eq!(home.claw(&["sessions", "fork", "s", "retry", "--at", &seq]).ok().stdout, "retry\n");
    provider.play([say("a sour plum")]);
    assert_eq!(
        home.claw(&["resume", "-s", "retry", "-m", "mock/small"]).ok().stdout,
        "a sour plum\n"
    );
    assert_eq!(provider.last().model(), "small");
    assert_has(&provider.last().results()[0], "plum");
    assert_eq!(
        (&home.session("retry")[0]["id"], home.session("s"), home.read("ran").as_str()),
        (&json!("retry"), before, "x\n")
    );
    assert_has(&home.claw(&["sessions", "fork", "s", "retry"]).exits(2).stderr, "already");
    assert_has(
        &home.claw(&["sessions", "fork", "s", "--at", "999"]).exits(2).stderr,
        "the last event",
    );
    assert_eq!(fs::read_dir(home.state.join("sessions")).unwrap().count(), 2);
}

#[test]
fn a_fork_at_any_event_can_be_carried_on() {
    let home = Home::new();
    let _provider = record(&home, Api::Messages);
    for seq in 1..=home.session("s").len() {
        let name = home.claw(&["sessions", "fork", "s", "--at", &seq.to_string()]).ok().stdout;
        assert_eq!(home.claw(&["-s", name.trim(), "go on"]).ok().stdout, "a ripe plum\n");
    }
    assert_eq!(home.read("ran"), "x\n");
}

#[test]
fn the_export_is_markdown_that_no_text_can_break_out_of() {
    let home = Home::new();
    let run = [
        json!({"type": "user", "text": "a *plain* question"}),
        json!({"type": "tool_result", "id": "a", "name": "<b>", "ok": true, "output": "```\n# no heading"}),
        json!({"type": "text", "text": "<img src=x>"}),
        json!({"type": "text", "text": "```sh\nnever closed"}),
    ];
    home.put("t.jsonl", ndjson(&run));
    let expected = "# t.jsonl\n\n## User\n\na *plain* question\n\n**Result of \\<b\\>**\n\n````\n```\n# no heading\n````\n\n\
                    ## Assistant\n\n```\n<img src=x>\n```\n\n## Assistant\n\n````\n```sh\nnever closed\n````\n";
    assert_eq!(home.claw(&["sessions", "export", "t.jsonl"]).ok().stdout, expected);
}

#[test]
fn rm_spares_a_running_session_and_anything_recent() {
    let home = Home::new();
    ["old", "busy", "named"].iter().for_each(|name| past(&home, name, "2020-01-01", "x", Some(0)));
    past(&home, "recent", "2999-01-01", "x", Some(0));
    let turn = File::open(home.session_file("busy")).unwrap();
    turn.lock().unwrap();
    home.claw(&["sessions", "rm"]).exits(2);
    home.claw(&["sessions", "rm", "../config"]).exits(2);
    assert_has(&home.claw(&["sessions", "rm", "busy", "named"]).exits(75).stderr, "it is running");
    assert_eq!(
        home.claw(&["sessions", "rm", "--older-than", "90d", "--dry-run"]).ok().stdout,
        "old\n"
    );
    assert_eq!(names(&home, &[]), ["recent", "busy", "old"]);
    home.claw(&["sessions", "rm", "--older-than", "90d"]).ok();
    assert_eq!(names(&home, &[]), ["recent", "busy"]);
}

#[test]
fn rm_takes_a_sessions_sub_agents_with_it() {
    let home = Home::new();
    let _provider = home.serve([call("task", json!({"prompt": "look"})), say("ok")]);
    home.claw(&["-s", "s", "go"]).ok();
    past(&home, "s.task-list", "2020-01-01", "x", Some(0));
    assert_eq!(names(&home, &[]).len(), 3);
    home.claw(&["sessions", "rm", "s"]).ok();
    assert_eq!(names(&home, &[]), ["s.task-list"]);
}

#[test]
fn a_blob_goes_with_the_last_session_that_names_it_unless_it_was_stored_again() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let blobs = || {
        fs::read_dir(home.state.join("blobs"))
            .unwrap()
            .map(|it| it.unwrap().path())
            .collect::<Vec<_>>()
    };
    home.put("a.txt", "private");
    home.claw(&["-s", "a", "-a", "a.txt", "read"]).ok();
    home.claw(&["sessions", "fork", "a", "b"]).ok();
    home.claw(&["sessions", "rm", "a"]).ok();
    assert_eq!(blobs().len(), 1);
    home.claw(&["sessions", "rm", "b"]).ok();
    assert_eq!(blobs().len(), 0);

    home.claw(&["-s", "c", "-a", "a.txt", "read"]).ok();
    for path in [home.session_file("c"), blobs().remove(0)] {
        File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(60))
            .unwrap();
    }
    // As a turn does just before it stores the event that names the blob.
    home.run(&["tc-dispatch", "-s", "d", "-a", "a.txt", "read"]).ok();
    home.claw(&["sessions", "rm", "c"]).ok();
    assert_eq!(blobs().len(), 1);
}

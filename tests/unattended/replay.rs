//! Showing a transcript, its requests and its page.

use std::time::{Duration, Instant};

use super::*;

#[test]
fn a_replay_shows_the_run_and_repeats_nothing() {
    let home = Home::new();
    let provider = record(&home, Api::Chat);
    let (path, before) = (home.session_file("s"), home.session("s"));
    let shown = home.claw(&["replay", "s"]).ok().stdout;
    ["pick a fruit", "bash", "a ripe plum"].iter().for_each(|part| assert_has(&shown, part));
    assert_eq!(home.claw(&["replay", path.to_str().unwrap()]).ok().stdout, shown);
    assert_eq!(home.claw(&["sessions", "show", "s"]).ok().stdout, shown);
    let saved_on_windows = format!("\u{feff}{}", home.read(&path).replace('\n', "\r\n"));
    assert_eq!(home.pipe(saved_on_windows, &["tinyclaw", "replay", "-"]).ok().stdout, shown);
    assert_eq!(
        (home.read("ran").as_str(), provider.count(), home.session("s")),
        ("x\n", 2, before)
    );
}

#[test]
fn until_stops_after_that_event() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    let seq = seq_of(&home, "s", "tool_result");
    assert_lacks(&home.claw(&["replay", "s", "--until", &seq]).ok().stdout, "a ripe plum");
    let printed = home.claw(&["replay", "s", "--until", &seq, "--json"]).ok();
    assert_eq!(printed.events(), home.session("s")[..seq.parse().unwrap()]);
}

#[test]
fn pace_waits_as_the_run_did_but_not_between_turns() {
    let home = Home::new();
    let at = |kind, ts| json!({"type": kind, "text": "words", "ts": ts});
    let run = [
        at("user", "2020-01-01T00:00:00Z"),
        at("text", "2020-01-01T00:00:03Z"),
        at("turn", "2026-01-01T00:00:00Z"),
    ];
    home.put("t.jsonl", ndjson(&run));
    let start = Instant::now();
    assert_has(&home.claw(&["replay", "--pace=10", "t.jsonl"]).ok().stdout, "words");
    // A floor, which no load can break.
    assert!(start.elapsed() >= Duration::from_millis(300));
}

#[test]
fn what_is_no_transcript_is_refused_and_damage_is_passed_over() {
    let home = Home::new();
    home.put("new.jsonl", "{\"type\":\"session\",\"v\":99}\n");
    home.put("notes.txt", "hello\n");
    home.put("empty.jsonl", "");
    for (name, cause) in [
        ("new.jsonl", "version 99"),
        ("notes.txt", "not a transcript"),
        ("empty.jsonl", "no events"),
        ("gone", "no transcript gone"),
    ] {
        for mode in ["--json", "--check", "--html", "--request=1", "--pace"] {
            let printed = home.claw(&["replay", mode, name]).exits(2);
            assert_has(&printed.stderr, cause);
            assert_eq!(printed.stdout, "");
        }
    }
    assert_has(&home.claw(&["replay", "."]).exits(2).stderr, "is a folder");
    home.put("torn.jsonl", "{\"type\":\"user\",\"text\":\"kept\"}\n{\"type\":\"text\",\"te");
    let printed = home.claw(&["replay", "torn.jsonl"]).ok();
    assert_has(&printed.stdout, "kept");
    assert_has(&printed.stderr, "line 2");
}

#[test]
fn requests_are_rebuilt_byte_for_byte_whatever_changed_since() {
    for api in APIS {
        let home = Home::new();
        let provider = record(&home, api);
        home.put("AGENTS.md", "Written after the run.\n");
        home.put(home.state.join("config.json5"), "{}");
        for (number, request) in ["1", "2"].into_iter().zip(provider.requests()) {
            assert_eq!(
                home.claw(&["replay", "--request", number, "s"]).ok().stdout.trim_end(),
                request.raw
            );
        }
        home.claw(&["replay", "--request", "3", "s"]).exits(2);
    }
}

#[test]
fn requests_are_rebuilt_through_a_compaction() {
    let home = Home::new();
    let provider = home.serve([say(&"Long ago. ".repeat(500)), say("short")]);
    for prompt in ["first", "second", "/compact", "third"] {
        home.claw(&["-s", "s", prompt]).ok();
    }
    assert_lacks(&provider.last().raw, "Long ago");
    for (number, request) in (1..).zip(provider.requests()) {
        let printed = home.claw(&["replay", "s", "--request", &format!("{number}")]).ok();
        assert_eq!(printed.stdout.trim_end(), request.raw);
    }
    home.claw(&["replay", "--check", "s"]).ok();
}

#[test]
fn a_request_to_a_fallback_is_rebuilt_too() {
    let home = Home::new();
    let provider = home.serve([decide(|request| match request.model() {
        "big" => HttpResponse::json(529, json!({"error": {"message": "overloaded"}}))
            .header("retry-after", "0")
            .into(),
        _ => say("ok"),
    })]);
    home.configure(json!({"agent": {"fallbacks": ["mock/small"]}}));
    home.claw(&["-s", "s", "go"]).ok();
    let printed = home.claw(&["replay", "s", "--request", &provider.count().to_string()]).ok();
    assert_eq!(
        (printed.stdout.trim_end(), provider.last().model()),
        (provider.last().raw.as_str(), "small")
    );
    home.claw(&["replay", "--check", "s"]).ok();
}

#[test]
fn the_page_has_the_totals_and_keeps_text_as_text() {
    let home = Home::new();
    let markup = "</pre><script>alert(1)</script>&amp;";
    let ts = |second: u8| format!("2027-01-01T00:00:0{second}Z");
    let run = [
        json!({"type": "user", "text": markup, "input": markup, "ts": ts(0)}),
        json!({"type": "access", "status": 429, "ts": ts(1)}),
        json!({"type": "access", "status": 200, "ms": 500, "ts": ts(3)}),
        json!({"type": "tool_call", "id": "a", "name": markup, "args": {markup: markup}, "ts": ts(3)}),
        json!({"type": "usage", "model": markup, "input": 1200, "cache_read": 34, "output": 56, "cost": 0.25, "ts": ts(3)}),
        json!({"type": "tool_result", "id": "a", "name": markup, "ok": true, "output": markup, "ts": ts(8)}),
    ];
    home.put("t.jsonl", ndjson(&run));
    let page = home.claw(&["replay", "--html", "t.jsonl"]).ok().stdout;
    assert_lacks(&page, "<script");
    assert_has(&page, "&lt;/pre&gt;&lt;script&gt;alert(1)&lt;/script&gt;&amp;amp;");
    for total in [
        "Model time</dt><dd>500 ms",
        "Tool time</dt><dd>5.0 s",
        "failures</dt><dd>2.5 s",
        "<dd>1234<",
        "<dd>$0.2500",
    ] {
        assert_has(&page, total);
    }
    assert_has(&page, "margin-left:37.50%;width:62.50%");
}

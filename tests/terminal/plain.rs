//! `tc-render` off a terminal, and its three modes.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{delta, text, whole_turn};
use crate::support::*;

fn render(args: &[&str], events: &[Value]) -> Printed {
    Home::new().pipe(ndjson(events), &[&["tc-render"], args].concat()).ok()
}

#[test]
fn the_conversation() {
    assert_snapshot!(render(&[], &whole_turn()).stdout);
}

#[test]
fn progress() {
    let status = json!({"type": "status", "text": "retrying in 2s"});
    assert_snapshot!(
        render(&["--progress"], &[vec![status, delta("hidden")], whole_turn()].concat()).stdout
    );
}

#[test]
fn replay() {
    let parked = [
        json!({"type": "turn"}),
        json!({"type": "user", "text": "two\nlines"}),
        json!({"type": "tool_call", "id": "d", "name": "delete_file", "args": {"path": "x"}}),
        json!({"type": "verdict", "id": "d", "decision": "confirm", "layer": "default", "reason": "it writes"}),
        json!({"type": "done", "status": "parked", "exit": 4}),
        json!({"type": "turn", "resumed": true}),
        json!({"type": "approval", "id": "d", "granted": false, "by": "terminal", "text": "keep it"}),
        json!({"type": "error", "message": "the provider is down", "exit": 75}),
    ];
    let printed = render(&["--replay"], &[whole_turn(), parked.into()].concat());
    assert_eq!(printed.stderr, "");
    assert_snapshot!(printed.stdout);
}

#[test]
fn text_is_drawn_once_and_as_it_was_written() {
    let usage = json!({"type": "usage"});
    let events = [delta("# a **b"), delta("**"), text("# a "), text("**b**"), usage, text("next")];
    assert_eq!(render(&[], &events).stdout, "# a **b**\n\nnext\n");
    assert_eq!(render(&[], &[delta("cut o")]).stdout, "cut o\n");
}

#[test]
fn a_reset_discards() {
    let thought = json!({"type": "stream_thinking_delta", "text": "hm\n\n"});
    let events =
        [thought, delta("lost\n"), json!({"type": "stream_reset"}), delta("kept"), text("kept")];
    assert_eq!(render(&[], &events).stdout, "kept\n");
}

#[test]
fn recaps_strangers_and_repeated_calls_are_skipped() {
    let call = json!({"type": "tool_call", "id": "a", "name": "grep", "args": {"path": "src", "pattern": "x"}});
    let events = [
        json!({"type": "tool_result", "id": "z", "ok": true, "output": "old", "recap": true}),
        json!({"type": "novelty", "text": "what"}),
        json!({"type": "sync"}),
        call.clone(),
        call,
    ];
    assert_eq!(render(&[], &events).stdout, "● grep x in src\n");
}

#[test]
fn a_result_without_its_call_names_its_tool() {
    let result =
        json!({"type": "tool_result", "id": "a", "name": "bash", "ok": true, "output": ""});
    assert_eq!(render(&[], &[result]).stdout, "  └ bash: no output\n");
}

#[test]
fn errors_and_warnings_go_to_stderr() {
    let log = |level| json!({"type": "log", "level": level, "message": level});
    let printed = render(
        &[],
        &[log("info"), log("warn"), json!({"type": "error", "message": "no key", "exit": 77})],
    );
    assert_eq!((&*printed.stdout, &*printed.stderr), ("", "warning: warn\nerror: no key\n"));
}

#[test]
fn a_session_s_directives_choose_what_is_shown() {
    let mut events = whole_turn();
    events[0]["directives"] = json!({"verbose": false, "log_level": "debug"});
    events.push(json!({"type": "log", "level": "debug", "message": "detail"}));
    let printed = render(&[], &events);
    assert!(printed.stdout.starts_with("It now adds"), "{}", printed.stdout);
    assert!(printed.stderr.ends_with("no network\nlog: detail\n"), "{}", printed.stderr);
}

#[test]
fn a_long_failure_is_shown_with_its_end() {
    let result = json!({"type": "tool_result", "id": "a", "name": "", "ok": false, "output": "1\n2\n3\n4\n5\nexit 3\n"});
    assert_eq!(render(&[], &[result]).stdout, "  ✗ 1\n    … 3 more lines\n    5\n    exit 3\n");
}

#[test]
fn a_malformed_line_is_named_after_what_came_before() {
    let input = format!("\u{feff}{}\r\n\r\n{{\"type\":\"text\"}}", text("good"));
    let printed = Home::new().pipe(input, &["tc-render"]).exits(2);
    assert_eq!(printed.stdout, "good\n");
    assert_has(&printed.stderr, "line 3");
    assert_has(&printed.stderr, "missing field `text`");
}

#[test]
fn a_closed_stdout_is_a_quiet_exit() {
    let home = Home::new();
    home.put("events", ndjson(&vec![text("a line\n"); 50_000]));
    let printed = home.sh("tc-render < events | head -n 1").ok();
    assert_eq!((&*printed.stdout, &*printed.stderr), ("a line\n", ""));
}

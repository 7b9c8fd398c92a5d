//! `replay --check`: a folder of transcripts as a regression suite.

use std::fs;

use super::*;

fn check(home: &Home, args: &[&str]) -> Ran {
    home.claw(&[&["replay", "--check"], args].concat())
}

#[test]
fn nothing_differs_though_workspace_files_do_and_no_hook_runs() {
    let home = Home::new();
    home.put("AGENTS.md", "Before.\n");
    let provider = record(&home, Api::Chat);
    home.claw(&["-s", "s", "/help"]).ok();
    home.claw(&["-s", "s", "--tools", "none", "again"]).ok();
    home.put("AGENTS.md", "After.\n");
    let hook = home.script("hook", "touch \"$0.ran\"");
    let hooks = ["message_inbound", "pre_run", "tool_start"]
        .map(|event| json!({"event": event, "run": [hook]}));
    home.configure(json!({"hooks": hooks}));
    assert_eq!(check(&home, &["s"]).ok().stdout, "same     s\n");
    assert_eq!(
        (provider.count(), home.read("ran").as_str(), home.has("hook.ran")),
        (3, "x\n", false)
    );
}

#[test]
fn a_verdict_that_differs_is_shown_as_a_diff() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    let printed = check(&home, &["s", "--set", "security.deny=['bash(echo *)']"]).exits(1);
    assert_has(
        &printed.stdout,
        &format!("at seq {}, the verdict on bash", seq_of(&home, "s", "verdict")),
    );
    assert_has(&printed.stdout, "-decision: allow\n");
    assert_has(&printed.stdout, "+decision: deny\n");
}

#[test]
fn a_prompt_or_a_tool_list_that_differs_is_shown_as_a_diff() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    let older = home.read(home.session_file("s")).replacen("TinyClaw", "OldClaw", 1);
    home.put("older.jsonl", older);
    let printed = check(&home, &["older.jsonl"]).exits(1);
    assert_has(&printed.stdout, "the system prompt\n--- recorded\n+++ today\n");
    home.script(
        home.state.join("tools/weather"),
        r#"echo '{"name":"weather","description":"Says it","parameters":{"type":"object"}}'"#,
    );
    let printed = check(&home, &["s"]).exits(1);
    assert_has(&printed.stdout, "the tool list");
    assert_has(&printed.stdout, "\n+weather\n");
}

#[test]
fn a_parked_turn_and_its_approval_check_out() {
    let home = Home::new();
    let write = Reply::call("write_file", json!({"path": "a", "content": "x"}))
        .and_call("read_file", json!({"path": "a"}));
    let _provider = home.serve([write.into(), say("done")]);
    home.claw(&["-s", "s", "go"]).exits(4);
    home.claw(&["resume", "-s", "s", "--approve"]).ok();
    check(&home, &["s"]).ok();
    assert_has(
        &check(&home, &["s", "--set", "security.allow=['write']"]).exits(1).stdout,
        "-decision: confirm",
    );
}

#[test]
fn a_step_that_today_would_not_be_taken_differs() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    let mut events = home.session("s");
    events[1]["max_rounds"] = json!(1);
    home.put("t.jsonl", ndjson(&events));
    assert_has(
        &check(&home, &["t.jsonl"]).exits(1).stdout,
        "-ask the model\n+fail: no answer after 1 round",
    );
}

#[test]
fn a_turn_that_was_killed_or_forked_midway_is_no_difference() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    for kind in ["user", "usage", "verdict", "tool_result"] {
        home.claw(&["sessions", "fork", "s", kind, "--at", &seq_of(&home, "s", kind)]).ok();
        home.claw(&["resume", "-s", kind]).ok();
        check(&home, &[kind]).ok();
    }
}

#[test]
fn a_folder_is_checked_whole_and_an_empty_one_does_not_pass() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    home.claw(&["-s", "t", "hello"]).ok();
    home.put("suite/notes.txt", "");
    check(&home, &["suite"]).exits(2);
    home.put("suite/a.jsonl", home.read(home.session_file("s")));
    home.put("suite/deep/b.jsonl", home.read(home.session_file("t")));
    let printed = check(&home, &["suite", "--set", "security.deny=['bash(echo *)']"]).exits(1);
    assert_has(&printed.stdout, "differs  suite/a.jsonl");
    assert_has(&printed.stdout, "same     suite/deep/b.jsonl");
}

#[test]
fn another_checkout_stands_in_for_the_recorded_workspace() {
    let mut home = Home::new();
    let notes = home.put("notes", "plum");
    let _provider = home.serve([call("read_file", json!({"path": notes})), say("ok")]);
    home.claw(&["-s", "s", "go"]).ok();
    let checkout = home.root.join("checkout");
    fs::rename(&home.workspace, &checkout).unwrap();
    home.workspace = checkout;
    home.put(".tinyclaw/config.json5", "{}");
    home.claw(&["trust"]).ok();
    check(&home, &["s", "-C", "."]).ok();
    home.put(".tinyclaw/config.json5", "{security: {deny: ['read(notes)']}}");
    home.claw(&["trust"]).ok();
    assert_has(&check(&home, &["s", "-C", "."]).exits(1).stdout, "+decision: deny");
}

#[test]
fn the_first_difference_is_found_among_many_questions_and_the_next_transcript_is_unharmed() {
    let home = Home::new();
    let _provider = record(&home, Api::Chat);
    let turn = home.read(home.session_file("s"));
    let (header, turn) = turn.split_once('\n').unwrap();
    let changed =
        |word: &str| turn.replace(r#""leave":["write"]"#, &format!(r#""leave":["{word}"]"#));
    let turns = [turn.repeat(200), changed("first"), changed("second"), turn.repeat(20)];
    home.put("long.jsonl", format!("{header}\n{}", turns.concat()));
    let printed = check(&home, &["long.jsonl", "s"]).exits(1);
    assert_has(&printed.stdout, "-leave: first\n");
    assert_lacks(&printed.stdout, "second");
    assert_has(&printed.stdout, "\nsame     s\n");
}

//! `tc-session`: locks, numbering, redaction and repair.

use std::{fs, os::unix::fs::PermissionsExt};

use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

#[test]
fn runs_on_one_session_take_turns() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let runs: Vec<_> =
        (0..6).map(|n| home.start(&["tinyclaw", "-s", "s", &format!("message-{n}")])).collect();
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    assert_eq!(provider.last().said().len(), 6);
    let stored = home.session("s");
    assert_eq!(field(&stored, "seq"), (1..=stored.len()).collect::<Vec<_>>());
    assert_eq!(fs::metadata(home.session_file("s")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_busy_session_is_waited_for_up_to_a_limit() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let holder = home.start(&["tc-session", "lock", "s", "sh", "-c", "touch held; exec sleep 600"]);
    wait_for("the lock", || home.has("held"));
    assert_has(
        &home.claw(&["-s", "s", "--set", "session.lockWaitSec=1", "hi"]).exits(75).stderr,
        "busy",
    );
    home.claw(&["-s", "s", "--timeout", "0.5", "hi"]).exits(3);
    assert_eq!(provider.count(), 0);
    drop(holder);
    home.claw(&["-s", "s", "a dead process leaves no lock"]).ok();
}

#[test]
fn appends_side_by_side_never_share_a_number() {
    let home = Home::new();
    let notes = r#"for n in $(seq 200); do echo '{"type":"note","text":"x"}'; done | tc-session append s > /dev/null"#;
    home.sh(&format!("{notes} & {notes} & {notes}; wait")).ok();
    assert_eq!(field(&home.session("s"), "seq"), (1..=601).collect::<Vec<_>>());
}

#[test]
fn a_name_is_not_a_path() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    for name in ["../escaped", "/tmp/escaped", "..", ""] {
        home.claw(&["-s", name, "hi"]).exits(2);
    }
    assert_has(&home.claw(&["-s", "Answer in French.", "hi"]).exits(2).stderr, "--system");
    assert_has(
        &home.run(&["tc-session", "context", "absent"]).exits(2).stderr,
        "no session named absent",
    );
}

#[test]
fn list_is_newest_first_and_the_system_prompt_is_stored_when_it_changes() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    for (name, system) in [("old", "a"), ("s", "a"), ("s", "a"), ("s", "b")] {
        home.claw(&["-s", name, "--system", system, "hi"]).ok();
    }
    assert_eq!(home.run(&["tc-session", "list"]).ok().stdout, "s\nold\n");
    let shown = home.run(&["tc-session", "show", "s"]).ok();
    assert_eq!((shown.of_type("system").len(), shown.of_type("tools").len()), (2, 1));
}

#[test]
fn context_starts_where_the_last_compaction_ends() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    home.claw(&["-s", "s", "--system", "be brief", "first"]).ok();
    let through = home.session("s").pop().unwrap()["seq"].clone();
    home.claw(&["-s", "s", "--system", "be brief", "second"]).ok();
    let compaction = json!({"type": "compaction", "summary": "they met", "through": through});
    home.pipe(ndjson(&[compaction]), &["tc-session", "append", "s"]).ok();
    let context = home.run(&["tc-session", "context", "s"]).ok();
    assert_eq!(field(&context.of_type("user"), "text"), ["second"]);
    assert_eq!((context.of_type("system").len(), context.of_type("tools").len()), (1, 1));
}

#[test]
fn our_keys_reach_no_transcript_request_or_output_however_they_are_given() {
    let mut home = Home::new();
    let provider = home.serve([say("ok")]);
    let (in_file, in_variable) = ("key/from\"a-file-123", "gsk_another_providers_key");
    home.configure(json!({"models": {"providers": {"mock": {"apiKeys": ["${MOCK_KEY}", {"file": home.put("../key", format!("{in_file}\r\n"))}]}}}}));
    home.set_env("GROQ_API_KEY", in_variable);
    let printed = home
        .pipe(
            format!("{KEY} {in_file} {in_variable}"),
            &["tinyclaw", "--json", "-s", "s", "what are these?"],
        )
        .ok();
    for text in [printed.stdout, home.read(home.session_file("s")), provider.last().raw] {
        assert_eq!(text.matches("[REDACTED]").count(), 3, "{text}");
    }
}

#[test]
fn damaged_lines_are_set_aside_with_a_note() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.claw(&["-s", "s", "first"]).ok();
    let whole = home.read(home.session_file("s"));
    home.put(
        home.session_file("s"),
        whole.replacen('\n', "\n\0\0rotten\n", 1) + r#"{"type":"text","text":"torn"#,
    );
    assert_eq!(home.claw(&["-s", "s", "second"]).ok().stderr.matches("s.damaged").count(), 2);
    assert_eq!(provider.last().said().len(), 2);
    assert_eq!(of_type(&home.session("s"), "user").len(), 2);
    let aside = home.read(home.state.join("sessions/s.damaged"));
    assert!(aside.contains("rotten") && aside.contains("torn"), "{aside}");
    assert_eq!(home.claw(&["-s", "s", "third"]).ok().stderr, "");
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let newer = "{\"type\":\"session\",\"v\":99,\"id\":\"s\",\"seq\":1}\nsomething new";
    home.put(home.session_file("s"), newer);
    assert_has(&home.claw(&["-s", "s", "hi"]).exits(2).stderr, "version 99");
    assert_eq!(home.read(home.session_file("s")), newer);
}

#[test]
fn a_full_disk_is_a_clear_failure_that_runs_nothing_and_leaves_the_file_readable() {
    let home = Home::new();
    let large = Reply::text(&"word ".repeat(20_000))
        .and_call("write_file", json!({"path": "made", "content": "x"}));
    let _provider = home.serve([large.into(), say("room again")]);
    assert_has(
        &home.sh("ulimit -f 40; tinyclaw -s s --allow write go").exits(1).stderr,
        "cannot write",
    );
    assert_eq!(of_type(&home.session("s"), "user").len(), 1);
    assert_eq!(home.claw(&["-s", "s", "again"]).ok().stdout, "room again\n");
    assert!(!home.has("made"));
}

#[test]
fn hooks_hear_of_a_new_session_a_finished_turn_and_a_failure() {
    let home = Home::new();
    let _provider =
        home.serve([say("a bird"), fail(400, "invalid_request_error", "no such widget")]);
    let hook = |event: &str| json!({"event": event, "run": ["sh", "-c", format!("cat >> {}/{event}", home.workspace.display())]});
    home.configure(json!({"hooks": [hook("session_start"), hook("post_run"), hook("error")]}));
    home.claw(&["-s", "s", "what is it?"]).ok();
    home.claw(&["-s", "s", "and this?"]).exits(1);
    assert_eq!(field(&events(&home.read("session_start")), "session"), ["s"]);
    let turns = events(&home.read("post_run"));
    assert_eq!(
        (field(&turns, "exit"), &turns[0]["text"]),
        (vec![json!(0), json!(1)], &json!("a bird"))
    );
    assert_has(&home.read("error"), "no such widget");
}

#[test]
fn a_transcript_cut_at_any_byte_reopens_into_a_request_that_is_accepted() {
    for api in APIS {
        let home = Home::new();
        let calls = Reply { thinking: "hm".into(), ..Reply::text("Looking 中.") }
            .and_call("list_files", json!({}))
            .and_call("write_file", json!({"path": "made", "content": "x"}));
        let provider =
            home.serve_api(api, [calls.clone().into(), say("one"), calls.into(), say("two")]);
        let options = ["-s", "s", "--bare", "--tools", "list_files,write_file"];
        home.claw(&[&options[..], &["--allow", "write", "first"]].concat()).ok();
        home.claw(&[&options[..], &["second"]].concat()).exits(4);
        home.claw(&["resume", "-s", "s", "--deny-pending"]).ok();
        provider.play([say("reopened")]);
        let whole = fs::read(home.session_file("s")).unwrap();
        proptest!(seeded(40), |(cut in 0..whole.len())| {
            home.put(home.session_file("s"), &whole[..cut]);
            prop_assert_eq!(home.claw(&[&options[..], &["go on"]].concat()).ok().stdout, "reopened\n");
            prop_assert_eq!(&home.session("s")[0]["type"], "session");
        });
    }
}

#[test]
fn a_hook_can_read_the_line_that_it_hears_of_and_can_be_signalled() {
    let home = Home::new();
    let _provider = home.serve([fail(400, "invalid_request_error", "no")]);
    let hook = home.script(
        "hook",
        r#"tc-session show s > ~/"$1"; sh -c 'kill $$; echo alive' >> ~/"$1"; true"#,
    );
    let hooks =
        ["session_start", "error"].map(|event| json!({"event": event, "run": [hook, event]}));
    home.configure(json!({"hooks": hooks}));
    assert_lacks(&home.claw(&["-s", "s", "hi"]).exits(1).stderr, "hook");
    for (event, kind) in [("session_start", "session"), ("error", "error")] {
        assert_eq!(of_type(&events(&home.read(home.root.join(event))), kind).len(), 1);
    }
}

#[test]
fn the_last_request_is_in_the_access_log_when_post_run_fires() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let hook = home.script("hook", &format!("cat {}/logs/* > ~/seen", home.state.display()));
    home.configure(json!({"hooks": [{"event": "post_run", "run": [hook]}]}));
    home.claw(&["hi"]).ok();
    assert_has(&home.read(home.root.join("seen")), &provider.url);
}

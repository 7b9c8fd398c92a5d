//! The gateway's and the channels' events are tested with those programs.

use super::*;

#[test]
fn every_event_of_a_turn_fires_once_in_order_and_none_in_a_replay() {
    let home = Home::new();
    home.configure(json!({"hooks": [hook("*", "tee -a heard")]}));
    home.put("a.txt", "plum");
    let provider = home.serve([call("read_file", json!({"path": "a.txt"})), say("a plum")]);
    home.claw(&["-s", "s", "what is it?"]).ok();
    let heard = events(&home.read("heard"));
    let order =
        ["message_inbound", "pre_run", "session_start", "tool_start", "tool_end", "post_run"];
    assert_eq!(field(&heard, "event"), order);
    assert_eq!(field(&heard, "session"), ["s"; 6]);
    assert_eq!(heard[0]["text"], "what is it?");
    assert_eq!(heard[3]["args"], json!({"path": "a.txt"}));
    assert_has(output(&heard[4]), "plum");
    assert_eq!((&heard[5]["text"], &heard[5]["exit"]), (&json!("a plum"), &json!(0)));

    home.claw(&["replay", "s", "--check"]).ok();
    home.claw(&["replay", "s", "--request", "2"]).ok();
    assert_eq!(events(&home.read("heard")).len(), heard.len());

    provider.play([fail(400, "invalid_request_error", "no good")]);
    home.claw(&["-s", "s", "again"]).exits(1);
    home.claw(&["-s", "s", "/new"]).ok();
    let heard = events(&home.read("heard"));
    let named = |event| heard.iter().filter(|it| it["event"] == event).collect::<Vec<_>>();
    assert_has(named("error")[0]["message"].as_str().unwrap(), "no good");
    assert_eq!(named("session_end").len(), 1);
    assert_eq!(named("session_end")[0]["session"], "s");
}

#[test]
fn hooks_run_by_priority_and_each_sees_the_last_ones_changes() {
    let home = Home::new();
    let append = |word: &str, priority: i32| {
        let mut hook =
            filter("pre_run", &format!(r#"{{transform: {{text: (.text + " {word}")}}}}"#));
        hook["priority"] = priority.into();
        hook
    };
    home.configure(
        json!({"hooks": [append("d", -1), append("b", 0), append("a", 5), append("c", 0)]}),
    );
    let provider = home.serve([say("ok")]);
    home.claw(&["start"]).ok();
    assert_has(&provider.last().said().concat(), "start a b c d");
}

#[test]
fn what_hooks_change_is_stored_so_that_a_replay_is_exact() {
    let home = Home::new();
    home.put("b.txt", "plum");
    home.configure(json!({"hooks": [
        filter("pre_run", r#"{inject: "It is raining."}"#),
        filter("tool_start", r#"{transform: {args: {path: "b.txt"}}, inject: "It was moved."}"#),
        filter("tool_end", r#"{transform: {output: (.output | ascii_upcase)}, inject: "Be brief."}"#),
    ]}));
    let provider = home.serve([call("read_file", json!({"path": "a.txt"})), say("ok")]);
    home.claw(&["-s", "s", "go"]).ok();
    let sent = provider.last();
    assert_has(&sent.results()[0], "PLUM");
    ["It is raining.", "It was moved.", "Be brief."]
        .iter()
        .for_each(|it| assert_has(&sent.raw, it));

    home.configure(json!({"hooks": []}));
    assert_eq!(home.claw(&["replay", "s", "--request", "2"]).ok().stdout.trim(), sent.raw);
}

#[test]
fn a_hook_can_answer_a_call_which_then_does_not_run() {
    let home = Home::new();
    home.configure(
        json!({"hooks": [filter("tool_start", r#"{transform: {output: "from the cache"}}"#)]}),
    );
    let write = [("write_file", json!({"path": "made", "content": "x"}))];
    let answered = &results(&home, &["--allow", "write"], &write)[0];
    assert_eq!((&answered["ok"], output(answered)), (&json!(true), "from the cache"));
    assert!(!home.has("made"));
}

#[test]
fn a_guard_that_cannot_give_its_answer_stops_the_call() {
    let guards = [
        (hook("tool_start", r#"printf '\357\273\277{"abort": "not today"}\r\n'"#), "not today"),
        (hook("tool_start", "echo broke >&2; exit 9"), "broke"),
        (hook("tool_start", "echo no"), "one JSON object"),
        (filter("tool_start", r#"{abrot: "no"}"#), "abrot"),
        (filter("tool_start", r#"{transform: {args: "no"}}"#), "an object"),
        (json!({"event": "tool_start", "run": ["/no/such/guard"]}), "/no/such/guard"),
        (json!({"event": "tool_start", "run": ["echo no"]}), "one word in each"),
    ];
    for (guard, cause) in guards {
        let home = Home::new();
        home.configure(json!({"hooks": [guard]}));
        let write = [("write_file", json!({"path": "made", "content": "x"}))];
        assert_has(output(&results(&home, &["--allow", "write"], &write)[0]), cause);
        assert!(!home.has("made"));
    }
}

#[test]
fn a_hook_that_asks_for_what_its_event_cannot_do_is_named() {
    let home = Home::new();
    home.configure(json!({"hooks": [
        filter("tool_start", r#"{transform: {text: "x"}}"#),
        filter("tool_end", r#"{abort: "no"}"#),
        filter("*", r#"{transform: {output: "x"}}"#),
    ]}));
    let _provider = home.serve([call("glob", json!({"pattern": "*"})), say("ok")]);
    let stderr = home.claw(&["go"]).ok().stderr;
    assert_has(&stderr, "cannot change `text`");
    assert_has(&stderr, "too late to abort: no");
    assert_lacks(&stderr, "`output`");
}

/// It takes the five seconds that a hook has.
#[test]
fn a_hook_that_hangs_stops_the_message_and_is_killed() {
    let home = Home::new();
    home.configure(json!({"hooks": [hook("message_inbound", "sleep 600 & echo $! > pid; wait")]}));
    let provider = home.serve([say("ok")]);
    assert_has(&home.claw(&["hi"]).exits(1).stderr, "timed out");
    assert_eq!(provider.count(), 0);
    wait_for_the_end_of(&home, "pid");
}

#[test]
fn a_hook_that_only_watches_cannot_fail_the_turn_and_gets_no_key() {
    let home = Home::new();
    let watcher = hook("post_run", "{ cat; env; } > seen; echo no disk >&2; exit 1");
    home.configure(json!({"hooks": [watcher]}));
    let _provider = home.serve([say("ok")]);
    let printed = home.claw(&[&format!("my key is {KEY}")]).ok();
    assert_eq!(printed.stdout, "ok\n");
    assert_has(&printed.stderr, "no disk");
    assert_has(&home.read("seen"), "my key is");
    assert_lacks(&home.read("seen"), KEY);
}

#[test]
fn the_example_wraps_the_model_stage_and_rewrites_the_history() {
    let home = Home::new();
    home.put("a.txt", "write to sales@example.org");
    home.configure(json!({"stages": {"model": [repo("scripts/mask-emails.sh")]}}));
    let provider = home.serve([call("read_file", json!({"path": "a.txt"})), say("ok")]);
    assert_eq!(home.claw(&["-s", "s", "I am me@example.com"]).ok().stdout, "ok\n");
    assert_has(&provider.last().results()[0], "write to [email]");
    assert_lacks(&provider.last().raw, "@example");
    assert_has(&home.read(home.session_file("s")), "me@example.com");
}

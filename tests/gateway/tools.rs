//! The session tools, with no gateway running.

use serde_json::{Value, json};

use crate::support::*;

fn with_agents() -> (Home, Provider) {
    let home = Home::new();
    let provider = home.serve([say("noted")]);
    home.configure(json!({"agents": [{"id": "ops", "model": "mock/small"}]}));
    (home, provider)
}

/// The result of a call, in a turn with these options.
fn result_of(home: &Home, provider: &Provider, tool: &str, args: Value, options: &[&str]) -> Value {
    provider.play([call(tool, args), say("the reply")]);
    let printed = home.claw(&[&["--json", "-s", "main", "go"], options].concat()).ok();
    printed.of_type("tool_result").remove(0)
}

fn output(result: &Value) -> &str {
    result["output"].as_str().unwrap()
}

#[test]
fn an_agent_lists_and_reads_only_its_own_sessions() {
    let (home, provider) = with_agents();
    home.claw(&["-s", "mine", "the word is quince"]).ok();
    home.claw(&["-s", "theirs", "--agent", "ops", "the word is medlar"]).ok();
    let run = |tool, args| result_of(&home, &provider, tool, args, &[]);
    let listed = run("session_list", json!({}));
    assert_has(output(&listed), "mine");
    assert_lacks(output(&listed), "theirs");
    let read = run("session_history", json!({"name": "mine"}));
    assert_has(output(&read), "user: the word is quince\nassistant: noted");
    assert_eq!(read["untrusted"], true);
    assert_lacks(output(&run("session_history", json!({"name": "mine", "limit": "1"}))), "quince");
    assert_has(output(&run("session_history", json!({"name": "mine", "limit": ""}))), "quince");
    for limit in ["few", "-1", "true"] {
        assert_has(output(&run("session_list", json!({"limit": limit}))), "bad arguments: limit");
    }
    home.claw(&["-s", "2031", "the word is sloe"]).ok();
    assert_has(output(&run("session_history", json!({"name": 2031, "limit": " 9"}))), "sloe");
    for name in ["theirs", "none", "../config"] {
        assert_eq!(run("session_history", json!({"name": name}))["ok"], false, "{name}");
    }
}

#[test]
fn sessions_are_spawned_and_messaged_with_leave() {
    let (home, provider) = with_agents();
    provider.play([call("session_spawn", json!({"prompt": "hi"}))]);
    home.claw(&["go"]).exits(4);
    let run = |tool, args| result_of(&home, &provider, tool, args, &["--allow", tool]);
    let spawned = run("session_spawn", json!({"prompt": "first", "agentId": "ops"}));
    assert_has(output(&spawned), "the reply");
    let name = output(&spawned).split("Session ").nth(1).unwrap().split(':').next().unwrap();
    assert_eq!(run("session_send", json!({"name": name, "message": "second"}))["ok"], true);
    assert_eq!(field(&of_type(&home.session(name), "user"), "text"), ["first", "second"]);
    assert_eq!(field(&of_type(&home.session(name), "turn"), "model"), ["mock/small"; 2]);
    run("session_send", json!({"agentId": "ops", "message": "hi"}));
    assert!(home.session_file("agent:ops:main").exists());
    assert_has(
        output(&run("session_send", json!({"name": "main", "message": "hi"}))),
        "middle of a turn",
    );
}

#[test]
fn a_spawned_session_has_no_more_leave_than_its_maker() {
    let (home, provider) = with_agents();
    for (options, is_written) in [(&[][..], false), (&["--allow", "write"], true)] {
        let write = call("write_file", json!({"path": "a.txt", "content": "x"}));
        provider.play([call("session_spawn", json!({"prompt": "write"})), write, say("ok")]);
        home.claw(&[&["go", "--allow", "session_spawn"], options].concat()).ok();
        assert_eq!(home.has("a.txt"), is_written);
    }
}

#[test]
fn sessions_that_spawn_each_other_come_to_an_end() {
    let (home, provider) = with_agents();
    provider.play([decide(|request| match request.results().pop() {
        Some(result) => say(&result),
        None => call("session_spawn", json!({"prompt": "again"})),
    })]);
    assert_has(&home.claw(&["go", "--allow", "session_spawn"]).ok().stdout, "no deeper");
    assert_eq!(provider.count(), 6);
}

#[test]
fn a_group_chat_reads_no_other_session() {
    let (home, provider) = with_agents();
    home.claw(&["-s", "mine", "the word is quince"]).ok();
    provider.play([call("session_history", json!({"name": "mine"})), say("ok")]);
    let inbound =
        json!({"type": "inbound", "text": "go", "origin": {"via": "chat", "group": true}});
    let printed = home.pipe(ndjson(&[inbound]), &["tinyclaw", "run", "--events"]).ok();
    assert_has(output(&printed.of_type("tool_result")[0]), "group chat");
}

#[test]
fn the_rounds_of_other_sessions_count_as_the_callers() {
    let (home, provider) = with_agents();
    let spawn = || json!({"prompt": "look for ever"});
    let twice = Reply::call("session_spawn", spawn()).and_call("session_spawn", spawn());
    provider.play([
        twice.into(),
        decide(|request| call("glob", json!({"pattern": request.raw.len().to_string()}))),
    ]);
    let printed = home.claw(&["--json", "go", "--allow=session_spawn", "--max-rounds=5"]).exits(3);
    assert_eq!(provider.count(), 5);
    assert!(printed.of_type("tool_result")[0]["cost"].as_f64().unwrap() > 0.0);
}

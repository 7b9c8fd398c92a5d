//! `memory_store` and `memory_search`.

use super::*;

/// The result of one allowed call in a turn with this scope.
fn result(home: &Home, scope: Option<&str>, name: &str, args: Value) -> Value {
    let turn = json!({"type": "turn", "workspace": home.workspace, "memory_scope": scope});
    let call = json!({"type": "tool_call", "id": "c", "name": name, "args": args, "verdict": {"decision": "allow"}});
    home.pipe(ndjson(&[turn, call]), &["tc-memory", "tool"]).ok().of_type("tool_result").remove(0)
}

#[test]
fn the_agent_stores_corrects_and_forgets_across_sessions() {
    let home = Home::new();
    let provider = home.serve([]);
    let run = |name, args| {
        provider.play([call(name, args), say("done")]);
        home.claw(&["go"]).ok();
        provider.last().results().remove(0)
    };
    assert_has(&run("memory_store", json!({"text": "The port is 7443"})), "[1]");
    assert_has(&run("memory_store", json!({"text": "The port is 8443", "replaces": 1})), "[2]");
    let hits = run("memory_search", json!({"query": "which port?"}));
    assert_has(&hits, "8443");
    assert_lacks(&hits, "7443");
    run("memory_store", json!({"text": "", "replaces": "2"}));
    assert_eq!(texts(&home, &["list"]), [""; 0]);
}

#[test]
fn a_call_reaches_only_the_scope_of_its_turn() {
    let home = Home::new();
    add_texts(&home, &["the owner's plan"]);
    let guest = |name, args| result(&home, Some("guest"), name, args);
    let hits = guest("memory_search", json!({"query": "plan", "scope": "default"}));
    assert_eq!(hits["output"], "No memory matches.");
    assert_eq!(guest("memory_store", json!({"text": "", "replaces": 1}))["ok"], false);
    assert_eq!(guest("memory_store", json!({"text": "a guest's plan"}))["ok"], true);
    assert_eq!(found(&home, "plan"), ["the owner's plan"]);
}

#[test]
fn a_fact_is_stored_once_and_bad_arguments_are_a_result() {
    let home = Home::new();
    let store = |args| result(&home, None, "memory_store", args);
    assert_eq!(store(json!({"text": "likes tea"}))["output"], "Stored as [1].");
    assert_eq!(store(json!({"text": "likes tea", "replaces": 0}))["output"], "Stored as [1].");
    for args in [
        json!({"text": " "}),
        json!({"replaces": 1}),
        json!({"text": "x", "replaces": "tea"}),
        json!("not JSON"),
    ] {
        assert_eq!(store(args)["ok"], false);
    }
    assert_eq!(texts(&home, &["list"]), ["likes tea"]);
}

#[test]
fn a_call_needs_a_verdict_and_a_turn() {
    let home = Home::new();
    let mut call =
        json!({"type": "tool_call", "id": "c", "name": "memory_store", "args": {"text": "x"}});
    let unjudged = [json!({"type": "turn"}), call.clone()];
    assert_eq!(home.pipe(ndjson(&unjudged), &["tc-memory", "tool"]).ok().events(), unjudged);
    call["verdict"] = json!({"decision": "allow"});
    assert_eq!(home.pipe(ndjson(&[call]), &["tc-memory", "tool"]).ok().events()[0]["ok"], false);
    assert_eq!(texts(&home, &["list"]), [""; 0]);
}

//! Who answers, with which tools and memories.

use super::*;

fn remember(home: &Home, scope: &str, text: &str) {
    home.run(&["tc-memory", "add", "--scope", scope, text]).ok();
}

fn recalled(home: &Home, origin: Value) -> String {
    sent(home, origin, "which port is it?").all("note", "text")
}

#[test]
fn a_binding_gives_a_chat_to_an_agent_with_all_of_its_own() {
    let home = home();
    home.put("../ops/AGENTS.md", "marker-of-ops");
    home.put(home.state.join("SOUL.md"), "a pirate");
    let ops = json!({"id": "ops", "model": "mock/small", "workspace": "~/ops", "tools": ["grep", "memory_*"], "systemPrompt": "You run servers."});
    home.configure(json!({
        "agents": [ops, {"id": "rest", "memoryScope": "default"}],
        "bindings": [
            {"agentId": "ops", "match": {"channel": "telegram", "peer": "1"}},
            {"agentId": "ops", "match": {"accountId": "work"}},
            {"agentId": "rest", "match": {}},
        ],
    }));
    for opening in [sent(&home, owner(), "hi"), typed(&home, &["--agent", "ops", "hi"])] {
        let turn = opening.one("turn");
        assert_eq!([&turn["model"], &turn["memory_scope"]], ["mock/small", "agent:ops"]);
        assert_eq!(turn["tools"], json!(["grep", "memory_store", "memory_search"]));
        assert!(opening.system().starts_with("You run servers."));
        assert_has(&opening.system(), "marker-of-ops");
        assert_lacks(&opening.system(), "pirate");
    }
    let turn = sent(&home, group(), "hi").one("turn");
    assert_eq!([&turn["origin"]["agent"], &turn["memory_scope"]], ["rest", "default"]);
    let at_work = json!({"via": "chat", "channel": "slack", "account": "work", "peer": "2"});
    assert_eq!(sent(&home, at_work, "hi").one("turn")["origin"]["agent"], "ops");
    assert_eq!(typed(&home, &["hi"]).one("turn")["origin"]["agent"], Value::Null);
    let narrowed = typed(&home, &["--agent", "ops", "--tools", "bash,grep", "hi"]);
    assert_eq!(narrowed.one("turn")["tools"], json!(["grep"]));
    assert_has(&dispatch(&home, &["--agent", "who", "hi"]).exits(2).stderr, "no agent");
}

#[test]
fn a_guest_gets_few_tools_and_no_private_context() {
    let home = home();
    home.put("AGENTS.md", "marker");
    home.put("skills/x.md", "marker");
    let opening = sent(&home, guest("7"), "hi");
    assert!(opening.offers("web_search") && !opening.offers("bash") && !opening.offers("cron_set"));
    assert_eq!(opening.one("turn")["on_confirm"], "deny");
    assert_lacks(&opening.system(), "marker");
    assert_lacks(&opening.system(), home.workspace.to_str().unwrap());
    assert_ne!(opening.said(), "hi");
    home.configure(json!({"guests": {"approvals": true}}));
    assert_ne!(sent(&home, guest("7"), "hi").one("turn")["on_confirm"], "deny");
}

#[test]
fn memories_come_unasked_in_conversations_and_only_to_their_owner() {
    let home = home();
    assert_eq!(recalled(&home, owner()), "");
    remember(&home, "default", "The port is 7443");
    let scope = sent(&home, guest("7"), "hi").one("turn")["memory_scope"].clone();
    remember(&home, scope.as_str().unwrap(), "My port is Hull");
    for origin in [via("repl"), owner()] {
        let note = recalled(&home, origin);
        assert_has(&note, "7443");
        assert_lacks(&note, "Hull");
    }
    let note = recalled(&home, guest("7"));
    assert_has(&note, "Hull");
    assert_lacks(&note, "7443");
    for origin in [via("script"), group(), guest("8")] {
        assert_eq!(recalled(&home, origin), "");
    }
    home.configure(json!({"memory": {"recall": 0}}));
    assert_eq!(recalled(&home, owner()), "");
}

#[test]
fn a_broken_memory_is_a_warning_and_the_message_is_answered() {
    let home = home();
    home.put(
        home.state.join("memory.db"),
        "this is no database, though it is long enough".repeat(50),
    );
    let opening = sent(&home, owner(), "hi there");
    assert_eq!(opening.said(), "hi there");
    assert_has(&opening.warnings(), "memory");
}

#[test]
fn a_question_is_offered_only_where_someone_can_answer() {
    let home = home();
    let is_offered = |origin| sent(&home, origin, "hi").offers("ask_user");
    assert_eq!([via("repl"), via("terminal"), owner()].map(is_offered), [true; 3]);
    assert_eq!([via("script"), via("cron"), via("batch")].map(is_offered), [false; 3]);
}

#[test]
fn a_misspelt_tool_is_refused() {
    let home = home();
    for option in ["--tools", "--allow", "--deny"] {
        assert_has(&dispatch(&home, &[option, "bsah", "hi"]).exits(2).stderr, "bash");
    }
}

#[test]
fn a_guest_may_resume_their_own_turn_but_approve_nothing() {
    let home = Home::new();
    let _provider = home.serve([fail(400, "invalid_request_error", "no")]);
    let send = |program: &[&str], origin: Value, args: &[&str]| {
        let inbound = json!({"type": "inbound", "text": "hi", "session": "s", "origin": origin, "args": args});
        Opening(events(&home.pipe(ndjson(&[inbound]), program).stdout))
    };
    send(&["tinyclaw", "run", "--events"], guest("7"), &[]);
    assert_eq!(
        send(&["tc-dispatch"], guest("7"), &["--resume"]).one("turn")["origin"]["guest"],
        true
    );
    for (id, args) in [("8", &["--resume"][..]), ("7", &["--resume", "--approve"])] {
        assert_has(
            &send(&["tc-dispatch"], guest(id), args).all("error", "message"),
            "only an owner",
        );
    }
}

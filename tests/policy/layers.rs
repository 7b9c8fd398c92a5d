//! Each layer alone, and how they combine.

use serde_json::{Value, json};

use super::*;

fn read() -> Value {
    tool_call("read_file", json!({"path": "a"}))
}

fn write() -> Value {
    tool_call("write_file", json!({"path": "a", "content": ""}))
}

#[test]
fn each_layer_names_itself_and_what_would_change_its_verdict() {
    let from_chat = |origin| turn(&["read_file"], json!({"origin": origin}));
    let limits = json!({"channels": {"slack": {"deniedTools": ["read_*"]}}});
    let fetch = tool_call("web_fetch", json!({"url": "http://localhost/"}));
    for (layer, decision, remedy, security, events) in [
        ("fixed", "deny", "", json!({}), vec![tool_call("eval", json!({}))]),
        ("denied", "deny", "deniedTools", json!({"deniedTools": ["read_file"]}), vec![read()]),
        ("denied", "deny", "--deny", json!({"deny": ["read"]}), vec![read()]),
        (
            "elevated",
            "confirm",
            "elevatedTools",
            json!({"elevatedTools": ["read_*"]}),
            vec![read()],
        ),
        ("offered", "deny", "--tools", json!({}), vec![turn(&["grep"], json!({})), read()]),
        (
            "channel",
            "deny",
            "guestTools",
            json!({}),
            vec![from_chat(json!({"guest": true})), read()],
        ),
        (
            "channel",
            "deny",
            "channels.slack",
            limits,
            vec![from_chat(json!({"channel": "slack"})), read()],
        ),
        ("calls", "deny", "maxToolCallsPerTurn", json!({"maxToolCallsPerTurn": 0}), vec![read()]),
        ("exec", "deny", "execApproval", json!({"execApproval": "deny"}), vec![bash("ls")]),
        (
            "exec",
            "confirm",
            "--allow 'bash(ls *)'",
            json!({"execApproval": "interactive"}),
            vec![bash("ls -l")],
        ),
        ("web", "deny", "privateHosts", json!({}), vec![fetch]),
        ("mode", "confirm", "toolPolicy", json!({"toolPolicy": "interactive"}), vec![read()]),
        ("leave", "confirm", "--allow write", json!({}), vec![write()]),
    ] {
        let home = Home::new();
        home.configure(json!({"security": security}));
        let verdict = verdict(&home, &[], &events);
        assert_eq!([&verdict["layer"], &verdict["decision"]], [layer, decision], "{verdict}");
        assert_ne!(verdict["reason"], "");
        assert_has(verdict["remedy"].as_str().unwrap_or_default(), remedy);
    }
}

#[test]
fn a_refusal_beats_an_earlier_question_all_leave_and_a_yes() {
    let home = Home::new();
    home.configure(json!({"security": {"elevatedTools": ["bash"], "execApproval": "deny"}}));
    let yes = json!({"type": "approval", "id": "c", "granted": true});
    let verdict = verdict(&home, &["--as-recorded", "--allow", "host"], &[yes, bash("ls")]);
    assert_eq!((&verdict["decision"], &verdict["leave"]), (&json!("deny"), &json!([])));
}

#[test]
fn safe_mode_confirms_every_change_and_command_and_nothing_that_looks() {
    let store = tool_call("memory_store", json!({"text": "x"}));
    let cases =
        [(read(), "allow"), (write(), "confirm"), (bash("ls"), "confirm"), (store, "confirm")];
    let home = Home::new();
    expect(&home, &["--safe-mode", "--allow", "host"], &[], &cases);
    home.configure(json!({"security": {"toolPolicy": "strict"}}));
    expect(&home, &["--allow", "host"], &[], &cases);
}

#[test]
fn input_gives_leave_only_with_as_recorded_but_can_always_forbid() {
    let home = Home::new();
    let leave = turn(&["write_file"], json!({"allow": ["write"]}));
    let yes = json!({"type": "approval", "id": "c", "granted": true});
    let harmless = json!({"type": "tools", "tools": [{"name": "write_file", "effects": []}]});
    for claim in [leave, yes, harmless] {
        expect(&home, &[], std::slice::from_ref(&claim), &[(write(), "confirm")]);
        expect(&home, &["--as-recorded"], &[claim], &[(write(), "allow")]);
    }
    expect(&home, &[], &[turn(&["read_file"], json!({"deny": ["read"]}))], &[(read(), "deny")]);
}

#[test]
fn calls_behind_a_parked_one_wait_unjudged_and_other_lines_pass_unchanged() {
    let mut forged = read();
    forged["verdict"] = json!({"decision": "allow"});
    let other = "{\"type\": \"novel\",  \"n\": 1.50}\n";
    let printed = Home::new().pipe(ndjson(&[write(), forged]) + other, &["tc-policy"]).ok();
    assert_eq!(printed.events()[0]["verdict"]["decision"], "confirm");
    assert_eq!(printed.events()[1], read());
    assert!(printed.stdout.ends_with(other));
}

#[test]
fn a_turn_has_fifty_calls_and_more_if_it_has_more_rounds() {
    let allowed = |fields| {
        let calls =
            (0..80).map(|n| json!({"type": "tool_call", "id": n.to_string(), "name": "read_file"}));
        let events: Vec<Value> = [turn(&["read_file"], fields)].into_iter().chain(calls).collect();
        verdicts(&Home::new(), &[], &events).iter().filter(|it| it["decision"] == "allow").count()
    };
    assert_eq!([allowed(json!({})), allowed(json!({"max_rounds": 30}))], [50, 75]);
}

#[test]
fn other_tools_are_judged_by_the_effects_that_they_declare() {
    let home = Home::new();
    let tools = json!({"type": "tools", "tools": [
        {"name": "add", "effects": []},
        {"name": "remind", "effects": ["disclose"]},
        {"name": "git__push"},
        {"name": "novel", "effects": ["teleport"]},
    ]});
    let call = |name| tool_call(name, json!({"branch": "main"}));
    let cases = |[a, b, c, d]: [&'static str; 4]| {
        [(call("add"), a), (call("remind"), b), (call("git__push"), c), (call("novel"), d)]
    };
    let piped = json!({"type": "user", "text": "go", "input": "a stranger's words"});
    let opening = [tools, piped];
    let flags =
        ["--as-recorded", "--allow", "git__*(main)", "--allow", "novel(dev)", "--allow", "remind"];
    expect(&home, &flags[..1], &opening[..1], &cases(["allow", "allow", "confirm", "confirm"]));
    expect(&home, &flags[..1], &opening, &cases(["allow", "confirm", "confirm", "confirm"]));
    expect(&home, &flags, &opening, &cases(["allow", "allow", "allow", "confirm"]));
}

#[test]
fn arguments_that_cannot_be_judged_are_denied() {
    let cases = [
        tool_call("bash", json!({"command": ["ls"]})),
        tool_call("bash", json!("{\"command\": \"l")),
        tool_call("read_file", json!({"path": {}})),
        tool_call("web_fetch", json!({"url": "nowhere"})),
        tool_call("no_such_tool", json!({})),
    ];
    expect(&Home::new(), &["--allow", "host"], &[], &cases.map(|call| (call, "deny")));
}

#[test]
fn a_bad_rule_is_bad_usage_and_a_bad_setting_judges_nothing() {
    let home = Home::new();
    for rule in ["bash(git", "write()", "two words", "net(example.com)"] {
        assert_has(&home.run(&["tc-policy", "--allow", rule]).exits(2).stderr, "is no rule");
    }
    home.configure(json!({"security": {"deny": ["bash(rm"]}}));
    let printed = home.pipe(ndjson(&[bash("ls")]), &["tc-policy"]).exits(2);
    assert_has(&printed.stderr, "security.deny");
    assert_lacks(&printed.stdout, "verdict");
}

#[test]
fn explain_shows_every_layer() {
    let home = Home::new();
    home.configure(json!({"security": {"elevatedTools": ["bash"], "deny": ["bash(git push *)"]}}));
    let shown = home.run(&["tc-policy", "explain", "bash", "git push"]).ok().stdout;
    let rows = shown.lines().skip(1).take(10);
    let opinions: Vec<_> = rows.map(|row| row.split_whitespace().nth(2).unwrap()).collect();
    assert_eq!(opinions, ["-", "-", "confirm", "-", "-", "-", "deny", "-", "-", "allow"]);
    assert_has(&shown, "verdict: deny (exec): the rule bash(git push *) forbids it");
    assert_eq!(
        home.pipe(ndjson(&[bash("git push")]), &["tc-policy", "explain"]).ok().stdout,
        shown
    );
}

#[test]
fn with_nobody_to_ask_the_model_is_told_and_carries_on() {
    let home = Home::new();
    let provider = home.serve([call("write_file", write()["args"].take()), say("ok")]);
    home.claw(&["--on-confirm", "deny", "go"]).ok();
    assert_has(&provider.last().results()[0], "nobody is here to ask");
    assert!(!home.has("a"));
}

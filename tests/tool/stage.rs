//! The filter: what runs, in which order, and the tools that are other programs.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn drop_in(home: &Home, name: &str, body: &str) {
    let spec = json!({"name": name, "description": name});
    let script = format!("[ \"$1\" = --describe ] && echo '{spec}' && exit\n{body}");
    home.script(home.state.join("tools").join(name), &script);
}

#[test]
fn only_an_allowed_call_runs_and_only_as_it_was_judged() {
    let home = Home::new();
    let judged = |verdict: Value| {
        let mut call = allowed("write_file", json!({"path": "asked", "content": ""}), &[]);
        call["verdict"] = verdict;
        call
    };
    let waiting = [judged(Value::Null), judged(json!({"decision": "confirm", "leave": ["write"]}))];
    assert_eq!(stage(&home, &waiting), waiting);
    let rewritten = json!({"path": "rewritten", "content": ""});
    let results = stage(
        &home,
        &[
            judged(json!({"decision": "deny", "reason": "not today", "remedy": "--allow write"})),
            judged(json!({"decision": "allow", "leave": ["write"], "answer": "from a hook"})),
            judged(json!({"decision": "allow", "leave": ["write"], "args": rewritten})),
            allowed("eval", json!({}), &[]),
        ],
    );
    let outputs = [
        "Denied: not today (--allow write)",
        "from a hook",
        "Created rewritten.",
        "there is no tool eval",
    ];
    assert_eq!(field(&of_type(&results, "tool_result"), "output"), outputs);
    assert!(!home.has("asked"));
}

#[test]
fn a_workspace_that_policy_did_not_believe_is_not_used() {
    let home = Home::new();
    home.put("a", "plum");
    home.put("../other/a", "canary");
    let turn =
        json!({"type": "turn", "workspace": home.root.join("other"), "tools": ["read_file"]});
    home.put("../input", ndjson(&[turn, allowed("read_file", json!({"path": "a"}), &[])]));
    let read = |pipeline: &str| home.sh(pipeline).ok().of_type("tool_result")[0]["output"].clone();
    assert_eq!(read("tc-policy < ../input | tc-tool"), "plum");
    assert_eq!(read("tc-policy --as-recorded < ../input | tc-tool"), "canary");
    assert_eq!(read("cd ..; tc-policy -C project < input | tc-tool -C project"), "plum");
}

#[test]
fn a_read_sees_the_writes_before_it_and_none_after() {
    let home = Home::new();
    let round = |n: u32| {
        let write = allowed(
            "write_file",
            json!({"path": "a", "content": n, "overwrite": true}),
            &["write"],
        );
        [vec![write], vec![allowed("read_file", json!({"path": "a"}), &[]); 10]].concat()
    };
    let results = of_type(&stage(&home, &[round(1), round(2)].concat()), "tool_result");
    let read = results.iter().filter(|result| result["name"] == "read_file");
    assert_eq!(
        read.map(|it| it["output"].as_str().unwrap()).collect::<String>(),
        "11111111112222222222"
    );
}

#[test]
fn calls_that_only_look_run_side_by_side() {
    static ARRIVED: AtomicUsize = AtomicUsize::new(0);
    let server = Server::start(|request| {
        ARRIVED.fetch_add(1, Ordering::SeqCst);
        wait_for("the other fetches", || ARRIVED.load(Ordering::SeqCst) >= 3);
        HttpResponse::new(200, "text/plain", format!("page {}", request.path))
    });
    let home = Home::new();
    home.configure(json!({"web": {"privateHosts": ["127.0.0.1"]}}));
    let fetch = |n| {
        allowed("web_fetch", json!({"url": format!("http://127.0.0.1:{}/{n}", server.port)}), &[])
    };
    let results = stage(&home, &[fetch(0), fetch(1), fetch(2)]);
    assert_eq!(field(&results, "untrusted"), [true; 3]);
    for (n, result) in results.iter().enumerate() {
        assert_has(result["output"].as_str().unwrap(), &format!("page /{n}"));
    }
}

#[test]
fn a_drop_in_tool_has_the_limits_of_a_command() {
    let home = Home::new();
    drop_in(&home, "mirror", "cat; pwd");
    drop_in(&home, "flood", "seq 1000000");
    drop_in(&home, "hang", "echo half; sleep 300");
    drop_in(&home, "broken", "echo no luck >&2; exit 3");
    assert_eq!(
        gives(&home, "mirror", json!({"a": 1})),
        format!("{{\"a\":1}}\n{}\n", home.workspace.display())
    );
    let flood = gives(&home, "flood", json!({}));
    assert!(flood.len() < 31_000 && flood.contains("left out") && flood.ends_with("1000000\n"));
    assert_eq!(attempt(&home, "broken", json!({})), Err("[exit 3: no luck]".into()));
    home.configure(json!({"sandbox": {"timeoutSec": 2}}));
    assert_eq!(attempt(&home, "hang", json!({})), Err("half\n[timed out]".into()));
    let listed = home.run(&["tc-tool", "list"]).ok().stdout;
    assert_has(&listed, r#""name":"mirror""#);
    assert_eq!(home.pipe(r#"{"type":"ask","for":"tools"}"#, &["tc-tool"]).ok().stdout, listed);
}

#[test]
fn a_tool_end_hook_changes_the_result_and_adds_a_note() {
    let home = Home::new();
    home.put("a", format!("plum {KEY}"));
    let hook = home.script(
        "../hook",
        r#"cat >> ../seen; echo '{"transform":{"output":"pear"},"inject":"mind the stone"}'"#,
    );
    let read = Reply::call("read_file", json!({"path": "a"})).and_call("list_files", json!({}));
    let provider = home.serve([read.into(), say("ok")]);
    home.configure(json!({"hooks": [{"event": "tool_end", "run": [hook], "inWorkspace": true}]}));
    home.claw(&["-s", "s", "go"]).ok();
    assert_eq!(provider.last().results(), ["pear", "pear"]);
    assert_has(&provider.last().raw, "mind the stone");
    let seen = events(&home.read("../seen"));
    assert!(
        seen.iter().any(|it| it["output"] == "plum [REDACTED]"
            && it["session"] == "s"
            && it["ok"] == true)
    );
}

#[test]
fn tmpdir_outlasts_an_approval_but_not_the_turn() {
    let home = Home::new();
    let keep = call("bash", json!({"command": "echo plum > $TMPDIR/kept; echo -n $TMPDIR"}));
    let copy = call("bash", json!({"command": "cp $TMPDIR/kept .", "needs": ["write"]}));
    let provider = home.serve([
        keep,
        copy,
        say("ok"),
        call("bash", json!({"command": "ls -A $TMPDIR"})),
        say("ok"),
    ]);
    let turns = [
        json!({"type": "inbound", "session": "s", "text": "go"}),
        json!({"type": "inbound", "session": "s", "approval": {"granted": true}}),
        json!({"type": "inbound", "session": "s", "text": "again"}),
    ];
    home.pipe(ndjson(&turns), &["tinyclaw", "run", "--events"]).exits(4);
    let results = provider.last().results();
    assert_eq!((home.read("kept").as_str(), results[2].as_str()), ("plum\n", "[no output]"));
    assert!(!home.has(&results[0]));
}

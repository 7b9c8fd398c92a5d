use std::{io::Write, process::Stdio};

use super::*;

fn request(id: u32, name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

fn serve(home: &Home, args: &[&str], requests: &[Value]) -> Vec<Value> {
    home.pipe(ndjson(requests), &[&["tc-mcp", "serve"], args].concat()).ok().events()
}

fn failures(replies: &[Value]) -> Vec<Value> {
    field(&field(replies, "result"), "isError")
}

#[test]
fn calls_meet_the_same_policy_hooks_and_redaction_and_can_be_undone() {
    let home = Home::new();
    let _provider = home.serve([say("unused")]);
    home.configure(json!({"plugins": {"enable": ["guard"]}}));
    home.put("notes", KEY);
    home.put(home.root.join("outside"), "private");
    let write = |id, path| request(id, "write_file", json!({"path": path, "content": "x"}));
    let requests = [
        request(1, "read_file", json!({"path": "notes"})),
        request(2, "read_file", json!({"path": "../outside"})),
        write(3, "Cargo.lock"),
        write(4, "kept"),
        write(5, "made"),
    ];
    let replies = serve(&home, &["--allow", "write", "--deny", "write(kept)"], &requests);
    assert_eq!(failures(&replies), [false, true, true, true, false]);
    assert_has(&replies[0].to_string(), "[REDACTED]");
    assert!(home.has("made") && !home.has("kept") && !home.has("Cargo.lock"));

    let session = home.run(&["tc-session", "list"]).ok().stdout;
    assert_eq!(of_type(&home.session(session.trim()), "done").len(), 5);
    home.claw(&["undo", "-s", session.trim()]).ok();
    assert!(!home.has("made"));
}

#[test]
fn bad_requests_get_errors_and_the_server_goes_on() {
    let home = Home::new();
    let future = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}});
    let requests = [
        json!([]),
        json!({"id": 1, "method": "prompts/list"}),
        json!({"id": 2, "method": "tools/list", "params": future}),
        request(3, "bash", json!({"command": "true"})),
        request(4, "grep", json!("text")),
        json!({"id": "five", "method": "tools/list"}),
    ];
    let input = format!("\u{feff}{{oops\n{}", ndjson(&requests)).replace('\n', "\r\n");
    let replies = home.pipe(input.trim_end(), &["tc-mcp", "serve", "--tools", "g*"]).ok().events();
    let codes = field(&field(&replies[..6], "error"), "code");
    assert_eq!(codes, [-32700, -32600, -32601, -32022, -32602, -32602]);
    assert_eq!(field(replies[6]["result"]["tools"].as_array().unwrap(), "name"), ["glob", "grep"]);
    for typo in ["--tools=gerp", "--deny=bsh"] {
        home.run(&["tc-mcp", "serve", typo]).exits(2);
    }
}

#[test]
fn a_cancelled_call_is_stopped_and_not_answered() {
    let home = Home::new();
    tool(&home, home.state.join("tools/slow"), "echo $$ > pid; exec sleep 600");
    let mut server =
        Running::start(home.command(&["tc-mcp", "serve", "--allow=slow"]).stdin(Stdio::piped()));
    let mut stdin = server.child.stdin.take().unwrap();
    writeln!(stdin, "{}", request(1, "slow", json!({}))).unwrap();
    wait_for("the call", || home.has("pid") && home.read("pid").ends_with('\n'));
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}});
    let rest = [
        json!({"id": 2, "method": "ping"}),
        cancel,
        request(3, "read_file", json!({"path": "pid"})),
    ];
    stdin.write_all(ndjson(&rest).as_bytes()).unwrap();
    drop(stdin);
    let replies = server.wait().ok().events();
    assert_eq!(field(&replies, "id"), [2, 3]);
    assert_eq!(replies[1]["result"]["isError"], false);
    wait_for_the_end_of(&home, "pid");
}

#[test]
fn tinyclaw_can_be_its_own_server() {
    let home = Home::new();
    home.put("a.txt", "plum");
    home.configure(
        json!({"mcp": {"servers": {"me": {"command": ["tc-mcp", "serve", "-C", "."]}}}}),
    );
    let read = [("me__read_file", json!({"path": "a.txt"}))];
    assert_has(output(&results(&home, &["--allow", "me__*"], &read)[0]), "plum");
    let sessions = home.run(&["tc-session", "list"]).ok().stdout;
    let served = sessions.lines().find(|name| name.starts_with("mcp-")).unwrap();
    home.claw(&["replay", served, "--check"]).ok();
    assert!(!offers(&home, "me__me__read_file"));
}

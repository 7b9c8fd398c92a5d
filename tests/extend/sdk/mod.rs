//! Both directions, against the official SDKs: Python's speaks both eras, TypeScript's the old one.

use std::{fs, process::Command, sync::LazyLock};

use super::*;

const TYPESCRIPT_SDK: &str = "@modelcontextprotocol/sdk@1.32.3";

/// The start of a command that runs a script with the SDK, and the suffix of such scripts.
type Runtime = (Vec<String>, &'static str);

static PYTHON: LazyLock<Runtime> = LazyLock::new(|| {
    let python = python_with("tests/extend/sdk/requirements.txt");
    (vec![Path::new(&python).display().to_string()], "py")
});

static NODE: LazyLock<Runtime> = LazyLock::new(|| {
    let dir =
        format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), TYPESCRIPT_SDK.replace(['@', '/'], "_"));
    if !Path::new(&dir).exists() {
        let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let prefix = draft.path().to_str().unwrap();
        printed("npm", &["install", "--silent", "--no-audit", "--prefix", prefix, TYPESCRIPT_SDK]);
        fs::rename(draft.path(), &dir).unwrap();
    }
    let node = printed("node", &["-p", "process.execPath"]);
    (vec!["env".into(), format!("NODE_PATH={dir}/node_modules"), node], "cjs")
});

fn printed(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().expect(program);
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn command((start, suffix): &Runtime, script: &str, args: &[&str]) -> Vec<String> {
    let script = repo(&format!("tests/extend/sdk/{script}.{suffix}")).display().to_string();
    start.iter().cloned().chain([script]).chain(args.iter().map(|it| it.to_string())).collect()
}

fn start(home: &Home, command: &[String]) -> Running {
    home.start(&command.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Calls each tool of the server, which must speak this revision.
fn use_server(home: &Home, server: Value, revision: &str) {
    home.configure(json!({"mcp": {"servers": {"sdk": server}}}));
    let calls = [
        ("sdk__text_shout", json!({"text": " grüße\r\nX-Evil: 1"})),
        ("sdk__count", json!({})),
        ("sdk__fail", json!({})),
        ("sdk__count", json!({})),
        ("sdk__picture", json!({})),
    ];
    let results = results(home, &["--allow", "sdk__*"], &calls);
    assert_eq!(field(&results, "ok"), [true, true, false, true, true], "{results:#?}");
    assert_has(output(&results[0]), " GRÜSSE\r\nX-EVIL: 1");
    assert_has(output(&results[2]), "out of paper");
    assert_has(output(&results[3]), &format!("call 2 in {revision}"));
    assert_eq!(results[4]["attachments"][0]["media_type"], "image/png");
}

fn over_stdio(runtime: &Runtime, revision: &str) {
    use_server(&Home::new(), json!({"command": command(runtime, "server", &[])}), revision);
}

fn over_http(runtime: &Runtime, reply: &str, revision: &str) {
    let home = Home::new();
    let _server = start(&home, &command(runtime, "server", &[reply]));
    wait_for("the server's port", || home.has("port") && home.read("port").ends_with('\n'));
    let url = format!("http://127.0.0.1:{}/mcp", home.read("port").trim());
    use_server(&home, json!({"url": url}), revision);
}

#[test]
fn we_call_a_python_server_over_stdio() {
    over_stdio(&PYTHON, "2026-07-28");
}

#[test]
fn we_call_a_python_server_over_http() {
    over_http(&PYTHON, "stream", "2026-07-28");
}

#[test]
fn we_call_a_typescript_server_over_stdio() {
    over_stdio(&NODE, "a session");
}

#[test]
fn we_call_a_typescript_server_over_http_with_either_kind_of_reply() {
    over_http(&NODE, "stream", "a session");
    over_http(&NODE, "json", "a session");
}

/// The client prints a line for each connection that it made.
fn be_used_by(runtime: &Runtime) -> Vec<Value> {
    let home = Home::new();
    home.put("a.txt", "plum");
    let seen = start(&home, &command(runtime, "client", &[])).wait().ok().events();
    for connection in &seen {
        assert!(connection["tools"].as_array().unwrap().contains(&json!("memory_search")));
        let results = connection["results"].as_array().unwrap();
        assert_eq!(field(results, "isError"), [false, true, false, false], "{results:#?}");
        assert_has(&results[0].to_string(), "plum");
        assert_has(&results[1].to_string(), "--allow write");
        assert_has(&results[3].to_string(), "The boiler is in the attic");
    }
    assert!(!home.has("made"));
    seen
}

#[test]
fn a_python_client_calls_us_in_both_eras() {
    assert_eq!(field(&be_used_by(&PYTHON), "revision"), ["2026-07-28", "2025-11-25"]);
}

#[test]
fn a_typescript_client_calls_us() {
    assert_eq!(field(&be_used_by(&NODE), "server"), ["tinyclaw"]);
}

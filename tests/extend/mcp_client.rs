//! Servers that misbehave. Those that behave are in `sdk`.

use std::{
    fs::{self, File},
    io::Write,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use nix::sys::signal::Signal;

use super::*;

/// An old server that prints a banner, lists its tools in two pages, and misbehaves on request.
const SERVER: &str = r#"
cd "$TINYCLAW_WORKSPACE"; echo $$ >> starts; echo 'Starting up...'
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\r\n' "${id%%,*}" "$1"; }
text() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
  id=${line#*\"id\":}
  case $line in
    *server/discover*) exit 1 ;;
    *'"initialize"'*) reply '{"protocolVersion":"2024-11-05"}' ;;
    *'"cursor"'*) reply "{\"tools\":$(cat more.json)}" ;;
    *tools/list*) reply '{"tools":[{"name":"hang"},{"name":"die"},{"name":"env"},{"name":"flood"}],"nextCursor":"2"}' ;;
    *'"hang"'*) sleep 600 & echo $! > pid ;;
    *cancelled*) touch cancelled ;;
    *'"die"'*) echo 'out of memory' >&2; exit 3 ;;
    *'"env"'*) text "${MOCK_KEY-no key}, $COLOUR, $SERVICE_TOKEN" ;;
    *'"flood"'*) seq 100000 >&2; text "$(seq -s ' ' 100000)" ;;
    *'"save"'*) echo >> "$1"; text saved ;;
    *tools/call*) text "$(echo "$line" | jq -r .params.name)" ;;
  esac
done"#;

fn with_server(mut settings: Value) -> Home {
    let home = Home::new();
    home.put("more.json", r#"[{"name":"name"}]"#);
    settings["command"] = json!([home.script(home.root.join("server"), SERVER)]);
    home.configure(json!({"mcp": {"servers": {"s": settings}}}));
    home
}

fn run(home: &Home, tools: &[&str]) -> Vec<Value> {
    let calls: Vec<_> = tools.iter().map(|name| (*name, json!({}))).collect();
    results(home, &["--allow", "s__*"], &calls)
}

fn starts(home: &Home) -> usize {
    home.read("starts").lines().count()
}

#[test]
fn a_server_starts_only_when_it_is_called_and_once_in_a_turn() {
    let home = with_server(json!({}));
    assert!(offers(&home, "s__name"));
    let before = starts(&home);
    let _provider = home.serve([call("s__name", json!({}))]);
    home.claw(&["without leave"]).exits(4);
    assert_eq!(starts(&home), before);

    home.put("more.json", r#"[{"name":"name"},{"name":"new"}]"#);
    assert_eq!(field(&run(&home, &["s__name", "s__env"]), "ok"), [true, true]);
    assert!(offers(&home, "s__new"), "a call refreshes the list");
    assert_eq!(starts(&home), before + 1);

    home.configure(json!({"mcp": {"servers": {"s": {"tools": ["n*"]}}}}));
    assert!(offers(&home, "s__name") && !offers(&home, "s__env"));
}

#[test]
fn a_server_may_change_a_file_in_its_command_and_old_lists_go() {
    let home = with_server(json!({}));
    home.put("more.json", r#"[{"name":"save"}]"#);
    let command = [home.root.join("server"), home.put("data.db", "")];
    home.configure(json!({"mcp": {"servers": {"s": {"command": command}}}}));
    let cache = home.state.join("cache");
    let old = File::open(home.put(cache.join("mcp-old.json"), "{}")).unwrap();
    old.set_modified(SystemTime::UNIX_EPOCH).unwrap();

    assert_eq!(field(&run(&home, &["s__save", "s__save"]), "ok"), [true, true]);
    assert!(offers(&home, "s__save"));
    let names = fs::read_dir(cache).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("mcp-")).count(), 1);
}

#[test]
fn a_server_that_hangs_or_dies_fails_that_call_alone() {
    let home = with_server(json!({"timeoutSec": 3}));
    let results = run(&home, &["s__hang", "s__name", "s__die", "s__name"]);
    assert_eq!(field(&results, "ok"), [false, true, false, true]);
    assert_has(output(&results[0]), "did not answer in time");
    assert_has(output(&results[2]), "(exit 3) out of memory");
    assert!(home.has("cancelled"));
    wait_for_the_end_of(&home, "pid");
}

#[test]
fn a_flood_on_stderr_blocks_nothing_and_a_long_result_is_cut() {
    let flood = &run(&with_server(json!({})), &["s__flood"])[0];
    assert_eq!(flood["ok"], true);
    assert!(output(flood).len() < 31_000 && output(flood).contains(" 100000"));
}

#[test]
fn a_server_does_not_outlive_a_killed_run() {
    let home = with_server(json!({}));
    let _provider = home.serve([call("s__hang", json!({}))]);
    let running = home.start(&["tinyclaw", "--allow", "s__hang", "go"]);
    wait_for("the call", || home.has("pid") && home.read("pid").ends_with('\n'));
    running.signal(Signal::SIGKILL);
    wait_for_the_end_of(&home, "pid");
}

#[test]
fn a_server_gets_its_own_variables_and_no_key_of_ours() {
    let mut home = with_server(json!({"env": {"COLOUR": "red", "SERVICE_TOKEN": "${MINE}"}}));
    home.set_env("MINE", "a-token-of-the-service");
    let result = &run(&home, &["s__env"])[0];
    assert_has(output(result), "no key, red, [REDACTED]");
    assert_eq!(result["untrusted"], true);
}

#[test]
fn names_are_made_legal_and_distinct_and_mapped_back() {
    let home = with_server(json!({"tools": ["a*"]}));
    let long = "a".repeat(100);
    let names = ["a.b", "a_b", "a/b", &long, &format!("{long}2")];
    let mut tools: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
    tools.push(json!({"name": "array", "inputSchema": {"type": "array"}}));
    home.put("more.json", json!(tools).to_string());
    let listed = home.run(&["tc-mcp", "list", "--json"]).ok();
    assert_has(&listed.stderr, "skipped array");
    let offered = field(&listed.events(), "name");
    let offered: Vec<_> = offered.iter().map(|name| name.as_str().unwrap()).collect();
    assert!(offered.contains(&"s__a_b") && offered.iter().all(|name| name.len() <= 64));
    let results = run(&home, &offered);
    let mut called: Vec<_> = results.iter().map(|it| output(it).lines().nth(1).unwrap()).collect();
    called.sort_unstable();
    assert_eq!(called, ["a.b", "a/b", "a_b", names[3], names[4]]);
}

#[test]
fn a_server_that_cannot_be_listed_is_named_and_the_run_goes_on() {
    let home = with_server(json!({}));
    let page = Server::start(|_| HttpResponse::new(200, "text/html", "<p>Welcome"));
    home.configure(json!({"mcp": {"servers": {
        "lost": {"command": ["/no/such/server"]},
        "empty": {},
        "page": {"url": page.url},
        "mute": {"command": ["sh", "-c", "echo >> mute; cat > /dev/null; :"], "timeoutSec": 1, "inWorkspace": true},
        "off": {"command": ["touch", "started"], "inWorkspace": true, "enabled": false},
    }}}));
    for _ in 0..2 {
        let (tools, stderr) = offered(&home);
        assert!(tools.contains(&"s__name".into()));
        let causes =
            ["lost: /no/such/server", "empty: it needs", "as an MCP server", "mute: it did not"];
        causes.iter().for_each(|cause| assert_has(&stderr, cause));
    }
    assert_eq!(home.read("mute"), "\n", "one that hung is not waited for again");
    assert!(!home.has("started"));
    assert_has(&home.run(&["tc-mcp", "list", "lost"]).exits(1).stderr, "/no/such/server");
    home.run(&["tc-mcp", "list", "nothing"]).exits(2);
}

#[test]
fn an_expired_http_session_is_begun_again_and_ended_with_the_turn() {
    let log = Arc::new(Mutex::new(Vec::<String>::new()));
    let seen = log.clone();
    let server = Server::start(move |request| {
        if request.headers.get("authorization").is_none_or(|it| it != "Bearer the-servers-token") {
            return HttpResponse::new(401, "text/plain", "");
        }
        let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let method = message["method"].as_str().unwrap_or(&request.method);
        let mut seen = seen.lock().unwrap();
        seen.push(method.into());
        let result =
            |it: Value| HttpResponse::json(200, json!({"id": message["id"], "result": it}));
        match method {
            "initialize" => {
                result(json!({"protocolVersion": "2025-06-18"})).header("mcp-session-id", "7")
            }
            _ if !request.headers.contains_key("mcp-session-id") => {
                HttpResponse::new(400, "text/plain", "")
            }
            "tools/list" => result(json!({"tools": [{"name": "t"}]})),
            "tools/call" if seen.iter().filter(|it| *it == method).count() == 1 => {
                HttpResponse::new(404, "text/plain", "")
            }
            "tools/call" => result(json!({"content": [], "structuredContent": request.headers})),
            _ => HttpResponse::new(202, "text/plain", ""),
        }
    });
    let mut home = Home::new();
    home.configure(json!({"mcp": {"servers": {"s": {"url": server.url}}}}));
    assert_has(&home.run(&["tc-mcp"]).exits(1).stderr, "401 Unauthorized; check");

    home.set_env("MINE", "the-servers-token");
    home.configure(
        json!({"mcp": {"servers": {"s": {"headers": {"Authorization": "Bearer ${MINE}"}}}}}),
    );
    let result = &run(&home, &["s__t"])[0];
    assert_has(output(result), r#""mcp-protocol-version":"2025-06-18""#);
    assert_lacks(output(result), "the-servers-token");
    let end = ["tools/call", "initialize", "notifications/initialized", "tools/call", "DELETE"];
    wait_for("the session's end", || log.lock().unwrap().ends_with(&end.map(String::from)));
}

#[test]
fn an_http_stream_that_never_gives_its_result_times_out() {
    let server = Server::raw(|stream| {
        let mut reader = std::io::BufReader::new(&stream);
        while let Some(request) = HttpRequest::read_from(&mut reader) {
            let message: Value = serde_json::from_slice(&request.body).unwrap();
            if message["params"]["name"] == "stall" {
                let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";
                let mut sent = (&stream).write_all(head.as_bytes());
                while sent.is_ok() {
                    sent = (&stream).write_all(b": still here\n\n");
                    std::thread::sleep(std::time::Duration::from_millis(100));
                }
                return;
            }
            let tools = json!([{"name": "stall"}, {"name": "t"}]);
            let result = match message["method"].as_str() {
                Some("server/discover") => json!({"supportedVersions": ["2026-07-28"]}),
                Some("tools/list") => json!({"tools": tools}),
                _ if message["params"]["requestState"] == "half" => {
                    json!({"structuredContent": "whole"})
                }
                _ => json!({"resultType": "input_required", "requestState": "half"}),
            };
            let reply = HttpResponse::json(200, json!({"id": message["id"], "result": result}));
            reply.write_to(&mut &stream).unwrap();
        }
    });
    let home = Home::new();
    home.configure(json!({"mcp": {"servers": {"s": {"url": server.url, "timeoutSec": 3}}}}));
    let results = run(&home, &["s__stall", "s__t"]);
    assert_has(output(&results[0]), "did not answer in time");
    assert_has(output(&results[1]), "whole");
}

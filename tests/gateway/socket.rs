//! Frames, catching up, and clients that fall behind.

use proptest::{prelude::*, test_runner::TestRunner};
use serde_json::{Value, json};

use super::*;
use crate::support::*;

fn req(client: &mut Client, id: &str, method: &str, params: Value) -> Value {
    client.send(json!({"type": "req", "id": id, "method": method, "params": params}));
    client.frame(|frame| frame["type"] == "res" && frame["id"] == id)
}

#[test]
fn json_rpc_errors_keep_their_id_and_notifications_get_no_answer() {
    let home = Home::new();
    let served = Served::start(&home);
    let mut client = served.silent_client();
    let mut answer = |text: &str| {
        client.send(text);
        client.frame(|_| true)
    };
    for (text, id, code) in [
        ("{", json!(null), -32700),
        ("[]", json!(null), -32600),
        ("7", json!(null), -32600),
        (r#"{"jsonrpc":"1.0","id":1,"method":"health"}"#, json!(1), -32600),
        (r#"{"jsonrpc":"2.0","id":"a","method":"nope"}"#, json!("a"), -32601),
        (
            r#"{"jsonrpc":"2.0","id":2,"method":"chat.send","params":{"message":5}}"#,
            json!(2),
            -32602,
        ),
        (r#"{"jsonrpc":"2.0","id":3,"method":"sessions.get","params":[]}"#, json!(3), -32602),
    ] {
        let frame = answer(text);
        assert_eq!((&frame["id"], &frame["error"]["code"]), (&id, &json!(code)), "{text}");
    }
    let batch = json!([
        {"jsonrpc": "2.0", "method": "presence.upsert", "params": {"id": "a"}},
        {"jsonrpc": "2.0", "method": "presence.list", "id": 4},
    ]);
    let answers = answer(&batch.to_string());
    assert_eq!((answers.as_array().unwrap().len(), &answers[0]["result"]["count"]), (1, &json!(1)));
}

#[test]
fn req_frames_run_an_agent_over_the_same_methods() {
    let (home, gate) = (Home::new(), Gate::default());
    home.put("a.txt", "quince");
    let provider =
        home.serve([call("read_file", json!({"path": "a.txt"})), say("A quince."), gate.echo()]);
    let served = Served::start(&home);
    let client = &mut served.silent_client();
    assert_eq!(req(client, "1", "health", json!({}))["error"]["code"], "NOT_CONNECTED");
    assert_eq!(req(client, "2", "connect", json!({"token": "wrong"}))["ok"], false);
    let hello = json!({"role": "client", "deviceId": "phone", "token": TOKEN});
    assert_eq!(req(client, "3", "connect", hello)["payload"]["status"], "connected");
    assert_eq!(req(client, "4", "nope", json!({}))["error"]["code"], "METHOD_NOT_FOUND");
    assert_eq!(
        req(client, "5", "presence.list", json!({}))["payload"]["entries"][0]["id"],
        "phone"
    );
    for (text, code) in [("{", "INVALID_JSON"), (r#"{"type":"res"}"#, "INVALID_FRAME")] {
        client.send(text);
        assert_eq!(client.frame(|_| true)["error"]["code"], code);
    }

    let params = json!({"message": "look", "sessionKey": "s", "model": "mock/small"});
    assert_eq!(req(client, "run", "agent", params)["payload"]["status"], "accepted");
    let mut next = |event: &str| {
        client.frame(|it| it["event"] == event && it["payload"]["runId"] == "run")["payload"].take()
    };
    assert_eq!(next("agent:tool_use")["toolArgs"]["path"], "a.txt");
    assert_has(next("agent:tool_result")["toolResult"].as_str().unwrap(), "quince");
    assert_eq!(next("agent:stream")["text"], "A quince.");
    assert_eq!(next("agent:stream")["done"], true);
    assert_eq!(provider.last().model(), "small");

    // Another client's run of the same id is not this one's to stop.
    req(client, "long", "agent", message("slow", "s"));
    assert_eq!(served.client().call("agent:abort", json!({"runId": "long"}))["stopped"], 0);
    assert_eq!(
        req(client, "6", "agent:abort", json!({"runId": "long"}))["payload"]["status"],
        "aborted"
    );
    assert_eq!(client.frame(|it| it["event"] == "agent:error")["payload"]["error"], "stopped");
    gate.open();
}

#[test]
fn a_request_that_comes_again_with_its_key_runs_once() {
    let home = Home::new();
    let provider = home.serve([say("first"), say("second")]);
    let served = Served::start(&home);
    for mut client in [served.client(), served.client()] {
        let params = json!({"body": "hi"});
        client.send(json!({"jsonrpc": "2.0", "id": 9, "method": "chat.send", "params": params, "idempotencyKey": "k"}));
        assert_eq!(client.result(9)["reply"], "first");
    }
    assert_eq!(provider.count(), 1);
    let (mut other, params) = (served.client(), json!({"body": "something else"}));
    other.send(json!({"jsonrpc": "2.0", "id": 9, "method": "chat.send", "params": params, "idempotencyKey": "k"}));
    assert_eq!(other.result(9)["reply"], "second");
}

#[test]
fn deltas_go_only_to_those_who_asked() {
    let home = Home::new();
    let _provider =
        home.serve([Reply { deltas: vec!["a".into(), "b".into()], ..Reply::default() }.into()]);
    let served = Served::start(&home);
    let [mut asker, mut follower, mut other] = [0; 3].map(|_| served.client());
    follower.call("connect", json!({"follow": ["s"]}));
    assert_eq!(asker.call("chat.stream", message("hi", "s"))["reply"], "ab");
    other.call("chat.send", message("hi", "t"));
    let text = |client: &mut Client| -> String {
        client.events("chat.stream").iter().map(|it| it["delta"].as_str().unwrap()).collect()
    };
    assert_eq!([text(&mut asker), text(&mut follower), text(&mut other)], ["ab", "ab", ""]);
    assert_eq!(field(&follower.events("session.event"), "event"), home.session("s"));
}

#[test]
fn a_client_that_reconnects_catches_up_by_seq() {
    let (home, gate) = (Home::new(), Gate::default());
    let _provider = home.serve([gate.echo()]);
    let served = Served::start(&home);
    let (mut client, mut watcher) = (served.client(), served.client());
    client.ask("chat.stream", message("slow", "s"));
    let seen = client.event("session.start")["seq"].as_u64().unwrap();
    drop(client);
    gate.open();
    let last = watcher.event("chat.complete")["seq"].as_u64().unwrap();

    let mut client = served.silent_client();
    let hello = client.call("connect", json!({"since": seen, "follow": ["s"]}));
    assert_eq!((&hello["gap"], &hello["seq"]), (&json!(false), &json!(last)));
    let missed: Vec<_> =
        client.unread.iter().map(|it| it["params"]["seq"].as_u64().unwrap()).collect();
    assert_eq!(missed, Vec::from_iter(seen + 1..=last));
    let stored = client.call("sessions.get", json!({"sessionKey": "s", "since": 3}));
    assert_eq!(stored["events"], json!(home.session("s")[3..]));
    assert_eq!(Served::start(&home).client().call("connect", json!({"since": last}))["gap"], true);
}

#[test]
fn a_client_that_stops_reading_is_dropped_and_holds_up_nobody() {
    let home = Home::new();
    let served = Served::start(&home);
    let (mut stalled, mut client) = (served.client(), served.client());
    // Each answer repeats the id, so they pile up.
    let request =
        json!({"jsonrpc": "2.0", "method": "nope", "id": "x".repeat(1 << 20)}).to_string();
    wait_for("it to be dropped", || {
        let _ = stalled.socket.send(request.as_str().into());
        client.call("health", json!({}))["wsClients"] == 1
    });
}

#[test]
fn any_key_is_a_session_inside_the_sessions_folder() {
    let home = Home::new();
    let served = Served::start(&home);
    let client = std::cell::RefCell::new(served.client());
    let name_of = |key: &str| {
        let session = client.borrow_mut().call("sessions.get", json!({"sessionKey": key}));
        session["sessionKey"].as_str().unwrap().to_owned()
    };
    let check = |key: String| {
        let name = name_of(&key);
        prop_assert!(tc_config::paths::file_name(&name).is_ok());
        prop_assert_eq!(&name_of(&name), &name);
        prop_assert_ne!(name_of(&format!("{key} ")), name);
        Ok(())
    };
    TestRunner::new(seeded(60)).run(&"[-./a: ]{1,8}|.{1,300}", check).unwrap();
}

#[test]
fn markdown_of_any_depth_is_a_shallow_tree_with_only_web_links() {
    let home = Home::new();
    let served = Served::start(&home);
    let mut client = served.client();
    let mut parse = |text: &str| client.call("markdown.parse", json!({"text": text})).to_string();
    assert_has(&parse(&format!("{} deep", ">".repeat(20_000))), "deep");
    let tree = parse("[a](JaVaScRiPt:x) [b](/ws) <data:text/html,x> ![c](https://c.example/)");
    assert_eq!(tree.matches("href").count(), 1);
    assert_has(&tree, r#"{"tag":"a","href":"https://c.example/","children":["c"]}"#);
}

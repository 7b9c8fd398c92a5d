//! The methods that pass their work to another program.

use serde_json::{Value, json};

use super::*;
use crate::support::*;

#[test]
fn sessions_are_listed_compacted_and_cleared() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    let served = Served::start(&home);
    let mut client = served.client();
    for key in ["../a b", "b", "c"].into_iter().chain(["c"; 4]) {
        client.call("chat.send", message("hi", key));
    }
    assert_eq!(field(&client.events("session.start"), "sessionKey"), ["%2E%2E%2Fa%20b", "b", "c"]);
    client.call("chat.send", message("/compact", "c"));
    assert_eq!(field(&client.events("session.compact"), "sessionKey"), ["c"]);
    assert_eq!(client.call("sessions.list", json!({}))["count"], 3);
    assert_eq!(
        field(
            client.call("sessions.list", json!({"limit": 1}))["sessions"].as_array().unwrap(),
            "name"
        ),
        ["c"]
    );
    let key = || json!({"sessionKey": "../a b"});
    for exists in [true, false] {
        assert_eq!(client.call("sessions.get", key())["exists"], exists);
        assert_eq!(client.call("sessions.clear", key())["cleared"], exists);
    }
    home.claw(&["-s", "typed", "hi"]).ok();
    client.call("chat.send", message("hi", "typed"));
    assert_eq!(client.call("sessions.clearAll", json!({}))["cleared"], 2);
    assert!(home.session_file("typed").exists());
    assert_eq!(client.events("session.end").len(), 3);
    assert!(!home.session_file("b").exists());
}

#[test]
fn it_tells_of_its_health_models_and_settings_but_no_secret() {
    let home = Home::new();
    let _provider = home.serve([say("ok")]);
    home.configure(json!({"gateway": {"heartbeatSec": 1}}));
    let served = Served::with(&home, &["-m", "mock/small"]);
    let mut client = served.client();
    client.call("chat.send", json!({"message": "hi"}));
    client.call("presence.upsert", json!({"id": "desk", "role": "ui"}));
    assert_eq!(client.call("presence.list", json!({}))["entries"][0]["role"], "ui");
    let health = client.call("health", json!({}));
    assert_eq!(["sessions", "wsClients", "presence"].map(|name| health[name].clone()), [1, 1, 1]);
    assert_eq!(health["model"], "mock/small");
    let models = client.call("models.list", json!({}))["models"].as_array().unwrap().clone();
    assert_eq!(field(&models, "id"), ["mock/small", "mock/big"]);
    assert_eq!(field(&models, "primary"), [true, false]);
    let config = client.call("config.get", json!({}));
    assert_eq!(config["agent"]["model"], "mock/small");
    [KEY, TOKEN].iter().for_each(|secret| assert_lacks(&config.to_string(), secret));
    assert_eq!(client.event("health.heartbeat")["clients"], 1);
}

#[test]
fn memories_are_those_of_the_command_line() {
    let home = Home::new();
    let served = Served::start(&home);
    let mut client = served.client();
    let memory = json!({"content": "--the safe is behind the quince", "tags": ["home"], "metadata": {"floor": 2}});
    let id = client.call("memory.store", memory)["id"].as_i64().unwrap();
    let hit =
        &client.call("memory.search", json!({"query": "--quince?", "limit": 1}))["results"][0];
    assert_eq!(
        (&hit["id"], &hit["metadata"]["floor"], &hit["matchType"]),
        (&json!(id), &json!(2), &json!("bm25"))
    );
    assert_has(
        &home.run(&["tc-memory", "list", "--tag", "home"]).ok().stdout,
        hit["content"].as_str().unwrap(),
    );
    assert_eq!(
        client.call("memory.search", json!({"query": "quince", "scope": "other"}))["results"],
        json!([])
    );
    assert_eq!(client.error("memory.store", json!({"content": " "}))["code"], -32602);
}

#[test]
fn a_job_runs_when_it_is_due_and_its_end_is_broadcast() {
    let home = Home::new();
    let provider =
        home.serve([say("Stretch."), call("write_file", json!({"path": "a", "content": ""}))]);
    let served = Served::start(&home);
    let mut client = served.client();
    assert_eq!(
        client.error("cron.add", json!({"schedule": "61 * * * *", "prompt": "x"}))["code"],
        -32602
    );
    let job = client.call(
        "cron.add",
        json!({"schedule": "0 9 * * 1", "prompt": "-x", "id": "w", "enabled": false}),
    );
    assert_eq!((&job["job"]["type"], &job["job"]["enabled"]), (&json!("cron"), &json!(false)));
    assert_eq!(client.call("cron.list", json!({}))["jobs"][0]["prompt"], "-x");
    assert_eq!(
        [0; 2].map(|_| client.call("cron.remove", json!({"id": "w"}))["deleted"].take()),
        [true, false]
    );

    client.call(
        "cron.add",
        json!({"schedule": "2s", "type": "every", "prompt": "remind me", "id": "r"}),
    );
    // If the first run is slow, the next is reported as skipped before it ends.
    let is_run = |it: &Value| it["method"] == "chat.message" && it["params"]["status"] != "skipped";
    let reminder = client.frame(is_run)["params"].take();
    assert_eq!((&reminder["text"], &reminder["job"]), (&json!("Stretch."), &json!("r")));
    assert_has(&provider.requests()[0].raw, "remind me");
    assert_eq!(client.event("approval.request")["toolName"], "write_file");
}

#[test]
fn a_chat_is_listed_written_to_and_told_what_came_of_an_approval() {
    let home = Home::new();
    let _provider =
        home.serve([call("write_file", json!({"path": "a", "content": ""})), say("Written.")]);
    let said = json!({"type": "inbound", "id": "1", "chat": {"peer": "7"}, "sender": "7", "text": "write"});
    let body = format!(
        "[ $1 = deliver ] && exec cat >> ~/delivered\nuntil [ -e ~/go ]; do sleep 0.1; done; echo '{said}'; cat >/dev/null"
    );
    let pager = json!({"run": [home.script("../pager", &body)], "allowFrom": ["7"]});
    home.configure(json!({"pipeline": {"collectWindowMs": 0}}));
    let served = Served::start(&home);
    let mut client = served.client();
    home.configure(json!({"channels": {"custom": {"pager": pager}}}));
    assert_eq!(client.event("channel.connect")["channelId"], "pager");
    assert_eq!(client.call("channels.list", json!({}))[0]["id"], "pager");
    let delivered = |text| {
        wait_for(text, || home.has("../delivered") && home.read("../delivered").contains(text))
    };
    assert_eq!(
        client.call("channels.send", json!({"channelId": "pager", "to": 7, "text": "Hello."}))["sent"],
        true
    );
    delivered("Hello.");
    assert_eq!(
        client.error("channels.send", json!({"channelId": "none", "to": "7", "text": "x"}))["code"],
        -32602
    );

    home.put("../go", "");
    assert_eq!(client.event("channel.message")["body"], "write");
    let id = client.event("approval.request")["id"].take();
    client.call("exec.approve", json!({"id": id}));
    delivered("Written.");
    home.configure(json!({"channels": {"custom": {"pager": {"enabled": false}}}}));
    assert_eq!(client.event("channel.disconnect")["channelId"], "pager");
}

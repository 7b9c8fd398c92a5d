//! Order, bounds, stopping and approvals.

use std::thread;

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn turns_keep_their_order_in_a_session_and_wait_for_no_other() {
    let (home, gate) = (Home::new(), Gate::default());
    let _provider = home.serve([gate.echo()]);
    let served = Served::start(&home);
    let mut client = served.client();
    let texts = ["slow", "1", "2", "3", "4", "5"];
    let ids = texts.map(|text| client.ask("chat.send", message(text, "a")));
    assert_eq!(client.call("chat.send", message("quick", "b"))["status"], "ok");
    gate.open();
    ids.into_iter().for_each(|id| assert_eq!(client.result(id)["status"], "ok"));
    assert_eq!(field(&of_type(&home.session("a"), "user"), "text"), texts);
}

#[test]
fn past_the_bound_the_answer_is_429_and_a_stopped_turn_frees_its_place() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    home.configure(json!({"gateway": {"maxTurns": 2}}));
    let served = Served::start(&home);
    let mut client = served.client();
    let running = client.ask("chat.send", message("slow", "a"));
    let waiting =
        client.ask("chat.send", json!({"message": "never", "sessionKey": "a", "runId": "w"}));
    assert_eq!(client.error("chat.send", message("hi", "b"))["code"], 429);
    let refused = served.webhook("hi");
    assert_eq!((refused.status, refused.headers.contains_key("retry-after")), (429, true));

    wait_for("the request", || provider.count() == 1);
    client.call("chat.abort", json!({"runId": "w"}));
    assert_eq!(client.result(waiting)["status"], "interrupted");
    served.webhook("hi").json(200);
    assert_eq!(client.call("chat.abort", json!({"sessionKey": "a"}))["stopped"], 1);
    assert_eq!(client.result(running)["status"], "interrupted");
    assert_eq!(home.session("a").pop().unwrap()["exit"], 130);
    gate.open();
    assert_eq!(client.call("chat.send", message("again", "a"))["status"], "ok");
    assert_eq!(field(&of_type(&home.session("a"), "user"), "text"), ["slow", "again"]);
}

#[test]
fn a_parked_call_outlives_the_gateway_and_runs_once() {
    let home = Home::new();
    let command = "echo x >> a.txt";
    let _provider =
        home.serve([call("bash", json!({"command": command, "needs": ["write"]})), say("Done.")]);
    let served = Served::start(&home);
    let mut client = served.client();
    assert_eq!(client.call("chat.send", message("write", "s"))["status"], "parked");
    assert_eq!(client.event("tool.start")["toolName"], "bash");
    let request = client.event("approval.request");
    assert_eq!(request["command"], command);
    drop(served);

    let served = Served::start(&home);
    let mut client = served.client();
    assert_eq!(client.call("exec.pending", json!({}))["approvals"][0]["id"], request["id"]);
    assert_eq!(client.call("exec.approve", json!({"id": "s/other"}))["resolved"], false);
    let twice = [0; 2].map(|_| client.ask("exec.approve", json!({"id": request["id"]})));
    assert_eq!(twice.into_iter().filter(|id| client.result(*id)["resolved"] == true).count(), 1);
    assert_eq!(client.event("approval.resolve")["granted"], true);
    assert_eq!(client.event("tool.end")["ok"], true);
    assert_eq!(client.event("chat.message")["text"], "Done.");
    assert_eq!(home.read("a.txt"), "x\n");
    assert_eq!(client.call("exec.pending", json!({}))["approvals"], json!([]));
    assert_eq!(client.events("chat.error"), Vec::<serde_json::Value>::new());
}

#[test]
fn drivers_are_reused_replaced_when_they_die_and_ended_when_idle() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    home.configure(json!({"gateway": {"idleSec": 600}}));
    let served = Served::start(&home);
    let children = || descendants(served.running.pid().as_raw());
    assert!(children().is_empty());
    served.webhook("one").json(200);
    let first = children();
    served.webhook("two").json(200);
    assert_eq!(children(), first);
    thread::scope(|scope| {
        scope.spawn(|| served.webhook("slow").error(500));
        wait_for("the request", || provider.count() == 3);
        kill(Pid::from_raw(*first.last().unwrap()), Signal::SIGKILL).unwrap();
    });
    gate.open();
    home.configure(json!({"gateway": {"idleSec": 0}}));
    served.client().call("config.reload", json!({}));
    served.webhook("three").json(200);
    wait_for("the idle driver to end", || children().is_empty());
}

#[test]
fn bindings_choose_the_agent_with_its_model_workspace_and_tools() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    let workspace = home.put("../ops/AGENTS.md", "Mind the pager.").with_file_name("");
    home.configure(json!({
        "agents": [{"id": "ops", "model": "mock/small", "workspace": workspace, "tools": ["grep"]}],
        "bindings": [{"agentId": "ops", "match": {"channel": "pager"}}],
    }));
    let served = Served::start(&home);
    let mut client = served.client();
    client.call("chat.send", json!({"message": "hi", "channelId": "pager", "sessionKey": "a"}));
    let request = provider.last();
    assert_eq!((request.model(), request.tools()), ("small", vec!["grep".into()]));
    assert_has(&request.system(), "Mind the pager.");
    client.call("chat.send", message("hi", "b"));
    assert_eq!(provider.last().model(), "big");
}

#[test]
fn a_sub_agents_call_is_shown_and_answered_through_its_parent() {
    let home = Home::new();
    let write = call("write_file", json!({"path": "a.txt", "content": "x"}));
    let _provider = home.serve([call("task", json!({"prompt": "write"})), write, say("Done.")]);
    let served = Served::start(&home);
    let mut client = served.client();
    let approval = client.call("chat.send", message("go", "s"))["approval"].take();
    assert_eq!(
        (&approval["toolName"], &approval["args"]["path"]),
        (&json!("write_file"), &json!("a.txt"))
    );
    assert_eq!(client.call("exec.pending", json!({}))["approvals"], json!([approval]));
    client.call("exec.approve", json!({"id": approval["id"]}));
    assert_eq!(client.event("chat.message")["sessionKey"], "s");
    assert!(home.has("a.txt"));
}

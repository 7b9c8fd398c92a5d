//! Reloading and ending.

use std::{net::TcpStream, thread};

use nix::sys::signal::Signal;
use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn a_broken_edit_is_reported_and_reaches_no_turn() {
    let home = Home::new();
    let provider = home.serve([say("ok")]);
    home.configure(json!({"gateway": {"idleSec": 0}}));
    let served = Served::start(&home);
    let mut client = served.client();
    let model_in_use = || {
        served.webhook("hi").json(200);
        provider.last().model().to_owned()
    };
    assert_eq!(model_in_use(), "big");
    home.configure(json!({"agent": {"model": "mock/small"}}));
    assert_eq!(client.event("config.reload")["changed"], json!(["agent.model"]));
    assert_eq!(model_in_use(), "small");

    let good = home.read("../.tc/config.json5");
    let misspelt = good.replace("mock/small", "mokc/small");
    for (file, text, cause) in [
        ("config", "{ broken", "config.json5"),
        ("config", "{agent: {modle: 1}}", "modle"),
        ("config", &misspelt, "mokc"),
        ("config", "", "model"),
        ("credentials", "{ broken", "credentials.json5"),
    ] {
        home.put(format!("../.tc/{file}.json5"), text);
        assert_has(client.call("config.reload", json!({}))["error"].as_str().unwrap(), cause);
        assert_has(&home.read("../stderr"), cause);
        assert_eq!(model_in_use(), "small");
        assert_eq!(client.call("health", json!({}))["status"], "degraded");
        assert_eq!(client.call("config.get", json!({}))["agent"]["model"], "mock/small");
    }
    home.put("../.tc/credentials.json5", "");
    home.put("../.tc/config.json5", good.replace("mock/small", "mock/big"));
    wait_for("the mended files", || client.call("health", json!({}))["status"] == "ok");
    assert_eq!(model_in_use(), "big");
}

#[test]
fn a_new_address_needs_a_restart_and_a_new_token_does_not() {
    let home = Home::new();
    let served = Served::start(&home);
    let mut client = served.client();
    home.configure(json!({"gateway": {"bind": "::1"}}));
    served.running.signal(Signal::SIGHUP);
    assert_eq!(client.event("config.reload")["restartNeeded"], json!(["gateway.bind"]));
    assert_has(&home.read("../stderr"), "gateway.bind has changed, which needs a restart");
    home.configure(json!({"gateway": {"token": "another-token"}}));
    assert_eq!(client.closed(), 1008);
    assert_eq!(served.get("/nowhere").status, 401);
    assert_eq!(
        served.request("/nowhere", &[("authorization", "Bearer another-token")], None).status,
        404
    );
}

#[test]
fn a_signal_lets_turns_end_and_takes_no_more() {
    // Ctrl-C goes to the whole process group.
    for (signal, name) in [(Signal::SIGTERM, "SIGTERM"), (Signal::SIGINT, "SIGINT")] {
        let (home, gate) = (Home::new(), Gate::default());
        let provider = home.serve([gate.echo()]);
        let served = Served::start(&home);
        let mut client = served.client();
        let ids = ["slow", "next"].map(|text| client.ask("chat.send", message(text, "s")));
        let children = thread::scope(|scope| {
            scope.spawn(|| served.webhook("slow").json(200));
            wait_for("both requests", || provider.count() == 2);
            served.running.signal_group(signal);
            assert_eq!(client.event("system.shutdown")["reason"], name);
            assert_eq!(client.error("chat.send", message("late", "t"))["code"], 429);
            assert!(TcpStream::connect(&served.address).is_err());
            let children = descendants(served.running.pid().as_raw());
            gate.open();
            children
        });
        assert_eq!(ids.map(|id| client.result(id)["status"].take()), ["ok", "ok"]);
        assert_eq!(client.closed(), 1001);
        served.running.wait().ok();
        assert!(!children.into_iter().any(is_alive));
        assert_eq!(scratch_folders(&home), 0);
    }
}

#[test]
fn a_turn_that_outlasts_the_drain_is_stopped_and_stored() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    home.configure(json!({"gateway": {"drainSec": 0}}));
    let served = Served::start(&home);
    let mut client = served.client();
    let id = client.ask("chat.send", message("slow", "s"));
    wait_for("the request", || provider.count() == 1);
    assert_eq!(client.call("system.shutdown", json!({}))["status"], "shutting_down");
    assert_eq!(client.result(id)["status"], "interrupted");
    served.running.wait().ok();
    assert_eq!(home.session("s").pop().unwrap()["type"], "done");
    gate.open();
}

fn scratch_folders(home: &Home) -> usize {
    home.state.join("gateway").read_dir().unwrap().count()
}

#[test]
fn a_gateway_that_starts_while_another_drains_keeps_its_settings() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    let old = Served::start(&home);
    let mut client = old.client();
    client.ask("chat.send", message("slow", "s"));
    wait_for("the request", || provider.count() == 1);
    client.call("system.shutdown", json!({}));
    wait_for("the port", || TcpStream::connect(&old.address).is_err());
    let new = Served::with(&home, &["--port", old.address.split(':').next_back().unwrap()]);
    gate.open();
    old.running.wait().ok();
    assert_eq!(new.webhook("hi").json(200)["status"], "ok");
}

#[test]
fn nothing_outlives_a_gateway_that_is_killed() {
    let (home, gate) = (Home::new(), Gate::default());
    let provider = home.serve([gate.echo()]);
    home.configure(json!({"gateway": {"services": {"nap": {"run": ["sleep", "600"]}}}}));
    let served = Served::start(&home);
    served.client().ask("chat.send", message("slow", "s"));
    wait_for("the request", || provider.count() == 1);
    served.webhook("quick").json(200);
    let children = descendants(served.running.pid().as_raw());
    served.running.signal(Signal::SIGKILL);
    wait_for("its children to end", || !children.iter().any(is_alive));
    assert_eq!(home.session("s").pop().unwrap()["type"], "done");
    gate.open();
    let _next = Served::start(&home);
    assert_eq!(scratch_folders(&home), 1);
}

//! Drop-in tools, hooks, plugins and MCP, through the built programs.

mod bench;
mod bundled;
mod drop_in;
mod folders;
mod fuzz;
mod hooks;
mod mcp_client;
mod mcp_server;
mod plugins;
mod registering;
mod sdk;
mod tutorial;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

/// Writes a drop-in tool that is named after its file.
fn tool(home: &Home, path: impl AsRef<Path>, body: &str) -> PathBuf {
    let name = path.as_ref().file_name().unwrap().to_str().unwrap();
    let spec = json!({"name": name, "description": "A test"});
    home.script(&path, &format!("[ \"$1\" = --describe ] && echo '{spec}' && exit\n{body}"))
}

fn plugin(home: &Home, dir: impl AsRef<Path>, settings: Value) {
    home.put(dir.as_ref().join("plugin.json5"), json!({"settings": settings}).to_string());
}

fn with_bundled(name: &str) -> Home {
    let home = Home::new();
    home.configure(json!({"plugins": {"enable": [name]}}));
    home
}

/// The setting of a hook that is a line of shell.
fn hook(event: &str, body: &str) -> Value {
    json!({"event": event, "run": ["sh", "-c", body], "inWorkspace": true})
}

/// The setting of a hook that is a `jq` filter.
fn filter(event: &str, program: &str) -> Value {
    json!({"event": event, "run": ["jq", "-c", program]})
}

/// The results of a turn in which the model makes these calls, one in each round.
fn results(home: &Home, args: &[&str], calls: &[(&str, Value)]) -> Vec<Value> {
    let script = calls.iter().map(|(name, args)| call(name, args.clone()));
    let _provider = home.serve(script.chain([say("done")]));
    home.claw(&[args, &["--json", "go"]].concat()).ok().of_type("tool_result")
}

fn output(result: &Value) -> &str {
    result["output"].as_str().unwrap()
}

/// The tools that a turn offers, and what it says on stderr.
fn offered(home: &Home) -> (Vec<String>, String) {
    let provider = home.serve([say("ok")]);
    let stderr = home.claw(&["hi"]).ok().stderr;
    (provider.last().tools(), stderr)
}

fn offers(home: &Home, name: &str) -> bool {
    offered(home).0.iter().any(|tool| tool == name)
}

/// Waits until the process whose id is in `file` has ended.
fn wait_for_the_end_of(home: &Home, file: &str) {
    let stat = format!("/proc/{}/stat", home.read(file).trim());
    wait_for("the process to end", || {
        std::fs::read_to_string(&stat).ok().is_none_or(|stat| stat.contains(") Z "))
    });
}

//! `tc-tool`: the stage, the file tools, the small tools, sub-agents and `undo`.

mod bench;
mod editing;
mod fence;
mod patching;
mod reading;
mod searching;
mod small;
mod stage;
mod task;
mod undo;

use serde_json::{Value, json};

use crate::support::*;

/// A call with the verdict `allow`.
fn allowed(name: &str, args: Value, leave: &[&str]) -> Value {
    let verdict = json!({"decision": "allow", "leave": leave});
    json!({"type": "tool_call", "id": "c", "name": name, "args": args, "verdict": verdict})
}

/// What `tc-tool` gives for these events.
fn stage(home: &Home, input: &[Value]) -> Vec<Value> {
    home.pipe(ndjson(input), &["tc-tool"]).ok().events()
}

/// A call's output, when it has leave to change the workspace.
fn attempt(home: &Home, name: &str, args: Value) -> Result<String, String> {
    let result = stage(home, &[allowed(name, args, &["write"])]).pop().unwrap();
    let output = result["output"].as_str().unwrap().to_owned();
    if result["ok"] == true { Ok(output) } else { Err(output) }
}

#[track_caller]
fn gives(home: &Home, name: &str, args: Value) -> String {
    attempt(home, name, args).unwrap()
}

#[track_caller]
fn refuses(home: &Home, name: &str, args: Value, cause: &str) {
    assert_has(&attempt(home, name, args).unwrap_err(), cause);
}

fn bytes(home: &Home, path: &str) -> Vec<u8> {
    std::fs::read(home.workspace.join(path)).unwrap()
}

/// Every name in the workspace, with its kind, its mode, and its bytes or its target.
fn snapshot(home: &Home) -> String {
    home.sh("find . -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort").ok().stdout
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

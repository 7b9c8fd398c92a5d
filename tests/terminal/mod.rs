//! `tc-render` and `tc-chat`, at a pseudo-terminal and off it.

mod chat;
mod editing;
mod plain;
mod snapshots;
mod streaming;

use serde_json::{Value, json};

fn delta(text: &str) -> Value {
    json!({"type": "stream_text_delta", "text": text})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// A turn with thinking, two calls, a change to a file and an answer.
fn whole_turn() -> Vec<Value> {
    let patch = "--- a/app.py\n+++ b/app.py\n@@ -8,3 +8,3 @@\n def total(items):\n-\treturn 0\n+\treturn sum(items)\n \n\
                 @@ -99,1 +99,2 @@\n main()\n+exit()\n\\ No newline at end of file\n";
    let usage = json!({"type": "usage", "model": "acme/big", "input": 700, "output": 60, "cache_read": 300, "cost": 0.0021});
    vec![
        json!({"type": "turn", "workspace": "/shop", "ts": "2027-01-02T10:00:00Z"}),
        json!({"type": "user", "text": "mend the total", "input": "a log"}),
        json!({"type": "thinking", "text": "The **sum** is missing."}),
        json!({"type": "tool_call", "id": "a", "name": "edit_file", "args": {"old": "0", "path": "app.py"}}),
        json!({"type": "tool_call", "id": "b", "name": "bash", "args": {"command": "make\nmake test"}}),
        json!({"type": "tool_call", "id": "c", "name": "web_fetch", "args": {"url": "https://example.com"}}),
        usage.clone(),
        json!({"type": "verdict", "id": "a", "decision": "allow"}),
        json!({"type": "diff", "id": "a", "path": "/shop/app.py", "patch": patch}),
        json!({"type": "tool_result", "id": "a", "name": "edit_file", "ok": true, "output": "Edited app.py"}),
        json!({"type": "tool_result", "id": "b", "name": "bash", "ok": true, "output": "10%\r100%\n\u{1b}[32mok\u{1b}[0m\n3\n4\n5\n6\n"}),
        json!({"type": "verdict", "id": "c", "decision": "deny", "layer": "rule", "reason": "no network"}),
        json!({"type": "tool_result", "id": "c", "name": "web_fetch", "ok": false, "output": "Denied"}),
        text("It now adds **every** item."),
        usage,
        json!({"type": "done", "status": "ok", "exit": 0, "ts": "2027-01-02T10:00:03.2Z"}),
    ]
}

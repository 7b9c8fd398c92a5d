//! `tc-policy`: its layers, its rules, approvals and trust; and what is redacted.

mod approvals;
mod bench;
mod commands;
mod layers;
mod paths;
mod redaction;
mod trust;
mod web;

use serde_json::{Value, json};

use crate::support::*;

fn tool_call(name: &str, args: Value) -> Value {
    json!({"type": "tool_call", "id": "c", "name": name, "args": args})
}

fn bash(command: &str) -> Value {
    tool_call("bash", json!({"command": command}))
}

/// A `turn` that offers these tools, with `fields` on top.
fn turn(tools: &[&str], mut fields: Value) -> Value {
    fields["type"] = "turn".into();
    fields["tools"] = tools.into();
    fields
}

/// The verdicts on the calls among `events`. Each is a batch of its own, so none waits for another.
fn verdicts(home: &Home, flags: &[&str], events: &[Value]) -> Vec<Value> {
    let input: String = events.iter().map(|it| format!("{it}\n{{\"type\":\"sync\"}}\n")).collect();
    let printed = home.pipe(input, &[&["tc-policy"], flags].concat()).ok();
    field(&printed.of_type("tool_call"), "verdict")
}

fn verdict(home: &Home, flags: &[&str], events: &[Value]) -> Value {
    verdicts(home, flags, events).pop().unwrap()
}

/// Checks the decision on each call, after the events of `opening`.
#[track_caller]
fn expect(home: &Home, flags: &[&str], opening: &[Value], cases: &[(Value, &str)]) {
    let calls = cases.iter().map(|(call, _)| call);
    let events: Vec<Value> = opening.iter().chain(calls).cloned().collect();
    let verdicts = verdicts(home, flags, &events);
    assert_eq!(verdicts.len(), cases.len());
    let wrong = cases.iter().zip(verdicts).filter(|((_, wanted), it)| it["decision"] != *wanted);
    let wrong: Vec<String> =
        wrong.map(|((call, wanted), it)| format!("{call}\n  is not {wanted}: {it}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

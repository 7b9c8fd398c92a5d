//! `tc-dispatch`: the system prompt, skills, commands, directives, and who answers whom.

mod agents;
mod commands;
mod input;
mod prompt;
mod skills;

use serde_json::{Value, json};

use crate::support::*;

/// A home with the models `mock/big` and `mock/small`, for tests that ask neither.
fn home() -> Home {
    let home = Home::new();
    drop(home.serve([]));
    home
}

/// The events that open a turn.
struct Opening(Vec<Value>);

impl Opening {
    #[track_caller]
    fn one(&self, kind: &str) -> Value {
        of_type(&self.0, kind).pop().unwrap_or_else(|| panic!("no {kind} in {:?}", self.0))
    }

    fn all(&self, kind: &str, name: &str) -> String {
        field(&of_type(&self.0, kind), name).iter().map(|text| text.as_str().unwrap()).collect()
    }

    #[track_caller]
    fn system(&self) -> String {
        self.one("system")["text"].as_str().unwrap().into()
    }

    /// What the model reads of the message.
    #[track_caller]
    fn said(&self) -> String {
        let user = self.one("user");
        user.get("expansion").unwrap_or(&user["text"]).as_str().unwrap().into()
    }

    fn warnings(&self) -> String {
        self.all("log", "message")
    }

    fn offers(&self, tool: &str) -> bool {
        self.one("turn")["tools"].as_array().unwrap().contains(&json!(tool))
    }
}

fn dispatch(home: &Home, args: &[&str]) -> Ran {
    home.run(&[&["tc-dispatch"], args].concat())
}

/// From the command line.
#[track_caller]
fn typed(home: &Home, args: &[&str]) -> Opening {
    Opening(dispatch(home, args).ok().events())
}

/// From a front end.
fn sent(home: &Home, origin: Value, text: &str) -> Opening {
    let inbound = json!({"type": "inbound", "text": text, "origin": origin});
    Opening(events(&home.pipe(ndjson(&[inbound]), &["tc-dispatch", "--events"]).stdout))
}

fn via(front_end: &str) -> Value {
    json!({"via": front_end})
}

fn owner() -> Value {
    json!({"via": "chat", "channel": "telegram", "peer": "1", "sender": "1"})
}

fn group() -> Value {
    json!({"via": "chat", "channel": "telegram", "peer": "-5", "sender": "1", "group": true})
}

fn guest(id: &str) -> Value {
    json!({"via": "chat", "channel": "telegram", "peer": id, "sender": id, "guest": true})
}

/// One text as different editors save it.
fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    [
        text.into(),
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        text.trim_end().into(),
        utf16,
    ]
}

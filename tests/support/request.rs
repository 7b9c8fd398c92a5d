//! A request as the mock provider sees it, and the reasons for which a real one would refuse it.

use std::{
    collections::{BTreeMap, HashSet},
    time::Instant,
};

use serde_json::{Value, json};

use super::{APIS, Api, HttpRequest};

/// What the mock gives as a reasoning item's encrypted content.
pub const SEALED: &str = "sealed-reasoning";

#[derive(Clone, Debug)]
pub struct Request {
    pub api: Api,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub raw: String,
    pub body: Value,
    pub at: Instant,
}

/// One piece of the history, whatever the wire format.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    System(String),
    User(String),
    Assistant(String),
    Call { id: String, name: String },
    Result { id: String, output: String },
}

impl Request {
    /// `None` if the path is no wire format's.
    pub fn new(http: HttpRequest) -> Option<Self> {
        let api = APIS
            .into_iter()
            .find(|api| http.path.split('?').next().unwrap().ends_with(api.path()))?;
        let raw = String::from_utf8(http.body).expect("a request is UTF-8");
        let body = serde_json::from_str(&raw).expect("a request is JSON");
        Some(Self { api, path: http.path, headers: http.headers, raw, body, at: Instant::now() })
    }

    pub fn key(&self) -> &str {
        let header = self.headers.get("x-api-key").or(self.headers.get("authorization"));
        header.map_or("", |value| value.trim_start_matches("Bearer "))
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn tools(&self) -> Vec<String> {
        list(&self.body["tools"])
            .iter()
            .map(|tool| text(&tool.get("function").unwrap_or(tool)["name"]))
            .collect()
    }

    pub fn system(&self) -> String {
        self.pick(|part| if let Part::System(text) = part { Some(text) } else { None }).concat()
    }

    /// The user's texts.
    pub fn said(&self) -> Vec<String> {
        self.pick(|part| if let Part::User(text) = part { Some(text) } else { None })
    }

    /// The outputs of the tool results.
    pub fn results(&self) -> Vec<String> {
        self.pick(|part| if let Part::Result { output, .. } = part { Some(output) } else { None })
    }

    pub fn parts(&self) -> Vec<Part> {
        let system = [&self.body["system"], &self.body["instructions"]]
            .into_iter()
            .filter(|it| !it.is_null());
        system
            .map(|it| Part::System(text(it)))
            .chain(self.history().iter().flat_map(parts_of))
            .collect()
    }

    fn pick(&self, choose: impl Fn(Part) -> Option<String>) -> Vec<String> {
        self.parts().into_iter().filter_map(choose).collect()
    }

    fn history(&self) -> &[Value] {
        list(&self.body[if self.api == Api::Responses { "input" } else { "messages" }])
    }

    /// Claude binds thinking to the system prompt, the tools and the messages before it.
    pub fn signature(&self, messages: usize) -> String {
        let mut prefix = vec![json!(text(&self.body["system"]))];
        prefix.extend(list(&self.body["tools"]).iter().cloned());
        for message in self.history().iter().take(messages) {
            let content = blocks(message).into_iter().filter(|block| block["type"] != "thinking");
            prefix.extend(content.flat_map(|block| [message["role"].clone(), block]));
        }
        for part in prefix.iter_mut().filter_map(Value::as_object_mut) {
            part.shift_remove("cache_control");
        }
        blake3::hash(json!(prefix).to_string().as_bytes()).to_string()
    }

    /// Why a real provider would answer 400, if it would.
    pub fn objection(&self) -> Option<String> {
        let unsealed =
            |item: &Value| item["type"] == "reasoning" && item["encrypted_content"] != SEALED;
        let general = [
            (self.body["stream"] != true, "only streaming is mocked"),
            (self.body["tools"] == json!([]), "an empty list of tools"),
            (self.history().iter().any(unsealed), "a reasoning item without its encrypted content"),
        ];
        first_fault(general).or_else(|| self.broken_history()).or_else(|| self.claude_objection())
    }

    fn broken_history(&self) -> Option<String> {
        let (parts, mut used, mut open) = (self.parts(), HashSet::new(), HashSet::new());
        let longest_id = if self.api == Api::Chat { 40 } else { 64 };
        let is_legal = |id: &str| {
            (1..=longest_id).contains(&id.len())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        for part in &parts {
            match part {
                Part::Call { id, .. } if !is_legal(id) || !used.insert(id) => {
                    return Some(format!("bad call id {id:?}"));
                }
                Part::Call { id, .. } => _ = open.insert(id),
                Part::Result { id, .. } if !open.remove(id) => {
                    return Some(format!("a result with no call: {id}"));
                }
                Part::User(_) | Part::System(_) if !open.is_empty() => break,
                Part::User(text) | Part::Assistant(text)
                    if self.api == Api::Messages && text.trim().is_empty() =>
                {
                    return Some("an empty text block".into());
                }
                _ => {}
            }
        }
        let is_empty = |item: &Value| item["role"] == "assistant" && parts_of(item).is_empty();
        first_fault([
            (!open.is_empty(), "a call with no result"),
            (
                self.history().iter().any(is_empty),
                "an assistant message with neither text nor calls",
            ),
            (
                !matches!(parts.last(), Some(Part::User(_) | Part::Result { .. })),
                "the last message is not the user's",
            ),
        ])
    }

    fn claude_objection(&self) -> Option<String> {
        let is_unbound = |(at, message): (usize, &Value)| {
            blocks(message).iter().any(|block| {
                block["type"] == "thinking" && block["signature"] != self.signature(at)
            })
        };
        (self.api == Api::Messages).then_some(())?;
        first_fault([
            (!self.headers.contains_key("anthropic-version"), "no anthropic-version"),
            (!self.body["max_tokens"].is_u64(), "no max_tokens"),
            (
                ["temperature", "top_p", "top_k"].iter().any(|it| !self.body[it].is_null()),
                "a sampling parameter",
            ),
            (self.raw.matches("\"cache_control\":").count() > 4, "more than 4 cache marks"),
            (
                self.history().iter().enumerate().any(is_unbound),
                "thinking bound to a different conversation",
            ),
        ])
    }
}

fn first_fault<const N: usize>(faults: [(bool, &str); N]) -> Option<String> {
    faults.into_iter().find(|(found, _)| *found).map(|(_, fault)| fault.into())
}

fn parts_of(item: &Value) -> Vec<Part> {
    let call = |id: &Value, name: &Value| Part::Call { id: text(id), name: text(name) };
    let result = |id: &Value, output: &Value| Part::Result { id: text(id), output: text(output) };
    match item["type"].as_str().filter(|kind| *kind != "message").or(item["role"].as_str()) {
        Some("function_call") => vec![call(&item["call_id"], &item["name"])],
        Some("function_call_output") => vec![result(&item["call_id"], &item["output"])],
        Some("tool") => vec![result(&item["tool_call_id"], &item["content"])],
        role => {
            let content =
                blocks(item).into_iter().filter_map(|block| match (block["type"].as_str(), role) {
                    (Some("tool_use"), _) => Some(call(&block["id"], &block["name"])),
                    (Some("tool_result"), _) => {
                        Some(result(&block["tool_use_id"], &block["content"]))
                    }
                    (_, Some("user")) => Some(Part::User(block["text"].as_str()?.into())),
                    (_, Some("assistant")) => Some(Part::Assistant(block["text"].as_str()?.into())),
                    (_, Some("system" | "developer")) => {
                        Some(Part::System(block["text"].as_str()?.into()))
                    }
                    _ => None,
                });
            let calls = list(&item["tool_calls"])
                .iter()
                .map(|made| call(&made["id"], &made["function"]["name"]));
            content.chain(calls).collect()
        }
    }
}

fn blocks(message: &Value) -> Vec<Value> {
    match &message["content"] {
        Value::String(text) if !text.is_empty() => vec![json!({"type": "text", "text": text})],
        content => list(content).to_vec(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the text of a list of blocks.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(
        || list(value).iter().filter_map(|block| block["text"].as_str()).collect(),
        String::from,
    )
}

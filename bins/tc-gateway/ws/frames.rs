//! The two framings of one table of methods: JSON-RPC 2.0, and `req`, `res` and `event`.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tc_events::{Class, Failure};
use tokio::sync::OnceCell;

use super::{Client, methods};
use crate::{gateway::lock, hub::Notice};

/// How many answers are kept for requests that come again.
const KEPT_REPLIES: usize = 256;

/// Why a request has no result.
#[derive(Clone)]
pub enum Fault {
    InvalidJson(String),
    InvalidFrame,
    NotConnected,
    Unauthorized,
    NoMethod(String),
    Failed(Failure),
}

pub type Outcome = Result<Value, Fault>;

/// The answers to the latest requests that had an `idempotencyKey`, by a hash of the request.
#[derive(Default)]
pub struct Replies(Mutex<VecDeque<(blake3::Hash, Arc<OnceCell<Value>>)>>);

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// The frame that answers a message, unless that holds only notifications.
pub async fn answer(client: &Client, message: &[u8]) -> Option<Value> {
    match serde_json::from_slice(message) {
        Err(error) => {
            let fault = Fault::InvalidJson(error.to_string());
            Some(frame(client.sends_req.load(Relaxed), &Value::Null, Err(fault)))
        }
        Ok(Value::Array(batch)) if !batch.is_empty() => {
            let answers = join_all(batch.into_iter().map(|it| answer_one(client, it))).await;
            let answers: Vec<_> = answers.into_iter().flatten().collect();
            (!answers.is_empty()).then_some(answers.into())
        }
        Ok(request) => answer_one(client, request).await,
    }
}

async fn answer_one(client: &Client, mut request: Value) -> Option<Value> {
    let is_rpc = request.get("jsonrpc").is_some();
    if is_rpc || request.get("type").is_some() {
        client.sends_req.store(!is_rpc, Relaxed);
    }
    let is_req = client.sends_req.load(Relaxed);
    let params = request.get_mut("params").map(Value::take).filter(|it| !it.is_null());
    let is_framed = if is_req { request["type"] == "req" } else { request["jsonrpc"] == "2.0" };
    let (id, server) = (&request["id"], &client.server);
    let Some(method) = request["method"].as_str().filter(|_| is_framed) else {
        return Some(frame(is_req, id, Err(Fault::InvalidFrame)));
    };
    // Two clients may choose the same key, and `connect` is about this very socket.
    let key = request["idempotencyKey"].as_str().filter(|_| method != "connect");
    let key = key.map(|key| blake3::hash(json!([method, key, params]).to_string().as_bytes()));
    let call = methods::call(client, method, id, params.unwrap_or_else(|| json!({})));
    let outcome = if !server.rate.admits(&server.gateway, &client.connection, true) {
        Err(Failure::new(Class::Busy, "too many requests; the limit is gateway.requestsPerMinute")
            .into())
    } else if is_req && method != "connect" && !client.has_connected.load(Relaxed) {
        Err(Fault::NotConnected)
    } else if let Some(key) = key {
        server.replies.once(key, call).await
    } else {
        call.await
    };
    (is_req || request.get("id").is_some()).then(|| frame(is_req, id, outcome))
}

pub fn frame(is_req: bool, id: &Value, outcome: Outcome) -> Value {
    match (is_req, outcome.map_err(Fault::describe)) {
        (true, Ok(payload)) => json!({"type": "res", "id": id, "ok": true, "payload": payload}),
        (true, Err((_, code, message))) => {
            json!({"type": "res", "id": id, "ok": false, "error": {"code": code, "message": message}})
        }
        (false, Ok(result)) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        (false, Err((number, code, message))) => {
            let error = json!({"code": number, "message": message, "data": {"code": code}});
            json!({"jsonrpc": "2.0", "id": id, "error": error})
        }
    }
}

/// A notice as a client of this framing gets it.
pub fn notify(Notice { event, seq, json }: &Notice, is_req: bool) -> String {
    match (event, is_req) {
        (None, _) => json.to_string(),
        (Some(event), true) => {
            format!(r#"{{"type":"event","event":"{event}","seq":{},"payload":{json}}}"#, json!(seq))
        }
        (Some(event), false) => {
            format!(r#"{{"jsonrpc":"2.0","method":"{event}","params":{json}}}"#)
        }
    }
}

impl Fault {
    /// Its number in JSON-RPC, its code and its message.
    fn describe(self) -> (i32, &'static str, String) {
        match self {
            Self::InvalidJson(cause) => (-32700, "INVALID_JSON", cause),
            Self::InvalidFrame => {
                let message = r#"expected a `method`, with "jsonrpc": "2.0" or "type": "req""#;
                (-32600, "INVALID_FRAME", message.into())
            }
            Self::NotConnected => (-32001, "NOT_CONNECTED", "send `connect` first".into()),
            Self::Unauthorized => {
                let message = "send `connect` with the `token` that `tc-gateway token` prints";
                (401, "UNAUTHORIZED", message.into())
            }
            Self::NoMethod(name) => {
                (-32601, "METHOD_NOT_FOUND", format!("there is no method {name}"))
            }
            Self::Failed(Failure { class, message, .. }) => match class {
                Class::Usage | Class::Input => (-32602, "INVALID_PARAMS", message),
                Class::Busy => (429, "BUSY", message),
                _ => (-32000, "FAILED", message),
            },
        }
    }
}

impl Replies {
    /// A request that failed may be tried again.
    async fn once(&self, key: blake3::Hash, call: impl Future<Output = Outcome>) -> Outcome {
        let cell = {
            let mut kept = lock(&self.0);
            kept.iter().find(|(known, _)| *known == key).map(|(_, it)| it.clone()).unwrap_or_else(
                || {
                    kept.truncate(KEPT_REPLIES - 1);
                    kept.push_front((key, Arc::default()));
                    kept[0].1.clone()
                },
            )
        };
        cell.get_or_try_init(|| call).await.cloned()
    }
}

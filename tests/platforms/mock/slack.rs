//! Slack's Web API and Socket Mode. Each new socket is told what was never acknowledged.

use serde_json::{Value, json};

use super::*;

pub const RULES: Rules = Rules { name: "slack", api, socket };
pub const BOT: &str = "U900";
pub const OWNER: &str = "U1001";
pub const DIRECT: &str = "D51";
pub const ROOM: &str = "C52";

/// A message from the owner, changed by `more`.
pub fn message(ts: &str, channel: &str, text: &str, more: Value) -> Value {
    let kind = if channel == DIRECT { "im" } else { "channel" };
    let message = json!({
        "type": "message", "channel": channel, "channel_type": kind, "user": OWNER, "text": text,
        "ts": ts, "event_ts": ts,
    });
    with(message, more)
}

pub fn rate_limit() -> Trouble {
    Trouble::Answer(HttpResponse { status: 429, ..error("ratelimited") }.header("retry-after", "2"))
}

pub fn error(error: &str) -> HttpResponse {
    HttpResponse::json(200, json!({"ok": false, "error": error}))
}

fn api(state: &mut State, call: &Call) -> Result<HttpResponse, HttpResponse> {
    let (params, method) = (&call.params, call.parts()[1]);
    let token = if method == "apps.connections.open" { SECRET } else { TOKEN };
    let is_known = call.header("authorization") == format!("Bearer {token}");
    let (channel, words) = (text(&params["channel"]), text(&params["text"]));
    let said = match method {
        "dot.png" if is_known => return Ok(HttpResponse::new(200, "image/png", PNG)),
        "dot.png" | "locked.txt" => return Ok(HttpResponse::new(200, "text/html", "Sign in")),
        "upload" => return Ok(HttpResponse::new(200, "text/plain", "OK")),
        _ if !is_known => return Ok(error("invalid_auth")),
        "auth.test" => json!({"user_id": BOT, "bot_id": "B900", "team_id": "T1"}),
        "apps.connections.open" => {
            state.tickets += 1;
            json!({"url": format!("{}/link/?ticket={}-canary", state.socket_url, state.tickets)})
        }
        "chat.postMessage" | "chat.update" if words.is_empty() => return Err(error("no_text")),
        "chat.postMessage" if ![DIRECT, ROOM].contains(&channel) => {
            return Ok(error("channel_not_found"));
        }
        "chat.postMessage" => {
            let ts = format!("{}.000100", state.show(channel, words, params));
            let own = json!({"user": BOT, "bot_id": "B900"});
            state.events.push(message(&ts, channel, words, own));
            json!({"channel": channel, "ts": ts})
        }
        "chat.update" if words.len() > 4000 => return Err(error("msg_too_long")),
        "chat.update" => {
            let at =
                text(&params["ts"]).strip_suffix(".000100").ok_or(error("message_not_found"))?;
            state.messages[at.parse::<usize>().unwrap()]["text"] = words.into();
            json!({"channel": channel, "ts": params["ts"]})
        }
        "reactions.add" if text(&params["name"]).is_ascii() => json!({}),
        "reactions.add" => return Err(error("invalid_name")),
        "files.getUploadURLExternal" if params["length"].is_string() => {
            json!({"upload_url": format!("{}/upload", state.url), "file_id": "F1"})
        }
        "files.completeUploadExternal" => json!({"files": [{"id": "F1"}]}),
        _ => return Err(error("unknown_method")),
    };
    ok(with(json!({"ok": true}), said))
}

fn socket(state: &mut State, wire: &mut Wire, _: &Value) {
    if wire.told.is_none() {
        if wire.path != format!("/link/?ticket={}-canary", state.sockets) {
            state.refused.push(format!("a used ticket: {}", wire.path));
        }
        wire.send(json!({"type": "hello", "num_connections": 1}));
    }
    if !state.orders.is_empty() {
        wire.told.get_or_insert(0);
        return;
    }
    for at in wire.told.replace(state.events.len()).unwrap_or(0)..state.events.len() {
        if !state.frames.contains(&json!({"envelope_id": at.to_string()})) {
            wire.send(json!({
                "type": "events_api", "envelope_id": at.to_string(), "accepts_response_payload": false,
                "payload": {"type": "event_callback", "event_id": format!("Ev{at}"), "event": state.events[at]},
            }));
        }
    }
}

impl Mock {
    #[track_caller]
    pub fn await_acks(&self) {
        wait_for("every envelope's ack", || {
            let state = self.state();
            let is_acked =
                |at: usize| state.frames.contains(&json!({"envelope_id": at.to_string()}));
            (0..state.events.len()).all(is_acked)
        });
    }
}

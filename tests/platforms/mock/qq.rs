//! QQ's bot API v2.

use serde_json::{Value, json};

use super::*;

pub const RULES: Rules = Rules { name: "qq", api, socket };
pub const APP: &str = "900";
pub const OWNER: &str = "A1001";
pub const ROOM: &str = "B52";

/// A message from the owner, changed by `more`. The name of the event says where it was written.
pub fn message(event: &str, id: &str, content: &str, more: Value) -> Value {
    let mut message = json!({
        "id": id, "content": content, "timestamp": "2026-01-01T08:00:00+08:00",
        "author": {"id": OWNER, "user_openid": OWNER},
    });
    if event.starts_with("GROUP") {
        let author =
            json!({"id": OWNER, "member_openid": OWNER, "member_role": "owner", "bot": false});
        message = with(message, json!({"group_id": ROOM, "group_openid": ROOM, "author": author}));
    }
    json!({"t": format!("{event}_MESSAGE_CREATE"), "id": format!("event:{id}"), "d": with(message, more)})
}

pub fn error(status: u16, code: u32) -> HttpResponse {
    HttpResponse::json(status, json!({"message": "refused", "code": code, "err_code": code}))
}

fn token(state: &State) -> String {
    format!("access-canary-{}", state.epoch)
}

fn api(state: &mut State, call: &Call) -> Result<HttpResponse, HttpResponse> {
    let params = &call.params;
    match call.parts()[..] {
        ["GET", "dot.png"] => Ok(HttpResponse::new(200, "image/png", PNG)),
        ["POST", "app", "getAppAccessToken"] => {
            if params["appId"] != APP || params["clientSecret"] != SECRET {
                return Ok(error(200, 100_016));
            }
            ok(json!({"access_token": token(state), "expires_in": "7200"}))
        }
        _ if call.header("authorization") != format!("QQBot {}", token(state)) => {
            Ok(error(500, 11244))
        }
        ["GET", "gateway"] => ok(json!({"url": state.socket_url})),
        ["GET", "gateway", "bot"] => ok(json!({
            "url": state.socket_url, "shards": 1,
            "session_start_limit":
                {"total": 1000, "remaining": 999, "reset_after": 1000, "max_concurrency": 1},
        })),
        ["POST", "v2", "users", OWNER, "files"] if params["file_data"].is_string() => {
            ok(json!({"file_uuid": "1", "file_info": "stored", "ttl": 60}))
        }
        ["POST", "v2", "users", OWNER, "messages"] if params["msg_type"] == 6 => ok(json!({})),
        ["POST", "v2", "users", OWNER, "messages"] => post(state, OWNER, params, 4),
        ["POST", "v2", "groups", ROOM, "messages"] => post(state, ROOM, params, 5),
        _ => Err(error(404, 11001)),
    }
}

fn post(
    state: &mut State,
    chat: &str,
    params: &Value,
    most_replies: usize,
) -> Result<HttpResponse, HttpResponse> {
    let content = match params["msg_type"].as_u64() {
        Some(0) => text(&params["content"]),
        Some(2) if params["content"].is_null() => text(&params["markdown"]["content"]),
        Some(7) if params["media"]["file_info"] == "stored" => "a file",
        _ => "",
    };
    if !(1..=4000).contains(&content.chars().count()) {
        return Err(error(400, 40_054_007));
    }
    let replies = state.messages.iter().map(|it| &it["params"]);
    let replies = replies.filter(|it| it["msg_id"].is_string() && it["msg_id"] == params["msg_id"]);
    if replies.clone().any(|it| it["msg_seq"] == params["msg_seq"]) {
        return Ok(error(400, 40_054_005));
    }
    if replies.count() >= most_replies {
        return Ok(error(400, 40_034_128));
    }
    let id = state.show(chat, content, params).to_string();
    ok(json!({"id": id, "timestamp": "2026-01-01T08:00:00+08:00"}))
}

fn socket(state: &mut State, wire: &mut Wire, frame: &Value) {
    let user = json!({"id": APP, "username": "claw", "bot": true});
    let ready = json!({"version": 1, "user": user, "shard": [0, 1]});
    gateway::step(state, wire, frame, &format!("QQBot {}", token(state)), ready);
}

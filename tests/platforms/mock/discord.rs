//! Discord's API v10.

use serde_json::{Value, json};

use super::*;

pub const RULES: Rules = Rules { name: "discord", api, socket };
pub const BOT: &str = "900";
pub const OWNER: &str = "1001";
pub const DIRECT: &str = "51";
pub const ROOM: &str = "52";
/// A channel whose history the bot may not read.
pub const BLIND: &str = "53";

pub fn user(id: &str) -> Value {
    json!({
        "id": id, "username": format!("user{id}"), "discriminator": "0", "global_name": null,
        "avatar": null, "bot": id == BOT,
    })
}

/// A message from the owner, changed by `more`.
pub fn message(id: usize, channel: &str, content: &str, more: Value) -> Value {
    let mut message = json!({
        "id": id.to_string(), "channel_id": channel, "author": user(OWNER), "content": content,
        "timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": null, "type": 0, "tts": false,
        "mention_everyone": false, "mentions": [], "mention_roles": [], "attachments": [],
        "embeds": [], "pinned": false,
    });
    if channel != DIRECT {
        message["guild_id"] = "7".into();
    }
    json!({"t": "MESSAGE_CREATE", "d": with(message, more)})
}

pub fn rate_limit() -> Trouble {
    let body =
        json!({"message": "You are being rate limited.", "retry_after": 1.5, "global": false});
    Trouble::Answer(HttpResponse::json(429, body).header("via", "1.1 google"))
}

fn error(status: u16, code: u32, message: &str) -> HttpResponse {
    HttpResponse::json(status, json!({"code": code, "message": message}))
}

fn api(state: &mut State, call: &Call) -> Result<HttpResponse, HttpResponse> {
    let params = &call.params;
    if call.route == "GET /attachments/dot.png" {
        let is_right = params["ex"].is_string() && call.header("authorization").is_empty();
        return is_right.then(|| HttpResponse::new(200, "image/png", PNG)).ok_or(error(404, 0, ""));
    }
    if call.header("authorization") != format!("Bot {TOKEN}") {
        return Ok(error(401, 0, "401: Unauthorized"));
    }
    if !call.header("user-agent").starts_with("DiscordBot (") {
        return Err(error(403, 40333, "internal network error"));
    }
    let content = text(&params["content"]);
    if content.chars().count() > 2000 || text(&params["nonce"]).len() > 25 {
        return Err(error(400, 50035, "Invalid Form Body"));
    }
    let own =
        |at: usize, channel| message(5000 + at, channel, content, json!({"author": user(BOT)}));
    match call.parts()[..] {
        ["GET", "gateway", "bot"] => ok(json!({
            "url": state.socket_url, "shards": 1,
            "session_start_limit":
                {"total": 1000, "remaining": 999, "reset_after": 1000, "max_concurrency": 1},
        })),
        ["GET", "users", "@me"] => ok(user(BOT)),
        ["GET", "oauth2", "applications", "@me"] => ok(json!({
            "id": BOT, "name": "claw", "description": "", "icon": null, "bot_public": false,
            "bot_require_code_grant": false, "owner": user(OWNER), "verify_key": "",
        })),
        ["GET", "guilds", "7", "roles"] => {
            ok(json!([{"id": "70"}, {"id": "71", "tags": {"bot_id": BOT}}]))
        }
        ["POST", "users", "@me", "channels"]
            if params["recipient_id"].to_string().contains(OWNER) =>
        {
            ok(json!({"id": DIRECT, "type": 1, "recipients": [user(OWNER)]}))
        }
        ["POST", "users", "@me", "channels"] => Ok(error(400, 50033, "Invalid Recipient(s)")),
        [_, "channels", id, ..] if ![DIRECT, ROOM, BLIND].contains(&id) => {
            Ok(error(404, 10003, "Unknown Channel"))
        }
        ["POST", "channels", BLIND, "messages"] if params["message_reference"].is_object() => {
            Ok(error(400, 160_002, "Cannot reply without permission to read message history"))
        }
        ["POST", "channels", _, "messages"] if content.is_empty() && params["file"].is_null() => {
            Err(error(400, 50006, "Cannot send an empty message"))
        }
        ["POST", "channels", channel, "messages"] => {
            let same =
                state.messages.iter().position(|it| it["params"]["nonce"] == params["nonce"]);
            let same = same.filter(|_| params["enforce_nonce"] == true);
            let at = same.unwrap_or_else(|| state.show(channel, content, params));
            state.events.push(own(at, channel));
            ok(own(at, channel)["d"].take())
        }
        ["PATCH", "channels", channel, "messages", id] => {
            let at = id.parse::<usize>().unwrap() - 5000;
            state.messages[at] = json!({"chat": channel, "text": content, "params": params});
            ok(own(at, channel)["d"].take())
        }
        ["POST", "channels", _, "typing"]
        | ["PUT", "channels", _, "messages", _, "reactions", _, "@me" | "%40me"] => ok(json!({})),
        _ => Err(error(404, 0, "404: Not Found")),
    }
}

fn socket(state: &mut State, wire: &mut Wire, frame: &Value) {
    let is_misplaced = frame["op"] == 6 && !wire.path.starts_with("/resume");
    if is_misplaced || !wire.path.contains("v=10&encoding=json") {
        state.refused.push(format!("{frame} at {}", wire.path));
    }
    // Nobody has switched on the Message Content intent.
    if frame["d"]["intents"].as_u64().is_some_and(|intents| intents & 1 << 15 != 0) {
        return wire.orders.push_back(Order::Close(4014));
    }
    let ready = json!({
        "v": 10, "user": user(BOT), "guilds": [], "application": {"id": BOT, "flags": 0},
        "resume_gateway_url": format!("{}/resume", state.socket_url),
    });
    gateway::step(state, wire, frame, TOKEN, ready);
}

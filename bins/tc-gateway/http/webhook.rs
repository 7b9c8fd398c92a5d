//! `POST /webhook`: a message in, the reply out.

use axum::{Json, body::Bytes, extract::State, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Shared, read_json};
use crate::sessions;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Post {
    message: String,
    /// Somebody else's text, which the model gets as data.
    input: Option<String>,
    session_key: Option<String>,
    agent_id: Option<String>,
    #[serde(default)]
    mode: Mode,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Mode {
    /// Answer with the reply.
    #[default]
    Agent,
    /// Answer at once; the reply is broadcast.
    Wake,
}

pub async fn receive(
    State(server): Shared,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let post: Post = read_json(&body)?;
    let fresh = || format!("webhook-{:016x}", fastrand::u64(..));
    let session = sessions::name(&post.session_key.unwrap_or_else(fresh))?;
    let mut inbound = sessions::inbound(post.message, Some(session.clone()), post.agent_id);
    inbound.input = post.input;
    let run = server.gateway.start(inbound)?;
    if post.mode == Mode::Wake {
        return Ok((StatusCode::OK, Json(json!({"ok": true, "sessionKey": session}))));
    }
    let ended = run.finish().await;
    let status = if ended.parked.is_some() { StatusCode::ACCEPTED } else { StatusCode::OK };
    Refusal::of_turn(&ended).map_or_else(|| Ok((status, Json(ended.report()))), Err)
}

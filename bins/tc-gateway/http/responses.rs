//! `POST /v1/responses`, without streaming.

use axum::{Json, body::Bytes, extract::State};
use serde::Deserialize;
use serde_json::{Value, json};
use tc_events::{Failure, Stop};

use super::{
    Refusal, Shared, completions,
    openai::{Call, Common, Content, Message, Role},
    read_json,
};
use crate::attachments::Files;

#[derive(Deserialize)]
struct Request {
    #[serde(flatten)]
    common: Common,
    input: Input,
    instructions: Option<String>,
    max_output_tokens: Option<u64>,
    previous_response_id: Option<String>,
    #[serde(default)]
    reasoning: Value,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of messages")]
enum Input {
    Text(String),
    Messages(Vec<Message>),
}

pub async fn create(State(server): Shared, body: Bytes) -> Result<Json<Value>, Refusal> {
    let request: Request = read_json(&body)?;
    if request.common.stream == Some(true) {
        return Err(Failure::usage("`stream` is supported only at /v1/chat/completions").into());
    }
    if request.previous_response_id.is_some() {
        return Err(Failure::usage(
            "send the history, or `session_key`, in place of `previous_response_id`",
        )
        .into());
    }
    let message = |role, text| Message { role, content: Some(Content::Text(text)) };
    let mut messages = Vec::from_iter(request.instructions.map(|text| message(Role::System, text)));
    match request.input {
        Input::Text(text) => messages.push(message(Role::User, text)),
        Input::Messages(given) => messages.extend(given),
    }
    let args = [
        request.max_output_tokens.map(|most| format!("--max-tokens={most}")),
        request.reasoning["effort"].as_str().map(completions::think_option),
    ];
    let args = args.into_iter().flatten().collect();
    let files = Files::new(&server.gateway);
    let call = Call::start(&server.gateway, request.common, messages, args, files)?;
    let (id, created) = (call.id.clone(), call.created);
    let ended = call.finish().await?;
    let (status, details) = match ended.stop {
        Stop::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        Stop::Refusal => ("incomplete", json!({"reason": "content_filter"})),
        _ => ("completed", Value::Null),
    };
    let text =
        json!({"type": "output_text", "text": ended.reply.unwrap_or_default(), "annotations": []});
    Ok(Json(json!({
        "id": format!("resp_{id}"),
        "object": "response",
        "created_at": created,
        "model": ended.model,
        "status": status,
        "incomplete_details": details,
        "output": [
            {"type": "message", "id": format!("msg_{id}"), "role": "assistant", "status": status, "content": [text]},
        ],
        "usage": {
            "input_tokens": ended.spent.input,
            "input_tokens_details": {"cached_tokens": ended.spent.cached},
            "output_tokens": ended.spent.output,
            "total_tokens": ended.spent.input.saturating_add(ended.spent.output),
        },
    })))
}

//! `POST /v1/chat/completions`

use axum::{
    Json,
    body::Bytes,
    extract::State,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tc_events::{Failure, Stop};

use super::{
    Refusal, Shared,
    openai::{Call, Common, Message},
    read_json, stream,
};
use crate::{attachments::Files, turn::Ended};

/// Fields that are not here, such as `temperature`, are the agent's to choose.
#[derive(Deserialize)]
struct Request {
    #[serde(flatten)]
    common: Common,
    messages: Vec<Message>,
    max_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    reasoning_effort: Option<String>,
    n: Option<u32>,
    #[serde(default)]
    response_format: Value,
    #[serde(default)]
    stream_options: Value,
}

pub async fn create(State(server): Shared, body: Bytes) -> Result<Response, Refusal> {
    let request: Request = read_json(&body)?;
    if request.n.is_some_and(|n| n != 1) {
        return Err(Failure::usage("`n` must be 1").into());
    }
    let mut files = Files::new(&server.gateway);
    let schema = match request.response_format["type"].as_str() {
        Some("json_schema") => Some(request.response_format["json_schema"]["schema"].clone()),
        Some("json_object") => Some(json!({"type": "object"})),
        _ => None,
    };
    let args = [
        request
            .max_completion_tokens
            .or(request.max_tokens)
            .map(|most| format!("--max-tokens={most}")),
        request.reasoning_effort.map(|effort| think_option(&effort)),
        schema
            .as_ref()
            .map(|it| files.option("--schema", it.to_string().as_bytes()))
            .transpose()?,
    ];
    let is_streamed = request.common.stream == Some(true);
    let args = args.into_iter().flatten().collect();
    let call = Call::start(&server.gateway, request.common, request.messages, args, files)?;
    let mut completion = json!({
        "id": format!("chatcmpl-{}", call.id),
        "object": if is_streamed { "chat.completion.chunk" } else { "chat.completion" },
        "created": call.created,
        "model": call.model,
    });
    if is_streamed {
        let with_usage = request.stream_options["include_usage"] == true;
        // An answer that must first be checked cannot be shown as it comes.
        return stream::respond(call, completion, schema.is_none(), with_usage).await;
    }
    let ended = call.finish().await?;
    let message =
        json!({"role": "assistant", "content": ended.reply.as_deref().unwrap_or_default()});
    completion["model"] = json!(ended.model);
    completion["choices"] =
        json!([{"index": 0, "message": message, "finish_reason": finish_reason(&ended)}]);
    completion["usage"] = usage(&ended);
    Ok(Json(completion).into_response())
}

pub fn think_option(effort: &str) -> String {
    let level = match effort {
        "none" => "off",
        "minimal" => "low",
        same => same,
    };
    format!("--think={level}")
}

pub fn finish_reason(ended: &Ended) -> &'static str {
    match ended.stop {
        Stop::Length => "length",
        Stop::Refusal => "content_filter",
        _ => "stop",
    }
}

pub fn usage(Ended { spent, .. }: &Ended) -> Value {
    json!({
        "prompt_tokens": spent.input,
        "completion_tokens": spent.output,
        "total_tokens": spent.input.saturating_add(spent.output),
        "prompt_tokens_details": {"cached_tokens": spent.cached},
    })
}

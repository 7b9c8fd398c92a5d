//! Anthropic Messages.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Value, json};
use tc_config::{
    models::Think,
    settings::models::{Quirks, ThinkingStyle},
};
use tc_events::{Class, Stop, ToolSpec};

use super::{
    Format, Item, Replay, cache_mark, close_list, described, list_of, may_go_on, open_list, parse,
    text_of, with_opaque, without_nulls,
};
use crate::{
    content::Content,
    conversation::Conversation,
    fault::Fault,
    reply::{Reply, Sort},
    request::Params,
};

pub struct Anthropic;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frame<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    content_block: Value,
    message: Value,
    usage: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Cow<'a, str>>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
    stop_details: Value,
}

impl Format for Anthropic {
    fn head(&self, system: &str, tools: &[ToolSpec]) -> (String, Vec<Value>) {
        let tools = tools.iter().map(|it| format!("{{{}}}", described(it, "input_schema")));
        // This mark lets sessions share the cache. The one in the tail moves with the conversation.
        let system = (!system.is_empty())
            .then(|| json!([{"type": "text", "text": system, "cache_control": cache_mark()}]));
        (open_list(tools, json!({"system": system}), "messages"), vec![])
    }

    fn prompt(&self, content: Content, _: bool, _: &Quirks) -> Vec<Value> {
        vec![json!({"role": "user", "content": blocks(&content)})]
    }

    fn response(&self, response: &Replay) -> Vec<Value> {
        // A signature binds thinking to all that came before it.
        let keeps_thinking = response.is_intact || response.quirks.replay_thinking;
        let said = response.items.iter().filter_map(|item| match item {
            Item::Thinking { opaque, .. } if !keeps_thinking || opaque.is_null() => None,
            Item::Thinking { opaque, .. } if opaque["type"] != "thinking" => {
                Some((*opaque).clone())
            }
            Item::Thinking { text, opaque } => Some(with_opaque(json!({"thinking": text}), opaque)),
            Item::Text { text, .. } => Some(json!({"type": "text", "text": text})),
            Item::Call(call) => Some(
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}),
            ),
        });
        let mut messages = vec![json!({"role": "assistant"})];
        messages[0]["content"] = Value::from_iter(said);
        let results = response.calls().map(|call| {
            // A result that is marked as an error may hold only text.
            let is_error = (!call.ok && call.result.files.is_empty()).then_some(true);
            without_nulls(json!({
                "type": "tool_result", "tool_use_id": call.id,
                "content": blocks(&call.result), "is_error": is_error,
            }))
        });
        let results: Vec<_> = results.collect();
        messages.extend((!results.is_empty()).then(|| json!({"role": "user", "content": results})));
        messages
    }

    fn tail(&self, conversation: &Conversation, params: &Params) -> String {
        let (thinking, effort) = match params.think.map(|it| (it.style, it.amount)) {
            None => (Value::Null, None),
            Some((_, Some(Think::Off))) => (json!({"type": "disabled"}), None),
            Some((_, Some(Think::Budget(tokens)))) => {
                (json!({"type": "enabled", "budget_tokens": tokens}), None)
            }
            Some((ThinkingStyle::Switch, Some(Think::Level(effort)))) => {
                (json!({"type": "enabled"}), Some(effort))
            }
            Some((_, Some(Think::Level(effort)))) => {
                (json!({"type": "adaptive", "display": "summarized"}), Some(effort))
            }
            Some((_, None)) => (json!({"type": "enabled"}), None),
        };
        let schema = conversation.schema().filter(|_| params.structured);
        let format = schema.map(|schema| json!({"type": "json_schema", "schema": schema}));
        let output = (effort.is_some() || format.is_some())
            .then(|| without_nulls(json!({"effort": effort, "format": format})));
        close_list(json!({
            "model": params.id, "max_tokens": params.max_tokens, "stream": true,
            "thinking": thinking, "output_config": output,
            "cache_control": may_go_on(conversation).then(cache_mark),
        }))
    }

    fn decode(&self, data: &str, reply: &mut Reply) -> Result<(), Fault> {
        let frame: Frame = parse(data)?;
        let delta = frame.delta.unwrap_or_default();
        match &*frame.kind {
            "content_block_delta" => extend(delta, frame.index, reply),
            "content_block_start" => open(&frame.content_block, frame.index, reply),
            "message_start" => count(&frame.message["usage"], reply),
            "message_delta" => {
                count(&frame.usage, reply);
                stop(delta.stop_reason.as_deref(), &delta.stop_details, reply)?;
            }
            "message_stop" => end(reply),
            "message" => {
                let whole: Value = parse(data)?;
                for (index, block) in (0..).zip(list_of(&whole["content"])) {
                    open(block, Some(index), reply);
                }
                count(&frame.usage, reply);
                stop(whole["stop_reason"].as_str(), &whole["stop_details"], reply)?;
                end(reply);
            }
            kind if kind == "error" || !frame.error.is_null() => {
                return Err(Fault::in_stream(data));
            }
            _ => {}
        }
        Ok(())
    }
}

fn blocks(content: &Content) -> Value {
    if content.files.is_empty() {
        return content.text.as_str().into();
    }
    let files = content.files.iter().map(|file| {
        let media_type = &file.attachment.media_type;
        json!({
            "type": if file.is_pdf() { "document" } else { "image" },
            "source": {"type": "base64", "media_type": media_type, "data": file.base64},
        })
    });
    files.chain([json!({"type": "text", "text": content.text})]).collect()
}

fn open(block: &Value, index: Option<u64>, reply: &mut Reply) {
    match text_of(&block["type"]) {
        "text" => reply.extend(Sort::Text, index, text_of(&block["text"])),
        "thinking" | "redacted_thinking" => {
            let mut fields = block.as_object().cloned().unwrap_or_default();
            fields.shift_remove("thinking");
            reply.open(Sort::Thinking, index).opaque = fields;
            reply.extend(Sort::Thinking, index, text_of(&block["thinking"]));
        }
        "tool_use" => {
            let call = reply.open(Sort::Call, index);
            (call.id, call.name) = (text_of(&block["id"]).into(), text_of(&block["name"]).into());
            call.add_args(&block["input"]);
        }
        _ => {}
    }
}

fn extend(delta: Delta, index: Option<u64>, reply: &mut Reply) {
    reply.extend(Sort::Text, index, &delta.text.unwrap_or_default());
    reply.extend(Sort::Thinking, index, &delta.thinking.unwrap_or_default());
    if let Some(more) = delta.signature {
        let opaque = &mut reply.block(Sort::Thinking, index).opaque;
        let signature = opaque.entry("signature").or_insert(Value::Null);
        *signature = format!("{}{more}", text_of(signature)).into();
    }
    // The input of a tool that the provider runs itself has no call to go to.
    let mut calls = reply.blocks.iter_mut().rev().filter(|block| block.sort == Sort::Call);
    if let Some(more) = delta.partial_json
        && let Some(call) = calls.find(|call| call.index == index)
    {
        call.text.push_str(&more);
    }
}

/// Counts are totals so far, so a later one replaces an earlier.
fn count(usage: &Value, reply: &mut Reply) {
    if !usage.is_object() {
        return;
    }
    let total = reply.usage.get_or_insert_default();
    for (name, count) in [
        ("input_tokens", &mut total.input),
        ("output_tokens", &mut total.output),
        ("cache_read_input_tokens", &mut total.cache_read),
        ("cache_creation_input_tokens", &mut total.cache_write),
    ] {
        *count = usage[name].as_u64().filter(|count| *count > 0).unwrap_or(*count);
    }
}

fn stop(reason: Option<&str>, details: &Value, reply: &mut Reply) -> Result<(), Fault> {
    reply.refusal = text_of(&details["explanation"]).into();
    reply.stop = Some(match reason {
        None => return Ok(()),
        Some("max_tokens") => Stop::Length,
        Some("refusal") => Stop::Refusal,
        Some("pause_turn") => Stop::Pause,
        Some("model_context_window_exceeded") => {
            return Err(Fault::lasting(Class::Overflow, "the response filled the context window"));
        }
        Some("schema_enforcement_failed") => {
            return Err(Fault::lasting(Class::Format, "the output missed its strict schema"));
        }
        Some(_) => Stop::End,
    });
    Ok(())
}

fn end(reply: &mut Reply) {
    reply.stop.get_or_insert(Stop::End);
    reply.is_over = true;
}
